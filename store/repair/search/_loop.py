"""The search: try the likeliest fix, go back, and try the next, until the task's write leaves."""

import contextlib
import time
from collections.abc import Iterator, Set

from store.program import Code, Diagnosis, ProgramError
from store.repair._going_back import first_open_index
from store.repair._session import FixSession
from store.repair.search._candidates import CandidateFix, candidates
from store.run import (
    Ending,
    GateStop,
    LostValue,
    Stop,
    WriteRefused,
    events,
    timing,
)

_MAX_DEPTH = 6  # fixes in a row without a write


class Search:
    """The search of one run.

    It searches at each stored step once, and skips those in `searched`.
    """

    def __init__(self, searched: Set[int | None] = frozenset()) -> None:
        self._seconds_left: float = timing.SEARCH_SECONDS
        self._searched = set(searched)
        self._reconsidered: set[int] = set()
        self._approved: set[str] = set()  # the approved fixes that have had their one try
        self._refusals: set[str] = set()  # why fixes could not be applied; each is reported once
        self._changed: Ending | None = None  # the first fix whose only fault was a changed request
        self._first_open = 0

    def __call__(self, session: FixSession, *, then_return: bool = False) -> None:
        """Fix stops until the task passes or no fix is found.

        With `then_return`, a failed search goes back to the stop at which it began.
        """
        while (stop := session.stop) and self._is_worth_a_search(session):
            self._searched.add(stop.failure.step_index)
            self._first_open = first_open_index(session.run)
            self._changed = None
            ending = stop.ending
            self._note_a_changed_request(stop)

            if self._get_past(session, stop, 0):
                continue
            if then_return and session.stop is not stop:
                session.run.tell("no fix was found")
                with contextlib.suppress(ProgramError):  # it cannot go back, and stays where it is
                    session.return_to(stop)
            session.failure = self._changed or ending
            return

    def _is_worth_a_search(self, session: FixSession) -> bool:
        stop = session.current
        if not session.run.page.gated or session.why_over or not stop.sight:
            return False
        is_down = stop.sight.status in (0, 401) or stop.sight.status >= 500
        is_about_a_value = isinstance(stop.error, WriteRefused | LostValue)
        return not (is_down or is_about_a_value or stop.failure.step_index in self._searched)

    def _get_past(self, session: FixSession, stop: Stop, depth: int) -> bool:
        """Try each fix for this stop, depth first.

        Returns True once the task has passed, or the run has done something that cannot be undone,
        such as a write.
        """
        with self._on_the_clock(session):
            fixes = candidates(stop) if depth < _MAX_DEPTH else []

        for fix in fixes:
            if self._seconds_left <= 0:
                break
            if not self._try(session, stop, fix):
                continue
            if self._has_got_past(session):
                return True
            outcome = _what_came_of_it(session.current)
            self._note_a_changed_request(session.current)
            # An approved fix is complete in itself, so if it did not get past the step, add nothing
            # to it.
            is_stuck = session.current.failure.step_index == stop.failure.step_index
            may_go_on = not (fix.kind == "approved elsewhere" and is_stuck)
            if may_go_on and self._get_past(session, session.current, depth + 1):
                return True
            session.run.log.add(events.Tried(words=f"{fix}: {outcome}"))
        return self._reconsider(session, stop, depth)

    def _reconsider(self, session: FixSession, stop: Stop, depth: int) -> bool:
        """Go back to an earlier step that may have used the wrong control, and search from there.

        A repairer's guess may have been wrong, or a stored target may have found a look-alike.
        """
        plan = stop.plan
        open_steps = plan.ids[self._first_open :]
        doubtful = [each.at for each in plan.guesses if each.kind == "repair"]
        if (
            stop.is_undone
            and stop.last_acted is not None
            and not plan.control_guess(stop.last_acted)
        ):
            doubtful.append(stop.last_acted)

        for id in (each for each in reversed(doubtful) if each in open_steps):
            if self._seconds_left <= 0 or not plan.target(id) or id in self._reconsidered:
                continue
            if plan.is_followed_up(id):
                continue  # that is left to the earlier stop, whose plan lacks the follow-up
            self._reconsidered.add(id)
            try:
                with self._on_the_clock(session):
                    session.back(id, plan=plan)
            except ProgramError:
                continue
            if self._has_got_past(session) or self._get_past(session, session.current, depth + 1):
                return True
        return False

    def _try(self, session: FixSession, stop: Stop, fix: CandidateFix) -> bool:
        """Apply the fix.

        Returns False if the rules forbid it, or the run cannot go back to its stop.
        """
        run = session.run
        if fix.kind == "approved elsewhere":
            if str(fix) in self._approved:
                return False
            self._approved.add(str(fix))
            run.log.add(events.Approved(fix.approved))

        try:
            with self._on_the_clock(session):
                session.apply(fix.guesses, at=stop, is_a_trial=True)
        except ProgramError as error:
            if error.is_the_stores:
                raise
            if error.message not in self._refusals:
                self._refusals.add(error.message)
                run.log.add(events.Tried(words=f"{fix}: {error.message.rstrip('.')}"))
            return False
        finally:
            if session.stop and isinstance(session.stop.error, KeyboardInterrupt):
                raise KeyboardInterrupt
        return True

    @contextlib.contextmanager
    def _on_the_clock(self, session: FixSession) -> Iterator[None]:
        """Charge the block's time to the search's budget, unless the run gets past its stop."""
        started = time.monotonic()
        try:
            yield
        finally:
            if not self._has_got_past(session):
                self._seconds_left -= time.monotonic() - started

    def _has_got_past(self, session: FixSession) -> bool:
        return not session.stop or first_open_index(session.run) > self._first_open

    def _note_a_changed_request(self, stop: Stop) -> None:
        changed = stop.error.changed if isinstance(stop.error, GateStop) else None
        if (
            self._changed
            or not changed
            or not (changed.decision.keeps_the_task and changed.decision.entry)
        ):
            return
        fix = ", then ".join(str(each) for each in stop.plan.guesses if each.kind != "wait")
        message = f"The likeliest fix is: {fix}. {stop.failure.message}"
        diagnosis = Diagnosis(kind="request_changed", message=message)
        self._changed = stop.ending.copy_with(diagnosis=diagnosis)


def _what_came_of_it(stop: Stop) -> str:
    if isinstance(stop.error, GateStop):
        return f"it {stop.error.report.words}"
    if stop.missed:
        return f"{stop.run.shown(stop.missed[0])} did not come true"
    if stop.failure.code == Code.ACTION_FAILED or not stop.target:
        return stop.failure.message.rstrip(".")
    return f"then {stop.run.shown(stop.target)} was not there"
