"""Several programs in one browser, each in a context of its own."""

import dataclasses
import fnmatch
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from store.front.tasks._running import RunResult, execute
from store.program import Code, Failure, Press, ProgramError, split_version
from store.repository import Repository, standings
from store.run import RunOptions

if TYPE_CHECKING:
    from store.browser import Browser


class Job(NamedTuple):
    name: str
    options: RunOptions
    row: int | None = None


@dataclass(frozen=True)
class NotRun:
    """A program that could not start, for lack of a parameter say."""

    program: str
    error: Failure

    @classmethod
    def because(cls, program: str, code: Code, message: str) -> "NotRun":
        return cls(program, Failure(code=code, message=message))

    @property
    def was_interrupted(self) -> bool:
        return self.error.code == Code.INTERRUPTED

    def plain(self) -> dict[str, Any]:
        nothing: dict[str, Any] = {
            "run_id": None,
            "last_dispatched_step": None,
            "outputs": {},
            "repairs": [],
        }
        error = self.error.model_dump()
        return {
            "program": self.program,
            "task": "failed",
            "archive": "unchanged",
            "error": error,
            "diagnosis": {"kind": "other", "message": self.error.message},
        } | nothing


def is_pattern(name: str) -> bool:
    return any(char in name for char in "*?[")


def select_programs(repository: Repository, patterns: Sequence[str]) -> list[str]:
    """Names, and the programs that match shell patterns. A pattern skips retired programs."""
    active = [each.name for each in repository.read(standings) if not each.retired]
    chosen: list[str] = []
    for pattern in patterns:
        if pattern in active or not is_pattern(pattern):
            repository.get(*split_version(pattern))
            chosen.append(pattern)
        elif matches := [name for name in active if fnmatch.fnmatchcase(name, pattern)]:
            chosen += matches
        else:
            raise ProgramError(Code.UNKNOWN, f"No program matches '{pattern}'. See `store list`.")
    return list(dict.fromkeys(chosen))


def options_for(
    repository: Repository, names: Sequence[str], options: RunOptions
) -> list[RunOptions]:
    """Each program gets the parameters that it declares. One that none declares is a mistake."""
    declared = [repository.get(*split_version(name)).definition.params for name in names]
    for key in options.params:
        if not any(key in params for params in declared):
            raise ProgramError(Code.PARAM_INVALID, f"No such program has the parameter '{key}'.")
    return [
        dataclasses.replace(
            options, params={k: v for k, v in options.params.items() if k in params}
        )
        for params in declared
    ]


def run_batch(
    repository: Repository,
    runs: Sequence[Job],
    browser: "Browser",
    *,
    jobs: int,
    done: Callable[[int, RunResult | NotRun], bool],
    start: Callable[[int], str | None] = lambda index: None,
    first_alone: bool = False,
) -> list[RunResult | NotRun]:
    """Results in the order of `runs`. After Ctrl-C, each run under way still leaves its record.

    `start` may give a run its id, and `done` says whether more runs are to begin. With
    `first_alone`, a repair in the first run serves all the others.
    """
    cancel, halt = threading.Event(), threading.Event()
    telling = threading.Lock()

    def one(index: int) -> RunResult | NotRun:
        job = runs[index]
        if first_alone and index:
            wait(futures[:1])
        if halt.is_set():
            return NotRun.because(job.name, Code.INTERRUPTED, "The batch ended before its turn.")
        result: RunResult | NotRun
        try:
            result = execute(
                repository,
                job.name,
                job.options,
                browser=browser,
                stop=cancel,
                run_id=start(index),
                row=job.row,
            )
        except ProgramError as error:
            result = NotRun(job.name, Failure.of(error))
        with telling:
            if not done(index, result):
                halt.set()
        return result

    shares_the_clipboard = any(_pastes(repository, name) for name in {job.name for job in runs})
    with ThreadPoolExecutor(1 if shares_the_clipboard else jobs) as pool:
        futures: list[Future[RunResult | NotRun]] = []
        try:
            futures += (pool.submit(one, index) for index in range(len(runs)))
            wait(futures)
        except KeyboardInterrupt:
            halt.set()
            cancel.set()
    return [futures[n].result() if n < len(futures) else one(n) for n in range(len(runs))]


def _pastes(repository: Repository, name: str) -> bool:
    """A browser has one clipboard, so such a program must not run beside another."""
    steps = repository.get(*split_version(name)).definition.steps
    return any(isinstance(step, Press) and step.key.lower().endswith("+v") for step in steps)
