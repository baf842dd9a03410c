"""Rewriting the database's files after an erasure, since deleted rows would stay in them.

An erasure leaves a row in `unwiped`, in its own transaction. That row goes only once the bytes have
gone, so an erasure that was cut short is finished later.
"""

import time

from sqlalchemy import Connection, delete, func, select, text

from store.program import Code, ProgramError
from store.repository.database._database import BUSY_SECONDS, Database
from store.repository.database._tables import unwiped

_TABLES = (
    "blobs",
    "pictures",
    "store_queue.procrastinate_jobs",
    "store_queue.problems",
)
_ERASURES_AGE = "(SELECT min(age(xmin)) FROM unwiped)"
_IS_OWNER = text("""
    SELECT pg_has_role(relowner, 'USAGE') OR pg_has_role(datdba, 'USAGE') FROM pg_class, pg_database
    WHERE pg_class.oid = to_regclass(:name) AND datname = current_database()
""")
_OLDER_READERS = text(f"""
    SELECT count(*) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND (
        age(backend_xid) >= {_ERASURES_AGE}
        OR (datname = current_database() AND age(backend_xmin) >= {_ERASURES_AGE})
    )
""")
# A full vacuum freezes the table up to the oldest snapshot whose rows it had to keep.
_IS_REWRITTEN = text(f"""
    SELECT age(relfrozenxid) < {_ERASURES_AGE} FROM pg_class WHERE oid = to_regclass(:name)
""")
_STILL_THERE = "The erased content can no longer be read, but its bytes are still in the files"
_LATER = "The next write finishes the job, and so does the same `store erase`."


def is_unfinished(database: Database) -> bool:
    if not database.has(unwiped):
        return False
    with database.snapshot() as connection:
        return connection.execute(select(unwiped)).first() is not None


def wipe(database: Database, *, patience: float = BUSY_SECONDS) -> None:
    """Finish every erasure so far, or raise and say why not."""
    with database.snapshot() as connection:
        seqs = connection.scalars(select(unwiped.c.seq)).all()
    if not seqs:
        return
    if database.path:
        _wipe_sqlite(database)
    else:
        _wipe_postgresql(database, patience)
    with database.write() as connection:
        connection.execute(delete(unwiped).where(unwiped.c.seq.in_(seqs)))


def _wipe_sqlite(database: Database) -> None:
    database.start_writing()
    with database.transaction("VACUUM") as connection:
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            cause = f"a reader keeps the log of {database.label} in use"
            raise ProgramError(Code.STORE_LOCKED, f"{_STILL_THERE}: {cause}. {_LATER}")


def _wipe_postgresql(database: Database, patience: float) -> None:
    deadline = time.monotonic() + patience
    with database.transaction(autocommit=True) as connection:
        names = [each for each in _TABLES if connection.scalar(select(func.to_regclass(each)))]
        if not all(connection.scalar(_IS_OWNER, {"name": name}) for name in names):
            cause = "only the role that owns the tables can rewrite them"
            advice = "Run the same `store erase` as that role."
            raise ProgramError(Code.STORE_NOT_ALLOWED, f"{_STILL_THERE}: {cause}. {advice}")
        while connection.scalar(_OLDER_READERS) or not _rewrite(connection, names):
            if time.monotonic() > deadline:
                cause = (
                    "a transaction or a replica that is older than the erasure can still see them"
                )
                raise ProgramError(Code.STORE_LOCKED, f"{_STILL_THERE}: {cause}. {_LATER}")
            time.sleep(0.2)


def _rewrite(connection: Connection, names: list[str]) -> bool:
    """Rewrite the tables, and return whether all are done. A table that is in use is skipped."""
    for name in names:
        if not connection.scalar(_IS_REWRITTEN, {"name": name}):
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE, SKIP_LOCKED) {name}")
    return all(connection.scalar(_IS_REWRITTEN, {"name": name}) for name in names)
