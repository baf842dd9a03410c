"""Why a run stopped, in a sentence or two. The first cause that fits is the one."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from store.engine import RepairRequest, Sight, Stop
from store.program import Cause, Diagnosis, Goto, Page, as_name

_Finding = tuple[Cause, str]


def diagnose(stop: Stop) -> Diagnosis:
    kind, message = next(_findings(stop), ("other", stop.failure.message))
    return Diagnosis(kind=kind, message=message)


def _findings(stop: Stop) -> Iterator[_Finding]:
    sight, code, guess = stop.sight or Sight(), stop.failure.code, stop.guess
    alerts = [*sight.alerts, *re.findall(r'unplanned alert was dismissed: "(.*?)"\.', stop.remarks)]
    if guess and guess.element and code == "PROGRAM_REPAIR_EFFECT_CHANGED":
        cause = f"That {guess.gate.words}." if guess.gate else stop.failure.message
        yield "renamed", f"{guess.old_target} may now be {guess.element}. {cause}"
    if sight.status == 0 or (
        isinstance(stop.step, Goto) and re.search("net::|Timeout", stop.failure.message)
    ):
        yield "site_error", f"The site did not answer. {stop.failure.message}"
    if stop.missed and alerts and sight.status < 500 and "status 5" not in sight.trouble:
        yield "form_error", f"The page says {_quoted(alerts)}."
    if sight.status >= 400:
        yield "site_error", f"The page {stop.url} answered with the status {sight.status}."
    if stop.cover and stop.lookup:
        yield "covered", f"{stop.lookup.target} is covered by {stop.cover}."
    if stop.lookup and stop.matches > 1:
        yield "ambiguous", f"{stop.matches} elements match {stop.lookup.target}."
    lost = stop.lookup if not stop.matches or code == "PROGRAM_TARGET_NOT_FOUND" else None
    if (usual := _left_behind(stop)) and (lost or stop.missed):
        title = f' ("{sight.title[:100]}")' if sight.title else ""
        yield (
            "other_page",
            f"The run is at {stop.url}{title}. The last passing run was at {usual} here.",
        )
    if lost:
        yield from _what_became_of(lost)
    if sight.trouble and (lost or stop.missed):
        yield "site_error", f"The request {sight.trouble}."
    if lost:
        said = f" The page says {_quoted(alerts)}." if alerts else ""
        yield "removed", f"Nothing on the page is like {lost.target}.{said}"
    if stop.missed:
        news = f"This appeared: {_quoted(sight.news)}." if sight.news else "No new text appeared."
        yield (
            "condition_failed",
            f"Not true: {stop.missed[0]}. {news if stop.sight else ''}".strip(),
        )


def _what_became_of(request: RepairRequest) -> Iterator[_Finding]:
    from store.repairers import likely_heir, namesakes_of

    target = request.target
    for element in namesakes_of(request):
        yield "role_changed", f'"{element.name}" is now a {element.role}, and was a {target.role}.'
    if request.observation.target_hidden:
        yield "hidden", f"{target} is in the page, but is not shown. A menu or a tab may hold it."
    if heir := likely_heir(request):
        element, doubt = heir
        yield "renamed", f"{target} may now be {element}{f', but {doubt}' if doubt else ''}."


def _left_behind(stop: Stop) -> str | None:
    """The page on which the last passing run stood at this point, if this run is on another."""
    here, following = stop.usual
    usual = following if stop.missed else here
    if usual and not any(page and _is_at(stop, page) for page in (usual, here)):
        return usual.url + usual.route
    return None


def _is_at(stop: Stop, page: Page) -> bool:
    """Another record of the same kind, or another host, is the same page."""
    urls = (stop.url, page.url + page.route)
    now, then = (re.findall(r"[^/#]+", re.sub(r"\?[^#]*", "", url))[2:] for url in urls)
    given = {as_name(value).lower() for value in stop.values}
    return len(now) == len(then) and all(
        a == b
        or (re.search(r"\d", a) and re.search(r"\d", b))
        or as_name(unquote(a)).lower() in given
        for a, b in zip(now, then, strict=True)
    )


def _quoted(texts: Iterable[str]) -> str:
    kept: list[str] = []
    for text in texts:
        if not any(text in each for each in kept):
            kept.append(text)
    return ", ".join(f'"{each[:200]}{"…" * (len(each) > 200)}"' for each in kept[:3])
