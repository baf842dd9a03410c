"""Why a run stopped, in a sentence or two. The first cause that fits is the one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from store.program import (
    Attempt,
    Cause,
    Code,
    Condition,
    Diagnosis,
    Element,
    Failure,
    Page,
    as_name,
)
from store.run._protocols import Match, RepairRequest, Sight

_Finding = tuple[Cause, str]


@dataclass(frozen=True, kw_only=True)
class Facts:
    """Everything that `diagnose` needs to know about a stop.

    `missed` has the conditions that failed. If the step has not acted, `lookup` is what a repairer
    would be asked, and `matches` counts what its target finds. `usual` has the pages that the last
    passing run was on before and after this step. `guess` is the guess that the gate stopped, or
    else the last one made. `blocked` names a change that would fit the page, but that a person has
    blocked.
    """

    failure: Failure
    url: str
    sight: Sight | None
    missed: tuple[Condition, ...]
    lookup: RepairRequest | None
    matches: int
    ranking: Sequence[Match]  # without the controls that were rejected or stopped
    cover: str
    is_a_refused_write: bool
    has_lost_a_value: bool
    last_action_was_checked: bool  # it has conditions, and they held
    usual: tuple[Page | None, Page | None]
    guess: Attempt | None
    blocked: str
    values: tuple[str, ...]
    new_dialog: str
    unsent: tuple[int, str] | None  # a stored step that has acted without its remembered write
    dropped_read: str  # the first read of an action that the gate dropped


def diagnose(stop: Facts) -> Diagnosis:
    kind, message = next(_findings(stop), ("other", stop.failure.message))
    return Diagnosis(kind=kind, message=f"{stop.blocked} {message}".strip())


def _findings(stop: Facts) -> Iterator[_Finding]:
    sight, code, guess = stop.sight or Sight(), stop.failure.code, stop.guess
    alerts = sight.alerts
    if code == Code.INVALID:
        yield "other", stop.failure.message
    if code == Code.PROPOSED:
        yield "renamed", stop.failure.message
    if stop.has_lost_a_value:
        yield "form_error", stop.failure.message

    was_stopped = bool(guess and (guess.refusal or (guess.gate and guess.gate.stopped)))
    if guess and guess.element and code == Code.REJECTED:
        cause = "" if stop.blocked else f" {stop.failure.message}"
        yield "renamed", f"{_lost(guess)}.{cause}"
    if guess and guess.element and code == Code.EFFECT_CHANGED and was_stopped:
        yield "renamed", _stopped_guess(stop, guess)
    if sight.status == 401:
        advice = "Give the login in the `goto`, as https://USER:{{password}}@HOST/."
        yield "site_error", f"The site asks for a login, with the status 401. {advice}"
    if sight.status == 0:
        yield "site_error", f"The site did not answer. {stop.failure.message}"
    for question in [stop.new_dialog, *sight.dismissed]:
        if question and not sight.trouble and not _is_found_in_it(stop):
            yield "dialog", f'A dialog opened that the last passing run did not see: "{question}".'
    if guess and guess.element and code == Code.EFFECT_CHANGED:
        is_proved = guess.effect in ("same", "drifted")
        yield "renamed", stop.failure.message if is_proved else _stopped_guess(stop, guess)
    if stop.missed and alerts and sight.status < 500 and sight.trouble_status < 500:
        yield "form_error", f"The page says {_quoted(alerts)}."
    if guess and guess.element and guess.effect == "blocked" and stop.missed and sight.status < 400:
        lost_one = f"{_lost(guess)}, and {guess.element} is not it."
        news = f" This appeared: {_quoted(sight.news)}." if sight.news else ""
        yield "removed", f"{lost_one} {_cause(stop)}{news}"
    if sight.status >= 400:
        yield "site_error", f"The page {stop.url} answered with the status {sight.status}."
    if stop.is_a_refused_write:
        yield "site_error", stop.failure.message
    if stop.cover and stop.lookup:
        yield "covered", f"{stop.lookup.target} is covered by {stop.cover}."
    if stop.lookup and stop.matches > 1:
        yield "ambiguous", f"{stop.matches} elements match {stop.lookup.target}."
    lost = stop.lookup if not stop.matches or code == Code.TARGET_NOT_FOUND else None
    if (usual := left_behind(stop)) and (lost or stop.missed):
        title = f' ("{sight.title[:100]}")' if sight.title else ""
        yield (
            "other_page",
            f"The run is at {stop.url}{title}. "
            f"The last passing run was at {usual.url}{usual.route} here.",
        )
    if lost:
        yield from _what_became_of(lost, stop.ranking)
    did_not_matter = stop.last_action_was_checked and 400 <= sight.trouble_status < 500
    if sight.trouble and (stop.missed or (lost and not did_not_matter)):
        yield "site_error", f"The request {sight.trouble}."
    if lost:
        said = f" The page says {_quoted(alerts)}." if alerts else ""
        yield "removed", f"Nothing on the page is like {lost.target}.{said}"
    if stop.missed:
        news = f"This appeared: {_quoted(sight.news)}." if sight.news else "No new text appeared."
        told = [f"Not true: {stop.missed[0]}."]
        if stop.sight:
            told.append(news)
        if stop.unsent:
            index, write = stop.unsent
            told.append(f"Step {index + 1} did not send {write}, as the last passing run did.")
        if stop.dropped_read:
            told.append(
                f"The page may be out of date: the gate dropped {stop.dropped_read}, "
                "which the last passing run did not send."
            )
        yield "condition_failed", " ".join(told)


def _stopped_guess(stop: Facts, guess: Attempt) -> str:
    tried = "" if guess.refusal else f" The run tried {guess.element}."
    return f"{_lost(guess)}.{tried} {_cause(stop)}"


def _lost(guess: Attempt) -> str:
    return f"{'More than one element' if guess.ambiguous else 'Nothing'} matches {guess.old_target}"


def _cause(stop: Facts) -> str:
    guess = stop.guess
    if guess and guess.gate and guess.effect == "blocked":
        return f"That {guess.gate.words}."
    return stop.failure.message


def _is_found_in_it(stop: Facts) -> bool:
    """Whether the lost control is there under another role, so a new dialog is not the cause."""
    return bool(stop.lookup and not stop.matches and _in_another_role(stop.lookup, stop.ranking))


def _in_another_role(request: RepairRequest, ranking: Sequence[Match]) -> list[Element]:
    target = request.target
    old = request.fingerprint.element.name if request.fingerprint else ""
    name = (target.name or target.text or old).casefold()
    found = (each.element for each in ranking if each.evidence and each.element.in_container)
    others = (each for each in found if target.role not in (None, each.role))
    return [each for each in others if name and each.name.casefold() == name]


def _what_became_of(request: RepairRequest, ranking: Sequence[Match]) -> Iterator[_Finding]:
    target = request.target
    for element in _in_another_role(request, ranking):
        yield "role_changed", f'"{element.name}" is now a {element.role}, and was a {target.role}.'
    if request.observation.target_hidden:
        yield "hidden", f"{target} is in the page, but is not shown. A menu or a tab may hold it."

    same_role = (each for each in ranking if target.role in (None, each.element.role))
    for match in (each for each in same_role if each.evidence and each.element.in_container):
        if match.grade == "excluded":
            yield (
                "renamed",
                f"Nothing matches {target}. {match.element} is like it, but {match.reason}.",
            )
        else:
            yield "renamed", f"{target} may now be {match.element}: {match.evidence}."


def left_behind(stop: Facts) -> Page | None:
    """Return the page that the last passing run was on at this point, if this run is elsewhere."""
    here, following = stop.usual
    usual = following if stop.missed else here
    if usual and not any(page and _is_at(stop, page) for page in (usual, here)):
        return usual
    return None


def _is_at(stop: Facts, page: Page) -> bool:
    """Whether the run is on this page.

    The host, a record's id and a new path prefix are ignored: /v2/orders/7 matches /orders/3.
    """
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
    return ", ".join(f'"{each[:200]}{"…" if len(each) > 200 else ""}"' for each in kept[:3])
