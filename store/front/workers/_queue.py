"""Runs as procrastinate jobs. No job is ever tried twice, because a click cannot be taken back."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import procrastinate
from procrastinate.exceptions import ConnectorException
from procrastinate.schema import SchemaManager

from store.front.tasks import execute, options_for
from store.program import ProgramError, new_run_id, scope_of, split_version
from store.repository import Repository, find_run
from store.run import RunOptions, recover, values_for, variable_for

if TYPE_CHECKING:
    from store.browser import Browser

_TASK = "store.run"
_HEARTBEAT_SECONDS = 2
_WATCH_SECONDS = 10
LOST_AFTER = 30
# A job carries only these. Code, files and secrets are the worker's own.
_CARRIED = (
    "params", "repair", "mend", "disposable", "review", "propose_only", "pictures", "actor",
    "reason", "lookup_wait_ms", "max_lookup_wait_ms", "expect_wait_ms",
)  # fmt: skip
_LOST = (
    "Its worker died, and an action may have been dispatched, so it is not retried. "
    "Check the site. `store recover` on that machine stores what it did."
)


class Job(NamedTuple):
    """`state` is queued, running, passed, failed, error (not run, or not stored) or lost."""

    id: int
    program: str
    run_id: str
    state: str
    message: str = ""


class Queue:
    def __init__(self, repository: Repository) -> None:
        self._store = repository
        self._tables = repository.job_queue(SchemaManager.get_schema())
        connector = procrastinate.PsycopgConnector(kwargs=self._tables.connection_arguments())
        self._app = procrastinate.App(connector=connector)

    def enqueue(self, names: Sequence[str], options: RunOptions) -> list[Job]:
        """Every program's parameters are checked before any is queued."""
        pairs = list(zip(names, options_for(self._store, names, options), strict=True))
        for name, own in pairs:
            program = self._store.start(*split_version(name)).version.definition
            stand_ins = {variable_for(key): "a" * 16 for key in program.params}
            scope_of(program, values_for(program, own.params, stand_ins))
        jobs: list[dict[str, Any]] = [
            {
                "name": name,
                "run_id": new_run_id(),
                "options": {key: getattr(own, key) for key in _CARRIED},
            }
            for name, own in pairs
        ]
        ids = self._open(lambda: self._app.configure_task(_TASK).batch_defer_async(*jobs))
        return [
            Job(n, job["name"], job["run_id"], "queued") for n, job in zip(ids, jobs, strict=True)
        ]

    def jobs(self, limit: int, lost_after: float = LOST_AFTER, *, doing: bool = False) -> list[Job]:
        return [self._job(*row) for row in self._tables.jobs(lost_after, limit, doing=doing)]

    def work(
        self,
        options: RunOptions,
        browser: "Browser",
        *,
        jobs: int,
        until_empty: bool,
        tell: Callable[[Job], None],
    ) -> None:
        """On SIGINT or SIGTERM, finish the runs under way and take no more."""

        def run(context: Any, /, name: str, run_id: str, **job: Any) -> None:
            carried = {key: value for key, value in job["options"].items() if key in _CARRIED}
            carried["disposable"] = (*options.disposable, *carried.get("disposable", ()))
            own = dataclasses.replace(options, **carried)
            try:
                result = execute(self._store, name, own, browser=browser, run_id=run_id)
                failure = None if result.stored else result.archive_error
                problem = failure.message if failure else None
            except ProgramError as error:
                problem = error.message
            if problem:
                self._tables.note_problem(run_id, problem)
            tell(self._job(context.job.id, name, run_id, "succeeded", problem, True))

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
        self._open(serve)

    def _open(self, work: Callable[[], Any]) -> Any:
        async def opened() -> Any:
            async with self._app.open_async():
                return await work()

        try:
            return asyncio.run(opened())
        except ConnectorException as error:
            raise self._tables.explain(error.__cause__ or error) from None

    def _job(
        self, id: int, name: str, run_id: str, status: str, problem: str | None, alive: bool | None
    ) -> Job:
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
        return Job(id, name, run_id, state, message)
