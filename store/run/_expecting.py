"""Checking the conditions after a step, and those at the program's end."""

import time
from collections.abc import Sequence

from store.program import Check, CloseTab, Code, Condition, Goto, ProgramError, Read, SwitchTab
from store.rules import fills_in_empty
from store.run._context import Context


def expect(run: Context, index: int | None, conditions: Sequence[Condition]) -> None:
    """All the conditions must hold at the same look."""
    for condition in conditions:
        if fills_in_empty(condition, run.values):
            raise ProgramError(Code.EXPECT_FAILED, f"{condition} fills in to empty text.")
    filled = [run.filled(condition) for condition in conditions]
    held: list[bool] = []

    def all_hold() -> bool:
        held[:] = [run.page.holds(condition) is True for condition in filled]
        return all(held)

    wait_ms = max([run.options.expect_wait_ms, *(each.wait_ms or 0 for each in conditions)])
    passed = run.poll(all_hold, time.monotonic() + wait_ms / 1000)
    results = zip(conditions, held, strict=True)
    run.found.checks += [Check(step_index=index, condition=each, held=ok) for each, ok in results]
    if not passed:
        missed = "; ".join(str(each) for each, ok in zip(filled, held, strict=True) if not ok)
        raise ProgramError(
            Code.EXPECT_FAILED,
            f"Not true within {wait_ms} ms, at {run.page.tab().url} : {missed}.",
        )


def hold_already(run: Context, index: int) -> bool:
    """Whether the conditions that are to judge this step's action hold before it."""
    program = run.plan.program
    step = program.steps[index]
    is_the_last = index == len(program.steps) - 1
    conditions = step.expect or (program.expect if is_the_last else ())
    if not conditions or isinstance(step, Goto | Read | SwitchTab | CloseTab):
        return False
    return all(run.page.holds(run.filled(each)) for each in conditions)


def assert_write_accepted(run: Context) -> None:
    """Conditions that held before an action cannot vouch for it, so the site's answer must."""
    run.page.finish_saving()
    if refused := run.page.refused_write():
        raise ProgramError(
            Code.ACTION_FAILED,
            f"The request {refused}. The conditions hold, but they did so before the action too.",
        )
