"""Checking the conditions after a step, and those at the program's end."""

import time
from collections.abc import Sequence

from store.program import (
    Check,
    CloseTab,
    Code,
    Condition,
    Goto,
    ProgramError,
    Read,
    Reload,
    SwitchTab,
    fills_in_empty,
)
from store.run import events
from store.run._run import ActiveRun


def expect(run: ActiveRun, id: int | None) -> None:
    """Wait until all conditions of a step hold at the same time, or raise.

    If `id` is None, this checks the program's final conditions.
    """
    conditions = (run.plan.program if id is None else run.plan.step(id)).expect
    for condition in conditions:
        if fills_in_empty(condition, run.values):
            raise ProgramError(Code.EXPECT_FAILED, f"{condition} fills in to empty text.")
    filled = [run.filled(condition) for condition in conditions]
    held: list[bool] = []

    def all_hold() -> bool:
        held[:] = [run.page.holds(condition) is True for condition in filled]
        return all(held)

    wait_ms = max([run.options.expect_wait_ms, *(each.wait_ms or 0 for each in conditions)])
    wait = run.poll if _may_take_long(run, conditions) else run.wait_for
    passed = wait(all_hold, time.monotonic() + wait_ms / 1000)
    results = zip(conditions, held, strict=True)
    checks = tuple(Check(condition=each, held=ok) for each, ok in results)
    run.log.add(events.Checked(step=id, checks=checks))
    if not passed:
        missed = "; ".join(str(each) for each, ok in zip(filled, held, strict=True) if not ok)
        raise ProgramError(
            Code.EXPECT_FAILED,
            f"Not true within {wait_ms} ms, at {run.page.tab().url} : {missed}.",
        )


def hold_already(run: ActiveRun, id: int) -> bool:
    """Whether the step's conditions hold before it acts, and it has no baseline write to check."""
    program = run.plan.program
    step = run.plan.step(id)
    is_the_last = id == run.plan.ids[-1]
    conditions = step.expect or (program.expect if is_the_last else ())
    if not conditions or isinstance(step, Goto | Reload | Read | SwitchTab | CloseTab):
        return False
    if any(each.request.is_required for each in run.state.baselines.get(id, ())):
        return False  # the baseline says which answers the site gives
    return all(run.page.holds(run.filled(each)) for each in conditions)


def _may_take_long(run: ActiveRun, conditions: Sequence[Condition]) -> bool:
    """Whether the conditions get their full wait, even while a fix session shortens waits.

    They do after a write or a person's move, and if one of them sets `wait_ms`.
    """
    is_a_persons = any(each.by_a_person for each in run.plan.guesses[-1:])
    has_written = bool(run.state.writes(run.state.writer))
    return is_a_persons or has_written or any(each.wait_ms for each in conditions)
