"""A `goto` to the page where the last passing run stood."""

import re
from urllib.parse import urlsplit

from store.program import REDACTED, Goto, Page, literal, origin_of, origin_template, parameters_in
from store.run import Stop, baseline_of, left_behind


def goto_the_usual_page(stop: Stop) -> Goto | None:
    """Return a `goto` to the last passing run's page, if an action has led this run elsewhere."""
    return _goto(left_behind(stop.facts), stop)


def goto_instead_of_a_link(stop: Stop, id: int) -> Goto | None:
    """Return a `goto` to replace a link that has gone, if the link did nothing but open a page."""
    remembered, target, (here, there) = stop.run.remembered(id), stop.target, stop.facts.usual
    if not (remembered and here and there and target) or remembered.baseline is None:
        return None
    is_named = bool(target.name or target.text) and not (target.within or parameters_in(target))
    if stop.plan.step(id).action != "click" or not is_named:
        return None

    # After a redirect, the link's own address may have done something.
    requests = [each.request for each in baseline_of(stop.run.state, id)]
    loads = [each.label for each in requests if each.kind == "page"]
    is_direct = loads == [f"GET {urlsplit(there.url).path}"] if loads else remembered.element.href
    has_moved = (here.url, here.route) != (there.url, there.route)
    writes = any(each.is_required for each in requests)
    return _goto(there, stop) if is_direct and has_moved and not writes else None


def _goto(page: Page | None, stop: Stop) -> Goto | None:
    """Build a `goto` step for a page of the last passing run.

    Returns None if the address may name that run's record (it has a parameter's value, a query or
    an unknown id), if a guess led the run here, or if the last action was this same `goto`.
    """
    site = origin_of(page.url) if page else None
    if not page or not site or _came_by_a_guess(stop) or page.has_a_value:
        return None
    path = page.url.removeprefix(site) + page.route
    if "?" in path or "=" in path or REDACTED in path:
        return None

    gotos = [each.url for each in stop.run.setup.program.steps if isinstance(each, Goto)]
    known = set(re.split(r"[/#]", " ".join([stop.facts.url, *gotos])))
    has_an_id = any(
        re.search(r"\d", each) and each not in known for each in re.split(r"[/#]", path)
    )
    if has_an_id or not gotos:
        return None

    url = origin_template(gotos[0]) + literal(path)
    last = None if stop.last_acted is None else stop.plan.step(stop.last_acted)
    return None if isinstance(last, Goto) and last.url == url else Goto(action="goto", url=url)


def _came_by_a_guess(stop: Stop) -> bool:
    """Whether the last action was a guess that wrote nothing.

    If that led to the wrong page, the guess was wrong, and adding a `goto` would leave its needless
    click in the edit.
    """
    acted = stop.last_acted
    if acted is None or not stop.plan.control_guess(acted):
        return False
    return not stop.run.state.writes(acted)
