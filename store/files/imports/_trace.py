"""The zip files of a Playwright trace, as calls and events. The format has no specification.

A zip holds one `*.trace` file of JSON lines for each browser or API context, and `test.trace` if
@playwright/test made it. `*.stacks` has each call's file and line, and `*.network` the requests.
"""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from store.files.formats import invalid
from store.files.imports._draft import Plain
from store.files.imports._snapshots import Snapshot, Snapshots

VERSIONS = range(7, 11)  # from Playwright 1.45 on
MAX_UNPACKED_BYTES = 300_000_000  # of calls, snapshots and requests; pictures are not read
MAX_LINE_BYTES = 15_000_000  # such as one snapshot of a page
MAX_CALLS = 100_000
_SHORTEST_TOKEN = 12
_READ = (".trace", ".stacks", ".network")
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_USEFUL_LOG = re.compile("resolved to|Proceeding with the first one|navigat(ion|ed) to")
_EVENTS = ("page", "pageClosed", "download", "dialog")


class Frame(NamedTuple):
    file: str
    line: int
    function: str


@dataclass
class Call:
    """A call that the test made or, with `is_event`, an event from the browser."""

    owner: str  # Playwright's class, such as Frame
    method: str
    params: Plain
    is_event: bool = False
    failed: bool = False
    result: Plain = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    stack: tuple[Frame, ...] = ()  # in the test's own code, the innermost first
    title: str = ""
    page: str | None = None
    started: float = 0  # in milliseconds, on the clock of the trace's requests
    has_ended: bool = False
    is_ambiguous: bool = False  # it failed because its locator found several elements

    @property
    def place(self) -> Frame | None:
        return self.stack[0] if self.stack else None

    @property
    def page_id(self) -> str | None:
        return self.snapshots[0].page_id if self.snapshots else self.page


@dataclass
class Trace:
    """Everything that is read from the trace files of one test."""

    title: str = ""
    language: str = ""
    options: Plain = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    first_request: Plain | None = None  # as an entry of a HAR file
    requests: list[tuple[Path, Plain]] = field(default_factory=list)  # writes and style sheets
    cookies: set[str] = field(default_factory=set)  # the value of each cookie that was sent
    logins: set[str] = field(default_factory=set)  # each Authorization header
    sources: list[str] = field(default_factory=list)
    version: int = 0
    annotations: set[str] = field(default_factory=set)  # the runner's, such as "skip"
    browser_contexts: int = 0
    by_the_runner: bool = False
    runner_saw_a_failure: bool = False
    untraced: set[tuple[str, int]] = field(default_factory=set)  # calls with only a file and line
    own_checks: int = 0  # expects on the test's own values, which never reach the browser

    @property
    def tokens(self) -> set[str]:
        """The cookie and Authorization values that are long enough to be session tokens."""
        sent = self.cookies | {each.partition(" ")[2] for each in self.logins}
        return {each for each in sent if len(each) >= _SHORTEST_TOKEN}

    @property
    def passwords(self) -> set[str]:
        """Every value that was in a password field."""
        snapshots = (each for call in self.calls for each in call.snapshots)
        return {typed for each in snapshots for typed in each.passwords()}


def read_trace(files: Sequence[Path]) -> Trace:
    """Reads one test's trace. pytest-playwright writes a file for each browser context."""
    trace = Trace()
    for file in files:
        try:
            with zipfile.ZipFile(file) as archive:
                _read_archive(archive, trace, str(file))
        except OSError as error:
            raise invalid(str(file), f"cannot be read: {error.strerror}") from None
        except MALFORMED:
            raise invalid(str(file), "is a damaged trace: its lines cannot be read") from None
        except DAMAGE:
            raise invalid(str(file), "is not a whole zip file") from None
    return trace


def _read_archive(archive: zipfile.ZipFile, trace: Trace, source: str) -> None:
    members = [each for each in archive.infolist() if _is_read(each.filename)]
    names = sorted(each.filename for each in members)
    if not any(name.endswith(".trace") for name in names):
        raise invalid(source, "is not a Playwright trace")
    if sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
        raise invalid(source, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
    calls: dict[str, Call] = {}
    for name in sorted(names, key=lambda each: each == "test.trace"):
        lines = lines_of(archive, name, source)
        if name.endswith(".network"):
            _read_requests(lines, trace, Path(source))
        elif name.startswith("src/"):
            with archive.open(name) as file:
                trace.sources.append(file.read(MAX_LINE_BYTES).decode(errors="surrogateescape"))
        elif name.endswith(".trace") and (first := next(lines, None)):
            header = json.loads(first)
            _assert_known_version(header, source)
            if name == "test.trace":
                _read_runner(header, lines, trace, calls)
            else:
                _read_context(header, lines, trace, calls, source)
    for name in (each for each in names if each.endswith(".stacks")):
        for line in lines_of(archive, name, source):
            _add_places(json.loads(line), trace, calls)


def header_of(request: Plain, name: str) -> str:
    return next((each["value"] for each in request["headers"] if each["name"].lower() == name), "")


def is_a_style_sheet(entry: Plain) -> bool:
    return "text/css" in entry.get("response", {}).get("content", {}).get("mimeType", "")


def body_of(file: Path, content: Plain) -> bytes | None:
    """The body of a request or a response, or None if it is missing or too large."""
    name = content.get("_file") or (content.get("_sha1") and f"resources/{content['_sha1']}")
    if not name:
        return str(content.get("text", "")).encode(errors="surrogatepass")
    try:
        with zipfile.ZipFile(file) as archive:
            is_small = archive.getinfo(name).file_size <= MAX_LINE_BYTES
            return archive.read(name) if is_small else None
    except (KeyError, *DAMAGE):
        return None


def _is_read(name: str) -> bool:
    return name.endswith(_READ) or name.startswith("src/")


def lines_of(archive: zipfile.ZipFile, name: str, source: str) -> Iterator[bytes]:
    with io.BufferedReader(cast("io.RawIOBase", archive.open(name))) as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES:
                raise invalid(source, f"has a line above the limit of {MAX_LINE_BYTES:,} bytes")
            if line.strip() and not line.startswith(b'{"type":"console"'):
                yield line


def _assert_known_version(header: Plain, source: str) -> None:
    if header.get("version") not in VERSIONS:
        raise invalid(
            source,
            f"is a trace of version {str(header.get('version'))[:20]}. Versions {VERSIONS[0]} to "
            f"{VERSIONS[-1]} can be read, which Playwright 1.45 to 1.66 write.",
        )


def _read_requests(lines: Iterator[bytes], trace: Trace, file: Path) -> None:
    for entry in (json.loads(line)["snapshot"] for line in lines):
        request, first = entry["request"], trace.first_request
        trace.cookies |= {each["value"] for each in request.get("cookies", ())}
        if request["method"] != "GET" or is_a_style_sheet(entry):
            trace.requests.append((file, entry))
        trace.logins.add(header_of(request, "authorization"))
        if not first or entry["startedDateTime"] < first["startedDateTime"]:
            trace.first_request = entry


def _read_runner(
    header: Plain, lines: Iterator[bytes], trace: Trace, calls: dict[str, Call]
) -> None:
    trace.by_the_runner = True
    trace.annotations |= {each["type"] for each in header.get("annotations", ())}
    expects = 0
    for step in map(json.loads, lines):
        trace.runner_saw_a_failure |= step["type"] == "error"
        is_an_expect = step.get("method") == "expect" or step.get("callId", "").startswith("expect")
        expects += step["type"] == "before" and is_an_expect
    trace.own_checks += max(expects - sum(each.method == "expect" for each in calls.values()), 0)


def _read_context(
    header: Plain, lines: Iterator[bytes], trace: Trace, calls: dict[str, Call], source: str
) -> None:
    snapshots = Snapshots()
    trace.title = trace.title or header.get("title", "")
    has_opened_a_page = False
    for text in lines:
        line = json.loads(text)
        kind, call = line["type"], calls.get(line.get("callId"))
        if kind == "before":
            calls[line["callId"]] = _call_of(line)
            trace.calls.append(calls[line["callId"]])
            has_opened_a_page |= line["method"] == "goto"
        elif kind == "event" and line["method"] in _EVENTS:
            trace.calls.append(Call(line["class"], line["method"], line["params"], is_event=True))
        elif kind == "frame-snapshot":
            snapshot = snapshots.add(line["snapshot"], text)
            if owner := calls.get(snapshot.call_id):
                owner.snapshots.append(snapshot)
        elif kind == "log" and call and _USEFUL_LOG.search(line["message"]):
            call.log = [*call.log[:10], line["message"]]
        elif kind == "after" and call:
            result = line.get("result") or {}
            # Before version 9, an expect that fails ends without an error.
            has_missed = result.get("matches") == bool(call.params.get("isNot"))
            call.failed = bool(line.get("error")) or has_missed
            call.has_ended = True
            call.is_ambiguous = "strict mode violation" in str(line.get("error"))
            call.result = {"values": result.get("values", ())}
        if len(trace.calls) > MAX_CALLS:
            raise invalid(source, f"has more than the limit of {MAX_CALLS:,} calls")

    if header.get("browserName") and has_opened_a_page:
        trace.browser_contexts += 1
        trace.version = header["version"]
        trace.options = header.get("options", {})
        trace.language = header.get("sdkLanguage", "")


def _call_of(line: Plain) -> Call:
    """A call, marked as failed until its end is read. Older versions' names are normalised."""
    method, params = line["method"], line.get("params", {})
    params.pop("arg", None)  # a script's argument, which may be large
    if method == "waitForEventInfo":
        method, params = "__waitInfo__", params["info"]
    elif method == "waitForTimeout":
        params = {"waitTimeout": params.get("waitTimeout", params.get("timeout"))}
    title = line.get("title") or line.get("apiName", "")
    call = Call(line["class"], method, params, failed=True, title=title, page=line.get("pageId"))
    call.started = line.get("startTime", 0)
    return call


def _add_places(stacks: Plain, trace: Trace, calls: dict[str, Call]) -> None:
    files = stacks["files"]
    for id, frames in stacks["stacks"]:
        stack = tuple(Frame(str(files[each[0]]), int(each[1]), str(each[3])) for each in frames)
        if call := calls.get(id) or calls.get(f"call@{id}"):
            call.stack = stack
        elif stack:
            trace.untraced.add(stack[0][:2])
