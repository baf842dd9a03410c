"""A Playwright suite: which traces are its tests, and whether each can become a program."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from store.files.formats import invalid
from store.files.imports._blobs import is_a_blob_report, traces_in
from store.files.imports._draft import Draft, Recording, Unsupported
from store.files.imports._endings import assert_passed, source_line
from store.files.imports._playwright import Replay
from store.files.imports._secret_names import with_distinct_secret_names
from store.files.imports._settings import take_settings, with_logins_settled
from store.files.imports._trace import MALFORMED, Trace, read_trace
from store.program import ProgramError

HOW_TO_TRACE = (
    "A Playwright test comes in through its trace. Run `npx playwright test --trace on` or "
    "`pytest --tracing on`, and then `store import test-results`."
)
_RUNNERS_TITLE = re.compile(r"(.+?):\d+ › (.+)")
_API_CALL = re.compile(r"\.(get|post|put|patch|delete|fetch|head)(Async)?\(", re.I)


def recordings_in(path: Path) -> list[Recording]:
    """One recording for each test: the first of its retries and browsers that can be imported."""
    tests = defaultdict[Path, list[Path]](list)
    for file in sorted(path.rglob("*.zip")) if path.is_dir() else [path]:
        is_one_context = re.fullmatch(r"trace-\d+", file.stem)
        tests[file.parent if is_one_context else file].append(file)
    if not tests:
        raise invalid(str(path), f"has no trace in it. {HOW_TO_TRACE}")
    found: dict[tuple[str, str], Recording] = {}
    for place, each in ((k, each) for k, files in tests.items() for each in _recordings(k, files)):
        earlier = found.get((each.name, each.source))
        if not earlier or not earlier.program:
            found[each.name, each.source] = each
        elif each.program and each.program != earlier.program:
            note = f"{place} has the same title and other steps, and is left out."
            found[each.name, each.source] = dataclasses.replace(
                earlier, notes=(*earlier.notes, note)
            )
    return with_distinct_secret_names(with_logins_settled(list(found.values())), {})


def _recordings(place: Path, files: list[Path]) -> Iterator[Recording]:
    try:
        if is_a_blob_report(files[0]):
            for file, status in traces_in(files[0]):
                yield recording_of([file], files[0], status)
        else:
            yield recording_of(files, files[0])
    except ProgramError as error:
        yield Recording(str(place), reason=error.message)


def recording_of(files: list[Path], place: Path, status: str = "passed") -> Recording:
    """Imports one test. Settings are sought above `place`, and `status` comes from a report."""
    trace = read_trace(files)
    titled = _RUNNERS_TITLE.fullmatch(trace.title)
    file_name = files[0].stem if files[0].stem != "trace" else files[0].resolve().parent.name
    draft = Draft(titled[2] if titled else trace.title or file_name)
    try:
        if status != "passed":
            raise Unsupported("the test was skipped" if status == "skipped" else "the test failed")
        assert_passed(trace, place)
        _assert_no_hidden_request(trace)
        if trace.browser_contexts > 1:
            raise Unsupported("it uses several browser contexts, and a program has one")
        draft.viewport = trace.options.get("viewport")
        replay = Replay(trace, draft)
        replay.run()
        take_settings(trace, draft, place)
        lines = draft.without_secrets(replay.sources)
        recording = dataclasses.replace(draft.finish(), lines=lines, secrets=draft.secrets)
    except Unsupported as cause:
        recording = draft.skipped(str(cause))
    except MALFORMED:
        raise invalid(str(files[0]), "is a damaged trace: its calls cannot be read") from None
    return dataclasses.replace(recording, source=titled[1] if titled else trace.title or file_name)


def _assert_no_hidden_request(trace: Trace) -> None:
    """Refuses `page.request`, which a trace shows only as a line number, like a saved download."""
    has_a_download = any(each.method == "download" for each in trace.calls)
    for file, line in sorted(trace.untraced):
        source = source_line(file, line)
        if _API_CALL.search(source):
            raise Unsupported(f"line {line}: it calls an API (request)")
        if not source and not has_a_download:
            raise Unsupported(f"line {line}: the trace lacks this call, which may be to an API")
