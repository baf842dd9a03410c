"""Several programs in one browser, each in a context of its own."""

import dataclasses
import fnmatch
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from store.engine import RunOptions, values_for
from store.program import Failure, ProgramError, scope_of, split_version
from store.repository import Repository, standings
from store.service._running import RunResult, execute

if TYPE_CHECKING:
    from store.browser import Browser
    from store.mending import Choices

_EMPTY_CELL = (
    "'{}' is empty, and the program requires it. Fill it in, or remove the row if it holds totals "
    'or notes. If it may be empty, give the parameter `default: ""`.'
)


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


def options_by_row(
    repository: Repository, name: str, options: RunOptions, file: Path
) -> dict[int, RunOptions]:
    """Every row is checked here, before the first one runs."""
    from store.formats import read_rows

    program, found = repository.start(*split_version(name)).version.definition, {}
    for number, cells in read_rows(file, program.params).items():
        try:
            for key in cells.keys() & options.params.keys():
                raise ProgramError(
                    "PROGRAM_PARAM_INVALID", f"'{key}' is given twice. Leave out -p."
                )
            for key, cell in cells.items():
                if not cell.strip() and program.params[key].default is None:
                    raise ProgramError("PROGRAM_PARAM_MISSING", _EMPTY_CELL.format(key))
            found[number] = dataclasses.replace(options, params={**options.params, **cells})
            scope_of(program, values_for(program, found[number].params, os.environ))
        except ProgramError as error:
            raise ProgramError(error.code, f"{file}, row {number}: {error.message}") from None
    return found


def run_batch(
    repository: Repository,
    runs: Sequence[tuple[str, RunOptions]],
    browser: "Browser",
    *,
    jobs: int,
    done: Callable[[int, RunResult | NotRun], None],
    first_alone: bool = False,
) -> list[RunResult | NotRun]:
    """Results in the order of `runs`. After Ctrl-C, each run under way still leaves its record.

    With `first_alone`, a repair in the first run serves all the others.
    """
    stop, telling = threading.Event(), threading.Lock()
    choices: Choices = {}

    def one(index: int) -> RunResult | NotRun:
        name, own = runs[index]
        if first_alone and index:
            wait(futures[:1])
        result: RunResult | NotRun
        try:
            if stop.is_set():
                raise ProgramError("PROGRAM_INTERRUPTED", "The batch was interrupted first.")
            result = execute(repository, name, own, browser=browser, stop=stop, choices=choices)
        except ProgramError as error:
            result = NotRun(name, Failure.of(error))
        with telling:
            done(index, result)
        return result

    with ThreadPoolExecutor(jobs) as pool:
        futures: list[Future[RunResult | NotRun]] = []
        futures += (pool.submit(one, index) for index in range(len(runs)))
        try:
            wait(futures)
        except KeyboardInterrupt:
            stop.set()
    return [future.result() for future in futures]
