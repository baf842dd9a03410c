"""Actions, conditions and lookups in a real browser."""

import html
import json
from pathlib import Path

import pytest

from tests.builders import DONE, button, click, fill

SAVE = """<button onclick="did('save')">Save</button>"""
OTHER = """<button onclick="did('other')">Save</button>"""


def act(action, role, name, **fields):
    return {"action": action, "target": {"role": role, "name": name}, **fields}


FIELD = {"role": "textbox", "name": "Title"}
EVERY_ACTION = (
    [
        fill("Title", "ab"),
        act("type", "textbox", "Title", value="c", expect=[{"value": "abc", "target": FIELD}]),
        act("press", "textbox", "Title", key="Enter"),
        {"action": "press", "key": "Escape"},
        act("select", "combobox", "Size", value="Large"),
        act("check", "checkbox", "A", expect=[{"checked": True, "target": {"name": "A"}}]),
        act("uncheck", "checkbox", "B", expect=[{"checked": False, "target": {"name": "B"}}]),
        *(act(action, "button", "Mouse") for action in ("hover", "double_click", "right_click")),
        act("upload", "button", "File", file="up.txt"),
        act("upload", "button", "Pick", file="up.txt"),
        act("download", "link", "Get", expect=[{"downloaded": ".csv"}]),
        act("read", "combobox", "Size", into="size"),
        fill("Title", "{{size}}!"),
    ],
    [
        {"value": "Large!", "target": FIELD},
        {"editable": True, "target": FIELD},
        {"count": 2, "target": {"role": "checkbox"}},
        {"visible": button("Mouse")},
        {"hidden": button("Gone")},
        {"text": "shouted   WORDS", "within": {"role": "main"}},
        {"no_text": "Gone"},
        {"no_text": "Title", "within": {"role": "main"}},
        {"title": "Test"},
        {"title": "Test site", "exact": True, "wait_ms": 20_000},
        {"url": "127.0.0.1"},
    ],
)
EVERYTHING = """
        <label>Title <input onkeydown="/Enter|Escape/.test(event.key) && did(event.key)"></label>
        <select aria-label="Size"><option>Small<option value="l">Large</select>
        <label><input type="checkbox">A</label><label><input type="checkbox" checked>B</label>
        <button ondblclick="did('twice')" oncontextmenu="did('menu')"
          onmouseenter="did('over'); this.onmouseenter = null">Mouse</button>
        <input type="file" id="f" aria-label="File"
          onchange="did(this.files[0].name); this.value = ''">
        <button onclick="f.click()">Pick</button> <button hidden>Gone</button>
        <a href="data:text/csv,1" download="report.csv">Get</a>
        <main style="text-transform: uppercase">Shouted words</main>"""


def test_every_action_on_an_element_and_every_condition(task):
    Path("up.txt").write_text("up")
    Path("report.csv").write_text("mine")
    task.add(*EVERY_ACTION[0], expect=EVERY_ACTION[1])
    result = task.passes(EVERYTHING)
    assert task.site.done == ["Enter", "Escape", "over", "twice", "menu", "up.txt", "up.txt"]
    assert result.record.outputs == {"size": "Large"}
    assert (Path("report.csv").read_text(), Path("report (2).csv").read_text()) == ("mine", "1")


@pytest.mark.parametrize(
    "condition",
    [
        {"text": "unseen"},
        {"no_text": "save"},
        {"no_text": "x", "within": {"role": "dialog"}},
        {"url": "/other"},
        {"title": "Other"},
        {"title": "Test", "exact": True},
        {"visible": button("save")},
        {"hidden": button("Save")},
        {"value": "Sav", "target": button("Save")},
        {"count": 2, "target": button("Save")},
        {"checked": True, "target": button("Save")},
        {"editable": True, "target": button("Save")},
        {"downloaded": "x"},
    ],
    ids=lambda condition: next(iter(condition)),
)
def test_every_condition_can_say_no(task, condition):
    task.add(expect=[condition])
    result = task.run(SAVE + "<p hidden>unseen</p>", expect_wait_ms=0)
    assert result.record.error.code == "PROGRAM_EXPECT_FAILED"


def framed(html, attributes=""):
    script = html.replace("did(", "top.did(").replace('"', "&quot;")
    return f'<iframe {attributes} srcdoc="{script}"></iframe>'


FOUND = {
    "in a frame": framed(SAVE),
    "in a shadow root": f"<div><template shadowrootmode='open'>{SAVE}</template></div>",
    "beside a hidden twin": f"<div hidden>{OTHER}</div>{SAVE}",
    "beside a transparent twin": f"<div style='opacity:0'>{OTHER}</div>{SAVE}",
    "beside a twin in a hidden frame": framed(OTHER, "style='visibility:hidden'") + SAVE,
    "beside a twin out of scope": "<iframe src='ELSEWHERE/other'></iframe>" + SAVE,
    "in a modal dialog": f"{OTHER}<dialog id='d'>{SAVE}</dialog><script>d.showModal()</script>",
    "with an icon glyph": SAVE.replace(">Save", ">&#xe900; Sa&shy;ve&nbsp;"),
    "once it is enabled": SAVE.replace("<button", "<button id='b' disabled")
    + "<script>setTimeout(() => b.disabled = false, 400)</script>",
    "in a form whose fields shadow its methods": "<form><input name='matches'>"
    + f"<input name='id'><input name='children'><input name='closest'>{SAVE}</form>",
}


@pytest.mark.parametrize("case", FOUND)
def test_a_target_is_found(task, case):
    task.add(click("Save", expect=DONE))
    assert task.passes(FOUND[case], {"other": OTHER}).repairs == ()
    assert task.site.done == ["save"]


@pytest.mark.parametrize(
    ("page", "code"),
    [
        (SAVE + OTHER, "TARGET_AMBIGUOUS"),
        (SAVE + framed(OTHER), "TARGET_AMBIGUOUS"),
        (SAVE.replace("Save", "save"), "TARGET_NOT_FOUND"),
        ("<script>location = 'ELSEWHERE/other'</script>", "TARGET_NOT_FOUND"),
        ("<button disabled>Save</button>", "ACTION_FAILED"),
    ],
)
def test_only_exactly_one_usable_match_is_acted_on(task, page, code):
    task.add(click("Save", expect=DONE))
    record = task.run(page, {"other": OTHER}, repair=False).record
    assert (record.error.code, record.last_dispatched_step, task.site.done) == (
        f"PROGRAM_{code}",
        0,
        [],
    )


@pytest.mark.parametrize(
    "target",
    [
        button("Void", within={"role": "row", "has_text": "invoice 17"}),
        {"name": "Void", "within": {"role": "row", "name": "Invoice 17 Void"}},
        {"test_id": "v"},
        {"selector": "tr.b >> button"},
        {"selector": "//tr[@class='b']//button"},
    ],
)
def test_a_target_is_narrowed(task, target):
    task.add({"action": "click", "target": target})
    task.passes("""<table><tr><td>Invoice 170<td><button onclick="did(170)">Void</button>
        <tr class="b"><td>Invoice 17
        <td><button data-testid="v" onclick="did(17)">Void</button></table>""")
    assert task.site.done == ["17"]


@pytest.mark.parametrize(
    "selector", ['text="Next >> page"', '[title="a >> frame >> b"]', "p >> has-text=/t >> p/ >> *"]
)
def test_a_separator_in_quotes_or_a_pattern_is_only_text(task, selector):
    task.add({"action": "click", "target": {"selector": selector}})
    task.passes('<p><button title="a >> frame >> b" onclick="did(1)">Next >> page</button>')
    assert task.site.done == ["1"]


@pytest.mark.parametrize(
    "selector", ["a[[", "text=Save", "button >> nth=x", "role=buton", "id=save", 'name="Save"']
)
def test_a_bad_selector_is_a_clear_error(task, selector):
    task.add({"action": "click", "target": {"selector": selector}})
    assert "valid selector" in task.run(SAVE).record.error.message


@pytest.mark.parametrize("selector", ['role=alert[name="Declined"]', 'has-text="Declined"i', "p[["])
def test_a_condition_with_a_bad_selector_does_not_hold_and_is_named(task, selector):
    task.add(click("Save"), expect=[{"hidden": {"selector": selector}}])
    cause = task.run(SAVE + "<p role=alert>Declined").record.diagnosis.message
    assert f"`{selector}` is not a valid selector" in cause


@pytest.mark.parametrize("path", ["//button", "(//button)[1]", "//a | //button"])
def test_an_xpath_stays_inside_the_parts_before_it(task, path):
    selector = f'role=row >> has-text="Ann"i >> xpath={path}'
    task.add({"action": "click", "target": {"selector": selector}})
    assert task.run(f"<table><tr><td>Ann<tr><td>Bo<td>{SAVE}</table>").task == "failed"
    assert task.site.done == []


@pytest.mark.parametrize(
    "css", ["div button", "a, div button", ":is(p, div) > button", "> div > *"]
)
def test_the_whole_css_of_a_part_matches_inside_the_parts_before_it(task, css):
    task.add({"action": "click", "target": {"selector": f"#card >> {css} >> nth=0"}})
    task.passes(f"<div id=card>{OTHER}<div>{SAVE}</div></div>")
    assert task.site.done == ["save"]


@pytest.mark.parametrize("value", ["O'Hara", """5" or 'six'""", "two\nlines"])
@pytest.mark.parametrize(
    "selector", ["xpath=//*[@title='{{x}}']", '//*[@title="{{x}}"]', '[title="{{x}}"]']
)
def test_a_value_inside_quotes_finds_its_element(task, selector, value):
    task.add({"action": "click", "target": {"selector": selector}}, params={"x": {}})
    button = f'<button title="{html.escape(value)}" onclick="did(1)">Go</button>'
    task.passes(SAVE + button, params={"x": value})
    assert task.site.done == ["1"]


def test_dialogs_are_answered_as_planned_and_otherwise_dismissed(task):
    task.add(
        click("Ask", dialog={"answer": "accept", "message": "name", "value": "Ann"}),
        click("Ask"),
        click("Ask", dialog={"answer": "accept", "message": "Delete?"}),
    )
    record = task.run("""<button onclick="did(prompt('Your name?'))">Ask</button>""").record
    assert task.site.done == ["Ann", "", ""]
    assert "unplanned prompt" in record.steps[2].note
    assert (record.error.code, record.error.step_index) == ("PROGRAM_ACTION_FAILED", 3)


def test_tabs(task):
    task.add(
        act("click", "link", "Open"),
        {"action": "switch_tab", "expect": [{"url": "/other"}]},
        click("Save"),
        {"action": "switch_tab", "index": 0},
        click("Save"),
        {"action": "switch_tab", "url": "/other"},
        {"action": "close_tab", "expect": [{"visible": {"name": "Open"}}]},
    )
    task.passes(SAVE + "<a href='/other' target='_blank'>Open</a>", {"other": OTHER})
    assert task.site.done == ["other", "save"]


def test_goto_stays_in_an_explicit_scope(task):
    task.add({"action": "goto", "url": task.site.elsewhere}, scope=[task.site.url])
    record = task.run("").record
    assert "outside the program's scope" in record.error.message
    assert record.last_dispatched_step == 0


def test_a_saved_login_is_used_and_runs_do_not_share_cookies(task):
    cookie = {"name": "who", "value": "ann", "url": task.site.url}
    Path("login.json").write_text(json.dumps({"cookies": [cookie]}))
    page = "<script>document.write(document.cookie); document.cookie = 'who=ann'</script>"
    task.add(expect=[{"text": "who=ann"}])
    task.passes(page, storage_state=Path("login.json"))
    assert task.run(page, expect_wait_ms=0).task == "failed"
