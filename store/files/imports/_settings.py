"""The settings of a test's browser context. Each is imported, or reported in a note."""

import dataclasses
import json
import re
from pathlib import Path

from store.files.imports._draft import Draft, Recording
from store.files.imports._endings import files_above, own_sources
from store.files.imports._trace import Trace, header_of
from store.program import literal, names_a_secret

_TIME_ZONE = re.compile(r"""time_?zone_?id["']?\s*[:=(]\s*["']([\w/+-]+)["']""", re.I)
# An option that gives a context a saved login. Its group is set if that login is empty.
_STORAGE_STATE = re.compile(
    r"""storage_?state["']?\s*[:=]\s*"""
    r"""(None|undefined|\{(?:[\s,]*["']?\w+["']?\s*:\s*\[\s*\])*[\s,]*\})?""",
    re.I,
)
_HAS_A_LOGIN = "It starts with a saved login, which is not stored. Pass --storage-state."
_MAY_HAVE_A_LOGIN = (
    "The suite names a saved login. If that is in local storage, which a trace does not show, "
    "pass --storage-state."
)
# What a browser itself sends as it opens a page.
_BROWSERS_HEADERS = re.compile(
    r":.*|sec-.*|accept(-encoding|-language)?|connection|proxy-.*|host|user-agent|cookie|referer"
    r"|upgrade-insecure-requests|priority|cache-control|pragma|te|dnt"
)
# Options that are imported or do not affect a page, and then the harmless defaults of others.
_KNOWN_OPTIONS = {
    "viewport", "screen", "baseURL", "locale", "timezoneId", "extraHTTPHeaders", "userAgent",
    "storageState", "httpCredentials", "selectorEngines", "testIdAttributeName", "recordVideo",
    "recordHar", "deviceScaleFactor", "acceptDownloads", "noDefaultViewport", "strictSelectors",
}  # fmt: skip
_DEFAULTS = {"javaScriptEnabled": True, "colorScheme": "light", "serviceWorkers": "allow"}


def take_settings(trace: Trace, draft: Draft, file: Path) -> None:
    pattern = "playwright.config.*" if trace.by_the_runner else "conftest.py"
    settings = list(files_above(file, pattern))
    _take_time_zone(trace, draft, settings)
    _take_headers(trace, draft)
    _note_saved_login(trace, draft, settings)
    _note_tokens(trace, draft)
    for name, value in trace.options.items():
        if name not in _KNOWN_OPTIONS and value and value != _DEFAULTS.get(name):
            draft.note(f"The context's option {name} is left out.")
    if trace.options.get("javaScriptEnabled") is False:
        draft.note("The test had JavaScript switched off. A run has it on.")
    if "Mobile" in trace.options.get("userAgent", ""):
        draft.note("Mobile emulation is left out, apart from the viewport's size.")
    if trace.own_checks:
        draft.note("An expect on one of the test's own values is left out.")


def with_logins_settled(suite: list[Recording]) -> list[Recording]:
    """Marks tests that began without cookies as logged out, if the suite's login has cookies."""
    has_cookies = any(_HAS_A_LOGIN in each.notes for each in suite)

    def settled(each: Recording) -> Recording:
        if not (has_cookies and each.program and _MAY_HAVE_A_LOGIN in each.notes):
            return each
        notes = tuple(note for note in each.notes if note != _MAY_HAVE_A_LOGIN)
        program = each.program.copy_with(logged_out=True)
        return dataclasses.replace(each, program=program, notes=notes)

    return list(map(settled, suite))


def _take_time_zone(trace: Trace, draft: Draft, settings: list[str]) -> None:
    """Imports the time zone. The newest traces lack it, so the source is searched too."""
    if zone := trace.options.get("timezoneId"):
        draft.settings["timezone_id"] = zone
        return
    zones = {zone for text in (*trace.sources, *settings) for zone in _TIME_ZONE.findall(text)}
    if len(zones) == 1:
        draft.settings["timezone_id"] = zone = zones.pop()
        draft.note(f"A trace has no time zone. It is now {zone}, which the suite's source names.")
    elif zones:
        draft.note("A trace has no time zone, and the source names several. Set timezone_id.")


def _take_headers(trace: Trace, draft: Draft) -> None:
    """The first request shows the locale, and each header that the test added."""
    request = trace.first_request["request"] if trace.first_request else {"headers": []}
    language = header_of(request, "accept-language")
    if re.fullmatch(r"[A-Za-z]{2,3}(-\w{1,8})*", language):  # the browser's own is a list
        draft.settings["locale"] = language

    for name, value in ((each["name"], each["value"]) for each in request["headers"]):
        if not _BROWSERS_HEADERS.fullmatch(name.lower()):
            could_be_a_key = re.search("auth|key|bypass", name.lower()) or len(value) >= 20
            is_secret = value and (names_a_secret(name) or could_be_a_key)
            template = draft.secret(value, name.lower()) if is_secret else literal(value)
            draft.settings.setdefault("headers", {})[name] = template


def _note_saved_login(trace: Trace, draft: Draft, settings: list[str]) -> None:
    """Notes a saved login. The newest traces show only its cookies, so the source is read too."""
    own = own_sources(trace)
    in_own_files, in_settings = (_STORAGE_STATE.findall("\n".join(e)) for e in (own, settings))
    if trace.first_request and trace.first_request["request"].get("cookies"):
        draft.note(_HAS_A_LOGIN)
    elif "" in (in_own_files or in_settings):
        draft.note(_MAY_HAVE_A_LOGIN)
    elif own:
        draft.settings["logged_out"] = True


def _note_tokens(trace: Trace, draft: Draft) -> None:
    request = trace.first_request["request"] if trace.first_request else {"headers": []}
    later_logins = trace.logins - {header_of(request, "authorization")}
    if any(each.startswith("Basic ") for each in later_logins):
        draft.note("It uses HTTP authentication, which is not stored. Put a login in its goto.")

    steps = json.dumps(draft.steps)
    for token in sorted(trace.tokens):
        if token in steps and re.search(r"\d", token):
            draft.secret(token, "token")
