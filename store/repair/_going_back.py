"""Going back. Between two writes nothing has reached the server, so a run can try another control.

It first tries to close what was opened. Failing that, it loads the page again, and redoes the steps
that were made on it since the last write. It never repeats a write.
"""

import contextlib
import time
from collections.abc import Mapping
from typing import NamedTuple, Self

from store.gate import Action
from store.program import Click, Code, Goto, Press, ProgramError, Step, origin_of, target_of
from store.run import ActiveRun, Plan, Sight, events, timing

_ESCAPE = Press(action="press", key="Escape")
_BLANK = Goto(action="goto", url="about:blank")
_NEVER_REDONE = ("switch_tab", "close_tab")
_UNDONE_IN_PLACE = ("click", "double_click", "right_click", "hover", "download", "press")
_CHOICES = ("checkbox", "switch", "radio", "menuitemcheckbox", "menuitemradio", "option")


class PageSnapshot(NamedTuple):
    """What a page showed, by which a run can tell that it is there again."""

    address: str
    controls: frozenset[str]

    @classmethod
    def of(cls, address: str, sight: Sight | None) -> Self:
        return cls(address, frozenset(map(str, sight.controls if sight else ())))


def first_open_index(run: ActiveRun) -> int:
    """Return the index of the first step that can still be undone.

    No step up to the last write or change of tab can be.
    """
    plan, state = run.plan, run.state
    for id in reversed([each for each in plan.ids if state.has_acted(each)]):
        if state.writes(id) or plan.step(id).action in _NEVER_REDONE or not run.page.gated:
            return plan.index(id) + 1
    return 0


def switch_to(
    run: ActiveRun, plan: Plan, redo: int | None, pages: Mapping[tuple[int, ...], PageSnapshot]
) -> None:
    """Go on with this plan, after going back over whatever was done differently.

    The step with the id `redo` starts afresh in any case. `pages` has what the page showed after
    some steps had acted. Raises, with the plan unchanged, if the run cannot go back.
    """
    old, state = run.plan, run.state
    index = old.shared_with(plan)
    if redo is not None and old.has(redo):
        index = min(index, old.index(redo))
    acted = [id for id in old.ids[index:] if state.has_acted(id)]
    if acted and index < first_open_index(run):
        raise _cannot_go_back("That would repeat a write")
    if state.stop and state.step not in old.ids[index:]:
        raise _cannot_go_back("A request was stopped at an earlier step")

    address = None
    if acted and isinstance(old.step(acted[0]), Goto):
        _assert_no_write_on_load(run, acted[0])
    elif acted:
        page = pages.get(tuple(id for id in old.ids[:index] if state.has_acted(id)))
        if not _undo_in_place(run, acted, page):
            index, address = _place_to_reload(run, acted[0])

    if begun := tuple(id for id in old.ids[index:] if id in state.steps):
        run.log.add(events.Undone(steps=begun, reloaded=address is not None))
    run.adopt(plan)
    if address:
        _reload(run, address)


def _place_to_reload(run: ActiveRun, id: int) -> tuple[int, str]:
    """Return the step index to restart from, and the URL to reload, in order to undo this step."""
    index = _first_step_on_its_page(run, run.plan.index(id))
    address = run.state.addresses.get(id, run.page.address())
    _assert_reloadable(run, index, address)
    return index, address


def _first_step_on_its_page(run: ActiveRun, index: int) -> int:
    """Return the index of the first step to redo after a reload.

    It comes after the last write, and after the last step that changed the page's address.
    """
    plan, first_open = run.plan, first_open_index(run)
    while index > first_open and not _has_left_its_page(run, plan.ids[index - 1]):
        index -= 1
    return index


def _has_left_its_page(run: ActiveRun, id: int) -> bool:
    state = run.state
    if any(each.request.raw.source == "page" for each in state.sent(id)):
        return True
    later = run.plan.ids[run.plan.index(id) + 1 :]
    then = next((state.addresses[each] for each in later if each in state.addresses), None)
    return state.has_acted(id) and (then or run.page.address()) != state.addresses.get(id)


def _assert_reloadable(run: ActiveRun, index: int, address: str) -> None:
    """Raise unless the page is disposable, or a `goto` opened it and it wrote nothing as it loaded.

    A link or a redirect may lead to an address that does something each time it is loaded.
    """
    if origin_of(address) in run.options.disposable_origins:
        return
    earlier = reversed(run.plan.ids[:index])
    opener = next((id for id in earlier if _has_left_its_page(run, id)), None)
    if opener is None or not isinstance(run.plan.step(opener), Goto):
        raise _cannot_go_back("The page was not opened by a goto, so it is not loaded again")
    _assert_no_write_on_load(run, opener)


def _assert_no_write_on_load(run: ActiveRun, goto: int) -> None:
    requests = (each for each in run.state.requests.get(goto, ()) if each.request.kind == "write")
    for each in requests:
        raw = each.request.raw
        is_harmless = raw.polls or raw.source == "socket" or each.request.is_out_of_scope
        is_disposable = each.request.site in run.options.disposable_origins
        if each.decision.action is Action.SEND and not (is_harmless or is_disposable):
            raise _cannot_go_back(f"The page sent {each.request.label} as it loaded")


def _undo_in_place(run: ActiveRun, acted: list[int], page: PageSnapshot | None) -> bool:
    """Try to undo these steps without a reload, and return whether that worked.

    It presses Escape, and then clicks again on the control that opened something.
    """
    state, plan = run.state, run.plan
    only_pointed = all(
        plan.step(id).action in _UNDONE_IN_PLACE
        and id in state.seen
        and state.seen[id].element.role not in _CHOICES
        for id in acted
    )
    if not only_pointed or run.page.address() != state.addresses[acted[0]]:
        return False
    can_reload = _can_reload(run, acted[0])
    if can_reload and (state.stop or not page):
        return False  # without a reload, the page may retry the stopped request

    def now() -> PageSnapshot:
        return PageSnapshot.of(run.page.address(), run.page.sight())

    closings: list[Step] = [_ESCAPE]
    opener, target = plan.insertion(acted[0]), plan.target(acted[0])
    if opener and opener.only_reveals and target:
        closings.append(Click(action="click", target=target))
    for closing in closings:
        if now() == page:
            return True
        _do(run, closing)
        deadline = time.monotonic() + timing.CLOSING_SECONDS
        while page and now() != page and time.monotonic() < deadline:
            run.setup.cancel.wait(0.05)

    # If no reload is possible, it is enough that all the earlier controls are there again.
    return now() == page or (not can_reload and (not page or page.controls <= now().controls))


def _can_reload(run: ActiveRun, id: int) -> bool:
    with contextlib.suppress(ProgramError):
        return bool(_place_to_reload(run, id))
    return False


def _do(run: ActiveRun, step: Step) -> None:
    run.assert_not_cancelled()
    target = target_of(step)
    refs = run.find(target, "click").refs if target else (None,)
    if len(refs) == 1:
        with contextlib.suppress(ProgramError):  # it is covered, or has gone
            run.page.act(run.filled(step), refs[0], same_node=True, wait_ms=300)


def _reload(run: ActiveRun, address: str) -> None:
    # Open a blank page first if the address has a fragment, or the browser would only scroll.
    goto = Goto(action="goto", url=address)
    steps = [_BLANK, goto] if "#" in address else [goto]
    try:
        for step in steps:
            run.assert_not_cancelled()
            run.page.act(step, None, same_node=False, wait_ms=run.options.max_lookup_wait_ms)
    finally:
        run.log.add(events.Reloaded())


def _cannot_go_back(cause: str) -> ProgramError:
    return ProgramError(Code.ALREADY_DISPATCHED, f"The run cannot go back. {cause}.")
