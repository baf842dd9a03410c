"""One run for each row of a batch. The ledger says which rows may start, and how each has ended."""

import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from store.front.tasks._batch import NotRun, attempt, in_parallel, jobs_for
from store.front.tasks._row_file import checked_values, read_row_file
from store.front.tasks._run_result import RunResult
from store.front.tasks._strategies import Row
from store.program import REDACTED, Code, ProgramError, split_version
from store.repository import (
    BatchRequest,
    BatchRow,
    Repository,
    RowValues,
    count_of,
    end_batch,
    find_run,
    is_waiting,
    join_batch,
    numbers_in,
    overlap_of,
    page_of_rows,
    stamp,
    start_row,
    waiting_rows,
)
from store.run import RunOptions, recover

if TYPE_CHECKING:
    from store.browser import Browser

MAX_FAILED_WRITES = 5  # a batch stops once this many rows in succession fail after a write
_NO_RECORD = (
    "It has started, and its run has no record: that is still going, or was killed. Check the "
    "site. `store recover` on its machine stores what it did."
)


class RowSelection(NamedTuple):
    """The options --rows, --only-rows, --resume and --restart."""

    path: Path | None = None
    only: Set[int] | None = None
    resume: bool = False
    restart: bool = False


def each_row(repository: Repository, batch: str) -> Iterator[BatchRow]:
    """Yield the batch's rows. They are read a page at a time, so no transaction stays open."""
    first = 0
    while page := repository.read(page_of_rows, batch, first):
        yield from page
        first = page[-1].number + 1


def row_to_run(repository: Repository, batch: str, number: int, columns: Set[str]) -> Row:
    def start(run_id: str) -> None:
        repository.write(start_row, batch, number, run_id)

    return Row(number=number, columns=columns, start=start)


def failed_after_a_write(result: RunResult | NotRun) -> bool:
    return isinstance(result, RunResult) and result.task == "failed" and result.record.has_written


class RowBatch:
    """One command's work on a batch. The constructor chooses the rows to run, or raises."""

    def __init__(
        self,
        repository: Repository,
        name: str,
        options: RunOptions,
        selection: RowSelection,
        environment: Mapping[str, str],
    ) -> None:
        self.name = name
        self.program = repository.start(*split_version(name)).version.definition
        self.gave_up = False
        self._repository = repository
        self._options = options
        self._environment = environment
        self._cancel = threading.Event()
        self._lock = threading.Lock()
        self._failed_writes = 0
        self._searched: set[int | None] = set()  # the steps at which a search has failed
        self._unstored: dict[int, RunResult | NotRun] = {}

        path, only, resume, restart = selection
        file = path and read_row_file(path, self.program, options.params, environment)
        self._uncleaned = file.uncleaned if file else {}
        recover(repository)
        request = BatchRequest(
            program=self.program.name,
            file=file.given if file else None,
            only=only,
            resume=resume,
            restart=restart,
            check=(lambda number, stored: None) if file else self._assert_may_resume,
        )
        self.round = repository.write(join_batch, request, stamp(options.actor, ""))
        self.batch = self.round.batch

    @property
    def was_interrupted(self) -> bool:
        return self._cancel.is_set()

    def rows(self) -> Iterator[BatchRow]:
        """Yield every row of the batch."""
        return each_row(self._repository, self.batch.id)

    def own_rows(self) -> Iterator[BatchRow]:
        """Yield the rows that the command asked for, whether or not it runs them."""
        own = self._own_numbers()
        return (row for row in self.rows() if row.number in own)

    def due_rows(self) -> Iterator[BatchRow]:
        due = set(numbers_in(self.round.due))
        return (row for row in self.rows() if row.number in due)

    def still_waiting(self) -> set[int]:
        return self._repository.read(waiting_rows, self.batch.id)

    def left_out_rows(self) -> Iterator[BatchRow]:
        """Yield the rows that the command did not ask for, and that no batch has run."""
        own = self._own_numbers()
        if len(own) < self.batch.counts.total():
            others = own.union(self._repository.read(overlap_of, self.batch).sent)
            yield from (row for row in self.rows() if row.number not in others and not row.run_id)

    def values_of(self, row: BatchRow) -> dict[str, str]:
        return self._uncleaned.get(row.stored.key, row.stored.values) if row.stored else {}

    def shown_values_of(self, row: BatchRow) -> dict[str, str]:
        """Return the row's values as its file has them, except for any that hold a secret."""
        stored = row.stored.values if row.stored else {}
        return self.values_of(row) | {name: e for name, e in stored.items() if REDACTED in e}

    def options_of(self, row: BatchRow) -> RunOptions:
        return dataclasses.replace(self._options, params=self.values_of(row))

    def result_of(self, row: BatchRow) -> RunResult | NotRun:
        if row.number in self._unstored:
            return self._unstored[row.number]
        if row.run_id and (run := self._repository.read(find_run, row.run_id)):
            return RunResult(run.record, run, run.refusal)
        if row.run_id:
            return NotRun.because(self.name, Code.INTERRUPTED, _NO_RECORD)
        if not row.stored:
            return NotRun.because(self.name, Code.PARAM_MISSING, "Its values were erased.")
        return NotRun.before_its_turn(self.name)

    def run(
        self,
        browser: "Browser",
        jobs: int,
        *,
        before: Callable[[BatchRow], None],
        after: Callable[[BatchRow, RunResult | NotRun], None],
    ) -> None:
        """Run the chosen rows. The first runs alone, so that the others can use its repair."""
        browser.runs_to_come = count_of(self.round.due)
        work = partial(self._run, browser, before, after)
        due = self.due_rows()
        in_parallel(work, islice(due, 1), 1, self._cancel)
        in_parallel(work, due, jobs_for(self._repository, [self.name], jobs), self._cancel)

    def end(self) -> None:
        if not self.was_interrupted:
            self._repository.write(end_batch, self.batch.id, stamp(self._options.actor, ""))

    def _own_numbers(self) -> set[int]:
        return set(numbers_in(self.round.due + self.round.sent + self.round.erased))

    def _run(
        self,
        browser: "Browser",
        before: Callable[[BatchRow], None],
        after: Callable[[BatchRow, RunResult | NotRun], None],
        row: BatchRow,
    ) -> None:
        store, id = self._repository, self.batch.id
        if self.gave_up or not store.read(is_waiting, id, row.number):
            return
        with self._lock:
            before(row)

        hook = row_to_run(store, id, row.number, set(self.batch.columns))
        how: dict[str, Any] = {"browser": browser, "stop": self._cancel}
        how["row"] = dataclasses.replace(hook, searched=self._searched)
        result = attempt(store, self.name, self.options_of(row), **how)
        if isinstance(result, NotRun) and not store.read(is_waiting, id, row.number):
            return  # another process was quicker

        with self._lock:
            if isinstance(result, NotRun) or not result.stored or result.trace:
                self._unstored[row.number] = result
            self._failed_writes = self._failed_writes + 1 if failed_after_a_write(result) else 0
            self.gave_up |= self._failed_writes >= MAX_FAILED_WRITES
            after(row, result)

    def _assert_may_resume(self, number: int, stored: RowValues) -> None:
        if stored.cleaned:
            raise ProgramError(
                Code.PARAM_MISSING,
                f"Row {number} has a secret, or an address with a query, which is never stored. "
                "Give its file too, with the same -p values: --rows FILE --resume.",
            )
        for name, value in self._options.params.items():
            if stored.values.get(name) != value:
                message = f"The batch has its own value for '{name}'. Leave out -p."
                raise ProgramError(Code.PARAM_INVALID, message)
        try:
            checked_values(self.program, stored.values, self._environment)
        except ProgramError as error:
            raise ProgramError(error.code, f"Row {number}: {error.message}") from None
