"""Conditions that were false before a step and true after it."""

import dataclasses
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from store.browser import BrowserDriver
from store.engine import RunOptions, secrets_of, values_for
from store.program import (
    REDACTED,
    Attempt,
    Condition,
    Goto,
    HasText,
    Program,
    Secrets,
    StepResult,
    TitleHas,
    UrlHas,
    templated,
    tidy,
)
from store.repository import Repository
from store.service._running import RunResult, chromium, execute

PER_STEP = 3
_SETTLE_SECONDS = 5
_ORDER = ("alert", "status", "heading", "url", "text", "title")
# What differs from run to run: a word with a digit in it, a day, a month, an age, a long code.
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
    """The whole of each thing that a condition can look at, and the parts worth offering."""

    wholes: dict[str, str]
    parts: list[tuple[str, str]]


def suggest(
    repository: Repository, name: str, options: RunOptions
) -> tuple[RunResult, list[Suggestion]]:
    """Run the program without repair. Steps that have a condition, or cannot, get no offer."""
    program, found = repository.get(name).definition, list[Suggestion]()
    values = values_for(program, options.params, os.environ)
    secrets = secrets_of(program, values)
    values = {name: value for name, value in values.items() if not program.params[name].secret}
    before = _Sight({}, [])

    def after_step(_: Program, result: StepResult | Attempt) -> None:
        nonlocal before
        if isinstance(result, StepResult) and result.status != "failed":
            step, after = program.steps[result.step_index], _look(driver, secrets)
            if not (step.expect or step.optional or isinstance(step, Goto)):
                offers = dict.fromkeys(_offers(before, after, values))
                found.extend(Suggestion(result.step_index, c) for c in list(offers)[:PER_STEP])
            before = after

    with chromium(options) as driver:
        options = dataclasses.replace(options, repair=False)
        return execute(repository, name, options, driver=driver, progress=after_step), found


def with_conditions(program: Program, accepted: Sequence[Suggestion]) -> Program:
    for index, condition in accepted:
        step = program.steps[index]
        expect = (*step.expect, condition)
        program = program.with_step(index, step.copy_with(expect=expect))
    return program


def _look(driver: BrowserDriver, secrets: Secrets) -> _Sight:
    deadline = time.monotonic() + _SETTLE_SECONDS
    time.sleep(0.1)  # for the action's first request to leave
    while not driver.settled() and time.monotonic() < deadline:
        time.sleep(0.1)
    text, parts = driver.passages()
    url = driver.tab()[1]
    wholes = {"url": url, "title": tidy(parts[0][1]), "text": text.casefold()}
    parts = [*parts, ("url", urlsplit(url).path)]
    return _Sight(wholes, [(kind, secrets.scrub(tidy(part))) for kind, part in parts])


def _offers(before: _Sight, after: _Sight, values: Mapping[str, str]) -> Iterator[Condition]:
    for kind, text in sorted(after.parts, key=lambda part: _ORDER.index(part[0])):
        steady = _steady_path(text) if kind == "url" else _steady_words(text)
        whole = kind if kind in ("url", "title") else "text"
        wanted = steady.casefold() if whole == "text" else steady
        if wanted in after.wholes[whole] and wanted not in before.wholes.get(whole, ""):
            template = templated(steady, {k: v for k, v in values.items() if len(v) > 2})
            if whole == "text":
                yield HasText(text=template)
            else:
                yield UrlHas(url=template) if whole == "url" else TitleHas(title=template)


def _steady_words(text: str) -> str:
    """The text if nothing in it varies; else its longest steady stretch, if that says enough."""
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
