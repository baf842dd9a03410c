"""Conditions that were false before a step and true after it."""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from store.browser import Browser, WatchingDriver
from store.front.tasks._run_result import RunResult
from store.front.tasks._running import execute
from store.program import (
    REDACTED,
    Attempt,
    Condition,
    Downloaded,
    Goto,
    HasText,
    Program,
    Secrets,
    StepResult,
    TitleHas,
    UrlHas,
    Write,
    secrets_of,
    templated,
    tidy,
    values_for,
)
from store.repository import Repository
from store.run import RunOptions

PER_STEP = 3
_SETTLE_SECONDS = 5
_ORDER = ("download", "alert", "status", "heading", "url", "text", "title", "header")
_KINDS: dict[str, Callable[[str], Condition]] = {
    "text": lambda text: HasText(text=text),
    "url": lambda text: UrlHas(url=text),
    "title": lambda text: TitleHas(title=text),
    "download": lambda text: Downloaded(downloaded=text),
}
# Text that differs from run to run: a word with a digit, a day, a month, an age, a long code.
_VOLATILE = re.compile(
    r"\S*\d\S*|\S+@\S+|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|tomorrow|ago"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|[ap]\.?m|just now"
    r"|(?:second|minute|hour|day|week)s?|(?-i:[A-Z]{6,})|[a-f]{8,}|[a-z]{24,})\b",
    re.IGNORECASE,
)


class Suggestion(NamedTuple):
    step_index: int
    condition: Condition


class _Sight(NamedTuple):
    """A page snapshot for suggesting conditions.

    `wholes` has the full URL, title, text and download names. `parts` has the pieces that could
    become conditions, each with its kind.
    """

    wholes: dict[str, str]
    parts: list[tuple[str, str]]


def suggest(
    repository: Repository, name: str, options: RunOptions
) -> tuple[RunResult, list[Suggestion], list[str]]:
    """Run the program without repair.

    Returns the result, the suggested conditions, and a message for each write that the site
    refused.
    """
    program, found = repository.get(name).definition, list[Suggestion]()
    values = values_for(program, options.params, os.environ)
    secrets = secrets_of(program, values)
    values = {name: value for name, value in values.items() if not program.params[name].secret}
    before = _Sight({}, [])
    refusals: list[str] = []

    def after_step(_: Program, result: StepResult | Attempt) -> None:
        nonlocal before
        if not isinstance(result, StepResult) or result.status == "failed":
            return
        step, after = program.steps[result.step_index], _look(driver, secrets)
        if driver.got_an_older_answer():  # that text may come from the late answer, not the step
            after = after._replace(
                parts=[p for p in after.parts if p[0] not in ("text", "heading")]
            )
        if refused := driver.refused_write():  # what the page then shows is no sign of success
            refusals.append(f"Step {result.step_index + 1} has no offer: {secrets.scrub(refused)}.")
        elif not (step.expect or step.optional or isinstance(step, Goto)):
            offers = dict.fromkeys(_offers(before, after, values))
            found.extend(Suggestion(result.step_index, c) for c in list(offers)[:PER_STEP])
        if result.step_index + 1 < len(program.steps):
            driver.wait_for_backlog()
            before = _look(driver, secrets)

    with (
        Browser(headed=options.headed) as browser,
        contextlib.closing(WatchingDriver(browser, options)) as driver,
    ):
        options = dataclasses.replace(options, repair=False)
        return (
            execute(repository, name, options, driver=driver, progress=after_step),
            found,
            refusals,
        )


def unchecked_writes(
    program: Program, writes: Sequence[Write], offers: Sequence[Suggestion]
) -> list[Write]:
    """The writes whose step has no condition, and was offered none."""
    checked = {index for index, step in enumerate(program.steps) if step.expect}
    checked |= {each.step_index for each in offers}
    if program.expect:
        checked.add(len(program.steps) - 1)
    return list(dict.fromkeys(each for each in writes if each.step_index not in checked))


def with_conditions(program: Program, accepted: Sequence[Suggestion]) -> Program:
    for index, condition in accepted:
        step = program.steps[index]
        expect = (*step.expect, condition)
        program = program.with_step(index, step.copy_with(expect=expect))
    return program


def _look(driver: WatchingDriver, secrets: Secrets) -> _Sight:
    deadline = time.monotonic() + _SETTLE_SECONDS
    time.sleep(0.1)  # for the action's first request to leave
    while driver.working() or (not driver.settled() and time.monotonic() < deadline):
        time.sleep(0.1)
    text, parts = driver.passages()
    url = driver.tab()[1]
    wholes = {"url": url, "title": tidy(parts[0][1]), "text": text.casefold()}
    files = [each.suggested_filename for each, whole in driver.tabs.arrived.items() if whole]
    wholes["download"] = "\n".join(files)
    parts = [*parts, ("url", urlsplit(url).path), *(("download", name) for name in files)]
    return _Sight(wholes, [(kind, secrets.scrub(tidy(part))) for kind, part in parts])


def _offers(before: _Sight, after: _Sight, values: Mapping[str, str]) -> Iterator[Condition]:
    parts = [part for part in after.parts if part[0] != "error"]
    for kind, text in sorted(parts, key=lambda part: _ORDER.index(part[0])):
        steady = {"url": _steady_path, "download": _steady_name}.get(kind, _steady_words)(text)
        whole = kind if kind in _KINDS else "text"
        wanted = steady.casefold() if whole == "text" else steady
        if wanted in after.wholes[whole] and wanted not in before.wholes.get(whole, ""):
            template = templated(steady, {k: v for k, v in values.items() if len(v) > 2})
            yield _KINDS[whole](template)


def _steady_name(name: str) -> str:
    """A file's name, or its longest part without a date or a number."""
    return max(re.split(rf"[-_ ]*(?:[^\W_]*\d[^\W_]*|{re.escape(REDACTED)})[-_ ]*", name), key=len)


def _steady_words(text: str) -> str:
    """Return the text's longest part that is the same on every run, or "" if it is too short."""
    stretches = [part for each in text.split(REDACTED) for part in _VOLATILE.split(each)]
    longest = max(stretches, key=len).strip(" .,:;#-–()")
    if len(longest) > 80:
        longest = longest[:80].rpartition(" ")[0] or longest[:80]
    enough = len(stretches) == 1 or (" " in longest and len(longest.encode()) >= 10)
    return longest if enough and len(longest) > 1 else ""


def _steady_path(path: str) -> str:
    stretches = re.split(rf"[^/]*(?:\d|{re.escape(REDACTED)})[^/]*|[^/]{{24,}}", path)
    longest = max(stretches, key=len)
    return longest if longest.strip("/") else ""
