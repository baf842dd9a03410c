"""Connections and transactions, on SQLite and PostgreSQL.

SQLAlchemy builds each statement and pools the connections. The statements then run on the driver's
own cursor, because SQLAlchemy's execution layer costs more than a whole read of an old version.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ClauseElement, Dialect, create_engine, event, exc, make_url

from store.program._errors import ProgramError, needs_extra

BUSY_SECONDS = 15

Row = tuple[Any, ...]


class Statement:
    """A statement with named parameters, compiled once for each kind of database."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def for_dialect(self, dialect: Dialect) -> tuple[str, dict[str, Any]]:
        if dialect.name not in self._compiled:
            compiled = self._clause.compile(dialect=dialect)
            self._compiled[dialect.name] = str(compiled), dict(compiled.params or {})
        return self._compiled[dialect.name]


class Session:
    """One connection for the length of a `with` block. A block that raises is rolled back."""

    def __init__(self, database: "Database", begin: str | None) -> None:
        self.database, self._begin = database, begin

    def __enter__(self) -> "Session":
        self._connection = self.database.connect()
        try:
            self._cursor = self._connection.cursor()
            if self._begin:
                self._cursor.execute(self._begin)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._begin and error is None:
                self._cursor.execute("COMMIT")
        except self.database.errors as failure:
            error = failure
        finally:
            if error and not isinstance(error, ProgramError):
                with contextlib.suppress(AttributeError, *self.database.errors):
                    self._cursor.close()  # or SQLite keeps its lock for as long as the cursor lives
                self._connection.invalidate()
            if self.database.path and error is None:
                self.database.idle.append(self._connection)
            else:
                self._connection.close()  # the pool rolls back whatever is open
        if isinstance(error, self.database.errors):
            raise self.database.explain(error) from error

    def run(self, statement: Statement | ClauseElement | str, **params: Any) -> Any:
        if isinstance(statement, str):
            return self._cursor.execute(statement)
        if not isinstance(statement, Statement):
            statement = Statement(statement)
        text, constants = statement.for_dialect(self.database.engine.dialect)
        return self._cursor.execute(text, constants | params)

    def all(self, statement: Statement | ClauseElement | str, **params: Any) -> list[Row]:
        return self.run(statement, **params).fetchall()  # type: ignore[no-any-return]

    def one(self, statement: Statement | ClauseElement | str, **params: Any) -> Row | None:
        rows = self.all(statement, **params)
        return rows[0] if rows else None


class Database:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        url = _url(os.fspath(location))
        self.path = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.label = str(self.path or url.set(query={}).render_as_string(hide_password=True))
        options: dict[str, Any] = (
            {"paramstyle": "named", "connect_args": {"timeout": BUSY_SECONDS}}
            if self.path
            else {"pool_pre_ping": True, "connect_args": {"connect_timeout": 10}}
        )
        with needs_extra("postgres"):
            self.engine = create_engine(url, max_overflow=-1, pool_use_lifo=True, **options)
        # A file's connection cannot drop, so it skips the pool's checks, a fifth of a read's time.
        self.idle: list[Any] = []
        self.errors = (self.engine.dialect.loaded_dbapi.Error, exc.DBAPIError)
        event.listen(self.engine, "connect", _tune_sqlite if self.path else _tune_postgresql)

    def connect(self) -> Any:
        try:
            return self.idle.pop()
        except IndexError:
            with self.explained():
                return self.engine.raw_connection()

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()
        self.engine.dispose()

    def query(self) -> Session:
        """For reads that need no common snapshot."""
        return Session(self, None)

    def snapshot(self) -> Session:
        return Session(self, "BEGIN" if self.path else "BEGIN ISOLATION LEVEL REPEATABLE READ")

    def write(self) -> Session:
        return Session(
            self, "BEGIN IMMEDIATE" if self.path else "BEGIN ISOLATION LEVEL READ COMMITTED"
        )

    def fold_wal(self) -> None:
        """Move SQLite's write-ahead log into the file, with every other writer locked out.

        Up to 3.51.2, SQLite can lose a commit that races with another connection's checkpoint. So
        automatic checkpoints are off, and this one runs while a second connection holds the lock.
        If it fails, the log is just folded later.
        """
        if self.path:
            with contextlib.suppress(ProgramError), self.write(), self.query() as other:
                other.all("PRAGMA wal_checkpoint(PASSIVE)")

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            raise self.explain(error) from error

    def explain(self, error: BaseException) -> ProgramError:
        cause = getattr(error, "orig", error)
        text = " ".join(str(cause).split())
        name = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        if name.startswith(("SQLITE_BUSY", "55P03")):
            advice = "is locked by another process. Let that finish, then try again."
            return ProgramError("STORE_LOCKED", f"{self.label} {advice}")
        if name == "SQLITE_NOTADB":
            return self.foreign()
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR", "42P01")):
            return damaged(f"{self.label}: {text[:200]}")
        advice = "its folder, permissions and disk space" if self.path else "the URL and the server"
        return ProgramError("STORE_UNAVAILABLE", f"{self.label}: {text}. Check {advice}.")

    def foreign(self) -> ProgramError:
        return ProgramError(
            "STORE_FOREIGN",
            f"{self.label} is not a program store, and was left untouched. "
            "Point --db or STORE_DB at a store, a new file or an empty database.",
        )


def damaged(cause: str) -> ProgramError:
    return ProgramError("STORE_DAMAGED", f"{cause}. Restore the store from a bag or a backup.")


def _url(location: str) -> URL:
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))
    raise ProgramError(
        "STORE_UNAVAILABLE", "The database must be a SQLite file or a postgresql:// URL."
    )


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the module would begin transactions too late
    # A damaged cell must reach the check that can name its record.
    connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")
    connection.execute("PRAGMA wal_autocheckpoint = 0")


def _tune_postgresql(connection: Any, _: object) -> None:
    connection.autocommit = True  # transactions are begun by hand
    connection.execute(f"SET lock_timeout = '{BUSY_SECONDS}s'")
