"""The two executors in examples/, with real browsers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from store import Program
from store.browser._finding import find_chromium
from tests.builders import DONE, click, fill

EXAMPLES = Path(__file__).parent.parent / "examples"
CLIENTS = {
    "selenium": [sys.executable, EXAMPLES / "selenium_executor.py"],
    "playwright": ["node", EXAMPLES / "playwright_executor.mjs"],
}
PAGE = """<input aria-label="Note" id="note"><button onclick="did('delete')">Delete</button>
    <button onclick="did(note.value, '%s')">%s</button>"""


@pytest.fixture(params=CLIENTS)
def executor(request):
    return request.param


@pytest.fixture
def run(executor, local, site):
    steps = [{"action": "goto", "url": site.url}, fill("Note", "milk"), click("Save", expect=DONE)]
    local.add(Program(name="note", steps=steps, expect=[{"text": "Delete"}]))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "STORE_BROWSER": str(find_chromium())}

    def on(page):
        site.show(page)
        line = [*CLIENTS[executor], "note"]
        return subprocess.run(line, env=env, capture_output=True, text=True, timeout=180)

    return on


def test_a_renamed_button_is_repaired_and_committed(executor, run, local, site):
    done = run(PAGE % ("Done", "Save changes"))
    assert (done.returncode, site.done) == (0, ["milk"]), done.stdout + done.stderr
    assert "Archive: committed" in done.stdout
    assert local.get("note").definition.steps[2].target.name == "Save changes"
    assert [each.proposer for each in local.repairs()] == [executor]
    local.verify()


def test_a_repair_after_which_the_task_fails_is_kept_and_not_committed(run, local):
    done = run(PAGE % ("Sorry", "Save changes"))
    assert done.returncode == 1, done.stdout + done.stderr
    assert ([each.status for each in local.repairs()], local.get("note").version) == (["failed"], 1)


def test_a_button_that_is_gone_stops_the_run_with_no_click(run, local, site):
    done = run(PAGE % ("Done", "Share"))
    assert (done.returncode, site.done) == (1, []), done.stdout + done.stderr
    assert local.runs()[0].record.last_dispatched_step == 1


def test_each_is_under_100_lines(executor):
    assert len(CLIENTS[executor][1].read_text(encoding="utf-8").splitlines()) < 100
