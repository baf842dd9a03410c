"""Steps that may be needed before a control or after an action: a word, a tick, another page."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from store.program import (
    REDACTED,
    Click,
    Element,
    Enter,
    Goto,
    Page,
    Step,
    literal,
    origin_of,
    origin_template,
    parameters_in,
    templated,
)
from store.run._context import Context
from store.run._diagnosis import left_behind
from store.run._guessing import Intent
from store.run._stops import Stop
from store.run.ranking import (
    SWITCHES,
    only_agrees,
)
from store.run.search._targets import Targets
from store.run.search._way import DECLARED, MAX_DEPTH, PLAIN, Way


def preparations(
    run: Context, targets: Targets, control: Element, around: Sequence[Element], then: Intent
) -> Iterator[tuple[float, tuple[Intent, ...]]]:
    """What may have to be done before a control takes the action, and what that costs."""
    if not control.disabled:
        yield 0, ()
    blanks = [each for each in around if each.is_blank and not each.sensitive]
    fields = [each for each in blanks if each.asks_for]
    boxes = [each for each in blanks if each.role in SWITCHES and (each.is_new or control.disabled)]
    old = run.remembered(then.at)
    answers_a_question = then.follows or bool(old and only_agrees(old.element.name))
    if not control.disabled and not (answers_a_question and (fields or boxes)):
        return

    def change(step: Step, element: Element) -> Intent:
        return Intent(kind="confirm", at=then.at, step=step, element=element, follows=then.follows)

    ticks = [
        change(Click(action="check", target=target), box)
        for box in boxes[:MAX_DEPTH]
        if (target := targets.of(box, "check"))
    ]
    more = 0.1 if control.disabled else PLAIN
    for field in fields[:1]:
        target = targets.of(field, "fill")
        for place, word in enumerate(field.asks_for if target else ()):
            value = templated(word, _plain_values(run))
            typing = change(Enter(action="fill", target=target, value=value), field)
            yield more + place / 2, (typing,)
            yield from [(more + place / 2 + 1, (typing, *ticks))] * bool(ticks)
    # A box may also ask for more, such as "and all its files", so one is tried before all.
    yield from ((more + 0.3, (each,)) for each in ticks)
    yield from [(more + 1.5, tuple(ticks))] * (len(ticks) > 1)


def going_to(stop: Stop, at: int, *, follows: bool) -> Iterator[Way]:
    """To the page where the last passing run stood, before the step or after it."""
    if _came_by_a_guess(stop):
        return  # then that guess was wrong, and the edit would keep a needless click
    if step := _step_to(left_behind(stop.facts), stop, at):
        change = Intent(kind="goto", at=at, step=step, follows=follows)
        yield Way(PLAIN if follows else PLAIN + 1.8, (change,))


def going_instead(stop: Stop, at: int) -> Iterator[Way]:
    """A link that has gone gives way to the page that it opened, if that is all that it did."""
    remembered, target, (here, there) = stop.run.remembered(at), stop.target, stop.facts.usual
    if not remembered or remembered.requests is None or not here or not there or not target:
        return
    is_named = bool(target.name or target.text) and not (target.within or parameters_in(target))
    if stop.plan.step(at).action != "click" or not is_named or _came_by_a_guess(stop):
        return
    # After a redirect, the link's own address may have done something.
    loads = [each.shown for each in remembered.requests if each.kind == "page"]
    is_direct = loads == [f"GET {urlsplit(there.url).path}"] or (
        remembered.element.href and not loads
    )
    has_moved = (here.url, here.route) != (there.url, there.route)
    writes = any(each.is_required for each in remembered.requests)
    if is_direct and has_moved and not writes and (step := _step_to(there, stop, at)):
        changes = Intent(kind="goto", at=at, step=step), Intent(kind="drop", at=at)
        yield Way(DECLARED - 0.6, changes)  # after the likelier menus, where it may now be


def _step_to(page: Page | None, stop: Stop, at: int) -> Goto | None:
    """None for a page whose address may name the record of another run, or was just asked for."""
    run, plan = stop.run, stop.plan
    has_gone_already = any(e.kind == "goto" and e.origin == plan.origin(at) for e in plan.guesses)
    site = origin_of(page.url) if page else None
    if not page or not site or has_gone_already or "?" in page.url or "=" in page.route:
        return None
    path = page.url.removeprefix(site) + page.route
    gotos = [each.url for each in run.setup.program.steps if isinstance(each, Goto)]
    known = set(re.split(r"[/#]", " ".join([stop.facts.url, *gotos])))
    if any(re.search(r"\d|\[", each) and each not in known for each in re.split(r"[/#]", path)):
        return None
    if not gotos or REDACTED in path or page.has_a_value:
        return None
    url = origin_template(gotos[0]) + literal(path)
    last = None if stop.last_acted is None else plan.step(stop.last_acted)
    return None if isinstance(last, Goto) and last.url == url else Goto(action="goto", url=url)


def _came_by_a_guess(stop: Stop) -> bool:
    """Whether a guess has led to this page, and written nothing."""
    acted = stop.last_acted
    if acted is None or not stop.plan.control_guess(acted):
        return False
    return not stop.run.gate.has_changed_the_site(acted)


def _plain_values(run: Context) -> dict[str, str]:
    params = run.setup.program.params
    return {
        k: v for k, v in run.values.items() if len(v) > 2 and not (k in params and params[k].secret)
    }
