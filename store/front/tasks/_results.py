"""`--results`: every row of the batch, and what the store says became of it."""

import csv
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from store.front.tasks._batch import NotRun
from store.front.tasks._rows import RowBatch
from store.front.tasks._run_result import RunResult
from store.program import Code, ProgramError, Read, as_text, diagnosis_of, inert, writing_to
from store.repository import (
    BatchRow,
    Repository,
    count_of,
    numbers_in,
    overlap_of,
    with_its_state,
)

_OWN_COLUMNS = ("row", "task", "wrote", "run_id", "cause")
_MAX_REWRITES = 200  # about the most times that a batch rewrites the file
_MAY_HAVE_STARTED = "It may have started since this was written. `store runs {}` knows."
_SENT_ELSEWHERE = "The batch {} has sent a row with these values. The run is that row's."
_MAY_BE_ERASED = "It may be a row that the batch {} has sent, whose values were erased."
_TASK = {"done": "passed", "unknown": "unknown", "not begun": "not run"}


def assert_results_fit(path: Path) -> None:
    """Raise if the results cannot be written to this path. Call it before any row is chosen."""
    if path.exists() and not path.is_file():
        raise ProgramError(Code.INVALID, f"{path} is not a file. Name one for the results.")
    if path.suffix.lower() == ".xlsx":
        raise ProgramError(Code.INVALID, "The results are CSV. Name a .csv file for them.")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


class ResultsFile:
    """The CSV file of `--results`, which stays true even if the process is killed.

    It is replaced as a whole, and says "unknown" for a row before that row starts. Between two
    writes, its lines are kept in a temporary file instead of in memory.
    """

    def __init__(self, path: Path, repository: Repository, batch: RowBatch) -> None:
        self._path = path.resolve()
        self._repository = repository
        self._batch = batch
        reads = (step for step in batch.program.steps if isinstance(step, Read))
        self._outputs = list(dict.fromkeys(step.into for step in reads))
        self._to_come = numbers_in(batch.round.due)
        self._overlap = repository.read(overlap_of, batch.batch)
        self._last_marked = 0
        self._ended: dict[int, list[str]] = {}  # since the last write
        self._kept: IO[str] | None = None

    def write(self) -> None:
        """Write the whole file from the rows' states in the store."""
        self._replace((row.number, self._line(row)) for row in self._batch.rows())

    def before(self, row: BatchRow) -> None:
        """Mark the row as "unknown" before it starts.

        A long batch marks the next few rows with it, so that it rewrites the file less often.
        """
        if row.number <= self._last_marked:
            return
        at_once = 1 + count_of(self._batch.round.due) // _MAX_REWRITES
        marked = set[int]()
        while self._last_marked < row.number:
            marked.update(islice(self._to_come, at_once))
            self._last_marked = max(marked)
        self._replace(self._kept_lines(marked))
        self._ended.clear()

    def after(self, row: BatchRow) -> None:
        now = self._repository.read(with_its_state, self._batch.batch.id, row)
        self._ended[row.number] = self._line(now)

    def _kept_lines(self, marked: set[int]) -> Iterator[tuple[int, list[str]]]:
        task = len(self._batch.batch.columns) + 1
        cause = _MAY_HAVE_STARTED.format(self._batch.batch.id)
        for number, line in map(json.loads, self._kept or ()):
            if number in marked:
                wrote = "yes" if line[task + 1] == "yes" else "unknown"
                line[task:] = ["unknown", wrote, "", cause, *("" for _ in self._outputs)]
            yield number, self._ended.get(number, line)

    def _replace(self, lines: Iterable[tuple[int, list[str]]]) -> None:
        batch, draft = self._batch.batch, self._path.with_name(f".{self._path.name}.part")
        with writing_to(self._path):
            kept = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
            # The byte order mark tells a spreadsheet that the file is UTF-8.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                if self._path.exists():
                    shutil.copymode(self._path, draft)
                writer = csv.writer(file, delimiter=batch.separator)
                writer.writerow([*batch.columns, *_OWN_COLUMNS, *self._outputs])
                for number, line in lines:
                    writer.writerow(map(inert, line))
                    print(json.dumps([number, line]), file=kept)
            draft.replace(self._path)
            kept.seek(0)
        self.close()
        self._kept = kept

    def close(self) -> None:
        if self._kept:
            self._kept.close()

    def _line(self, row: BatchRow) -> list[str]:
        values, result = self._batch.shown_values_of(row), self._batch.result_of(row)
        cells = [values.get(name, "") for name in self._batch.batch.columns]
        wrote, cause = row.wrote, _cause(result)
        if row.has_sent_nothing and (other := self._overlap.sent.get(row.number)):
            # This file may replace that batch's results, so it must not lose their outputs.
            row = row._replace(run_id=other.run_id)
            result = self._batch.result_of(row)
            wrote, cause = "unknown", _SENT_ELSEWHERE.format(other.batch)
        elif row.state == "not begun" and self._overlap.erased_in:
            wrote, cause = "unknown", _MAY_BE_ERASED.format(self._overlap.erased_in)
        own = [str(row.number), _TASK.get(row.state, "failed"), wrote, row.run_id or ""]
        outputs = result.record.outputs if isinstance(result, RunResult) else {}
        read = [outputs.get(name, "") for name in self._outputs]
        texts = [each if isinstance(each, str) else as_text(each) for each in read]
        return [*cells, *own, cause, *texts]


def _cause(result: RunResult | NotRun) -> str:
    if isinstance(result, NotRun):
        return result.error.message
    told = diagnosis_of(result.record) or result.archive_error
    return told.message if told else ""
