"""A task that passes has sent the values that it was given."""

import json

import pytest

from store.browser._script import source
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


SAME = [
    ("1999,90", "1.999,90 €"), ("1999,90", "1999.9"), ("1999.90", "CHF 1’999.90"), (".5", "0,50"),
    ("1250", "1,250"), ("1,250", "1,250.00"), ("1.250", "1.25"), ("0.125", "0,125"),
    ("1234567", "12,34,567"), ("1 234,5", "1234.50"), ("-5", "−5"), ("-5", "($5.00)"),
    ("-5", "5-"), ("-5.5", "CHF-5.50"), ("5", "5,- €"), ("12", "12 %"), ("$5", "$5.00"),
    ("", "0.00"), ("١٢٫٥", "١٢,٥"), ("１．５", "1.5"), ("1250", "12:50"), ("AB-123", "ab123"),
    ("4111-1111-1111-1111", "4111 1111 1111 1111"), ("12345678909", "123.456.789-09"),
    ("555.123.4567", "(555) 123-4567"), ("171234567", "+49 171 234 567"), ("1231", "12/31"),
    ("(555) 123-4567", "5551234567"), ("01022031", "01.02.2031"), ("1.2.2031", "01.02.2031"),
]  # fmt: skip
OTHER = [
    ("1999,90", "199990"), ("1999.90", "199,990"), ("1.999,90", "1.99990"), ("1,250", "1250"),
    ("1.250", "1250"), ("1.250", "1,250"), ("1250", "1.250"), ("0.125", "125"), (".5", "5"),
    ("1 999,90", "199990"), ("1999", "19.99"), ("12,34,5", "12345"), ("$1.50", "$150"),
    ("1.5 kg", "15 kg"), ("5k", "5"), ("1e3", "13"), ("(5)", "5"), ("5-", "5"), ("−5", "5"),
    ("5", "–5"), ("5", "(5)"), ("5", "$-5"), ("-5 to -3", "5 to 3"), ("1/2", "12"), ("1-5", "15"),
    ("1:30", "130"), ("15/100", "15100"), ("1 1/2", "11/2"), ("10.0.1.15", "10.0.11.5"),
    ("١٢٫٥", "١٢٥"), ("１．５", "15"), ("1.5", "1-5"), ("1999 90", "1999.90"), ("", "5"),
    ("1.5x2.5", "15x25"), ("250000", "+1 250 000"),
]  # fmt: skip


def test_a_value_may_be_written_another_way_and_is_never_another_number(task):
    """The page's own script judges all pairs at once, in each kind of field."""
    judge = f"""<input id=f><input id=t type=tel><input id=de lang=de><script>{{ {source()}
      const wrong = (el, pairs, same) => pairs.filter(([a, b]) => isTheSameValue(a, b, el) !== same);
      document.body.append(JSON.stringify([
        ...wrong(f, {json.dumps(SAME)}, true), ...wrong(f, {json.dumps(OTHER)}, false),
        ...wrong(t, [["19999.90", "1999990"], ["19,90", "1990"]], false),
        ...wrong(t, [["030/1234567", "0301234567"]], true),
        ...wrong(de, [["1250", "1.250"]], true), ...wrong(de, [["1250", "1,250"]], false),
      ])) }}</script>"""
    task.add({"action": "read", "target": {"selector": "body"}, "into": "wrong"})
    assert task.passes(judge).record.outputs == {"wrong": "[]"}


DROPS_COMMAS = """oninput="value = value.replace(',', '')" """


@pytest.mark.parametrize(
    ("field", "action"),
    [
        (f"<input id=f {DROPS_COMMAS}>", "fill"),
        (f"<input id=f type=tel {DROPS_COMMAS}>", "fill"),
        (f"<input id=f role=combobox {DROPS_COMMAS}>", "fill"),
        (f"<input id=f value='EUR ' {DROPS_COMMAS}>", "type"),
        ("<input id=f type=number>", "type"),
        ("<input id=f oninput=\"this.before(value.replace(',', '')); value = ''\">", "fill"),
        ("<p id=f contenteditable oninput=\"innerText = innerText.replace(',', '')\"></p>", "fill"),
    ],
)
def test_no_kind_of_field_may_drop_a_decimal_comma(task, field, action):
    message = entering(task, field, "1999,90", action=action).record.error.message
    assert ('"1999,90"' in message, task.site.done) == (True, [])


@pytest.mark.parametrize(("value", "sent"), [("19,90\n", []), ("19.90\n", ["19.90"])])
def test_a_value_is_checked_before_the_enter_that_ends_it(task, value, sent):
    task.add({"action": "type", "target": FIELD, "value": value})
    task.run(f"<form onsubmit='did(f.value)'><input id=f {DROPS_COMMAS}></form>")
    assert task.site.done == sent


def test_tags_and_the_boxes_of_a_code_keep_their_parts(task):
    page = """<div><input id=f oninput="const tags = value.split(','); value = tags.pop();
      this.before(...tags.map((tag) => new Text(tag)))"></div>
      <div><input id=c maxlength=1 oninput="nextSibling.focus()"><input maxlength=1></div>"""
    code = {"action": "type", "target": {"selector": "#c"}, "value": "42"}
    assert entering(task, page, "17,2.5,90", code).task == "passed"


EDITOR = """<div id=f role=textbox aria-label=Code tabindex=0>old</div><script>
    const context = f.editContext = new EditContext({text: "old"});
    context.ontextupdate = () => { %s; f.textContent = context.text }</script>"""


@pytest.mark.parametrize(
    ("action", "value", "held"),
    [("fill", "port: 22", "port: 22"), ("fill", "", ""), ("type", "er", "older")],
)
def test_an_editor_with_an_edit_context_takes_text(task, action, value, held):
    read = {"action": "read", "target": FIELD, "into": "code"}
    read["expect"] = [{"value": held, "target": FIELD}, {"editable": True, "target": FIELD}]
    result = entering(task, EDITOR % "", value, read, action=action)
    assert (result.record.outputs, task.site.done) == ({"code": held}, [held])


def test_an_editor_with_an_edit_context_must_hold_its_value(task):
    result = entering(task, EDITOR % "context.updateText(4, 99, '')", "port: 22")
    assert ('holds "port"' in result.record.error.message, task.site.done) == (True, [])


# Its element has no size, and its EditContext has none of the text. It indents what is typed.
CODE_EDITOR = """<div id=f role=textbox aria-label=Code tabindex=0 style="width: 0"></div><script>
    f.value = "old\\ntext"; let isSelected = false;
    const put = (text) => f.value = ((isSelected ? "" : f.value) + text).slice(0, 12);
    (f.editContext = new EditContext()).ontextupdate = ({text}) => put(text.replace("\\n", "\\n "));
    f.onkeydown = ({key}) => isSelected = key == "a";
    f.onpaste = (event) => { put(event.clipboardData.getData("text/plain")); return false };
    f.oncopy = (event) => { event.clipboardData.setData("text/plain", isSelected ? f.value : ""); return false }
    </script>"""


@pytest.mark.parametrize(("value", "is_held"), [("a:\nb: 1", True), ("a:\nb: 1234567890", False)])
def test_a_code_editor_is_filled_read_and_checked_as_a_whole(task, value, is_held):
    read = {"action": "read", "target": FIELD, "into": "code"}
    outputs = entering(task, CODE_EDITOR, value, read).record.outputs
    assert (outputs, task.site.done) == (({"code": value}, [value]) if is_held else ({}, []))


@pytest.mark.parametrize(("key", "sent"), [("Home", "12ab"), ("Control+a", "12"), ("x", "xab12")])
def test_typing_goes_on_where_a_key_has_put_the_caret(task, key, sent):
    typing = [{"action": "type", "target": FIELD, "value": digit} for digit in "12"]
    task.add({"action": "press", "target": FIELD, "key": key}, *typing, click("Save", expect=DONE))
    task.passes(f"<input id=f value=ab>{SAVE}")
    assert task.site.done == [sent]


@pytest.mark.parametrize(
    ("field", "between"),
    [
        ("<input id=f onblur=\"this.before(value); value = ''\">", []),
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


def test_a_choice_that_a_later_step_resets_is_not_sent(task):
    page = """<select id=f aria-label=Entry><option>Post<option>Courier</select>
      <select id=g onchange="f.innerHTML = f.innerHTML"><option>Oslo<option>Bern</select>"""
    city = {"action": "select", "target": {"selector": "#g"}, "value": "Bern"}
    result = entering(task, page, "Courier", city, action="select")
    assert ('holds "Post"' in result.record.error.message, task.site.done) == (True, [])


def test_a_list_of_commands_may_reset_itself_at_once(task):
    page = "<select id=f onchange='selectedIndex = 0'><option>Choose<option>Flag</select>"
    assert entering(task, page, "Flag", action="select").task == "passed"


def test_ticking_a_box_may_not_change_what_a_step_has_filled_in(task):
    page = "<input id=f aria-label=Entry><input type=checkbox id=g onchange='f.value = 500'>"
    result = entering(task, page, "25", {"action": "check", "target": {"selector": "#g"}})
    assert (result.task, task.site.done) == ("failed", [])


def test_a_field_that_saves_itself_gets_no_text_that_it_would_cut(task):
    result = entering(task, "<input id=f maxlength=4 oninput='did(value)'>", "PO-123456")
    assert ("4 characters at most" in result.record.error.message, task.site.done) == (True, [])
