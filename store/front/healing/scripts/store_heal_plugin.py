"""The plug-in that `store heal` adds to pytest. It writes one JSON file for each test.

It runs in the suite's own Python, so it imports nothing of the store.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shutil
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

_SETTINGS = json.loads(os.environ["STORE_HEAL"])
_FOLDER = Path(_SETTINGS["folder"])
_reports: dict[str, list[Any]] = {}  # of each running test's phases
_output_folders: dict[str, Path] = {}
_cases: dict[str, int] = {}  # each test's number among the cases of its function


def pytest_configure(config: Any) -> None:
    if hasattr(config.option, "tracing"):
        config.option.own_tracing, config.option.tracing = _own_tracing(config), "on"


def _own_tracing(config: Any) -> str:
    """The suite's own tracing option. An xdist worker inherits the one that we changed."""
    return str(getattr(config.option, "own_tracing", config.option.tracing))


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    """Cases are counted before any is deselected, so that each keeps its number."""
    counts: Counter[str] = Counter()
    for item in (yield).get_result().result:
        function = item.nodeid.partition("[")[0]
        counts[function] += 1
        _cases[item.nodeid] = counts[function]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    files = _SETTINGS["files"]
    if files and any(str(each.path) not in files for each in items):
        items[:] = [each for each in items if str(each.path) in files]
        (_FOLDER / "partial").touch()


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: Any) -> Generator[None, Any, None]:
    """A shared fixture that opens a browser context, as to save a login, counts as a test."""
    is_shared = fixturedef.scope != "function" and "browser" in fixturedef.argnames
    with contextlib.ExitStack() as stack:
        traces = stack.enter_context(_tracing_new_contexts()) if is_shared else []
        outcome = yield
    if traces:
        name = f"{fixturedef.baseid}::{fixturedef.argname} (fixture)".lstrip(":")
        _report(name, "", not outcome.excinfo, traces)
    if outcome.excinfo:
        return
    if fixturedef.argname == "output_path":
        _output_folders[request.node.nodeid] = Path(outcome.get_result())
    elif fixturedef.argname == "context" and hasattr(outcome.get_result(), "set_default_timeout"):
        _shorten_timeout(outcome.get_result())
    elif fixturedef.argname == "browser_type" and hasattr(outcome.get_result(), "launch"):
        _record_into_a_known_folder(outcome.get_result(), request.config)
    elif fixturedef.argname == "_pw_artifacts_folder":  # where a finished trace is kept at first
        _empty_after_a_kill(outcome.get_result().name)


def _record_into_a_known_folder(browser_type: Any, config: Any) -> None:
    """Playwright would record into a temporary folder whose name it does not tell."""
    folder = tempfile.mkdtemp(prefix="store-traces-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    _empty_after_a_kill(folder)
    browser_type.launch = functools.partial(browser_type.launch, traces_dir=folder)


def _empty_after_a_kill(folder: str) -> None:
    """The folder itself stays, or a browser that outlives the kill would remake it as public."""
    (_FOLDER / f"{uuid.uuid4().hex}.delete").write_text(json.dumps([folder, "*"]))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    _reports.setdefault(item.nodeid, []).append(report)
    if report.when != "teardown":
        return

    phases, folder = _reports.pop(item.nodeid), _output_folders.pop(item.nodeid, None)
    passed = all(each.passed for each in phases)
    traces = _take_traces(item.config, folder, passed=passed) if folder else []
    if any(each.skipped for each in phases):
        (_FOLDER / f"{uuid.uuid4().hex}.skipped").write_text(json.dumps(item.nodeid))
    else:
        _report(item.nodeid, str(item.path), passed, traces)


def pytest_unconfigure(config: Any) -> None:
    """An interrupted test writes its trace, and gets no report."""
    for folder in _output_folders.values():
        _take_traces(config, folder, passed=False)


def _take_traces(config: Any, folder: Path, *, passed: bool) -> list[str]:
    """Copies a test's traces, and returns the copies.

    The originals are deleted, unless the suite's own settings would have kept them.
    """
    own = getattr(config.option, "own_tracing", "off")
    is_wanted = own == "on" or (own != "off" and not passed)
    traces = []
    for trace in sorted(folder.glob("trace*.zip")):
        traces.append(_new_trace())
        try:
            shutil.copyfile(trace, traces[-1])  # fails if `store heal` was killed
        finally:
            if not is_wanted:
                trace.unlink()  # it has the passwords that the test typed
    return traces


@contextlib.contextmanager
def _tracing_new_contexts() -> Iterator[list[str]]:
    """Traces each context that a fixture opens, and yields the list of trace files.

    A trace ends when its context closes, when the fixture starts its own, or when the block ends.
    """
    browser_class = pytest.importorskip("playwright.sync_api").Browser
    traces: list[str] = []
    open_contexts: list[Any] = []

    def stop(context: Any) -> None:
        if context in open_contexts:
            open_contexts.remove(context)
            with contextlib.suppress(
                Exception
            ):  # the browser has gone, and the fixture will say so
                context.tracing.stop(path=(trace := _new_trace()))
                traces.append(trace)

    def stop_before(owner: Any, method: str, context: Any) -> None:
        original = getattr(owner, method)

        def stopping(*args: Any, **options: Any) -> Any:
            stop(context)
            return original(*args, **options)

        setattr(owner, method, stopping)

    def traced(method: str) -> Any:
        original = getattr(browser_class, method)

        def opening(*args: Any, **options: Any) -> Any:
            opened = original(*args, **options)
            context = getattr(opened, "context", opened)
            _shorten_timeout(context)
            context.tracing.start(snapshots=True)
            open_contexts.append(context)
            for owner in {opened, context}:
                stop_before(owner, "close", context)
            stop_before(context.tracing, "start", context)
            return opened

        return mock.patch.object(browser_class, method, opening)

    with traced("new_context"), traced("new_page"):
        yield traces
    for each in list(open_contexts):
        stop(each)


def _shorten_timeout(context: Any) -> None:
    if _SETTINGS["timeout_ms"]:
        context.set_default_timeout(_SETTINGS["timeout_ms"])


def _new_trace() -> str:
    return str(_FOLDER / f"{uuid.uuid4().hex}.zip")


def _report(name: str, file: str, passed: bool, traces: list[str]) -> None:
    result = {"runner": "pytest", "name": name, "file": file, "passed": passed, "traces": traces}
    result["case"] = _cases.get(name, 1)
    (_FOLDER / f"{time.time_ns()}-{uuid.uuid4().hex}.json").write_text(json.dumps(result))
