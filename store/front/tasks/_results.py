"""`--results`: every row of the file, and what the store says became of it."""

import csv
import shutil
from pathlib import Path

from store.front.tasks._batch import NotRun
from store.front.tasks._rows import RowBatch
from store.program import Code, ProgramError, Read, as_text, diagnosis_of, inert, writing_to
from store.repository import BatchRow

_OWN_COLUMNS = ("row", "task", "wrote", "run_id", "cause")
_LINES_FOR_A_ROW = 1_000  # a longer file is written after every few rows, and not after each


class ResultsFile:
    """It is replaced whole each time, so that a process that is killed leaves a whole file."""

    def __init__(self, path: Path, batch: RowBatch) -> None:
        if path.exists() and not path.is_file():
            raise ProgramError(Code.INVALID, f"{path} is not a file. Name one for the results.")
        self._path = path.resolve()
        self._batch = batch
        self._others = batch.other_places()
        reads = (step for step in batch.file.program.steps if isinstance(step, Read))
        self._outputs = list(dict.fromkeys(step.into for step in reads))
        self._lines: dict[int, tuple[BatchRow | None, list[str]]] = {}
        self._rows_ended = 0

    def after_a_row(self) -> None:
        self._rows_ended += 1
        if not self._rows_ended % (1 + len(self._batch.file.cells) // _LINES_FOR_A_ROW):
            self.write(is_final=False)

    def write(self, *, is_final: bool) -> None:
        """Until it is final, it does not say of a row that has yet to run that it wrote nothing."""
        file = self._batch.file
        draft = self._path.with_name(f".{self._path.name}.part")
        with writing_to(self._path):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # By the mark at its start, a spreadsheet knows UTF-8.
            with draft.open("w", encoding="utf-8-sig", newline="") as lines:
                if self._path.exists():
                    shutil.copymode(self._path, draft)
                writer = csv.writer(lines, delimiter=file.separator)
                writer.writerow([*file.columns, *_OWN_COLUMNS, *self._outputs])
                for number, cells in file.cells.items():
                    task, wrote, *rest = self._outcome(number)
                    is_open = task == "not run" and wrote == "no" and not is_final
                    own = [str(number), task, "" if is_open else wrote, *rest]
                    writer.writerow(map(inert, [*cells.values(), *own]))
            draft.replace(self._path)

    def _outcome(self, number: int) -> list[str]:
        place = self._batch.places.get(number) or self._others.get(number)
        if number not in self._lines or self._lines[number][0] != place:
            self._lines[number] = place, self._read(number, place)
        return self._lines[number][1]

    def _read(self, number: int, place: BatchRow | None) -> list[str]:
        result = self._batch.result_of(number, place)
        wrote = "yes" if place and place.wrote else "no"
        if isinstance(result, NotRun):
            task, run_id = ("unknown", place.run_id) if place and place.wrote else ("not run", "")
            return [task, wrote, run_id or "", result.error.message, *("" for _ in self._outputs)]

        record = result.record
        diagnosis = diagnosis_of(record)
        values = [record.outputs.get(name, "") for name in self._outputs]
        texts = [value if isinstance(value, str) else as_text(value) for value in values]
        return [record.task, wrote, record.run_id, diagnosis.message if diagnosis else "", *texts]
