"""Several programs in one browser, each in a context of its own."""

import dataclasses
import fnmatch
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from store.front.tasks._run_result import RunResult
from store.front.tasks._running import execute
from store.program import Code, Failure, Press, ProgramError, split_version
from store.repository import Repository, program_statuses
from store.run import RunOptions

if TYPE_CHECKING:
    from store.browser import Browser


T = TypeVar("T")


class Job(NamedTuple):
    name: str
    options: RunOptions


@dataclass(frozen=True)
class NotRun:
    """A program that could not start, for lack of a parameter say."""

    program: str
    error: Failure

    @classmethod
    def because(cls, program: str, code: Code, message: str) -> "NotRun":
        return cls(program, Failure(code=code, message=message))

    @classmethod
    def before_its_turn(cls, program: str) -> "NotRun":
        return cls.because(program, Code.INTERRUPTED, "It has not had its turn.")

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
    """Names, and the programs that match shell patterns.

    A pattern skips retired programs, and the tests that `store heal` keeps.
    """
    active = [each.name for each in repository.read(program_statuses) if not each.retired]

    def is_a_match(name: str, pattern: str) -> bool:
        return fnmatch.fnmatchcase(name, pattern) and not repository.get(name).definition.runner

    chosen: list[str] = []
    for pattern in patterns:
        if pattern in active or not is_pattern(pattern):
            repository.get(*split_version(pattern))
            chosen.append(pattern)
        elif matches := [name for name in active if is_a_match(name, pattern)]:
            chosen += matches
        else:
            raise ProgramError(Code.UNKNOWN, f"No program matches '{pattern}'. See `store list`.")
    return list(dict.fromkeys(chosen))


def options_for(
    repository: Repository, names: Sequence[str], options: RunOptions
) -> list[RunOptions]:
    """Return options for each program, with only the parameters that it declares.

    A parameter that no program declares is an error.
    """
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
    done: Callable[[RunResult | NotRun], None],
) -> list[RunResult | NotRun]:
    """Run the programs, up to `jobs` at once, and return the results in the order of `runs`."""
    results: list[RunResult | NotRun] = [NotRun.before_its_turn(each.name) for each in runs]
    cancel, telling = threading.Event(), threading.Lock()

    def run(index: int) -> None:
        name, options = runs[index]
        results[index] = attempt(repository, name, options, browser=browser, stop=cancel)
        with telling:
            done(results[index])

    browser.runs_to_come = len(runs)
    at_once = jobs_for(repository, {each.name for each in runs}, jobs)
    in_parallel(run, range(len(runs)), at_once, cancel)
    return results


def attempt(
    repository: Repository, name: str, options: RunOptions, **how: Any
) -> RunResult | NotRun:
    try:
        return execute(repository, name, options, **how)
    except ProgramError as error:
        return NotRun(name, Failure.of(error))


def in_parallel(
    work: Callable[[T], None], items: Iterable[T], jobs: int, cancel: threading.Event
) -> None:
    """Call `work` on each item, in `jobs` threads.

    Ctrl-C sets `cancel`: no new item begins, and those under way are waited for.
    """
    rest, taking = iter(items), threading.Lock()

    def work_on() -> None:
        while not cancel.is_set():
            with taking:
                taken = list(islice(rest, 1))
            if not taken:
                return
            work(*taken)

    with ThreadPoolExecutor(jobs) as pool:
        futures: list[Future[None]] = []
        try:
            futures += (pool.submit(work_on) for _ in range(jobs))
            wait(futures)
        except KeyboardInterrupt:
            cancel.set()
    for each in futures:
        each.result()


def jobs_for(repository: Repository, names: Iterable[str], wanted: int) -> int:
    return 1 if any(_pastes(repository, name) for name in names) else wanted


def _pastes(repository: Repository, name: str) -> bool:
    """Whether the program pastes. If so it must run alone, since a browser has one clipboard."""
    steps = repository.get(*split_version(name)).definition.steps
    return any(isinstance(step, Press) and step.key.lower().endswith("+v") for step in steps)
