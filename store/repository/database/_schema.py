"""Is this database ours, and is it current? An older schema is read as it is."""

import contextlib
import importlib
import os
import sqlite3
import threading
import time
from pathlib import Path

from sqlalchemy import inspect

from store.program import Code, ProgramError, timestamp
from store.repository.database._database import BUSY_SECONDS, Database
from store.repository.database._grants import keeping_grants
from store.repository.database._location import share_like
from store.repository.database._tables import REVISIONS

_ALEMBIC = threading.Lock()  # Alembic keeps its context in module state
_ADVISORY_LOCK = 0x53544F5245


def revision_of(database: Database) -> str | None:
    """Return the schema's revision, or None for an empty database. Raise if it is not ours."""
    if database.path and not database.path.exists():
        return None
    with database.snapshot() as connection:
        tables = set(inspect(connection).get_table_names())
        if not tables:
            return None
        ours = {"alembic_version", "ledger"} <= tables
        found = ours and connection.exec_driver_sql("SELECT * FROM alembic_version").scalar()
    if not found:
        raise database.foreign()
    if found not in REVISIONS:
        raise ProgramError(
            Code.STORE_TOO_NEW,
            f"{database.label} was written by a newer release (schema {found!r}), and was left "
            "untouched. Upgrade program-store.",
        )
    return str(found)


def make_current(database: Database, *, asked: bool) -> Path | None:
    """Create or upgrade the schema, and return the backup if one was taken.

    A shared server is upgraded only when `asked`: that locks out colleagues on older releases.
    """
    revision, backup = revision_of(database), None
    if revision == REVISIONS[-1]:
        return None
    if revision and not (asked or database.path):
        raise ProgramError(
            Code.STORE_TOO_OLD,
            f"{database.label} has an older schema. Back it up, then run `store upgrade`.",
        )
    database.start_writing()
    if database.path and revision:
        backup = _back_up(database, database.path, revision)
    elif database.path:
        _use_wal(database)
    migrate(database, REVISIONS[-1])
    return backup


def migrate(database: Database, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    folder = Path(importlib.import_module("store.migrations").__file__ or "").parent
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with _ALEMBIC, database.write() as connection:
        if not database.path:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        config.attributes["connection"] = connection
        with contextlib.nullcontext() if database.path else keeping_grants(connection):
            command.upgrade(config, revision)


def _use_wal(database: Database) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            with database.transaction("PRAGMA page_size = 2048", "PRAGMA journal_mode = WAL"):
                return
        except ProgramError as error:  # this switch does not wait for the busy timeout
            if error.code != Code.STORE_LOCKED or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _back_up(database: Database, path: Path, revision: str) -> Path:
    """Copy a SQLite store, with the same permissions. The copy gets its name once it is whole."""
    backup = path.with_name(f"{path.name}.{revision}.{timestamp().replace(':', '')}.backup")
    partial = backup.with_name(f"{backup.name}.{os.getpid()}.partial")
    try:
        partial.touch(mode=0o600, exist_ok=False)
        with database.transaction() as source, contextlib.closing(sqlite3.connect(partial)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")  # or a full disk would leave a side file
            source.connection.backup(copy)
        share_like(path, partial)
        return partial.replace(backup)
    except (OSError, ProgramError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error.message
        message = f"The store was not upgraded, since its backup could not be written. {cause}"
        raise ProgramError(Code.STORE_UNAVAILABLE, message) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
