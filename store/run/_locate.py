"""Finding a step's element: look up, wait, and if the rules allow it, repair."""

import dataclasses
import time

from store.program import (
    Code,
    Element,
    Enter,
    Failure,
    Fingerprint,
    Press,
    ProgramError,
    Read,
    Step,
    Target,
    literal,
)
from store.rules import why_unrepairable
from store.run._acting import Hit
from store.run._mismatches import shifted_column
from store.run._protocols import (
    Lookup,
    Observation,
)
from store.run._repairing import StepRepair
from store.run._run import ActiveRun
from store.run._waiting import TargetWait, request_for

_FOCUSED = Target(selector=":focus")


def locate(run: ActiveRun, id: int) -> Hit | None:
    """The one element to act on; None for an optional step whose target is absent."""
    step, target = run.plan.step(id), run.plan.target(id)
    if id == run.state.resumed.pause_at:
        run.poll(run.page.settled, time.monotonic() + run.options.lookup_wait_ms / 1000)
        raise ProgramError(Code.TARGET_NOT_FOUND, "The run has gone back to this step.")

    if target:
        hit = _wait_or_repair(run, TargetWait(run, id, target))
    else:
        focused = run.find(_FOCUSED, "press").fingerprint if _presses_enter(step) else None
        hit = Hit(step, Lookup(fingerprint=focused))
    if hit and target:
        _assert_same_kind_of_row(run, id, target, hit)
    if hit and not run.plan.control_guess(id):
        _assert_same_effect(run, id, hit)
    return hit


def _wait_or_repair(run: ActiveRun, wait: TargetWait) -> Hit | None:
    repair = StepRepair(wait)
    if wait.first_wait(gives_up=repair.is_renamed_elsewhere):
        return wait.hit
    if wait.step.optional and not wait.matches:
        return None

    was_here_before = wait.is_guessed or wait.id in run.state.seen
    if was_here_before and wait.longest_wait():  # a page that is loaded again may take its time
        return wait.hit
    is_being_fixed = run.state.resumed.hurries and not repair.is_first_try
    may_scroll = not (wait.matches or is_being_fixed or repair.is_renamed_elsewhere())
    if may_scroll and wait.is_further_down():
        return wait.hit

    if not repair.is_possible or not run.options.repairer:
        raise wait.failure(wait.observe())
    if breach := why_unrepairable(run.plan.program, repair.index):
        if wait.longest_wait() and wait.matches < 2:
            return wait.hit
        raise ProgramError(breach[0], f"{wait.failure(wait.observe()).message} {breach[1]}")
    return repair.repair(run.options.repairer)


def _presses_enter(step: Step) -> bool:
    if isinstance(step, Enter):
        return step.action == "type" and "\n" in step.value
    return isinstance(step, Press) and step.key in ("Enter", "NumpadEnter")


def _assert_same_kind_of_row(run: ActiveRun, id: int, target: Target, hit: Hit) -> None:
    """Raise if the row's text matched in full on the last passing run, and now only in part.

    For example, when the row "Acme" has gone, "Acme Holdings" must not be used in its place.
    """
    then, now = run.remembered(id), hit.lookup.fingerprint
    phrase = run.shown(target.within.has_text) if target.within else None
    if phrase and then and now and then.row_is_named_in_full and not now.row_is_named_in_full:
        raise ProgramError(
            Code.ACTION_FAILED,
            f'The only row with "{phrase}" has that as a part of a longer text, so it may be '
            "another record. On the last passing run it was a whole text. Give the whole name.",
        )


def _assert_same_effect(run: ActiveRun, id: int, hit: Hit) -> None:
    """Raise if the target still matches, but the action would now do something else.

    That happens if a table's columns have moved, or if Enter would press another button.
    """
    then, now, step = run.remembered(id), hit.lookup.fingerprint, hit.step
    if not then or not now:
        return

    if isinstance(step, Read) and step.shape == "rows" and (heading := shifted_column(then, now)):
        columns = ", ".join(f'"{each}"' for each in now.columns)
        raise ProgramError(
            Code.ACTION_FAILED,
            f'The column "{heading}" is no longer where it was: the table now has {columns}. To '
            "read it as it is now, choose the table again in `store fix`.",
        )

    old, new = then.default_button, now.default_button
    if _presses_enter(step) and old and new and not _is_the_same_button(run, id, old, new):
        raise ProgramError(
            Code.ACTION_FAILED,
            f"Enter would now press {new}. On the last passing run it pressed {old}. Replace the "
            "step with a click on the right button, in `store fix`.",
        )


def _is_the_same_button(run: ActiveRun, id: int, old: Element, new: Element) -> bool:
    if (old.name, old.field, old.choice) == (new.name, new.field, new.choice):
        return True
    target = Target(role=old.role, name=literal(old.name) or None)
    if (old.field, old.choice) != (new.field, new.choice) or run.find(target, "click").refs:
        return False
    failure, observation = Failure(code=Code.TARGET_NOT_FOUND), Observation(elements=(new,))
    request = request_for(run, id, target, failure, observation)
    [match] = run.setup.rank(dataclasses.replace(request, fingerprint=Fingerprint(element=old)))
    return match.grade == "convincing"
