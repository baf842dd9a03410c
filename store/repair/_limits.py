"""Limits on moves: none satisfies a condition by itself, and an unsure one needs a proof."""

from collections.abc import Sequence

from store.program import Code, Downloaded, Enter, Goto, ProgramError, Reload, origin_of, strings
from store.repair.matching import actions, words
from store.run import (
    ActiveRun,
    DownloadMissing,
    Guess,
    Plan,
    Stop,
    baseline_of,
    can_prove,
    missing_writes,
    requests_that_prove,
)


def assert_no_faked_pass(stop: Stop, plan: Plan, guesses: Sequence[Guess]) -> None:
    """Raise if a move could make the conditions hold without doing the task.

    `guesses` are those of the move, and `plan` already includes them.
    """
    state = stop.run.state
    has_written = stop.last_acted is not None and bool(state.writes(stop.last_acted))
    says_no = has_written and stop.missed and stop.sight and stop.sight.alerts
    if says_no and not all(each.by_a_person for each in guesses):
        raise _refusal("The site has answered the write with an error message.")

    # Any other click could bring up the expected text, as a list of earlier orders does.
    follow_ups = (each.step for each in guesses if each.follows and not each.by_a_person)
    if any(not isinstance(each, Goto | Reload) for each in follow_ups) and _has_sent_it_all(stop):
        raise _refusal("The write has left, so only a reload may come before its conditions.")

    for guess in (each for each in plan.guesses if each.step and plan.has(each.step_id)):
        step = plan.step(guess.step_id)
        if isinstance(step, Goto) and not _is_a_harmless_goto(stop, plan, guess.step_id):
            raise _refusal("A goto may not come between an action and its conditions.")

        expected = [text.casefold() for _, text in strings(stop.run.filled(step.expect))]
        typed = stop.run.filled(step).value.casefold() if isinstance(step, Enter) else ""
        if guess.follows and any(text in typed for text in expected):
            raise _refusal("The step would type the very text that the condition looks for.")


def assert_provable(run: ActiveRun, guess: Guess, address: str) -> None:
    """Raise if a guess on a live site is unsure, and no baseline request could prove it."""
    if not guess.unsure or origin_of(address) in run.options.disposable_origins:
        return
    if not can_prove(requests_that_prove(run.state, guess.at)):
        raise ProgramError(
            Code.UNVERIFIABLE,
            "That is an unsure guess, and no request of the last passing run could prove it. "
            "It is tried only on a disposable site, or by a person.",
        )


def is_a_login(stop: Stop, id: int) -> bool:
    """Whether this step has logged in. Where that lands says nothing about the task."""
    remembered, sight = stop.run.remembered(id), stop.sight
    if not remembered or not sight or sight.alerts or sight.status >= 400:
        return False
    control = remembered.default_button or remembered.element

    def logs_in(name: str) -> bool:
        return "login" in actions(words(name))

    is_asked_again = any(each.role == "button" and logs_in(each.name) for each in sight.controls)
    return logs_in(control.name) and not is_asked_again


def _has_sent_it_all(stop: Stop) -> bool:
    """Whether the last action has sent its baseline's writes, and no download is still to come."""
    state, acted = stop.run.state, stop.last_acted
    lacks_a_file = any(isinstance(each, Downloaded) for each in stop.missed)
    if acted is None or lacks_a_file or isinstance(stop.error, DownloadMissing):
        return False
    has_matched = any(each.decision.is_a_match for each in state.writes(acted))
    return has_matched and not missing_writes(state, acted)


def _is_a_harmless_goto(stop: Stop, plan: Plan, id: int) -> bool:
    """Whether this `goto` cannot fake the result of the last write before it.

    That is so if the write's conditions come before the `goto`, or if the write was a login.
    """
    guess = plan.insertion(id)
    takes_over_conditions = bool(guess and guess.follows)
    for earlier in reversed(plan.ids[: plan.index(id)]):
        step = plan.step(earlier)
        if step.expect and not takes_over_conditions:
            return True
        state = stop.run.state
        has_a_baseline = state.plan.has(earlier)
        writes = has_a_baseline and any(e.request.is_required for e in baseline_of(state, earlier))
        if writes or state.writes(earlier) or takes_over_conditions:
            return is_a_login(stop, plan.origin(earlier))
        if isinstance(step, Goto | Reload) and not plan.insertion(earlier):
            return True
    return True


def _refusal(message: str) -> ProgramError:
    return ProgramError(Code.UNVERIFIABLE, f"That could make the task pass by itself. {message}")
