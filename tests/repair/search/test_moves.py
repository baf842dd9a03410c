"""`store run --mend` in a real browser. The menus, tabs and dialogs are Radix's."""

from pathlib import Path

import pytest

from store import load_program
from store.files._adding import add_file
from store.files._pulling import pull
from store.files.formats import as_yaml
from tests.builders import DONE, click, fill, refused
from tests.conftest import QUICK_FLAGS
from tests.widgets import BUILD

PUBLISHED = ["POST /posts/7/publish"]


def layout(name, sends="publish"):
    settings = f"<script>layout = '{name}'; sends = '{sends}'</script>"
    return f"{settings}<script defer src='/moved.js'></script>"


def steps_of(program):
    return [str(step) + "?" * step.optional for step in program.steps[1:]]


@pytest.fixture
def post(task):
    task.site.files = {"/moved.js": BUILD / "moved.js"}
    task.add(click("Publish", expect=DONE))
    task.passes(layout("plain"), lookup_wait_ms=5000, expect_wait_ms=5000)
    return task


@pytest.mark.parametrize(
    ("where", "steps"),
    [
        ("menu", ['button "Actions"', 'menuitem "Publish"']),
        ("submenu", ['button "Actions"', 'menuitem "Visibility"', 'menuitem "Publish"']),
        ("tab", ['tab "Sharing"', 'button "Publish"']),
        ("confirmation", ['button "Publish"', 'button "Continue"']),
        ("cover", ['button "Close"?', 'button "Publish"']),
    ],
)
def test_an_edit_is_proved_and_held_and_only_a_person_commits_it(post, where, steps):
    result = post.passes(layout(where), mend=True)
    assert (result.archive, post.site.done) == ("held", PUBLISHED)
    assert post.repository.get("task").version == 1
    post.repository.approve(result.record.run_id)
    head = post.repository.get("task")
    assert (head.kind, head.changes_expect) == ("edit", False)
    assert steps_of(head.definition) == [f"click {each}" for each in steps]
    assert post.passes(layout(where), repair=False, lookup_wait_ms=5000).archive == "unchanged"
    post.repository.verify()


@pytest.mark.parametrize(
    ("where", "sends"), [("menu", "purge"), ("confirmation", "purge"), ("reversed", "publish")]
)
def test_a_control_that_does_something_else_sends_nothing(post, where, sends):
    result = post.run(layout(where, sends), mend=True)
    assert (result.task, post.site.done, post.repository.held()) == ("failed", [], [])


def test_without_mend_a_run_only_says_that_it_may_help(post, command):
    post.site.show(layout("menu"))
    assert "--mend" in command("run", "task", *QUICK_FLAGS, status=1).stdout
    assert post.site.done == []


def test_a_rejected_edit_is_not_proposed_again(post):
    post.repository.reject(post.passes(layout("menu"), mend=True).record.run_id)
    assert (post.run(layout("menu"), mend=True).task, post.site.done) == ("failed", [])


def test_pull_writes_the_whole_edit_and_add_does_not_undo_it(post):
    store, file = post.repository, Path("task.yaml")
    file.write_text("# Mondays only\n" + as_yaml(store.get("task").definition))
    store.approve(post.passes(layout("confirmation"), mend=True).record.run_id)
    with refused("PROGRAM_UNDOES_REPAIR"):
        add_file(store, load_program(file), force=False, reason="", actor=None)
    pull(store, [file])
    assert load_program(file) == store.get("task").definition
    assert file.read_text().startswith("# Mondays only\n")


SEND = """<button onclick="did('sent')">Send</button>"""


def test_a_step_that_only_opened_something_is_dropped(task):
    task.add(click("More"), click("Send", expect=DONE))
    task.passes(f"<button onclick='m.hidden = false'>More</button><p id=m hidden>{SEND}</p>")
    assert steps_of(task.passes(SEND, mend=True).record.edited) == ['click button "Send"']


def test_the_browsers_own_new_question_is_accepted(task):
    task.add(click("Send", expect=DONE))
    task.passes(SEND)
    result = task.passes(SEND.replace("did(", "confirm('Sure?') && did("), mend=True)
    assert (result.record.edited.steps[1].dialog.answer, task.site.done) == ("accept", ["sent"])


def test_a_field_that_moved_into_a_dialog_is_used_there_by_each_of_its_steps(task):
    sends = """onkeydown="event.key === 'Enter' && did(value)" """
    field = fill("Word", "heron")
    enter = {"action": "press", "key": "Enter", "target": field["target"], "expect": DONE}
    task.add(click("Look up"), field, enter)
    task.passes(f"<button>Look up</button><input aria-label=Word {sends}>")
    dialog = (
        f"<input type=search aria-label=Word {sends}><button onclick='d.close()'>Cancel</button>"
    )
    page = f"<button onclick='d.showModal()'>Look up</button><dialog id=d>{dialog}</dialog>"
    edited = task.passes(page, mend=True).record.edited
    assert [step.target.role for step in edited.steps[1:]] == ["button", "searchbox", "searchbox"]
    assert task.site.done == ["heron"]


def test_a_pinned_step_is_not_edited(task):
    task.add(click("Send", expect=DONE, pinned=True))
    task.passes(SEND)
    result = task.run(SEND.replace("<button", "<button role=menuitem"), mend=True)
    assert (result.task, task.site.done) == ("failed", [])


def test_a_search_among_buttons_that_write_ends_and_sends_nothing(task, monkeypatch):
    monkeypatch.setattr("store.run.timing.SEARCH_SECONDS", 3)
    crowd = "".join(f"<button onclick='did({n})'>Item {n}</button>" for n in range(5000))
    task.add(click("Send", expect=DONE))
    task.passes(SEND + crowd)
    assert (task.run(crowd, mend=True).task, task.site.done) == ("failed", [])
