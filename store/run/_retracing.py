"""Going back. Between two writes nothing has reached the server, so a run can try another way.

It loads the step's page again, and redoes the steps that were made on it since the last write. It
repeats no write, and follows none of the task's links twice.
"""

import contextlib
import time
from typing import NamedTuple

from store.program import Click, Code, Goto, Press, ProgramError, Step, target_of
from store.run import _events as events
from store.run._context import Context
from store.run._plan import Plan
from store.run.ranking import SWITCHES

_ESCAPE = Press(action="press", key="Escape")
_BLANK = Goto(action="goto", url="about:blank")
_NEVER_REDONE = ("goto", "reload", "switch_tab", "close_tab", "download")
_UNDONE_IN_PLACE = ("click", "hover")
_CLOSING_SECONDS = 0.8


class Look(NamedTuple):
    """What a page showed, by which a run can tell that it is there again."""

    address: str
    controls: frozenset[str]

    @classmethod
    def of(cls, run: Context) -> "Look":
        sight = run.page.sight()
        return cls(run.page.address(), frozenset(map(str, sight.controls if sight else ())))


def first_open_index(run: Context) -> int:
    """That of the first step after the last one that cannot be taken back."""
    acted = [each for each in run.plan.ids if run.story.now.has_acted(each)]
    last = next((each for each in reversed(acted) if _is_for_good(run, each)), None)
    return 0 if last is None else run.plan.index(last) + 1


def is_fragile(run: Context) -> bool:
    """Whether the page may hold what a write left in it, which loading it again would lose."""
    index = first_open_index(run)
    if not index:
        return True
    last = run.plan.ids[index - 1]
    with run.gate.proof() as proof:
        has_a_new_page = any(e.seen.request.source == "page" for e in proof.account.passages(last))
    following = next(iter(run.plan.ids[index:]), last)
    has_a_new_address = run.addresses.get(following, run.page.address()) != run.addresses.get(last)
    return not (has_a_new_page or has_a_new_address)


def take(run: Context, plan: Plan, *, redoing: int | None = None, look: Look | None = None) -> None:
    """Go on with this plan, after going back over whatever was done otherwise.

    The step with the id `redoing` starts afresh in any case. `look` is the page as it was there.
    """
    old, now = run.plan, run.story.now
    shared = old.shared_with(plan)
    if redoing is not None and old.has(redoing):
        shared = min(shared, old.index(redoing))
    first_open = first_open_index(run)
    undone = [each for each in old.ids[shared:] if now.has_acted(each)]
    if undone and shared < first_open:
        message = "That would repeat a write, or follow one of the task's links again."
        raise ProgramError(Code.ALREADY_DISPATCHED, message)
    with run.gate.proof() as proof:
        passages = (each for step in undone for each in proof.account.passages(step))
        was_stopped = any(not each.has_left and each.ruling.row == 6 for each in passages)
    was_looking, run.gate.is_looking = run.gate.is_looking, True
    is_in_doubt = was_stopped and not is_fragile(run)  # a page may send again what was dropped
    run.gate.withdraw(old.ids[shared:])
    address = None
    if undone and (is_in_doubt or not _undoes_in_place(run, undone, look)):
        shared = first_open
        address = next((run.addresses[e] for e in old.ids[shared:] if e in run.addresses), None)
    run.gate.withdraw(old.ids[shared:])
    run.story.add(events.Withdrew(steps=tuple(e for e in old.ids[shared:] if e in now.results)))
    run.adopt(plan)
    if address:
        _load(run, address)
    run.gate.is_looking = was_looking


def _is_for_good(run: Context, id: int) -> bool:
    step, guess = run.plan.step(id), run.plan.control_guess(id)
    if run.gate.has_changed_the_site(id) or not run.gate.exists:
        return True
    if step.action in _NEVER_REDONE and not (guess and step.action in ("goto", "download")):
        return True
    with run.gate.proof() as proof:
        loads = [e for e in proof.account.passages(id) if e.has_left and e.seen.kind == "page"]
    if guess:
        return any(each.stands_for for each in loads)
    following = next(iter(run.plan.ids[run.plan.index(id) + 1 :]), id)
    has_moved_on = run.addresses.get(following, run.page.address()) != run.addresses.get(id)
    is_a_link = id in run.seen and bool(run.seen[id].element.href)
    return bool(loads) or (is_a_link and has_moved_on)


def _undoes_in_place(run: Context, undone: list[int], look: Look | None) -> bool:
    """By a person's ways: Escape, or a second click on what opened something."""
    steps = [run.plan.step(each) for each in undone]
    if not look or any(step.action not in _UNDONE_IN_PLACE for step in steps):
        return False
    is_a_choice = any(
        run.seen[e].element.role in (*SWITCHES, "option") for e in undone if e in run.seen
    )
    if is_a_choice or Look.of(run).address != look.address:
        return False
    opener = run.plan.target(undone[0])
    for closing in (None, _ESCAPE, opener and Click(action="click", target=opener)):
        if closing:
            _do(run, closing)
        if run.poll(
            lambda: Look.of(run) == look, time.monotonic() + _CLOSING_SECONDS * bool(closing)
        ):
            return True
    return is_fragile(run) and look.controls <= Look.of(run).controls


def _do(run: Context, step: Step) -> None:
    run.assert_not_cancelled()
    target = target_of(step)
    refs = run.find(target, "click").refs if target else (None,)
    if len(refs) == 1:
        with contextlib.suppress(ProgramError):  # it is covered, or has gone
            run.page.act(run.filled(step), refs[0], same_node=True, wait_ms=300)


def _load(run: Context, address: str) -> None:
    """With a fragment, the browser would only scroll to it."""
    for step in (*[_BLANK] * ("#" in address), Goto(action="goto", url=address)):
        run.assert_not_cancelled()
        run.page.act(step, None, same_node=False, wait_ms=run.options.max_lookup_wait_ms)
