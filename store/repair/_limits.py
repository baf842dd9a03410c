"""No move may satisfy a condition by itself, whoever makes it."""

from collections.abc import Sequence

from store.program import Code, Enter, Goto, ProgramError, Reload, strings
from store.repair.matching import actions, words
from store.run import Guess, Plan, Stop, baseline_of


def assert_no_faked_pass(stop: Stop, plan: Plan, guesses: Sequence[Guess]) -> None:
    """`plan` has the `guesses` of one move, which is made at this stop."""
    state = stop.run.state
    has_written = stop.last_acted is not None and bool(state.writes(stop.last_acted))
    says_no = has_written and stop.missed and stop.sight and stop.sight.alerts
    if says_no and not all(each.by_a_person for each in guesses):
        raise _refusal("The site has answered the write with an error message.")

    for guess in (each for each in plan.guesses if each.step and plan.has(each.step_id)):
        step = plan.step(guess.step_id)
        if isinstance(step, Goto) and not _is_a_harmless_goto(stop, plan, guess.step_id):
            raise _refusal("A goto may not come between an action and its conditions.")

        expected = [text.casefold() for _, text in strings(stop.run.filled(step.expect))]
        typed = stop.run.filled(step).value.casefold() if isinstance(step, Enter) else ""
        if guess.follows and any(text in typed for text in expected):
            raise _refusal("The step would type the very text that the condition looks for.")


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


def _is_a_harmless_goto(stop: Stop, plan: Plan, id: int) -> bool:
    """The last write before it has had its conditions checked, or was a login."""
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
