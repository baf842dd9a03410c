"""A run's journal: a local file that outlives the process and the database, until it is stored."""

import contextlib
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from store.program import (
    Code,
    ProgramError,
    digest_of,
    timestamp,
)
from store.repository import Choice, Repository, Run, identity_of, share_like
from store.run import events
from store.run._results import FinishedRun, finished_run
from store.run.events import JournalEvent

# bytes reserved in the file, so that the run's end fits even if the disk fills up
_RESERVE = 65_536


def store_in(repository: Repository, outcome: FinishedRun) -> Run:
    record, fingerprints, pictures = outcome
    return repository.archive(record, fingerprints=fingerprints, pictures=pictures)


def journal_folder(repository: Repository) -> Path:
    """Return the folder for this store's journals.

    It is beside a SQLite file. For a database server, or if $STORE_JOURNAL is set, each store has
    its own subfolder of a shared folder.
    """
    identity, chosen = repository.read(identity_of), os.environ.get("STORE_JOURNAL")
    if repository.file and not chosen:
        return Path(identity + ".runs")
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(chosen or Path(state, "program-store")) / digest_of(os.fsencode(identity))[:16]


def journals_of(repository: Repository) -> list[Path]:
    paths = journal_folder(repository).glob("*.*")
    return sorted(path.resolve() for path in paths if path.suffix != ".lock")


def journals_with(repository: Repository, choice: Choice) -> list[Path]:
    """Return the journals that an erasure covers, and any that cannot be opened to find out."""

    def is_meant(path: Path) -> bool:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
        try:
            began = events.Began.model_validate_json(lines[0]).run.started
        except (ValueError, IndexError):
            began = timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))
        return choice.means(path.stem, began, lambda: list(map(_as_data, lines)))

    found = []
    for path in journals_of(repository):
        try:
            found += [path] if is_meant(path) else []
        except FileNotFoundError:
            continue  # its run was stored meanwhile
        except OSError:
            found.append(path)
    return found


def _as_data(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return line


class FileJournal:
    """One JSON line for each event. The lock tells `recover` that the run is still alive."""

    def __init__(self, repository: Repository, run_id: str) -> None:
        self.path = journal_folder(repository) / f"{run_id}.jsonl"
        self._lock = _lock_for(self.path)
        self._end = 0
        self._is_whole = True
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._file = self.path.open("wb", buffering=0)
            if repository.file:
                share_like(repository.file, self.path)

    def note(self, event: JournalEvent, *, flush: bool = False) -> None:
        data = {"event": event.event} | event.plain()
        self._write(json.dumps(data, separators=(",", ":")).encode() + b"\n")
        if flush:
            self._flush()

    def end(self, ended: events.Ended) -> None:
        """Write the run's end.

        If that fails, or an earlier event was lost, the file is renamed to `.passed` or `.failed`,
        so that `recover` does not take it for a complete journal.
        """
        with contextlib.suppress(ProgramError):
            if self._is_whole:
                self.note(ended)
                return
        with contextlib.suppress(OSError):  # renaming works on a full disk too
            task = "failed" if ended.failed else "passed"
            self.path = self.path.rename(self.path.with_suffix(f".{task}"))

    def close(self, *, stored: bool) -> None:
        with contextlib.suppress(OSError, ProgramError):
            if not stored:
                self._flush()
        self._file.close()
        _release(self.path, self._lock, remove=stored)

    def _write(self, line: bytes) -> None:
        was_whole, self._is_whole = self._is_whole, False
        with self._explained():
            self._put(self._end, line)
        self._is_whole = was_whole
        self._end += len(line)
        with contextlib.suppress(OSError):
            size = self._file.seek(0, os.SEEK_END)
            self._put(size, b" " * (self._end + _RESERVE - size))

    def _put(self, place: int, data: bytes) -> None:
        self._file.seek(place)
        while data:
            data = data[self._file.write(data) :]

    def _flush(self) -> None:
        with self._explained():
            os.fsync(self._file.fileno())
            if os.name == "posix":  # a new file is not durable until its folder is
                folder = os.open(self.path.parent, os.O_RDONLY)
                os.fsync(folder)
                os.close(folder)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ProgramError(
                Code.STORE_JOURNAL_FAILED,
                f"Cannot write the journal {self.path}: {error.strerror}. Free some space, or set "
                "STORE_JOURNAL to another folder.",
            ) from None


class Recovery(NamedTuple):
    """`problems` names the journals that could not be stored. They are left where they are."""

    stored: list[Run]
    problems: list[str]


def recover(repository: Repository) -> Recovery:
    """Store what the journals of finished or killed runs hold. No task is run again."""
    result = Recovery([], [])
    paths = journals_of(repository)
    result.problems.extend(
        f"{path}: the task {path.suffix[1:]}, but the disk had no room for the end of its record."
        for path in paths
        if path.suffix in (".passed", ".failed")
    )
    for path in (path for path in paths if path.suffix == ".jsonl"):
        lock, done = _lock_for(path), False
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            if outcome := _read(path):
                result.stored.append(store_in(repository, outcome))
            done = True
        except FileNotFoundError:
            done = True  # its run stored it meanwhile
        except (ValueError, TypeError, OSError):
            result.problems.append(f"{path} is not a readable journal.")
        except ProgramError as error:
            if error.is_the_stores:
                raise
            result.problems.append(f"{path}: {error.message}")
        finally:
            _release(path, lock, remove=done)
    return result


def _read(path: Path) -> FinishedRun | None:
    lines = path.read_bytes().split(b"\n")[:-1]  # the rest is reserved space, or half a line
    if not lines:
        return None
    adapter: TypeAdapter[JournalEvent] = TypeAdapter(JournalEvent)
    began = events.Began.model_validate_json(lines[0])
    return finished_run(began, [adapter.validate_json(line) for line in lines[1:]])


def _lock_for(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _release(path: Path, lock: FileLock, *, remove: bool) -> None:
    if remove:
        path.unlink(missing_ok=True)
    lock.release()
    if remove:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
