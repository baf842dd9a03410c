"""A task that passes has sent the values that it was given."""

import pytest

from tests.builders import DONE, click

SAVE = """<button onclick="did(f.value ?? f.textContent)">Save</button>"""
FIELD = {"selector": "#f"}


def shows(text):
    return f"""<input id=f aria-label=Entry oninput="value = '{text}'">"""


def entering(task, field, value, *between, action="fill", **more):
    entry = {"action": action, "target": FIELD, "value": value, **more}
    task.add(entry, *between, click("Save", expect=DONE))
    return task.run(f"<div>{field}</div>{SAVE}")


@pytest.mark.parametrize(
    ("field", "value", "told"),
    [
        ("<input id=f aria-label=Entry type=date>", "25/03/2031", "YYYY-MM-DD"),
        ("<input id=f aria-label=Entry maxlength=6>", "AB-20931", "6 characters at most"),
        ("<input id=f aria-label=Entry onblur=\"value = '#00ccff'\">", "#aa3300", "#00ccff"),
        ("<input id=f aria-label=Entry onchange=\"value = ''\">", "31.2.2031", "is empty"),
        (shows("12.50"), "1250", "12.50"),
        (shows("15"), "1.5", "15"),
        (shows("5"), "-5", "5"),
        (shows("11/1/2031"), "1/11/2031", "11/1"),
        (shows("annlee@example.com"), "ann+lee@example.com", "annlee"),
    ],
)
def test_a_field_that_lost_its_value_stops_the_run_before_the_write(task, field, value, told):
    message = entering(task, field, value).record.diagnosis.message
    assert ('"Entry"' in message, told in message, task.site.done) == (True, True, []), message


@pytest.mark.parametrize(
    ("value", "held"),
    [
        ("5550142", "(555) 0142"),
        ("555-0142", "+1 555 0142"),
        ("ch93 0076", "CH930076"),
        ("1250.5", "$1,250.50"),
        ("1250.5", "1.250,50 €"),
        ("3/5/2031", "03/05/2031"),
    ],
)
def test_a_mask_may_dress_a_value(task, value, held):
    assert (entering(task, shows(held), value).task, task.site.done) == ("passed", [held])


@pytest.mark.parametrize(
    ("field", "between"),
    [
        ("<input id=f onblur=\"before(value); value = ''\">", []),
        ("<textarea id=f style='opacity: 0' oninput=\"value = ''\"></textarea>", []),
        ("<div id=f contenteditable></div>", []),
        ("<input id=f role=combobox onblur=\"value = 'Berlin'\">", []),
        ("<input id=f><button onmousedown=\"f.value = 'Bonn'\">Pick</button>", [click("Pick")]),
        ("<input id=f onkeydown=\"value = 'Bonn'\">", [{"action": "press", "key": "ArrowDown"}]),
    ],
)
def test_tags_editors_and_suggestions_go_through(task, field, between):
    assert entering(task, field, "ber", *between).task == "passed"


def test_a_condition_on_the_value_decides(task):
    result = entering(task, shows("ann"), "Ann Lee", expect=[{"value": "ann", "target": FIELD}])
    assert result.task == "passed"


def test_a_key_without_a_target_sends_no_value_that_was_cut(task):
    field = """<input id=f maxlength=2 onkeydown="event.key === 'Enter' && did(value)">"""
    result = entering(task, field, "abc", {"action": "press", "key": "Enter"})
    assert (result.task, task.site.done) == ("failed", [])


def test_no_part_of_a_secret_is_told(task, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "plum-7-lantern")
    entry = {"action": "fill", "target": FIELD, "value": "{{key}}"}
    task.add(entry, click("Save", expect=DONE), params={"key": {"secret": True}})
    record = task.run(f"<input id=f maxlength=9>{SAVE}").record
    assert ("secret" in record.error.message, b"plum" in record.canonical()) == (True, False)


@pytest.mark.parametrize(
    "redrawn", ["outerHTML = '<input id=f type=checkbox checked>'", "remove()"]
)
def test_a_box_that_is_drawn_again_is_clicked_once(task, redrawn):
    task.add({"action": "check", "target": FIELD, "expect": DONE})
    task.passes(f"""<input id=f type=checkbox onchange="did('ticked'); this.{redrawn}">""")
    assert task.site.done == ["ticked"]
