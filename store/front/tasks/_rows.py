"""One run for each row of a file. A batch that breaks off goes on, and sends no row twice."""

import csv
import dataclasses
import io
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from store.front.tasks._batch import Job, NotRun, run_batch
from store.front.tasks._batch_log import BatchLog
from store.front.tasks._running import RunResult
from store.program import (
    Code,
    Program,
    ProgramError,
    as_text,
    diagnosis_of,
    inert,
    new_run_id,
    scope_of,
    split_version,
)
from store.repository import Repository, find_run
from store.run import RunOptions, journals_of, recover, values_for

if TYPE_CHECKING:
    from store.browser import Browser

MAX_FAILED_WRITES = 5  # rows in a row
_EMPTY_CELL = (
    "'{}' is empty, and the program requires it. Fill it in, or remove the row if it holds totals "
    'or notes. If it may be empty, give the parameter `default: ""`.'
)
_UNKNOWN = (
    "Its earlier run left no record that can be read. Check the site, and see `store recover`."
)


class Row(NamedTuple):
    """`number` is the one that a spreadsheet gives it."""

    number: int
    cells: Mapping[str, str]
    options: RunOptions


class RowResult(NamedTuple):
    """`is_earlier` is set if the row was not run again, since a batch that broke off ran it."""

    row: Row
    result: RunResult | NotRun
    wrote: bool = False
    is_earlier: bool = False

    @property
    def passed(self) -> bool:
        return isinstance(self.result, RunResult) and self.result.task == "passed"


class RowBatch:
    def __init__(self, repository: Repository, name: str, options: RunOptions, file: Path) -> None:
        """Every row is checked here, before the first one runs."""
        from store.files.formats import read_rows

        self._repository = repository
        self._name = name
        self._program = repository.start(*split_version(name)).version.definition
        self.rows: list[Row] = []
        for number, cells in read_rows(file, self._program.params).items():
            try:
                self.rows.append(Row(number, cells, _options_of(self._program, options, cells)))
            except ProgramError as error:
                raise ProgramError(error.code, f"{file}, row {number}: {error.message}") from None
        self.has_ended = False  # whether every row has had its turn
        self.gave_up = False

    def run(
        self,
        browser: "Browser",
        *,
        jobs: int,
        only: Collection[int] | None,
        restart: bool,
        going_on: Callable[[list[RowResult]], None],
        done: Callable[[RowResult], None],
    ) -> list[RowResult]:
        """`going_on` is told the rows that are left out. Rows that `only` names run in any case."""
        values = {row.number: row.options.params for row in self.rows}
        with BatchLog(self._repository, self._program.name, values, restart=restart) as log:
            chosen = [row for row in self.rows if only is None or row.number in only]
            results = {} if only else {e.row.number: e for e in self._earlier(log, chosen)}
            if results:
                going_on(list(results.values()))
            due = [row for row in chosen if row.number not in results]
            failed_writes = 0

            def start(index: int) -> str:
                log.note(due[index].number, run_id := new_run_id())
                return run_id

            def finish(index: int, result: RunResult | NotRun) -> bool:
                nonlocal failed_writes
                outcome = RowResult(due[index], result, self._wrote(result, due[index]))
                results[outcome.row.number] = outcome
                done(outcome)
                failed_writes = failed_writes + 1 if outcome.wrote and not outcome.passed else 0
                self.gave_up |= failed_writes >= MAX_FAILED_WRITES
                return not self.gave_up

            browser.opens_ahead = True
            runs = [Job(self._name, row.options, row.number) for row in due]
            ran = run_batch(
                self._repository,
                runs,
                browser,
                jobs=jobs,
                start=start,
                done=finish,
                first_alone=True,
            )
            self.has_ended = not self.gave_up and not any(each.was_interrupted for each in ran)
            if self.has_ended:
                log.end(whole=only is None)
        for row, result in zip(due, ran, strict=True):
            results.setdefault(row.number, RowResult(row, result))
        return [results[row.number] for row in chosen]

    def _earlier(self, log: BatchLog, rows: Sequence[Row]) -> Iterator[RowResult]:
        """The rows that a batch which broke off has passed, or has written for."""
        if not log.earlier_runs:
            return
        recover(self._repository)
        unread = {path.stem for path in journals_of(self._repository)}
        for row in rows:
            for run_id in reversed(log.earlier_runs.get(row.number, ())):
                if run := self._repository.read(find_run, run_id):
                    result = RunResult(run.record, run)
                    earlier = RowResult(row, result, self._wrote(result, row), is_earlier=True)
                elif run_id in unread:
                    unknown = NotRun.because(self._name, Code.STORE_JOURNAL_FAILED, _UNKNOWN)
                    earlier = RowResult(row, unknown, wrote=True, is_earlier=True)
                else:
                    continue
                if earlier.passed or earlier.wrote:
                    yield earlier
                    break

    def _wrote(self, result: RunResult | NotRun, row: Row) -> bool:
        """A write with a secret and with nothing of the row only signs in, and may be repeated."""
        secrets = {name for name, param in self._program.params.items() if param.secret}
        writes = result.record.writes if isinstance(result, RunResult) else ()
        return any(not secrets & set(e.params) or row.cells.keys() & e.params for e in writes)


def results_as_csv(results: Sequence[RowResult]) -> str:
    """The input's columns, what became of each row, and its outputs. No cell is a formula."""
    columns = list(results[0].row.cells) if results else []
    records = [e.result.record for e in results if isinstance(e.result, RunResult)]
    outputs = list(dict.fromkeys(name for record in records for name in record.outputs))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*columns, "row", "task", "wrote", "run_id", "cause", *outputs])
    for each in results:
        cells = [*each.row.cells.values(), str(each.row.number), *_outcome(each, outputs)]
        writer.writerow(map(inert, cells))
    return "\ufeff" + text.getvalue()  # by which a spreadsheet knows UTF-8


def as_ranges(numbers: Sequence[int]) -> str:
    """Such as 3,17-20."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0][1]}-{run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs)


def _outcome(each: RowResult, outputs: list[str]) -> list[str]:
    wrote = "yes" if each.wrote else "no"
    if isinstance(each.result, NotRun):
        return ["not run", wrote, "", each.result.error.message, *("" for _ in outputs)]
    record = each.result.record
    diagnosis = diagnosis_of(record)
    values = [record.outputs.get(name, "") for name in outputs]
    texts = [value if isinstance(value, str) else as_text(value) for value in values]
    return [record.task, wrote, record.run_id, diagnosis.message if diagnosis else "", *texts]


def _options_of(program: Program, options: RunOptions, cells: Mapping[str, str]) -> RunOptions:
    for key, cell in cells.items():
        if key in options.params:
            raise ProgramError(Code.PARAM_INVALID, f"'{key}' is given twice. Leave out -p.")
        if not cell.strip() and program.params[key].default is None:
            raise ProgramError(Code.PARAM_MISSING, _EMPTY_CELL.format(key))
    own = dataclasses.replace(options, params={**options.params, **cells})
    scope_of(program, values_for(program, own.params, os.environ))
    return own
