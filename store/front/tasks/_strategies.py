"""Who drives the fix session when a run stops: the search, a model, an MCP client or a person."""

import logging
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from store.program import ProgramError, RunRecord
from store.repository import Repository, Version, waiting_edit
from store.run import (
    ActiveRun,
    ChangedRequest,
    Ending,
    FinishedRun,
    RunOptions,
    Stop,
    finish,
    in_words,
    proceed,
)

if TYPE_CHECKING:
    from store.repair import FixSession

Strategy = Callable[["FixSession"], None]
# A loop is called at the first stop, with the session and a function that runs the search.
Loop = Callable[["FixSession", Callable[[], None]], None]


@dataclass(frozen=True, kw_only=True)
class Attendant:
    """A person or an MCP client who handles a run's stops.

    Only a person has `asks`, and so only a person can allow a changed request.
    """

    loop: Loop
    asks: Callable[[ChangedRequest], bool] | None = None
    agent: str = ""
    resumes: RunRecord | None = None  # an unfinished fix


@dataclass(frozen=True, kw_only=True)
class Row:
    """What a run needs to know when it is a row of a batch.

    `start` is called with the run's id before its first step. If that raises, nothing runs.
    `searched` has the steps at which a search has failed, and all rows of the batch share it.
    """

    number: int
    columns: Set[str]
    start: Callable[[str], None]
    searched: set[int | None] = field(default_factory=set)


def strategy_for(
    repository: Repository,
    version: Version,
    options: RunOptions,
    attendant: Attendant | None,
    row: Row | None,
) -> Strategy | None:
    """Return the strategy for the fix session, or None if the run ends at its first stop."""
    if not (options.mend or attendant):
        return None
    from store.repair import ModelStrategy, Search, replay

    searched = row.searched if row else set()
    loop = attendant.loop if attendant else None
    if options.agent and not attendant:
        loop = ModelStrategy(options.agent, options.agent_timeout_seconds, searched)
    earlier = attendant.resumes if attendant else repository.read(waiting_edit, version)

    def strategy(session: "FixSession") -> None:
        if earlier:
            replay(session, earlier, is_resumed=attendant is not None)
        else:
            session.go_on()
        if not session.stop or (not attendant and session.stop.failure.step_index in searched):
            return  # it passed, or an earlier row's search failed at this step

        first = session.stop.failure.step_index
        search = partial(Search(searched), session, then_return=loop is not None)
        if loop:
            loop(session, search if options.mend else lambda: None)
        else:
            search()
        if session.stop:
            last = (session.failure or session.stop.bare_ending).error.step_index
            # Once two rows have failed at the same later step, fixing the first break is no use.
            searched.add(first if last in searched else last)

    return strategy


def run_to_the_end(run: ActiveRun, strategy: Strategy | None) -> FinishedRun:
    """Run to the end, and return what is to be stored, even if handling a stop raises."""
    session = stop = None
    try:
        if strategy:
            from store.repair import FixSession

            session = FixSession(run)
            strategy(session)
        stop = session.stop if session else proceed(run)
        failed = session.failure if session else None
        failed = (failed or stop.ending) if stop else None
    except (Exception, KeyboardInterrupt) as error:
        failed = _after_a_crash(run, (session.stop if session else stop) or Stop(run, error), error)
    return finish(run, failed)


def _after_a_crash(run: ActiveRun, stop: Stop, error: BaseException) -> Ending:
    """Return the run's ending after an unexpected error. The original failure stays its cause."""
    if isinstance(error, KeyboardInterrupt) or error is stop.error:
        return stop.bare_ending
    cause = in_words(run, error)
    if not isinstance(error, ProgramError):
        logging.getLogger("store").error("Handling a stop failed. %s", cause)
    message = f"{stop.failure.message} Handling this stop then failed too. {cause}"
    return stop.bare_ending.copy_with(error=stop.failure.copy_with(message=message))
