"""Is this database ours, and is it current? Alembic is imported only when it is not."""

import contextlib
import importlib
import sqlite3
import threading
import time
from pathlib import Path

from store.program._errors import ProgramError
from store.program._model import timestamp
from store.repository._database import BUSY_SECONDS, Database
from store.repository._tables import REVISIONS

_ALEMBIC = threading.Lock()  # Alembic keeps its context in module state
_ADVISORY_LOCK = 0x53544F5245


def open_schema(database: Database, *, upgrade: bool) -> Path | None:
    """Make the schema current, and return the backup if one was taken.

    A shared server is upgraded only on request: that locks out colleagues on older releases.
    """
    revision = _revision(database)
    if revision == REVISIONS[-1]:
        return None
    if revision and not (upgrade or database.path):
        raise ProgramError(
            "STORE_TOO_OLD",
            f"{database.label} has an older schema. Back it up, then run `store upgrade`.",
        )
    backup = None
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
    with _ALEMBIC, database.explained(), database.engine.begin() as connection:
        if database.path:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


def _revision(database: Database) -> str | None:
    listing = (
        "SELECT name FROM sqlite_master WHERE type = 'table'"
        if database.path
        else "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    )
    with database.query() as session:
        tables = {name for (name,) in session.all(listing)}
        if not tables:
            return None
        if not {"alembic_version", "ledger"} <= tables:
            raise database.foreign()
        row = session.one("SELECT version_num FROM alembic_version")
    if row is None:
        raise database.foreign()
    if row[0] not in REVISIONS:
        raise ProgramError(
            "STORE_TOO_NEW",
            f"{database.label} was written by a newer release (schema {row[0]!r}), and was left "
            "untouched. Upgrade program-store.",
        )
    return str(row[0])


def _use_wal(database: Database) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            with database.query() as session:
                session.all("PRAGMA page_size = 2048")  # a commit writes a page to each table
                session.all("PRAGMA journal_mode = WAL")
            return
        except ProgramError as error:  # this switch does not wait for the busy timeout
            if error.code != "STORE_LOCKED" or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _back_up(database: Database, path: Path, revision: str) -> Path:
    backup = path.with_name(f"{path.name}.{revision}.{timestamp().replace(':', '')}.backup")
    with (
        database.explained(),
        contextlib.closing(sqlite3.connect(path)) as source,
        contextlib.closing(sqlite3.connect(backup)) as copy,
    ):
        source.backup(copy)
    return backup
