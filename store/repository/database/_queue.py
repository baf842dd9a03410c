"""The work queue's place in PostgreSQL: a schema of its own, which is no part of the history."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, text

from store.program import Code, ProgramError, timestamp
from store.repository.database._database import Database
from store.repository.database._grants import roles_of, share_schema

SCHEMA = "store_queue"
LOST_AFTER = 30  # seconds of silence, after which a worker counts as dead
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
_CONTENT = f"""
    SELECT job.id, job.status::text, job.args ->> 'run_id', problem.message, job.args -> 'options',
           (SELECT min(at) FROM {SCHEMA}.procrastinate_events WHERE job_id = job.id),
           job.status = 'doing' AND NOT EXISTS (
               SELECT FROM {SCHEMA}.procrastinate_workers worker WHERE worker.id = job.worker_id
               AND last_heartbeat > now() - make_interval(secs => {LOST_AFTER})
           )
    FROM {SCHEMA}.procrastinate_jobs job
    LEFT JOIN {SCHEMA}.problems problem ON problem.run_id = job.args ->> 'run_id'
    ORDER BY job.id
"""
_DELETE = text(f"""
    WITH gone AS (
        DELETE FROM {SCHEMA}.procrastinate_jobs WHERE id = ANY(:ids)
        RETURNING args ->> 'run_id' AS run_id
    ) DELETE FROM {SCHEMA}.problems WHERE run_id IN (SELECT run_id FROM gone)
""")
_MAY_USE = text(f"SELECT has_schema_privilege('{SCHEMA}', 'USAGE')")


class QueuedJob(NamedTuple):
    """`status` is todo, doing, lost, or how it ended. `at` is the time at which it was queued."""

    id: int
    status: str
    run_id: str
    at: str
    content: list[object]


def queued_jobs(connection: Connection, *, lock: bool) -> Iterator[QueuedJob]:
    """Yield every job. With `lock`, no worker can take one until the transaction ends."""
    if not connection.scalar(select(func.to_regnamespace(SCHEMA))):
        return
    rows = connection.execute(text(f"{_CONTENT} FOR UPDATE OF job" if lock else _CONTENT))
    for id, status, run_id, problem, options, at, is_lost in rows:
        content = [problem, options["params"], options["reason"]]
        yield QueuedJob(id, "lost" if is_lost else status, run_id, timestamp(at), content)


def delete_jobs(connection: Connection, ids: Sequence[int]) -> None:
    if ids:
        connection.exec_driver_sql(f"SET LOCAL search_path = {SCHEMA}, public")  # for its triggers
        connection.execute(_DELETE, {"ids": list(ids)})
        connection.exec_driver_sql("SET LOCAL search_path = DEFAULT")


class QueueTables:
    def __init__(self, database: Database, library_schema: str) -> None:
        if database.path:
            raise ProgramError(
                Code.INVALID,
                "Workers share a PostgreSQL store. Point --db or STORE_DB at one; `store export` "
                "and `store restore` move a SQLite store there.",
            )
        self._db = database
        with database.write() as connection:
            run = connection.execution_options(no_parameters=True).exec_driver_sql
            run(f"SELECT pg_advisory_xact_lock({_LOCK})")
            if not run(f"SELECT 1 FROM pg_namespace WHERE nspname = '{SCHEMA}'").first():
                roles = roles_of(connection)
                run(f"CREATE SCHEMA {SCHEMA}; SET LOCAL search_path = {SCHEMA}")
                run(library_schema)
                run("CREATE TABLE problems (run_id text PRIMARY KEY, message text)")
                share_schema(connection, SCHEMA, roles)
            if not connection.scalar(_MAY_USE):
                raise database.not_allowed(f"permission denied for schema {SCHEMA}")

    def connection_arguments(self) -> dict[str, Any]:
        """Return the settings for the queue's own connections.

        Those keep state in their session, so they cannot go through a connection pooler.
        """
        import psycopg

        settings = self._db.settings
        settings = settings | {"options": f"{settings.get('options', '')} -c search_path={SCHEMA}"}
        try:
            psycopg.connect(**settings).close()
        except psycopg.Error as error:
            advice = "The queue needs a direct connection, not one through a pooler."
            raise ProgramError(
                Code.STORE_UNAVAILABLE, f"{self.explain(error).message} {advice}"
            ) from None
        return settings

    def explain(self, error: BaseException) -> ProgramError:
        return self._db.explain(error)

    def jobs(self, seconds: float, limit: int, *, doing: bool) -> list[tuple[Any, ...]]:
        """Return each job's id, program, run id, status, problem, and if its worker is alive."""
        with self._db.snapshot() as connection:
            rows = connection.execute(_JOBS, {"seconds": seconds, "limit": limit, "doing": doing})
            return [tuple(row) for row in rows][::-1]

    def note_problem(self, run_id: str, message: str) -> None:
        with self._db.write() as connection:
            connection.execute(_PROBLEM, {"run": run_id, "message": message})
