import json
import os
import subprocess
import sys

import pytest
from hypothesis import settings

from store import Program, Repository, RunOptions
from store.browser._browser import Browser
from store.front.tasks._running import execute
from tests import postgres
from tests.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

QUICK = {"lookup_wait_ms": 300, "max_lookup_wait_ms": 1500, "expect_wait_ms": 1000}
QUICK_FLAGS = ["--lookup-wait", "300", "--max-lookup-wait", "1500", "--expect-wait", "1000"]


_SLOW = {"browser", "site", "server", "command", "page", "pytester"}
_EXHAUSTIVE = {  # together they take as long as all the other quick tests
    "test_every_changed_cell_and_dropped_row_is_caught_or_shows_nowhere",
    "test_the_store_agrees_with_a_simple_model",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is `quick` if it needs none of the slow fixtures, and starts no process by itself."""
    for item in items:
        is_on_a_server = "postgresql" in item.name
        starts_something = _SLOW & set(item.fixturenames) or "subprocess" in vars(item.module)
        if not (is_on_a_server or starts_something or item.originalname in _EXHAUSTIVE):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("STORE_")]:
        if name not in ("STORE_BROWSER", "STORE_TEST_KILLS"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server():
    with postgres.serving() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def new_location(request, tmp_path):
    """Makes empty databases. A test that uses it runs once on each kind."""
    if request.param == "postgresql":
        return request.getfixturevalue("server").new_database
    files = (str(tmp_path / f"store{count}.db") for count in range(10**6))
    return lambda: next(files)


@pytest.fixture
def repository(new_location):
    with Repository(new_location()) as opened:
        yield opened


@pytest.fixture
def local(tmp_path):
    """The SQLite store that the command finds by default."""
    with Repository(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture(scope="session")
def browser():
    with Browser() as running:
        yield running


@pytest.fixture
def site():
    with Site() as running:
        yield running


class Task:
    """A program on the test site, run in a real browser."""

    def __init__(self, repository, site, browser):
        self.repository, self.site, self.browser = repository, site, browser

    def add(self, *steps, **fields):
        steps = [{"action": "goto", "url": self.site.url + "/"}, *steps]
        self.repository.add(Program.model_validate({"name": "task", "steps": steps, **fields}))

    def run(self, page=None, pages=None, **options):
        if page is not None:
            self.site.show(page, **pages or {})
        return execute(self.repository, "task", RunOptions(**QUICK | options), browser=self.browser)

    def passes(self, page=None, pages=None, **options):
        result = self.run(page, pages, **options)
        assert result.task == "passed", result.record.error
        return result

    def target(self, index):
        return self.repository.get("task").definition.steps[index].target.plain()


@pytest.fixture
def task(local, site, browser):
    return Task(local, site, browser)


class Command:
    """The real command, in a process of its own."""

    line = (sys.executable, "-m", "store")

    def __call__(self, *arguments, status=0, timeout=120, **options):
        done = subprocess.run(
            [*self.line, *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=timeout,
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def command():
    return Command()
