"""Several programs in one browser, each in a context of its own."""

import dataclasses
import fnmatch
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, NamedTuple

from store.engine import RunOptions
from store.program import Failure, ProgramError, split_version
from store.repository import Repository, standings_in
from store.service._running import RunResult, execute

if TYPE_CHECKING:
    from store.browser import Browser


class NotRun(NamedTuple):
    """A program that could not start, for lack of a parameter say."""

    program: str
    error: Failure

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
        } | nothing


def is_pattern(name: str) -> bool:
    return any(char in name for char in "*?[")


def select_programs(repository: Repository, patterns: Sequence[str]) -> list[str]:
    """Names, and the programs that match shell patterns. A pattern skips retired programs."""
    active = [each.name for each in standings_in(repository) if not each.retired]
    chosen: list[str] = []
    for pattern in patterns:
        if pattern in active or not is_pattern(pattern):
            repository.get(*split_version(pattern))
            chosen.append(pattern)
        elif matches := [name for name in active if fnmatch.fnmatchcase(name, pattern)]:
            chosen += matches
        else:
            raise ProgramError(
                "PROGRAM_UNKNOWN", f"No program matches '{pattern}'. See `store list`."
            )
    return list(dict.fromkeys(chosen))


def options_for(
    repository: Repository, names: Sequence[str], options: RunOptions
) -> list[RunOptions]:
    """Each program gets the parameters that it declares. One that none declares is a mistake."""
    declared = [repository.get(*split_version(name)).definition.params for name in names]
    for key in options.params:
        if not any(key in params for params in declared):
            raise ProgramError(
                "PROGRAM_PARAM_INVALID", f"No such program has the parameter '{key}'."
            )
    return [
        dataclasses.replace(
            options, params={k: v for k, v in options.params.items() if k in params}
        )
        for params in declared
    ]


def run_batch(
    repository: Repository,
    names: Sequence[str],
    options: RunOptions,
    browser: "Browser",
    *,
    jobs: int,
    done: Callable[[RunResult | NotRun], None],
) -> list[RunResult | NotRun]:
    """Results in the order of `names`. After Ctrl-C, each run under way still leaves its record."""
    stop, telling = threading.Event(), threading.Lock()

    def one(name: str, own: RunOptions) -> RunResult | NotRun:
        result: RunResult | NotRun
        try:
            if stop.is_set():
                raise ProgramError("PROGRAM_INTERRUPTED", "The batch was interrupted first.")
            result = execute(repository, name, own, browser=browser, stop=stop)
        except ProgramError as error:
            result = NotRun(name, Failure.of(error))
        with telling:
            done(result)
        return result

    with ThreadPoolExecutor(jobs) as pool:
        pairs = zip(names, options_for(repository, names, options), strict=True)
        futures = [pool.submit(one, *pair) for pair in pairs]
        try:
            wait(futures)
        except KeyboardInterrupt:
            stop.set()
    return [future.result() for future in futures]
