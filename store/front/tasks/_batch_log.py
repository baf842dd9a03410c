"""Which run each row of a batch was given, in a file that stays until the batch has ended.

The file has a salt on its first line, and then a line for each row that began: the salted digest of
its values, and its run's id. So a row is known again however the CSV file was sorted or saved.
"""

import contextlib
import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from store.program import Code, ProgramError, digest_of, new_salt, writing_to
from store.repository import Repository
from store.run import journal_folders

Values = Mapping[int, Mapping[str, str]]  # each row's parameters, by its number


class BatchLog:
    def __init__(
        self, repository: Repository, program: str, rows: Values, *, restart: bool
    ) -> None:
        self._folder = journal_folders(repository)[0] / "batches" / digest_of(program.encode())[:16]
        self._rows = rows
        self._restart = restart
        self._writing = threading.Lock()
        self._held = contextlib.ExitStack()
        self._continued: list[Path] = []
        self.earlier_runs = defaultdict[int, list[str]](list)  # by row

    def __enter__(self) -> Self:
        with writing_to(self._folder), contextlib.ExitStack() as held:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in sorted(self._folder.glob("*.log"), key=os.path.getmtime):
                if runs := list(self._runs_in(path)):
                    held.enter_context(_locked(path))
                    self._continued.append(path)
                    for number, run_id in () if self._restart else runs:
                        self.earlier_runs[number].append(run_id)
            while self._restart and self._continued:
                _remove(self._continued.pop())
            salt = new_salt()
            self._keys = dict(self._keyed(salt))
            self._path = self._folder / f"{salt[:12]}.log"
            held.enter_context(_locked(self._path))
            self._file = held.enter_context(self._path.open("w", encoding="ascii"))
            self._write(salt)
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def note(self, number: int, run_id: str) -> None:
        """On the disk before the row begins."""
        with self._writing, writing_to(self._path):
            self._write(f"{self._keys[number]} {run_id}")

    def end(self, *, whole: bool) -> None:
        """After only some of the rows, a batch that had broken off has still not ended."""
        self._held.close()
        if whole or not self._continued:
            for path in (*self._continued, self._path):
                _remove(path)

    def _write(self, line: str) -> None:
        self._file.write(line + "\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def _runs_in(self, path: Path) -> Iterator[tuple[int, str]]:
        salt, *lines = path.read_text(encoding="ascii").split("\n")
        numbers = {key: number for number, key in self._keyed(salt)}
        for line in lines:
            key, _, run_id = line.partition(" ")
            if key in numbers and run_id:
                yield numbers[key], run_id

    def _keyed(self, salt: str) -> Iterator[tuple[int, str]]:
        """Rows with the same values are counted, since each is meant to be sent."""
        seen = Counter[str]()
        for number, params in self._rows.items():
            values = json.dumps(params, sort_keys=True)
            seen[values] += 1
            yield number, digest_of(f"{salt} {seen[values]} {values}".encode())[:32]


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        with FileLock(path.with_suffix(".lock")).acquire(blocking=False):
            yield
    except Timeout:
        message = "Another batch is running some of these rows. Let that finish."
        raise ProgramError(Code.CONFLICT, message) from None


def _remove(path: Path) -> None:
    for each in (path, path.with_suffix(".lock")):
        with contextlib.suppress(OSError):
            each.unlink()
