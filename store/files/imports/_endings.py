"""Deciding whether a traced test passed and ran to its end. A trace does not always say."""

import contextlib
import itertools
import json
import linecache
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from store.files.imports._draft import Unsupported
from store.files.imports._trace import Frame, Trace

_FOLDERS_UP = 3  # from a trace to its project, where the runner keeps its settings
_SKIPS = re.compile(r"\b(test(Info)?\.(skip|fixme)|pytest\.(skip|xfail))\(")
_ASSERT = re.compile(r"^\s*assert\b")
_NEXT_TEST = re.compile(r"""\s*((async )?def |class |@|test(\.\w+)*\(\s*['"`])""")


def assert_passed(trace: Trace, file: Path) -> None:
    if trace.by_the_runner:
        has_failed = trace.runner_saw_a_failure
    else:
        a_call_failed = any(each.failed and each.owner == "Frame" for each in trace.calls)
        has_failed = a_call_failed or _failed_in_pytest(trace, file)
    if has_failed or "fail" in trace.annotations:
        raise Unsupported("the test failed")
    if trace.annotations & {"skip", "fixme"}:
        raise Unsupported("the test was skipped")

    runner_would_say = trace.by_the_runner and trace.version >= 10
    stacks = (each.stack for each in reversed(trace.calls) if each.owner == "Frame")
    if not runner_would_say and any(_follows_in_test(_SKIPS, each) for each in next(stacks, ())):
        raise Unsupported(
            "it ends before a call that skips it, so it may not have reached its checks"
        )


def source_line(file: str, line: int) -> str:
    """One line of a test's source, or "" if the file is not on this machine."""
    return linecache.getline(file, line) if "\0" not in file and Path(file).is_file() else ""


def own_sources(trace: Trace) -> list[str]:
    """The text of each file that made one of the test's calls, if it is available."""
    files = {frame.file for call in trace.calls for frame in call.stack if not is_a_library(frame)}
    here = ("".join(linecache.getlines(each)) for each in sorted(files) if source_line(each, 1))
    return trace.sources or list(here)


def is_a_library(frame: Frame) -> bool:
    return "site-packages" in frame.file or "node_modules" in frame.file


def files_above(file: Path, pattern: str) -> Iterator[str]:
    for folder in file.resolve().parents[:_FOLDERS_UP]:
        for each in sorted(folder.glob(pattern)):
            with contextlib.suppress(OSError):
                yield each.read_text(encoding="utf-8", errors="surrogateescape")


def has_an_assert(trace: Trace) -> bool:
    """Whether a pytest test has an `assert`. Traces do not show those, so this reads the source."""
    frames = {e for call in trace.calls for e in call.stack if e.function.startswith("test")}
    return bool(trace.title) and any(_follows_in_test(_ASSERT, each) for each in frames)


def _follows_in_test(code: re.Pattern[str], frame: Frame) -> bool:
    """Whether `code` occurs between this frame's line and the end of its test."""
    if is_a_library(frame):
        return False
    rest = (source_line(frame.file, number) for number in itertools.count(frame.line + 1))
    of_this_test = itertools.takewhile(lambda text: text and not _NEXT_TEST.match(text), rest)
    return any(map(code.search, of_this_test))


def _failed_in_pytest(trace: Trace, file: Path) -> bool:
    """Whether pytest's cache lists the test as failed. A trace does not show a failed `assert`.

    A trace's title is the test's name in ASCII, and may be truncated. So the test's function is
    looked for too.
    """
    title = _letters(trace.title)
    functions = {(Path(e.file).name, e.function) for call in trace.calls for e in call.stack}
    for name in json.loads(next(files_above(file, ".pytest_cache/v/cache/lastfailed"), "{}")):
        test, _, variant = name.partition("[")
        path, *_, function = test.split("::") * 2
        could_be_its_variant = _letters(variant) in title or not variant.isascii() or name[100:]
        is_its_function = (Path(path).name, function) in functions
        if _letters(name) == title or (is_its_function and could_be_its_variant):
            return True
    return False


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower())
