"""Runs as procrastinate jobs. No job is ever tried twice, because a click cannot be taken back."""

import asyncio
import contextlib
import dataclasses
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.schema import SchemaManager

from store.front.tasks import (
    NotRun,
    RowBatch,
    RowJob,
    RowSelection,
    RowWorker,
    attempt,
    options_for,
    row_jobs,
)
from store.program import (
    Code,
    Failure,
    Program,
    ProgramError,
    new_run_id,
    scope_of,
    split_version,
    values_for,
    variable_for,
)
from store.repository import (
    LOST_AFTER,
    Repository,
    Round,
    find_run,
)
from store.run import RunOptions, recover

if TYPE_CHECKING:
    from store.browser import Browser

_TASK = "store.run"
_HEARTBEAT_SECONDS = 2
_WATCH_SECONDS = 10
# A job carries only these. Code, files and secrets are the worker's own.
_CARRIED = (
    "params", "repair", "mend", "disposable", "review", "propose_only", "pictures", "actor",
    "reason", "lookup_wait_ms", "max_lookup_wait_ms", "expect_wait_ms",
)  # fmt: skip
_TOO_OLD = "An earlier release queued this row. `store enqueue NAME --resume` queues it again."
_LOST = (
    "Its worker died, and an action may have been dispatched, so it is not retried. "
    "Check the site. `store recover` on that machine stores what it did."
)


class JobStatus(NamedTuple):
    """A job in the queue.

    `state` is queued, running, passed, failed, error (not run, or not stored) or lost. `message`
    may quote a parameter or a page. `code` is the error's code, and never does.
    """

    id: int
    program: str
    run_id: str
    state: str
    message: str = ""
    code: str = ""

    def line(self) -> str:
        """Describe the job for a worker's log.

        An error's message is left out, because `store erase` cannot reach a log.
        """
        note = f"[{self.code}] `store jobs` says more." if self.code else self.message
        return f"Job {self.id}, {self.program}: {self.state}. Run {self.run_id}. {note}".rstrip()


class Queue:
    def __init__(self, repository: Repository) -> None:
        self._store = repository
        self._rows = RowWorker(repository)
        self._tables = repository.job_queue(SchemaManager.get_schema())
        connector = procrastinate.PsycopgConnector(kwargs=self._tables.connection_arguments())
        self._app = procrastinate.App(connector=connector)

    def enqueue(self, names: Sequence[str], options: RunOptions) -> list[JobStatus]:
        """Every program's parameters are checked before any is queued."""
        pairs = list(zip(names, options_for(self._store, names, options), strict=True))
        for name, own in pairs:
            program = self._store.start(*split_version(name)).version.definition
            scope_of(program, values_for(program, own.params, _stand_ins(program)))
        return self._defer([_arguments(name, own) for name, own in pairs])

    def enqueue_rows(
        self, name: str, options: RunOptions, selection: RowSelection
    ) -> tuple[list[JobStatus], Round]:
        """Queue a job for each row that is still to be run."""
        program = self._store.get(*split_version(name)).definition
        rows = RowBatch(self._store, name, options, selection, _stand_ins(program))
        jobs = [_arguments(name, own) | {"row": job._asdict()} for job, own in row_jobs(rows)]
        rows.end()  # in case no row is left
        return self._defer(jobs), rows.round

    def jobs(
        self, limit: int, lost_after: float = LOST_AFTER, *, doing: bool = False
    ) -> list[JobStatus]:
        return [self._job(*row) for row in self._tables.jobs(lost_after, limit, doing=doing)]

    def work(
        self,
        options: RunOptions,
        browser: "Browser",
        *,
        jobs: int,
        until_empty: bool,
        tell: Callable[[JobStatus], None],
    ) -> None:
        """On SIGINT or SIGTERM, finish the runs under way and take no more."""

        def run(context: Any, /, name: str, run_id: str, **job: Any) -> None:
            try:
                failure = self._run_job(name, run_id, job, options, browser)
            except ProgramError as error:
                failure = Failure.of(error)
            ended = JobStatus(context.job.id, name, run_id, "error")
            try:
                if failure:
                    self._tables.note_problem(run_id, failure.message)
                ended = self._job(ended.id, name, run_id, "succeeded", None, True)
            except ProgramError as error:  # the database has gone, and may come back
                failure = failure or Failure.of(error)
            tell(ended._replace(code=failure.code) if failure else ended)

        async def watch(told: set[int]) -> None:
            with contextlib.suppress(ProgramError):  # the database may come back
                await asyncio.to_thread(recover, self._store)
                for job in await asyncio.to_thread(self.jobs, 1000, doing=True):
                    if job.state == "lost" and job.id not in told:
                        told.add(job.id)
                        tell(job)

        async def serve() -> None:
            told: set[int] = set()
            # Each run takes a thread, and so does `watch`. The default has too few.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(jobs + 2))
            worker = asyncio.ensure_future(
                self._app.run_worker_async(
                    concurrency=jobs,
                    wait=not until_empty,
                    update_heartbeat_interval=_HEARTBEAT_SECONDS,
                )
            )
            while not worker.done():
                await watch(told)
                await asyncio.wait([worker], timeout=_WATCH_SECONDS)
            await worker

        self._app.task(name=_TASK, pass_context=True, retry=False)(run)
        with _without_details():
            self._open(serve)

    def _run_job(
        self, name: str, run_id: str, job: dict[str, Any], options: RunOptions, browser: "Browser"
    ) -> Failure | None:
        """Run a job. Return why it was not run or not stored, or None if it was both."""
        carried = {key: value for key, value in job["options"].items() if key in _CARRIED}
        carried["disposable"] = (*options.disposable, *carried.get("disposable", ()))
        carried["agent"] = options.agent if carried.get("mend") else None
        own = dataclasses.replace(options, **carried)
        if isinstance(job.get("row"), list):
            return Failure(code=Code.INVALID, message=_TOO_OLD)
        if "row" in job:
            result = self._rows.run(name, own, RowJob(**job["row"]), browser, run_id)
        else:
            result = attempt(self._store, name, own, browser=browser, run_id=run_id)
        if isinstance(result, NotRun):
            return result.error
        return None if result.stored else result.archive_error

    def _defer(self, jobs: list[dict[str, Any]]) -> list[JobStatus]:
        if not jobs:
            return []
        ids = self._open(lambda: self._app.configure_task(_TASK).batch_defer_async(*jobs))
        return [
            JobStatus(n, job["name"], job["run_id"], "queued")
            for n, job in zip(ids, jobs, strict=True)
        ]

    def _open(self, work: Callable[[], Any]) -> Any:
        async def opened() -> Any:
            async with self._app.open_async():
                return await work()

        try:
            # psycopg refuses the loop that is the default on Windows.
            with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
                return runner.run(opened())
        except ConnectorException as error:
            raise self._tables.explain(error.__cause__ or error) from None

    def _job(
        self, id: int, name: str, run_id: str, status: str, problem: str | None, alive: bool | None
    ) -> JobStatus:
        run = None if status == "todo" else self._store.read(find_run, run_id)
        error = run.record.error if run else None
        state: str
        if run and run.record.finished:
            state, message = run.record.task, error.message if error else f"archive {run.archive}"
        elif run:
            step = run.record.last_dispatched_step
            did = "before any action" if step is None else f"after it dispatched step {step + 1}"
            state, message = "lost", f"Its worker died {did}. It is not retried."
        elif status == "todo":
            state, message = "queued", ""
        elif status == "doing":
            state, message = ("running", "") if alive else ("lost", _LOST)
        else:
            state, message = "error", problem or "It left no record. See its worker's log."
        return JobStatus(id, name, run_id, state, message, error.code if error else "")


class _PlainLog(logging.Handler):
    """Logs only the kind of each event.

    The libraries' own messages and tracebacks would quote a job's arguments.
    """

    def emit(self, record: logging.LogRecord) -> None:
        kind = record.exc_info[0] if record.exc_info else None
        what = getattr(record, "action", None) or record.levelname.lower()
        print(f"{record.name}: {what}" + (f" ({kind.__name__})" if kind else ""), file=sys.stderr)


@contextlib.contextmanager
def _without_details() -> Iterator[None]:
    handler = _PlainLog(logging.WARNING)
    loggers = [logging.getLogger(name) for name in ("procrastinate", "psycopg", "asyncio")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


def _stand_ins(program: Program) -> dict[str, str]:
    """Return dummy values for the secrets, since only a worker has the real ones."""
    return {variable_for(key): "A" * 32 for key in program.params}


def _arguments(name: str, options: RunOptions) -> dict[str, Any]:
    carried = {key: getattr(options, key) for key in _CARRIED}
    return {"name": name, "run_id": new_run_id(), "options": carried}
