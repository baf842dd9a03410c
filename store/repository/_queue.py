"""The work queue's place in PostgreSQL: a schema of its own, which is no part of the history."""

from typing import Any

from sqlalchemy import text

from store.program._errors import ProgramError
from store.repository._database import Database

SCHEMA = "store_queue"
_LOCK = 0x5155455545
_JOBS = text(f"""
    SELECT job.id, job.args ->> 'name', job.args ->> 'run_id', job.status::text, problem.message,
           worker.last_heartbeat > now() - make_interval(secs => :seconds)
    FROM {SCHEMA}.procrastinate_jobs job
    LEFT JOIN {SCHEMA}.procrastinate_workers worker ON worker.id = job.worker_id
    LEFT JOIN {SCHEMA}.problems problem ON problem.run_id = job.args ->> 'run_id'
    WHERE job.status = 'doing' OR NOT :doing
    ORDER BY job.id DESC LIMIT :limit
""")
_PROBLEM = text(f"INSERT INTO {SCHEMA}.problems VALUES (:run, :message) ON CONFLICT DO NOTHING")


class QueueTables:
    def __init__(self, database: Database, library_schema: str) -> None:
        if database.path:
            raise ProgramError(
                "PROGRAM_INVALID",
                "Workers share a PostgreSQL store. Point --db or STORE_DB at one; `store export` "
                "and `store restore` move a SQLite store there.",
            )
        self._db = database
        with database.write() as session:
            session.run(f"SELECT pg_advisory_xact_lock({_LOCK})")
            if not session.one(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'"):
                session.run(f"CREATE SCHEMA {SCHEMA}; SET LOCAL search_path = {SCHEMA}")
                session.run(library_schema)
                session.run("CREATE TABLE problems (run_id text PRIMARY KEY, message text)")

    def connection_arguments(self) -> dict[str, Any]:
        engine = self._db.engine
        arguments = dict(engine.dialect.create_connect_args(engine.url)[1])
        return arguments | {"options": f"{arguments.get('options', '')} -c search_path={SCHEMA}"}

    def jobs(self, seconds: float, limit: int, *, doing: bool) -> list[tuple[Any, ...]]:
        """Id, program, run id, status, problem, and whether its worker was heard from lately."""
        with self._db.query() as session:
            return session.all(_JOBS.bindparams(seconds=seconds, limit=limit, doing=doing))[::-1]

    def note_problem(self, run_id: str, message: str) -> None:
        with self._db.write() as session:
            session.run(_PROBLEM.bindparams(run=run_id, message=message))
