"""A run's journal: a local file that outlives the process and the database, until it is stored."""

import base64
import contextlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from store.program import (
    Attempt,
    Code,
    Failure,
    Fingerprint,
    ProgramError,
    RunRecord,
    StepResult,
    Write,
    digest_of,
)
from store.repository import Repository, Run, identity_of
from store.run._setup import JournalPart

_RESERVE = 65_536  # bytes kept ahead, so that a disk that fills still takes the run's end


class Contents(NamedTuple):
    record: RunRecord
    fingerprints: Mapping[int, Fingerprint]
    pictures: list[bytes]

    def store_in(self, repository: Repository) -> Run:
        return repository.archive(
            self.record, fingerprints=self.fingerprints, pictures=self.pictures
        )


def journal_folders(repository: Repository) -> list[Path]:
    """Beside a SQLite file; for a server, or under $STORE_JOURNAL, one folder for each store.

    New journals go into the first. The second is where the first release put them.
    """
    names, chosen = (
        (repository.read(identity_of), repository.location),
        os.environ.get("STORE_JOURNAL"),
    )
    if repository.file and not chosen:
        return [Path(name + ".runs") for name in names]
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    root = Path(chosen or Path(state, "program-store"))
    return [root / digest_of(os.fsencode(name))[:16] for name in names]


def journals_of(repository: Repository) -> list[Path]:
    return sorted(
        {path.resolve() for each in journal_folders(repository) for path in each.glob("*.*")}
    )


class FileJournal:
    """One JSON line for each part. The lock tells `recover` that the run is still alive."""

    def __init__(self, folder: Path, header: RunRecord) -> None:
        self.path = folder / f"{header.run_id}.jsonl"
        self._lock = _lock_for(self.path)
        self._end = 0
        self._writing = threading.Lock()  # the browser's thread notes each write
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._file = self.path.open("wb", buffering=0)
        self._write("run", header.canonical())

    def note(self, part: JournalPart, *, flush: bool = False) -> None:
        if isinstance(part, bytes):
            self._write("picture", b'"%b"' % base64.b64encode(part))
        else:
            kinds = {RunRecord: "run", StepResult: "step", Attempt: "repair", Write: "write"}
            self._write(kinds[type(part)], part.canonical())
        if flush:
            self._flush()

    def finish(self, contents: Contents) -> None:
        """Never fails, since the database may have room where this disk has none."""
        try:
            self._write("run", contents.record.canonical())
        except ProgramError:
            with contextlib.suppress(OSError):  # renaming works on a full disk too
                self.path = self.path.rename(self.path.with_suffix(f".{contents.record.task}"))
            return
        prints = {index: each.plain() for index, each in contents.fingerprints.items()}
        with contextlib.suppress(ProgramError):
            self._write("fingerprints", json.dumps(prints).encode())

    def close(self, *, stored: bool) -> None:
        with contextlib.suppress(OSError, ProgramError):
            if not stored:
                self._flush()
        self._file.close()
        _release(self.path, self._lock, remove=stored)

    def _write(self, kind: str, value: bytes) -> None:
        line = b'["%b",%b]\n' % (kind.encode(), value)
        with self._writing:
            with self._explained():
                self._put(self._end, line)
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
            if contents := _read(path):
                result.stored.append(contents.store_in(repository))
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


def _read(path: Path) -> Contents | None:
    record = None
    steps, repairs, prints = {}, {}, {}
    pictures, writes = [], []
    for line in path.read_bytes().split(b"\n")[:-1]:  # the rest is reserved space, or half a line
        kind, value = json.loads(line)
        if kind == "run":
            record = RunRecord.model_validate(value)
        elif kind == "step":
            steps[value["step_index"]] = StepResult.model_validate(value)
        elif kind == "repair":
            repairs[value["step_index"]] = Attempt.model_validate(value)
        elif kind == "write":
            writes.append(Write.model_validate(value))
        elif kind == "picture":
            pictures.append(base64.b64decode(value))
        else:
            prints = {int(index): Fingerprint.model_validate(each) for index, each in value.items()}
    if record and not record.finished:
        message = "The run was interrupted: its process died. Check the site before a new run."
        error = Failure(code=Code.INTERRUPTED, message=message, step_index=max(steps, default=None))
        record = record.copy_with(
            steps=tuple(steps.values()),
            repairs=tuple(repairs.values()),
            writes=tuple(writes),
            error=error,
        )
    return Contents(record, prints, pictures) if record else None


def _lock_for(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _release(path: Path, lock: FileLock, *, remove: bool) -> None:
    if remove:
        path.unlink(missing_ok=True)
    lock.release()
    if remove:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
