"""The zip files of a Playwright trace, as calls and events. The format has no specification.

A zip holds one `*.trace` file of JSON lines for each browser or API context, and `test.trace` if
@playwright/test made it. `*.stacks` has each call's file and line, and `*.network` the requests.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from store.files.formats import invalid
from store.files.imports._draft import Plain
from store.files.imports._snapshots import Snapshot, Snapshots

VERSION = 10
MAX_UNPACKED_BYTES = 300_000_000  # of calls, snapshots and requests; pictures are not read
_READ = (".trace", ".stacks", ".network")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass
class Call:
    """A call that the test made, or with `is_event` something that the browser told it."""

    owner: str  # Playwright's class, such as Frame
    method: str
    params: Plain
    is_event: bool = False
    failed: bool = False
    result: Plain = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    snapshots: list[Snapshot] = field(default_factory=list)
    place: tuple[str, int] | None = None  # the file and line

    @property
    def page_id(self) -> str | None:
        return self.snapshots[0].page_id if self.snapshots else None


@dataclass
class Trace:
    """All that one test left."""

    title: str = ""
    language: str = ""
    options: Plain = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    requests: list[Plain] = field(default_factory=list)  # each as an entry of a HAR file
    sources: list[str] = field(default_factory=list)
    browser_contexts: int = 0
    by_the_runner: bool = False
    runner_saw_a_failure: bool = False
    untraced: set[tuple[str, int]] = field(default_factory=set)  # calls that left only their place
    own_checks: int = 0  # expects on the test's own values, which never reach the browser


def read_trace(files: Sequence[Path]) -> Trace:
    """pytest-playwright writes one file for each context of a test."""
    trace = Trace()
    for file in files:
        try:
            with zipfile.ZipFile(file) as archive:
                _read_archive(archive, trace, str(file))
        except OSError as error:
            raise invalid(str(file), f"cannot be read: {error.strerror}") from None
        except MALFORMED:
            raise invalid(str(file), "is a damaged trace: its lines cannot be read") from None
        except _DAMAGE:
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
    runner_steps: list[Plain] = []
    for name in names:
        if name.endswith(".network"):
            trace.requests += [each["snapshot"] for each in _lines(archive, name)]
        elif name.startswith("src/"):
            trace.sources.append(archive.read(name).decode(errors="surrogateescape"))
        elif name.endswith(".trace") and (lines := list(_lines(archive, name))):
            _assert_known_version(lines[0], source)
            if lines[0].get("origin") == "testRunner":
                runner_steps = lines
            else:
                _read_context(lines, trace, calls)
    for name in (each for each in names if each.endswith(".stacks")):
        _add_places(json.loads(archive.read(name)), trace, calls)
    trace.by_the_runner |= bool(runner_steps)
    trace.runner_saw_a_failure |= any(each["type"] == "error" for each in runner_steps)
    trace.own_checks += sum(
        each.get("method") == "expect" and each["callId"] not in calls for each in runner_steps
    )


def _is_read(name: str) -> bool:
    return name.endswith(_READ) or name.startswith("src/")


def _lines(archive: zipfile.ZipFile, name: str) -> Iterator[Plain]:
    with archive.open(name) as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def _assert_known_version(header: Plain, source: str) -> None:
    if header.get("version") != VERSION:
        raise invalid(
            source,
            f"is a trace of version {str(header.get('version'))[:20]}, and only version {VERSION} "
            "can be read. Playwright 1.66 writes that.",
        )


def _read_context(lines: list[Plain], trace: Trace, calls: dict[str, Call]) -> None:
    header = lines[0]
    snapshots = Snapshots()
    trace.title = trace.title or header.get("title", "")
    for line in lines[1:]:
        kind = line["type"]
        if kind == "before":
            # It counts as failed until its end is seen.
            call = Call(line["class"], line["method"], line.get("params", {}), failed=True)
            calls[line["callId"]] = call
            trace.calls.append(call)
        elif kind == "event":
            trace.calls.append(Call(line["class"], line["method"], line["params"], is_event=True))
        elif kind == "frame-snapshot":
            snapshot = snapshots.add(line["snapshot"])
            if owner := calls.get(line["snapshot"]["callId"]):
                owner.snapshots.append(snapshot)
        elif kind == "log" and line["callId"] in calls:
            calls[line["callId"]].log.append(line["message"])
        elif kind == "after" and line["callId"] in calls:
            calls[line["callId"]].failed = bool(line.get("error"))
            calls[line["callId"]].result = line.get("result") or {}
    if header.get("browserName") and any(line.get("method") == "goto" for line in lines):
        trace.browser_contexts += 1
        trace.options = header.get("options", {})
        trace.language = header.get("sdkLanguage", "")


def _add_places(stacks: Plain, trace: Trace, calls: dict[str, Call]) -> None:
    for call_id, frames in stacks["stacks"]:
        for file_index, line, *_ in frames[:1]:
            place = str(stacks["files"][file_index]), int(line)
            if call_id in calls:
                calls[call_id].place = place
            else:
                trace.untraced.add(place)
