"""What a real page leaves in the store, and what a cancelled run still does."""

import os
import re
import threading
import time
from pathlib import Path

import pytest
from playwright.async_api import Error

from store import Program, run_program
from store.browser import _browser
from store.program._element import had_peer
from tests.builders import DONE, click, fill

PEOPLE = {
    "table": "<table>%s</table>",
    "cards": "<div>%s</div>",
    "links": "%s",
}
ROW = {
    "table": "<tr><td><a href='/c/{0}'>Stranger {0}</a>",
    "cards": "<div class='card'><a href='/c/{0}'>Stranger {0}</a> Stranger's note</div>",
    "links": "<a href='/c/{0}'>Stranger {0}</a>",
}


def exported(task):
    task.repository.export("bag")
    return "".join(file.read_text() for file in Path("bag").rglob("*.jsonl"))


@pytest.mark.parametrize("layout", PEOPLE)
def test_a_healthy_run_keeps_no_stranger_and_still_knows_that_they_were_there(task, layout):
    people = PEOPLE[layout] % "".join(map(ROW[layout].format, "abcdefgh"))
    task.add({"action": "click", "target": {"role": "link", "name": "Orders"}, "expect": DONE})
    task.passes(f"<h1>Customers</h1><a href='/o' onclick='did(1)'>Orders</a>{people}")
    assert "Stranger" not in exported(task)
    known = task.repository.start("task").fingerprints[1]
    assert (had_peer(known, "Stranger c"), had_peer(known, "Stranger z")) == (True, False)


def test_a_code_that_is_read_is_typed_as_itself_and_never_stored(task):
    read = {"action": "read", "target": {"selector": "#a"}, "into": "code"}
    task.add(read, fill("Again", "{{code}}"), click("Go", expect=DONE))
    result = task.passes("""<input id=a autocomplete=one-time-code value=804317> We sent 804317.
        <input id=b aria-label=Again><button onclick="did(b.value)">Go</button>""")
    assert (task.site.done, result.record.outputs) == (["804317"], {"code": "[redacted]"})
    assert not re.search(r"\b804317\b", exported(task))


@pytest.mark.parametrize("address", ["http://localhost:{port}", "http://{{{{host}}}}:{port}"])
def test_a_secret_in_the_host_name_does_not_block_a_repair(task, monkeypatch, address):
    monkeypatch.setenv("STORE_PARAM_HOST", "localhost")
    goto = {"action": "goto", "url": address.format(port=task.site.server_port)}
    task.repository.add(
        Program(
            name="task", params={"host": {"secret": True}}, steps=[goto, click("Save", expect=DONE)]
        )
    )
    task.passes("<button onclick='did(1)'>Save</button>")
    assert task.passes("<button onclick='did(1)'>Save changes</button>").archive == "committed"
    assert ("localhost" in exported(task)) == ("localhost" in address)


def test_a_cancelled_run_does_not_click_when_its_chance_comes(task):
    """The cover goes only after the cancellation."""
    task.site.show("""<button onclick="did('buy')">Buy</button>
        <div id=cover style="position:fixed;inset:0"></div>
        <script>once('go', () => cover.remove())</script>""")
    task.add(click("Buy", expect=DONE))
    cancel = threading.Event()

    def soon():
        cancel.set()
        time.sleep(0.5)
        task.site.pages["/go"] = "now!"

    timer = threading.Timer(1, soon)
    result = run_program(
        task.repository,
        "task",
        progress=lambda _, part: part.step_index or timer.start(),
        cancel=cancel,
    )
    timer.join()
    assert (result.record.error.code, task.site.done) == ("PROGRAM_INTERRUPTED", [])


@pytest.mark.parametrize(
    ("user", "works", "tried"), [(1, True, [True]), (1, False, [True, False]), (0, True, [False])]
)
def test_the_sandbox_is_on_where_it_can_be_and_its_lack_is_told_once(
    monkeypatch, caplog, browser, user, works, tried
):
    async def launch(chromium_sandbox):
        asked.append(chromium_sandbox)
        if chromium_sandbox and not works:
            raise Error("Chromium sandboxing failed!")

    browser.wait(browser.chromium(), None)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    _browser._warn_of_no_sandbox.cache_clear()
    caplog.clear()
    for _ in range(2):
        asked = []
        browser.wait(_browser._in_a_sandbox_if_possible(launch), None)
    assert (asked, len(caplog.records)) == (tried, int(False in tried))
