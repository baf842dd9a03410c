"""Checking the conditions after a step, and those at the program's end."""

import time

from store.program import Check, CloseTab, Code, Goto, ProgramError, Read, Reload, SwitchTab
from store.rules import fills_in_empty
from store.run import _events as events
from store.run._context import Context


class WriteRefused(ProgramError):
    """The site answered the step's write with an error."""


def expect(run: Context, id: int | None) -> None:
    """All the conditions of a step, or the final ones, must hold at the same look."""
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
    takes_its_time = any(each.wait_ms for each in conditions)
    wait = run.poll if takes_its_time else run.wait_for
    passed = wait(all_hold, time.monotonic() + wait_ms / 1000)
    results = zip(conditions, held, strict=True)
    checks = tuple(Check(condition=each, held=ok) for each, ok in results)
    run.story.add(events.Checked(step=id, checks=checks))
    if not passed:
        missed = "; ".join(str(each) for each, ok in zip(filled, held, strict=True) if not ok)
        raise ProgramError(
            Code.EXPECT_FAILED,
            f"Not true within {wait_ms} ms, at {run.page.tab().url} : {missed}.",
        )


def hold_already(run: Context, id: int) -> bool:
    """Whether the conditions that are to judge this step's action hold before it."""
    program = run.plan.program
    step = run.plan.step(id)
    is_the_last = id == run.plan.ids[-1]
    conditions = step.expect or (program.expect if is_the_last else ())
    if not conditions or isinstance(step, Goto | Reload | Read | SwitchTab | CloseTab):
        return False
    return all(run.page.holds(run.filled(each)) for each in conditions)


def assert_write_accepted(run: Context) -> None:
    """Conditions that held before an action cannot vouch for it, so the site's answer must."""
    run.page.finish_saving()
    if refused := run.page.refused_write():
        raise WriteRefused(
            Code.ACTION_FAILED,
            f"The request {refused}. The conditions hold, but they did so before the action too.",
        )
