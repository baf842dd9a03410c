"""What a traced test did through its locators, and what its pages wrote."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import ValidationError

from store.files.imports._draft import Plain, Unsupported
from store.files.imports._endings import is_a_library
from store.files.imports._locators import locate
from store.files.imports._playwright import is_about_a_password
from store.files.imports._selectors import ENTER_FRAME, joined, keys_of, parts_of, split_playwright
from store.files.imports._trace import Call, body_of, is_a_style_sheet, read_trace
from store.files.imports._traced_page import TracedPage
from store.gate import Request, Response, Source
from store.program import SourceLine, Target, literal, strings

# Each of Playwright's methods that acts on a locator, and the action of its step.
_ACTIONS = {
    **{
        name: name
        for name in ("click", "hover", "check", "uncheck", "fill", "type", "press", "blur")
    },
    **{"dblclick": "double_click", "tap": "click", "focus": "type"},
    **{"selectOption": "select", "setInputFiles": "upload"},
}
_LOADS = ("goto", "reload", "goBack", "goForward")
_SOURCES: dict[str, Source] = {"document": "page", "ping": "beacon"}


@dataclass(frozen=True)
class TracedAction:
    call: Call
    language: str

    @property
    def name(self) -> str:
        return _ACTIONS[self.call.method]

    @property
    def has_failed(self) -> bool:
        return self.call.failed

    @property
    def has_ended(self) -> bool:
        """False if the whole test timed out first. Then the trace lacks the page as it was."""
        return self.call.has_ended and any(each.url for each in self.call.snapshots)

    @property
    def has_lost_its_element(self) -> bool:
        """Whether the action failed because its locator found no element, or several."""
        has_found_one = any("resolved to" in line for line in self.call.log)
        return self.call.failed and (self.call.is_ambiguous or not has_found_one)

    @cached_property
    def selector(self) -> str:
        """The locator in our selector syntax, or in Playwright's if it cannot be translated."""
        try:
            return joined(parts_of(self.call.params["selector"]))
        except (Unsupported, ValueError):
            return str(self.call.params["selector"])

    @cached_property
    def target(self) -> Target:
        try:
            return Target.model_validate(locate(self.call))
        except (Unsupported, ValidationError, ValueError):
            return Target(selector=literal(self.selector))

    @cached_property
    def line(self) -> SourceLine:
        """Where the action is in the source. The caller must set `step_index`."""
        try:
            keys = keys_of(self.call.params["selector"])
        except (Unsupported, ValueError):
            keys = (self.selector,)
        file, line, _ = next((e for e in self.call.stack if not is_a_library(e)), ("", 0, ""))
        return SourceLine(step_index=0, file=file, line=line, language=self.language, locator=keys)

    def page(self, url: str = "") -> TracedPage | None:
        """The frame that the action ran in. For a failed action, this is `last_page(url)`."""
        if self.call.failed:
            return self.last_page(url)
        return next((TracedPage(each) for each in self.call.snapshots if each.target()), None)

    def last_page(self, url: str = "") -> TracedPage | None:
        """The action's frame when the call ended. Of several, one at this `url` is preferred."""
        snapshots = self.call.snapshots
        is_in_a_frame = ENTER_FRAME in split_playwright(self.call.params["selector"])
        frames = [each for each in reversed(snapshots) if each.is_main_frame != is_in_a_frame]
        same = [each for each in frames if urlsplit(each.url).path == urlsplit(url).path]
        return next(map(TracedPage, same if is_in_a_frame and same else frames), None)


class TracedWrite(NamedTuple):
    """`started` is comparable with a call's. `by_the_test` marks the test's own API calls."""

    request: Request
    response: Response
    started: float
    by_the_test: bool


class TracedTest:
    def __init__(self, files: Sequence[Path]) -> None:
        self._trace = read_trace(files)
        self._calls = sorted(self._trace.calls, key=lambda each: each.started)
        by_locator = [
            TracedAction(each, self._trace.language)
            for each in self._calls
            if each.owner == "Frame" and "selector" in each.params
        ]
        self.actions = [each for each in by_locator if each.call.method in _ACTIONS]
        # Each `expect`, and each call that only reads, which an `assert` may test.
        self.checks = [each for each in by_locator if each.call.method not in _ACTIONS]

    @property
    def typed(self) -> list[str]:
        """Each text that the test gave to a page, in order."""
        return [text for call in self._calls for text in _texts_of(call)]

    @property
    def addresses(self) -> list[str]:
        """The URLs that the test opened with `goto`."""
        return [each.params["url"] for each in self._calls if each.method == "goto"]

    @property
    def passwords(self) -> set[str]:
        found = self._trace.passwords
        for call in (each.call for each in self.actions if each.name in ("fill", "type")):
            try:
                found.update(_texts_of(call) if is_about_a_password(call) else ())
            except (Unsupported, ValueError):
                continue  # its snapshot still shows whether it was a password field
        return found

    @property
    def tokens(self) -> set[str]:
        return self._trace.tokens

    def style_sheet(self, url: str) -> bytes | None:
        sheets = (each for each in self._trace.requests if is_a_style_sheet(each[1]))
        bodies = (
            body_of(file, entry["response"]["content"])
            for file, entry in sheets
            if entry["request"]["url"] == url
        )
        return next(filter(None, bodies), None)

    def writes(self) -> list[TracedWrite]:
        """Every request that is no GET, in order."""
        entries = (each for each in self._trace.requests if each[1]["request"]["method"] != "GET")
        return sorted((self._write(*each) for each in entries), key=lambda each: each.started)

    def _write(self, file: Path, entry: Plain) -> TracedWrite:
        sent, answer, started = entry["request"], entry["response"], entry["_monotonicTime"]
        headers = {each["name"].lower(): each["value"] for each in sent["headers"]}
        kind = entry.get("_resourceType") or headers.get("sec-fetch-dest", "")
        causes = (e.method for e in self._calls if e.started <= started and _acts(e))
        request = Request(
            method=sent["method"],
            url=sent["url"],
            source=_SOURCES.get(kind, "script"),
            headers={name: text for name, text in headers.items() if _is_set_by_the_page(name)},
            body=body_of(file, sent.get("postData", {})),
            at=datetime.fromisoformat(entry["startedDateTime"]).timestamp(),
            loading=["goto", *causes][-1] in _LOADS,
        )
        body = body_of(file, answer.get("content", {})) or b""
        response = Response(max(answer["status"], 0), answer.get("redirectURL", ""), body)
        return TracedWrite(request, response, started, any("_apiRequest" in key for key in entry))


def _acts(call: Call) -> bool:
    return call.method in (*_ACTIONS, *_LOADS) or call.method.startswith(("keyboard", "mouse"))


def _is_set_by_the_page(header: str) -> bool:
    """Whether the page set this header. A trace also has those of the network stack."""
    return header != "connection" and not header.startswith(":")


def _texts_of(call: Call) -> Iterator[str]:
    params = call.params
    if call.method == "fetch":
        given = [json.loads(params.get("jsonData") or "null"), params.get("formData")]
    else:
        given = [params.get(key) for key in ("value", "text", "promptText", "options")]
    return (text for _, text in strings(given))
