"""Connections and transactions, on SQLite and PostgreSQL."""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, Table, create_engine, exc

from store.program import Code, ProgramError
from store.repository.database._location import read_location
from store.repository.database._tables import ADDED_IN, REVISIONS

BUSY_SECONDS = 15


class Damaged(ProgramError):
    """A read met data that is not what the ledger says."""

    def __init__(self, cause: str) -> None:
        super().__init__(Code.STORE_DAMAGED, f"{cause}. Restore the store from a bag or a backup.")
        self.cause = cause


class Database:
    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.label, self.path, self.settings = read_location(location)
        self.address = str(self.path or location or os.environ["STORE_DB"])  # may hold a password
        self.revision = REVISIONS[-1]
        self._writes = False
        self._inode: int | None = None
        self._lock = threading.Lock()
        self.engine = create_engine(
            "sqlite://" if self.path else "postgresql+psycopg://",
            creator=self._connect,
            poolclass=QueuePool,
            max_overflow=-1,
            pool_pre_ping=not self.path,
        )

    def has(self, table: Table) -> bool:
        """Whether this store's schema has the table. An older schema is read without an upgrade."""
        return self.revision >= ADDED_IN.get(table, "")

    def close(self) -> None:
        self.engine.dispose()

    def snapshot(self) -> contextlib.AbstractContextManager[Connection]:
        if self.path:
            return self.transaction("BEGIN")
        return self.transaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def write(self) -> contextlib.AbstractContextManager[Connection]:
        self.start_writing()
        if self.path:
            return self.transaction("BEGIN IMMEDIATE")
        # Nothing outlives a transaction, so that a pooler may hand its connection on.
        wait = f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"
        return self.transaction("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", wait)

    @contextlib.contextmanager
    def transaction(self, *opening: str, autocommit: bool = False) -> Iterator[Connection]:
        """Open a transaction with these statements. It is rolled back if the block raises."""
        self._follow_the_file()
        engine = (
            self.engine.execution_options(isolation_level="AUTOCOMMIT")
            if autocommit
            else self.engine
        )
        try:
            with engine.begin() as connection:
                for statement in opening:
                    connection.exec_driver_sql(statement)
                yield connection
        except (exc.DBAPIError, sqlite3.Error) as error:
            raise self.explain(error) from error

    def _follow_the_file(self) -> None:
        """Close the open connections if the file was replaced: they would use the old one."""
        with contextlib.suppress(OSError):
            inode = self.path.stat().st_ino if self.path else None
            if self._inode not in (None, inode):
                self.engine.dispose()
            self._inode = inode

    def start_writing(self) -> None:
        with self._lock:
            if self.path and not self._writes:
                self._writes = True
                self.engine.dispose()  # its connections may be read-only

    def fold_wal(self) -> None:
        """Move SQLite's write-ahead log into the file, with every other writer locked out.

        Up to 3.51.2, SQLite can lose a commit that races with another connection's checkpoint. So
        automatic checkpoints are off, and this one runs while a second connection holds the lock.
        If it fails, the log is just folded later.
        """
        if self.path and self._writes:
            with contextlib.suppress(ProgramError), self.write(), self.transaction() as other:
                other.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def explain(self, error: BaseException) -> ProgramError:
        cause = getattr(error, "orig", error)
        text = " ".join(str(cause).split())
        name = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
        if name.startswith(("SQLITE_BUSY", "55P03")):
            advice = "is locked by another process. Let that finish, then try again."
            return ProgramError(Code.STORE_LOCKED, f"{self.label} {advice}")
        if name == "42501":
            return self.not_allowed(text)
        if name == "SQLITE_NOTADB":
            return self.foreign()
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR", "42P01")):
            return Damaged(f"{self.label}: {text[:200]}")
        advice = "its folder, permissions and disk space" if self.path else "the URL and the server"
        return ProgramError(Code.STORE_UNAVAILABLE, f"{self.label}: {text}. Check {advice}.")

    def not_allowed(self, cause: str) -> ProgramError:
        advice = "The store's owner can grant that: see 'Roles on PostgreSQL' in docs/teams.md."
        return ProgramError(Code.STORE_NOT_ALLOWED, f"{self.label}: {cause}. {advice}")

    def foreign(self) -> ProgramError:
        return ProgramError(
            Code.STORE_FOREIGN,
            f"{self.label} is not a program store, and was left untouched. "
            "Point --db or STORE_DB at a store, a new file or an empty database.",
        )

    def _connect(self) -> Any:
        if not self.path:
            import psycopg

            settings: dict[str, Any] = {"connect_timeout": 10} | self.settings
            settings["client_encoding"] = "UTF8"  # or a SQL_ASCII database would answer in bytes
            return psycopg.connect(**settings, prepare_threshold=None)
        path = self.path.resolve()
        connection = sqlite3.connect(
            f"{path.as_uri()}?{'mode=rwc' if self._writes else _mode_for_reading(path)}",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,  # the module would begin transactions too late
            check_same_thread=False,
        )
        # A damaged cell must reach the check that can name its record.
        connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
        for setting in ("synchronous = FULL", "fullfsync = ON", "wal_autocheckpoint = 0"):
            connection.execute(f"PRAGMA {setting}")
        return connection


def _mode_for_reading(path: Path) -> str:
    """How to open a file so that its bytes stay as they are, also where nothing can be written."""
    log = Path(f"{path}-wal")
    with contextlib.suppress(FileNotFoundError):
        if log.stat().st_size:
            return "mode=ro"  # a connection that may write folds the log into the file at its end
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return "mode=rw"  # which removes SQLite's side files afterwards
    return "mode=ro" if log.exists() and Path(f"{path}-shm").exists() else "immutable=1"
