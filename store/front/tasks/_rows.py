"""One run for each row of a file. The store knows which rows were sent, so none is sent twice."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Set
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from store.front.tasks._batch import NotRun, attempt, in_parallel, jobs_for
from store.front.tasks._row_file import RowFile
from store.front.tasks._run_result import RunResult
from store.front.tasks._strategies import Row
from store.program import Code, new_run_id, timestamp
from store.repository import (
    BatchRow,
    Repository,
    find_run,
    last_results,
    leave_batch,
    mark_written,
    row_as_it_is,
    rows_of_batch,
    take_row,
)
from store.run import RunOptions, recover

if TYPE_CHECKING:
    from store.browser import Browser

MAX_FAILED_WRITES = 5  # rows in a row
_LEFT_TO_ITS_RUN = timedelta(seconds=15)  # before a row that has sent nothing is taken over
_NO_RECORD = (
    "Its write has left, and its run has no record: that goes on elsewhere, or was killed. Check "
    "the site. `store recover` on its machine stores what it did."
)


def run_row(
    repository: Repository,
    name: str,
    options: RunOptions,
    place: BatchRow,
    columns: Collection[str],
    *,
    run_id: str,
    number: int,
    searched: set[int | None] | None = None,
    **how: Any,
) -> RunResult | NotRun | None:
    """None if the row has been sent, or another run has taken it since it stood at `place`."""
    if not repository.write(take_row, place, run_id):
        return None
    mark = cache(partial(repository.write, mark_written, run_id))

    def before_write(used: Set[str]) -> None:
        """A write that comes before any step has used one of the row's values is a login."""
        if used & set(columns):
            mark()

    row = Row(
        number=number, before_write=before_write, searched=set() if searched is None else searched
    )
    result = attempt(repository, name, options, run_id=run_id, row=row, **how)
    if isinstance(result, NotRun):
        repository.write(take_row, place._replace(run_id=run_id), None)
    return result


class RowBatch:
    """One command's work on a file. `places` has each chosen row as it was last seen."""

    def __init__(
        self, repository: Repository, file: RowFile, only: Collection[int] | None, *, restart: bool
    ) -> None:
        recover(repository)
        self.file = file
        self.places = file.join(only, restart=restart)
        self.sent_earlier = [number for number, each in self.places.items() if each.is_sent]
        self.gave_up = False
        self.was_interrupted = False
        self._repository = repository
        self._cancel = threading.Event()
        self._telling = threading.Lock()
        self._failed_writes = 0
        self._searched: set[int | None] = set()  # the steps at which a search has failed
        self._unstored: dict[int, RunResult | NotRun] = {}
        self._with_others: list[int] = []  # the rows that another process has taken

    def run(self, browser: "Browser", jobs: int, done: Callable[[int], None]) -> None:
        """The first row runs alone, so that its repair serves the others."""
        browser.opens_ahead = True
        work = partial(self._run, browser, done)
        at_once = jobs_for(self._repository, [self.file.name], jobs)
        due = self._due()
        in_parallel(work, islice(due, 1), 1, self._cancel)
        in_parallel(work, due, at_once, self._cancel)
        while self._with_others and not (self.gave_up or self._cancel.is_set()):
            in_parallel(work, self._left_by_others(), at_once, self._cancel)
        self.was_interrupted = self._cancel.is_set()

    def end(self) -> None:
        """Closes the batches all of whose rows have had their turn in this command."""
        if self.gave_up or self.was_interrupted:
            return
        chosen = {each.key for each in self.places.values()}
        for batch in {each.batch for each in self.places.values()}:
            rows = self._repository.read(rows_of_batch, batch)
            if all(each.key in chosen or each.key is None for each in rows):
                self._repository.write(leave_batch, batch, self.file.actor)

    def other_places(self) -> dict[int, BatchRow]:
        """The last that the store has of the file's rows that were not chosen."""
        keys = {key: n for n, key in self.file.keys.items() if n not in self.places}
        found = self._repository.read(last_results, self.file.program.name, keys)
        return {keys[key]: place for key, place in found.items()}

    def result_of(self, number: int, place: BatchRow | None) -> RunResult | NotRun:
        if number in self._unstored:
            return self._unstored[number]
        if place and place.run_id and (run := self._repository.read(find_run, place.run_id)):
            return RunResult(run.record, run, run.refusal)
        if place and place.wrote:
            return NotRun.because(self.file.name, Code.INTERRUPTED, _NO_RECORD)
        return NotRun.before_its_turn(self.file.name)

    def _due(self) -> Iterator[int]:
        for number, place in self.places.items():
            if self.gave_up:
                return
            if _is_with_its_run(place) and not place.is_sent:
                self._with_others.append(number)
            elif not place.is_sent:
                yield number

    def _left_by_others(self) -> Iterator[int]:
        """Each row whose run elsewhere has neither ended nor written in time."""
        numbers, self._with_others = self._with_others, []
        for number in numbers:
            place = self._look_at(number)
            if _is_with_its_run(place):
                self._with_others.append(number)
            elif not place.is_sent and place.state in ("begun", "not begun") and not self.gave_up:
                yield number
        time.sleep(0.2)

    def _run(self, browser: "Browser", done: Callable[[int], None], number: int) -> None:
        file, before = self.file, self.places[number]
        how: dict[str, Any] = {"browser": browser, "stop": self._cancel, "number": number}
        how["searched"] = self._searched
        options = file.options_of(number)
        result = run_row(
            self._repository, file.name, options, before, file.columns, run_id=new_run_id(), **how
        )
        place = self._look_at(number)
        if result is None and place != before:
            self._with_others.append(number)
        if result is None:
            return

        with self._telling:
            if isinstance(result, NotRun) or not result.stored or result.trace:
                self._unstored[number] = result
            has_failed_late = place.state == "failed after a write"
            self._failed_writes = self._failed_writes + 1 if has_failed_late else 0
            self.gave_up |= self._failed_writes >= MAX_FAILED_WRITES
            done(number)

    def _look_at(self, number: int) -> BatchRow:
        place = self.places[number]
        self.places[number] = self._repository.read(row_as_it_is, place.batch, place.number)
        return self.places[number]


def _is_with_its_run(place: BatchRow) -> bool:
    """A time in the future is another machine's wrong clock."""
    now = datetime.now(UTC)
    earliest, latest = (timestamp(now + each * _LEFT_TO_ITS_RUN) for each in (-1, 1))
    return place.state == "begun" and earliest < (place.began or "") < latest
