"""What a run says of a rejection, a changed condition and an inserted step."""

import re

from store.front.wording import view_of
from tests.builders import DONE, click
from tests.conftest import QUICK_FLAGS

SAVE = """<button onclick="did('save', '%s')">%s</button>"""


def test_a_rejected_control_is_named_once_and_the_next_best_is_tried(task, command):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE % ("Done", "Save"))
    held = task.passes(SAVE % ("Done", "Save changes"), review=True)
    task.repository.reject(held.record.run_id, actor="reviewer-7")
    assert (
        command("run", "task", "--no-repair", *QUICK_FLAGS, status=1).stdout.count("reviewer-7")
        == 1
    )

    task.site.show(SAVE % ("Done", "Save changes") + SAVE % ("Done", "Save note"))
    said = command("run", "task", *QUICK_FLAGS).stdout
    assert (said.count("reviewer-7"), task.target(1)["name"]) == (1, "Save note")


def test_a_new_condition_shows_whether_it_held_before_the_action(task, command):
    task.add(click("Save", expect=DONE))
    task.site.show("<h1>Notes</h1>" + SAVE % ("Kept", "Save"))
    for text, told in (("Notes", "held before the action too"), ("Kept", "did not hold before")):
        line = f"expect {{text: {text}}}\n"
        command("fix", "task", "--review", *QUICK_FLAGS, input=line)
        [changed] = view_of(task.repository, task.repository.runs()[-1]).changed_conditions
        assert told in changed.evidence[0]
        assert "Notes" in changed.page_text


def test_a_step_keeps_its_number_after_an_inserted_one(task, command):
    task.add(click("Save", expect=DONE), click("Print", expect=[{"text": "Printed"}]))
    page = SAVE % ("Done", "Save")
    task.passes(page + SAVE % ("Printed", "Print"))
    task.site.show(f"<button onclick='m.hidden = false'>More</button><p id=m hidden>{page}</p>")
    lines = "insert {action: click, target: {role: button, name: More}}\nquit\n"
    said = command("fix", "task", *QUICK_FLAGS, input=lines, status=1).stdout
    stored = command("runs", task.repository.runs()[-1].record.run_id).stdout
    for text in (said, stored):
        steps = set(re.findall(r'(?:ok  |FAIL) (\S+) click button "(\w+)"', text))
        assert steps == {("+", "More"), ("2.", "Save"), ("3.", "Print")}
        assert "failed at step 3" in text
