"""Steps that may be needed before a control or after an action: a word, a tick, another page."""

import re
from collections.abc import Iterator, Sequence

from store.program import (
    REDACTED,
    Click,
    Element,
    Enter,
    Goto,
    Step,
    literal,
    origin_of,
    origin_template,
    templated,
)
from store.run._context import Context
from store.run._diagnosis import left_behind
from store.run._guessing import Intent
from store.run._stops import Stop
from store.run.ranking import (
    SWITCHES,
)
from store.run.search._targets import Targets
from store.run.search._way import MAX_DEPTH, PLAIN, Way


def preparations(
    run: Context, targets: Targets, control: Element, around: Sequence[Element], then: Intent
) -> Iterator[tuple[float, tuple[Intent, ...]]]:
    """What may have to be done before a control takes the action, and what that costs."""
    if not control.disabled:
        yield 0, ()
    blanks = [each for each in around if each.is_blank and not each.sensitive]
    fields = [each for each in blanks if each.asks_for]
    boxes = [each for each in blanks if each.role in SWITCHES and (each.is_new or control.disabled)]
    if not control.disabled and not (then.follows and (fields or boxes)):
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
    """Not to a page whose address may name the record of another run."""
    run, page = stop.run, left_behind(stop.facts)
    is_there_already = any(
        each.kind == "goto" and each.origin == stop.plan.origin(at) for each in stop.plan.guesses
    )
    site = origin_of(page.url) if page else None
    if not page or not site or is_there_already or "?" in page.url or "=" in page.route:
        return
    if not follows and _came_by_a_guess(stop):
        return  # then that guess was wrong, and the edit would keep a needless click
    path = page.url.removeprefix(site) + page.route
    gotos = [each.url for each in run.setup.program.steps if isinstance(each, Goto)]
    known = set(re.split(r"[/#]", " ".join([stop.facts.url, *gotos])))
    if any(re.search(r"\d|\[", each) and each not in known for each in re.split(r"[/#]", path)):
        return
    if not gotos or REDACTED in path or page.has_a_value:
        return
    step = Goto(action="goto", url=origin_template(gotos[0]) + literal(path))
    yield Way(
        PLAIN if follows else PLAIN + 1.8,
        (Intent(kind="goto", at=at, step=step, follows=follows),),
    )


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
