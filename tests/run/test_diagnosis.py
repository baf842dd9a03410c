"""A failed run names its cause, and keeps its scene."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from store import erase
from tests.builders import DONE, click, fill
from tests.conftest import QUICK_FLAGS

SAVE = """<h1>Notes</h1><button>Help</button> <button onclick="did('x')">Save</button>"""
HELP = "<h1>Notes</h1><button>Help</button> "


def saving(script, more=""):
    return f'{HELP}<button onclick="{script}">Save</button>{more}'


def answering(status):
    return lambda request: request.answer("<h1>Back soon</h1>", status)


def to_login(request):
    request.answer("", 302, Location="/login")


COVER = (
    "<div role=dialog aria-label=Cookies style='position:fixed;inset:0'><button>OK</button></div>"
)
STANDING = "<p role=alert>Your trial ends soon</p>"
CHANGES = {
    "an error page": (answering(503), "site_error", "503"),
    "no answer": (lambda request: None, "site_error", "did not answer"),
    "a request that fails": (saving("fetch('/down', {method: 'POST'})"), "site_error", "500"),
    "a login": (to_login, "other_page", "/login"),
    "another route": ("<script>location.hash = '/start?who=me'</script>", "other_page", "#/start"),
    "another role": (HELP + "<a href=#>Save</a> <button>Save all</button>", "role_changed", "link"),
    "a closed menu": (HELP + "<div hidden><button>Save</button></div>", "hidden", "Save"),
    "a banner": (SAVE + COVER, "covered", "Cookies"),
    "a modal": (
        SAVE + "<dialog id=d>Time is up</dialog><script>d.showModal()</script>",
        "covered",
        "Time is up",
    ),
    "a twin": (SAVE + "<button>Save</button>", "ambiguous", "2 elements"),
    "nothing like it": (HELP, "removed", "Save"),
    "a wider name": (SAVE.replace("Save", "Save all"), "renamed", '"all" is a wider reach'),
    "another request": (SAVE.replace("Save", "Keep").replace("'x'", "'y'"), "renamed", "Keep"),
    "an alert": (
        saving("e.hidden = false", "<p id=e hidden class=error>Too long</p>"),
        "form_error",
        "Too long",
    ),
    "a bubble": (
        HELP + "<form><input required aria-label=Phone><button>Save</button></form>",
        "form_error",
        "Phone: ",
    ),
    "a dialog": (saving("alert('Not yours')"), "form_error", "Not yours"),
    "other words": (STANDING + saving("did('x', 'Stored')"), "condition_failed", '"Stored"'),
    "no write": (saving("later(0, 'Hm')"), "condition_failed", "Step 2 did not send POST /did"),
    "no words": (STANDING + saving(""), "condition_failed", "No new text"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_stop_names_its_cause(task, name):
    page, kind, fact = CHANGES[name]
    task.add(click("Save", expect=DONE))
    assert task.passes(SAVE).plain()["diagnosis"] is None
    pages = {"login": "<label>Email <input></label>", "down": answering(500)}
    found = task.run(page, pages, pictures=False).plain()["diagnosis"]
    assert (found["kind"], fact in found["message"]) == (kind, True), found


def test_a_refusal_that_a_checked_step_did_not_mind_is_no_site_error(task):
    task.add(click("Help", expect=[{"text": "Ready"}]), click("Save", expect=DONE))
    asking = "fetch('/extras', {method: 'POST'}).then(() => later(0, 'Ready'))"
    page = f'<button onclick="{asking}">Help</button>'
    result = task.run(page, {"extras": answering(404)}, pictures=False)
    assert result.record.diagnosis.kind == "removed"


def test_a_stopped_guess_says_whether_this_run_stopped_it(task):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE)
    first, second = (task.run(CHANGES["another request"][0]).record.diagnosis for _ in range(2))
    assert "That was stopped before it sent a changed POST /did" in first.message
    assert ("an earlier run" in second.message, "POST /did" in second.message) == (True, True)


def test_a_namesake_comes_first_and_unlikely_controls_are_not_discussed(task):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE)
    others = "".join(f"<button>Saved {n}</button>" for n in "abcdef")
    record = task.run(HELP + others + "<p style='margin-top:900px'><a href=#>Save</a>").record
    assert record.declines[0].decline.candidates[0].label == 'link "Save"'
    assert 'Nearest: link "Save"' in record.error.message
    assert "declined" not in record.error.message


def test_the_scene_is_bounded_keeps_no_secret_and_can_be_dropped(task, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "plum-7-lantern")
    echo = (
        "document.title = out.textContent = i.value; location.hash = '/k/' + i.value + '?a=heron'"
    )
    page = f'<input id=i aria-label=Key oninput="{echo}">' + "<p><a href=#>A long link</a>" * 2000
    task.add(fill("Key", "{{key}}"), click("Save"), params={"key": {"secret": True}})
    result = task.run(page)
    scene = result.record.scene
    assert (scene.title, scene.url) == ("[redacted]", f"{task.site.url}/#/k/[redacted]?a=")
    assert len(scene.canonical()) < 20_000
    assert scene.controls[0].plain() == {"role": "textbox", "name": "Key"}
    assert "plum" not in json.dumps(result.record.plain())
    store, now = task.repository, datetime.now(UTC)
    assert store.prune(now - timedelta(days=1)) == 0
    assert store.picture(scene.picture).startswith(b"\x89PNG")
    assert task.run(pictures=False).record.scene.picture is None
    erase(store, containing="A long link")
    left = store.get_run(result.record.run_id).record
    assert (left.scene, left.diagnosis.message, store.picture(scene.picture)) == (None, "", None)
    store.verify()


def test_every_report_leads_with_the_step_the_cause_and_what_to_do(task, command):
    task.add(click("Save", expect=DONE), click("Close"), click("Leave"))
    task.site.show(HELP + "<a href=#>Save</a>")
    ran = command("run", "task", *QUICK_FLAGS, "--junit", "j.xml", "--summary", "s.md", status=1)
    run_id = task.repository.runs()[0].record.run_id
    command("report", "out")
    files = [Path("j.xml"), Path("s.md"), next(Path("out").glob("run-*.html"))]
    for text in (ran.stdout, command("runs", run_id).stdout, *(each.read_text() for each in files)):
        marks = [text.index(each) for each in ("at step 2", "is now a link", "store fix task")]
        assert marks == sorted(marks)
        assert "not reached" in text.lower()
