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
# It is given the session at its first stop, and a function that lets the search go first.
Loop = Callable[["FixSession", Callable[[], None]], None]


@dataclass(frozen=True, kw_only=True)
class Attendant:
    """A person or an MCP client. Only a person `asks`, and so can allow a changed request."""

    loop: Loop
    asks: Callable[[ChangedRequest], bool] | None = None
    agent: str = ""
    resumes: RunRecord | None = None  # an unfinished fix


@dataclass(frozen=True, kw_only=True)
class Row:
    """For a run that is a row of a batch. `searched` is shared by the rows of that batch.

    `start` is called with the run's id before its first step. If that raises, nothing runs.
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
    """None for a plain run, which ends at its first stop."""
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
            return  # an earlier row has had this break searched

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
    """Whatever happens at a stop, the run gets an end, and so a record."""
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
    """The run had failed already, and that failure stands."""
    if isinstance(error, KeyboardInterrupt) or error is stop.error:
        return stop.bare_ending
    cause = in_words(run, error)
    if not isinstance(error, ProgramError):
        logging.getLogger("store").error("Handling a stop failed. %s", cause)
    message = f"{stop.failure.message} Handling this stop then failed too. {cause}"
    return stop.bare_ending.copy_with(error=stop.failure.copy_with(message=message))
