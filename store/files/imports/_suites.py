"""A Playwright suite: which traces are its tests, and whether each can become a program."""

import contextlib
import dataclasses
import json
import linecache
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from store.files.formats import invalid
from store.files.imports._draft import Draft, Plain, Recording, Unsupported
from store.files.imports._playwright import Replay
from store.files.imports._trace import MALFORMED, Trace, read_trace
from store.program import ProgramError

HOW_TO_TRACE = (
    "A Playwright test comes in through its trace. Run `npx playwright test --trace on` or "
    "`pytest --tracing on`, and then `store import test-results`."
)
_RUNNERS_TITLE = re.compile(r"(.+?):\d+ › (.+)")
_TIME_ZONE = re.compile(r"""time_?zone_?id["']?\s*[:=(]\s*["']([\w/+-]+)["']""", re.I)
_API_CALL = re.compile(r"\.(get|post|put|patch|delete|fetch|head)(Async)?\(", re.I)
_FOLDERS_UP = 3  # from a trace to its project, where the runner keeps its settings
_SHORTEST_TOKEN = 12


def recordings_in(folder: Path) -> list[Recording]:
    """One for each test. Of a test's retries and browsers, the first that can be imported."""
    tests = defaultdict[Path, list[Path]](list)
    for file in sorted(folder.rglob("*.zip")):
        is_one_context = re.fullmatch(r"trace-\d+", file.stem)
        tests[file.parent if is_one_context else file].append(file)
    if not tests:
        raise invalid(str(folder), f"has no trace in it. {HOW_TO_TRACE}")
    found: dict[tuple[str, str], Recording] = {}
    for place, files in tests.items():
        try:
            each = recording_of(files)
        except ProgramError as error:
            each = Recording(str(place), reason=error.message)
        earlier = found.get((each.name, each.source))
        if not earlier or not earlier.program:
            found[each.name, each.source] = each
        elif each.program and each.program != earlier.program:
            note = f"{place} has the same title and other steps, and is left out."
            found[each.name, each.source] = dataclasses.replace(
                earlier, notes=(*earlier.notes, note)
            )
    return list(found.values())


def recording_of(files: list[Path]) -> Recording:
    trace = read_trace(files)
    titled = _RUNNERS_TITLE.fullmatch(trace.title)
    file_name = files[0].stem if files[0].stem != "trace" else files[0].resolve().parent.name
    draft = Draft(titled[2] if titled else trace.title or file_name)
    try:
        _assert_passed(trace, files[0])
        _assert_no_hidden_request(trace)
        if trace.browser_contexts > 1:
            raise Unsupported("it uses several browser contexts, and a program has one")
        draft.viewport = trace.options.get("viewport")
        replay = Replay(trace, draft)
        replay.run()
        _take_settings(trace, draft, files[0])
        _mind_the_login(trace, draft)
        recording = dataclasses.replace(draft.finish(), lines=draft.without_secrets(replay.sources))
    except Unsupported as cause:
        recording = draft.skipped(str(cause))
    except MALFORMED:
        raise invalid(str(files[0]), "is a damaged trace: its calls cannot be read") from None
    return dataclasses.replace(recording, source=titled[1] if titled else trace.title or file_name)


def _assert_passed(trace: Trace, file: Path) -> None:
    if trace.by_the_runner:
        has_failed = trace.runner_saw_a_failure
    else:
        a_call_failed = any(each.failed and each.owner == "Frame" for each in trace.calls)
        has_failed = a_call_failed or _letters(trace.title) in _failed_in_pytest(file)
    if has_failed:
        raise Unsupported("the test failed")


def _assert_no_hidden_request(trace: Trace) -> None:
    """`page.request` leaves only its place in a trace. So does saving a download, which is fine."""
    has_a_download = any(each.method == "download" for each in trace.calls)
    for file, line in sorted(trace.untraced):
        source = linecache.getline(file, line) if Path(file).is_file() else ""
        if _API_CALL.search(source):
            raise Unsupported(f"line {line}: it calls an API (request)")
        if not source and not has_a_download:
            raise Unsupported(f"line {line}: the trace lacks this call, which may be to an API")


def _failed_in_pytest(file: Path) -> set[str]:
    """A failed `assert` leaves no mark in a trace, but pytest's cache names its test."""
    for text in _files_above(file, ".pytest_cache/v/cache/lastfailed"):
        return set(map(_letters, json.loads(text)))
    return set()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _files_above(file: Path, pattern: str) -> Iterator[str]:
    for folder in file.resolve().parents[:_FOLDERS_UP]:
        for each in sorted(folder.glob(pattern)):
            with contextlib.suppress(OSError):
                yield each.read_text(encoding="utf-8", errors="surrogateescape")


def _take_settings(trace: Trace, draft: Draft, file: Path) -> None:
    """A trace names neither locale nor time zone. The first shows in its requests."""
    languages = (_header(each["request"], "accept-language") for each in trace.requests)
    language = next(filter(None, languages), "")
    if re.fullmatch(r"[A-Za-z]{2,3}(-\w{1,8})*", language):  # the browser's own is a list
        draft.settings["locale"] = language
    settings = _files_above(file, "playwright.config.*" if trace.by_the_runner else "conftest.py")
    zones = sorted(
        {zone for text in (*trace.sources, *settings) for zone in _TIME_ZONE.findall(text)}
    )
    if len(zones) == 1:
        draft.settings["timezone_id"] = zones[0]
        draft.note(
            f"A trace has no time zone. It is now {zones[0]}, which the suite's source names."
        )
    elif zones:
        draft.note("A trace has no time zone, and the source names several. Set timezone_id.")
    if trace.options.get("isMobile") or trace.options.get("userAgent", "").count("Mobile"):
        draft.note("Mobile emulation is left out, apart from the viewport's size.")
    if trace.own_checks:
        draft.note("An expect on one of the test's own values is left out.")


def _mind_the_login(trace: Trace, draft: Draft) -> None:
    in_order = sorted(trace.requests, key=lambda each: each["startedDateTime"])
    requests = [each["request"] for each in in_order]
    if requests and requests[0].get("cookies"):
        draft.note("It starts with a saved login, which is not stored. Pass --storage-state.")
    logins = [_header(each, "authorization") for each in requests]
    if any(each.startswith("Basic ") for each in logins):
        draft.note("It uses HTTP authentication, which is not stored. Put a login in its goto.")
    tokens = {cookie["value"] for each in requests for cookie in each.get("cookies", ())}
    tokens |= {each.partition(" ")[2] for each in logins}
    steps = json.dumps(draft.steps)
    for token in sorted(tokens):
        if len(token) >= _SHORTEST_TOKEN and token in steps and re.search(r"\d", token):
            draft.secret(token, "token")


def _header(request: Plain, name: str) -> str:
    return next((each["value"] for each in request["headers"] if each["name"].lower() == name), "")
