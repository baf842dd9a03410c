"""A run's journal: a local file that outlives the process and the database, until it is stored."""

import base64
import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from store.engine._loop import INTERRUPTED
from store.program._element import Fingerprint
from store.program._errors import ProgramError
from store.program._model import digest_of
from store.program._record import Attempt, Failure, RunRecord, StepResult
from store.repository._repository import Repository
from store.repository._views import Run


class Contents(NamedTuple):
    record: RunRecord
    fingerprints: Mapping[int, Fingerprint]
    pictures: list[bytes]

    def store_in(self, repository: Repository) -> Run:
        return repository.archive(
            self.record, fingerprints=self.fingerprints, pictures=self.pictures
        )


def journal_folder(repository: Repository) -> Path:
    """Beside a SQLite file; for a server, or under $STORE_JOURNAL, one folder for each database."""
    location, chosen = repository.location, os.environ.get("STORE_JOURNAL")
    if "://" not in location and not chosen:
        return Path(location + ".runs")
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(chosen or Path(state, "program-store")) / digest_of(location.encode())[:16]


class FileJournal:
    """One JSON line for each part. The lock tells `recover` that the run is still alive."""

    def __init__(self, folder: Path, header: RunRecord) -> None:
        self.path = folder / f"{header.run_id}.jsonl"
        self._lock = _lock_for(self.path)
        with self._explained():
            folder.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self._file = self.path.open("ab", buffering=0)
        self._write("run", header.canonical())

    def note(self, part: StepResult | Attempt | bytes, *, flush: bool = False) -> None:
        if isinstance(part, bytes):
            self._write("picture", b'"%b"' % base64.b64encode(part))
        else:
            self._write("step" if isinstance(part, StepResult) else "repair", part.canonical())
        if flush:
            self._flush()

    def finish(self, contents: Contents) -> None:
        prints = {index: each.plain() for index, each in contents.fingerprints.items()}
        self._write("fingerprints", json.dumps(prints).encode())
        self._write("run", contents.record.canonical())

    def close(self, *, stored: bool) -> None:
        with contextlib.suppress(OSError, ProgramError):
            if not stored:
                self._flush()
        self._file.close()
        _release(self.path, self._lock, remove=stored)

    def _write(self, kind: str, value: bytes) -> None:
        line = memoryview(b'["%b",%b]\n' % (kind.encode(), value))
        with self._explained():
            while line:
                line = line[self._file.write(line) :]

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
                "STORE_JOURNAL_FAILED",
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
    for path in sorted(journal_folder(repository).glob("*.jsonl")):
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
            if error.code.startswith("STORE_"):
                raise
            result.problems.append(f"{path}: {error.message}")
        finally:
            _release(path, lock, remove=done)
    return result


def _read(path: Path) -> Contents | None:
    record, steps, repairs, pictures, prints = None, {}, {}, [], {}
    for line in path.read_bytes().split(b"\n")[:-1]:  # a last line without its end was cut short
        kind, value = json.loads(line)
        if kind == "run":
            record = RunRecord.model_validate(value)
        elif kind == "step":
            steps[value["step_index"]] = StepResult.model_validate(value)
        elif kind == "repair":
            repairs[value["step_index"]] = Attempt.model_validate(value)
        elif kind == "picture":
            pictures.append(base64.b64decode(value))
        else:
            prints = {int(index): Fingerprint.model_validate(each) for index, each in value.items()}
    if record and not record.finished:
        message = "The run was interrupted: its process died. Check the site before a new run."
        error = Failure(code=INTERRUPTED, message=message, step_index=max(steps, default=None))
        parts = {"steps": tuple(steps.values()), "repairs": tuple(repairs.values()), "error": error}
        record = record.model_copy(update=parts)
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
