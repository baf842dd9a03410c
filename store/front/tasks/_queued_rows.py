"""A batch's rows as jobs, which any worker may take in any order."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from store.front.tasks._batch import NotRun, attempt
from store.front.tasks._rows import MAX_FAILED_WRITES, RowBatch, failed_after_a_write, row_to_run
from store.front.tasks._run_result import RunResult
from store.program import Code, new_run_id
from store.repository import Repository, end_batch, is_waiting, stamp
from store.run import RunOptions

if TYPE_CHECKING:
    from store.browser import Browser

_GAVE_UP = (
    f"{MAX_FAILED_WRITES} rows in a row had failed after a write, so this one was not run. "
    "`store enqueue NAME --resume` continues the batch."
)


class RowJob(NamedTuple):
    """One queued row of a batch. `command` is an id for the command that queued it."""

    command: str
    batch: str
    number: int
    columns: list[str]


def row_jobs(rows: RowBatch) -> Iterator[tuple[RowJob, RunOptions]]:
    command, batch = new_run_id(), rows.batch
    for row in rows.due_rows():
        yield RowJob(command, batch.id, row.number, list(batch.columns)), rows.options_of(row)


class RowWorker:
    def __init__(self, repository: Repository) -> None:
        self._store = repository
        self._failed_writes = Counter[str]()  # rows in succession, by command

    def run(
        self, name: str, options: RunOptions, job: RowJob, browser: "Browser", run_id: str
    ) -> RunResult | NotRun:
        store = self._store
        if self._failed_writes[job.command] >= MAX_FAILED_WRITES:
            return NotRun.because(name, Code.INTERRUPTED, _GAVE_UP)
        if not store.read(is_waiting, job.batch, job.number):
            message = f"Row {job.number} was taken by another run, or its batch was abandoned."
            return NotRun.because(name, Code.CONFLICT, message)

        row = row_to_run(store, job.batch, job.number, set(job.columns))
        result = attempt(store, name, options, run_id=run_id, browser=browser, row=row)
        failed = self._failed_writes.pop(job.command, 0)
        if failed_after_a_write(result):
            self._failed_writes[job.command] = failed + 1
        store.write(end_batch, job.batch, stamp(options.actor, ""))
        return result
