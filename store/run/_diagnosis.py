"""Why a run stopped, in a sentence or two. The first cause that fits is the one."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from store.program import Cause, Code, Diagnosis, Goto, Page, as_name
from store.run._protocols import RepairRequest, Sight
from store.run._stops import Stop

_Finding = tuple[Cause, str]


def diagnose(stop: Stop) -> Diagnosis:
    kind, message = next(_findings(stop), ("other", stop.failure.message))
    return Diagnosis(kind=kind, message=message)


def _findings(stop: Stop) -> Iterator[_Finding]:
    sight, code, guess = stop.sight or Sight(), stop.failure.code, stop.guess
    alerts = [*sight.alerts, *_dismissed("alert", stop.remarks)]
    was_stopped = bool(guess and (guess.refusal or (guess.gate and guess.gate.stopped)))
    if guess and guess.element and code == Code.REJECTED:
        yield "renamed", f"{guess.old_target} may now be {guess.element}. {_cause(stop)}"
    if guess and guess.element and code == Code.EFFECT_CHANGED and was_stopped:
        yield "renamed", f"{guess.old_target} may now be {guess.element}. {_cause(stop)}"
    if sight.status == 401:
        advice = "Give the login in the `goto`, as https://USER:{{password}}@HOST/."
        yield "site_error", f"The site asks for a login, with the status 401. {advice}"
    could_not_open = isinstance(stop.step, Goto) and re.search(
        "net::|Timeout", stop.failure.message
    )
    if sight.status == 0 or (could_not_open and sight.status < 400):
        yield "site_error", f"The site did not answer. {stop.failure.message}"
    for question in [stop.new_dialog, *_dismissed("confirm", stop.remarks)]:
        if question and not sight.trouble and not _is_found_in_it(stop):
            yield "dialog", f'A dialog opened that the last passing run did not see: "{question}".'
    if guess and guess.element and code == Code.EFFECT_CHANGED:
        yield "renamed", f"{guess.old_target} may now be {guess.element}. {_cause(stop)}"
    if stop.missed and alerts and sight.status < 500 and "status 5" not in sight.trouble:
        yield "form_error", f"The page says {_quoted(alerts)}."
    if guess and guess.element and guess.effect == "blocked" and stop.missed and sight.status < 400:
        lost_one = f"Nothing matches {guess.old_target}, and {guess.element} is not it."
        news = f" This appeared: {_quoted(sight.news)}." if sight.news else ""
        yield "removed", f"{lost_one} {_cause(stop)}{news}"
    if sight.status >= 400:
        yield "site_error", f"The page {stop.url} answered with the status {sight.status}."
    if code == Code.ACTION_FAILED and stop.failure.message.startswith("The request "):
        yield "site_error", stop.failure.message
    if stop.cover and stop.lookup:
        yield "covered", f"{stop.lookup.target} is covered by {stop.cover}."
    if stop.lookup and stop.matches > 1:
        yield "ambiguous", f"{stop.matches} elements match {stop.lookup.target}."
    lost = stop.lookup if not stop.matches or code == Code.TARGET_NOT_FOUND else None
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


def _cause(stop: Stop) -> str:
    guess = stop.guess
    if guess and guess.gate and guess.effect == "blocked":
        return f"That {guess.gate.words}."
    return stop.failure.message.removesuffix(" If the task itself has changed, edit the program.")


def _dismissed(kind: str, remarks: str) -> list[str]:
    return re.findall(rf'unplanned {kind} was dismissed: "(.*?)"\.', remarks)


def _is_found_in_it(stop: Stop) -> bool:
    """A dialog that holds the next control, under another role, is no obstacle."""
    from store.run.ranking import namesakes_of

    return bool(stop.lookup and not stop.matches and namesakes_of(stop.lookup))


def _what_became_of(request: RepairRequest) -> Iterator[_Finding]:
    from store.run.ranking import likely_control, namesakes_of

    target = request.target
    for element in namesakes_of(request):
        yield "role_changed", f'"{element.name}" is now a {element.role}, and was a {target.role}.'
    if request.observation.target_hidden:
        yield "hidden", f"{target} is in the page, but is not shown. A menu or a tab may hold it."
    if likely := likely_control(request):
        element, doubt = likely
        yield "renamed", f"{target} may now be {element}{f', but {doubt}' if doubt else ''}."


def _left_behind(stop: Stop) -> str | None:
    """The page on which the last passing run stood at this point, if this run is on another."""
    here, following = stop.usual
    usual = following if stop.missed else here
    if usual and not any(page and _is_at(stop, page) for page in (usual, here)):
        return usual.url + usual.route
    return None


def _is_at(stop: Stop, page: Page) -> bool:
    """Another record of the same kind, another host, or a new prefix, is the same page."""
    urls = (stop.url, page.url + page.route)
    now, then = (re.findall(r"[^/#]+", re.sub(r"\?[^#]*", "", url))[2:] for url in urls)
    given = {as_name(value).lower() for value in stop.values}
    prefix = now[: len(now) - len(then)]
    is_a_release = all(re.fullmatch(r"v\d+|app|ui|new|next|beta", each) for each in prefix)
    if len(now) < len(then) or not (is_a_release or (then and len(prefix) == 1)):
        return False

    def is_alike(a: str, b: str) -> bool:
        both_records = re.search(r"\d", a) and re.search(r"\d", b)
        return a == b or bool(both_records) or as_name(unquote(a)).lower() in given

    return all(map(is_alike, now[len(prefix) :], then))


def _quoted(texts: Iterable[str]) -> str:
    kept: list[str] = []
    for text in texts:
        if not any(text in each for each in kept):
            kept.append(text)
    return ", ".join(f'"{each[:200]}{"…" * (len(each) > 200)}"' for each in kept[:3])
