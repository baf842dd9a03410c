"""Stored programs as tests. Every pytest run loads this file, so it imports next to nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

from store.front.testing import REPAIR

if TYPE_CHECKING:
    from store.front.tasks import RunResult


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("store", "stored browser programs").addoption
    many = {"action": "append", "default": []}
    add("--store-run", metavar="NAME|PATTERN", help="run these programs as tests", **many)
    add("--store-param", metavar="KEY=VALUE", help="a parameter of those programs", **many)
    add("--store-db", metavar="PATH|URL", help="the store; default: $STORE_DB, then store.db")
    add("--store-fail-on-repair", action="store_true", help="fail a test that needed a repair")
    add("--store-no-repair", action="store_true", help="never repair")
    add("--store-mend", action="store_true", help="look for an edit where no repair helps")
    add(
        "--store-agent",
        metavar="PROVIDER:NAME",
        help="the model that takes over if --store-mend finds no edit",
    )
    add(
        "--store-disposable",
        metavar="ORIGIN",
        help="a test site that may be sent changed requests",
        **many,
    )
    add("--store-review", action="store_true", help="hold every repair for approval")


@pytest.hookimpl(tryfirst=True)  # before -k and -m select
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    if session.config.option.store_run:
        from store.front.testing._items import Programs

        items += session.genitems(Programs.from_parent(session, name="store", nodeid="store"))


@pytest.fixture
def store_run(request: pytest.FixtureRequest) -> "Callable[..., RunResult]":
    """store_run(NAME, **parameters) runs a stored program, and fails the test if it fails."""
    from store.front.testing._items import run_as_test

    return lambda name, /, **params: run_as_test(request.node, name, params)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = (r for kind in ("passed", "failed") for r in terminalreporter.stats.get(kind, ()))
    diffs = [
        value for r in reports for key, value in getattr(r, "user_properties", ()) if key == REPAIR
    ]
    if diffs:
        terminalreporter.section("repairs of stored programs")
    for line in "\n".join(diffs).splitlines():
        terminalreporter.line(line, red=line.startswith("-"), green=line.startswith("+"))
