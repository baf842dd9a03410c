"""An exported script does what the store does, in plain Playwright."""

import html
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.files.formats import as_playwright
from store.program import literal
from store.program._one_time_codes import _key
from tests.browser.test_running import EVERY_ACTION, EVERYTHING, FOUND, OTHER, SAVE, act
from tests.browser.test_text import APART
from tests.builders import DONE, button, click, fill, program, refused


def run_script(made, site, *arguments, patient=True, **secrets):
    """With our own package out of its reach. One that is to fail need not be `patient`."""
    script = as_playwright(made)
    if not patient:
        script = script.replace("WAIT_MS = 10_000", "WAIT_MS = 500").replace(
            "**SETTINGS)", "**SETTINGS); context.set_default_timeout(2000)"
        )
    Path("script.py").write_text(script, encoding="utf-8")
    start = "import runpy, sys; sys.modules['store'] = None; runpy.run_path('script.py', None, '__main__')"
    variables = {f"STORE_PARAM_{name.upper()}": value for name, value in secrets.items()}
    line = [sys.executable, "-c", start, f"site={site.url}", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | variables)


def passes(made, site, *arguments, **secrets):
    done = run_script(made, site, *arguments, **secrets)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_a_script_does_every_action_and_checks_every_condition(site):
    Path("up.txt").write_text("up")
    Path("report.csv").write_text("mine")
    site.show(EVERYTHING)
    assert passes(program(*EVERY_ACTION[0], expect=EVERY_ACTION[1]), site) == {"size": "Large"}
    assert site.done == ["Enter", "Escape", "over", "twice", "menu", "up.txt", "up.txt"]
    assert (Path("report.csv").read_text(), Path("report (2).csv").read_text()) == ("mine", "1")


@pytest.mark.quick
def test_a_step_is_one_plain_statement_and_brings_only_its_own_helpers():
    script = as_playwright(program(fill("Note", "{{site}}!"), click("Save", expect=DONE)))
    assert """
    page.goto(f"{values['site']}/")
    site = in_scope(page)
    site.get_by_role("textbox", name=exactly("Note")).fill(f"{values['site']}!")
    site.get_by_role("button", name=exactly("Save")).click()
    expect_text(page, "Done")
""" in script  # fmt: skip
    assert not re.search("def upload|def one_time_code|import hmac|HREF_ENGINE", script)


def test_a_script_has_no_name_that_is_undefined_or_unused():
    for made in (program(), program(*EVERY_ACTION[0], expect=EVERY_ACTION[1])):
        line = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", "-"]
        done = subprocess.run(line, input=as_playwright(made), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "condition",
    [
        {"text": "unseen"},
        {"text": "Saved"},
        {"text": "{{blank}}"},
        {"no_text": "save"},
        {"no_text": "x", "within": {"role": "dialog"}},
        {"url": "/other"},
        {"url": r"(?i)\Aother", "pattern": True},
        {"title": "Test", "exact": True},
        {"visible": button("save")},
        {"hidden": button("Save")},
        {"value": "Sav", "target": button("Save")},
        {"count": 2, "target": button("Save")},
        {"checked": True, "target": button("Save")},
        {"downloaded": "x"},
    ],
    ids=str,
)
def test_each_condition_of_a_script_can_say_no(site, condition):
    site.show(SAVE + "<button>Delete</button><p hidden>unseen</p>")
    made = program({"action": "reload"}, expect=[condition], params={"blank": {"default": " "}})
    done = run_script(made, site, patient=False)
    assert (done.returncode, "note failed" in done.stderr, "in task" in done.stderr) == (1, 1, 1)


def test_a_script_reads_what_the_store_reads(task):
    boxes = [
        *APART.values(),
        "<b>Sa</b>ved “<a href=/>it</a>”",
        "<p style='text-transform: uppercase'>a</p>",
    ]
    table = """<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>1<td><input value=2><td>3
        <tr><td>4<td><select><option>5</select></table>"""
    page = "".join(f"<div id=b{n}>{box}</div>" for n, box in enumerate([*boxes, table]))
    reads = [
        {"action": "read", "target": {"selector": f"#b{n}"}, "into": f"b{n}"}
        for n in range(len(boxes) + 1)
    ]
    reads[-1]["as"] = "rows"
    task.add(*reads)
    outputs = task.passes(page).record.outputs
    assert passes(program(*reads), task.site) == json.loads(json.dumps(outputs))


@pytest.mark.parametrize(
    "case",
    [
        "in a frame",
        "in a shadow root",
        "beside a twin in a hidden frame",
        "beside a twin out of scope",
        "with an icon glyph",
    ],
)
def test_a_script_finds_a_target_where_the_store_does(site, case):
    site.show(FOUND[case], other=OTHER)
    passes(program(click("Save", expect=DONE)), site)
    assert site.done == ["save"]


def test_a_script_narrows_a_target_as_the_store_does(task):
    row = {"role": "row", "has_text": "invoice 17"}
    targets = [
        button("Void", within=row),
        {"name": "Void", "within": row},
        {"selector": "td > button", "within": row},
        {"selector": "button >> nth=0", "within": row},
        {"selector": "xpath=./td/button", "within": row},
        {"test_id": 'v "1" >> 2'},
        {"selector": "/html/body/table/tbody/tr[3]//button"},
        {"selector": 'role=row >> has-text=/^\\s*Invoice 17(?!\\d)/i >> nth=-1 >> text="void"i'},
        {"selector": 'tr >> has="[data-qa]" >> role=button >> name="Void"'},
        button("Void", selector="tr.b >> *"),
        button("Gone", or_selector=".b button"),
        {"role": "link", "href": "/bills?page="},
        {"text": "Inbox {{#}} (a+b)"},
        {"role": "generic", "name": "Plain"},
    ]
    page = """<table><tr><td>Invoice 170<td><button onclick="did(170)">Void</button>
        <tr><td>Invoice 1<td>7 days<td><button onclick="did(1)">Void</button>
        <tr class=b><td>Invoice 17<td><button data-qa='v "1" >> 2' onclick="did(17)">Void</button></table>
        <a href="bills?page=4" onclick="did(17)">On</a> <a href="/old/bills?page=4">On</a>
        <p onclick="did(17)">Inbox 1,204 (a+b)</p> <div onclick="did(17)">Plain</div>"""
    steps = [{"action": "click", "target": each} for each in targets]
    task.add(*steps)
    task.passes(page)
    passes(program(*steps), task.site)
    assert task.site.done == ["17"] * 2 * len(targets)


def test_a_script_follows_dialogs_tabs_drags_and_the_caret(site):
    word = {"role": "textbox", "name": "Word"}
    steps = [
        click("Cookies", optional=True),
        click("Ask", dialog={"answer": "accept", "message": "NAME", "value": "Ann"}),
        click("Ask"),
        act("click", "link", "Open"),
        {"action": "switch_tab", "expect": [{"url": "/other"}]},
        click("Save"),
        {"action": "close_tab", "expect": [{"visible": button("No", or_selector="#a")}]},
        {"action": "drag", "target": {"text": "Card"}, "to": {"text": "Pile"}},
        act("check", "option", "Tu"),
        {"action": "press", "target": word, "key": "Home"},
        {"action": "type", "target": word, "value": "a"},
        click("Show"),
    ]
    home = """<button onclick="did(prompt('Your name?'))">Ask</button>
        <a href=/other target=_blank>Open</a><p id=a draggable=true>Card</p>
        <p ondragover="event.preventDefault()" ondrop="did('dropped')">Pile</p>
        <select id=s multiple><option selected>Mo<option>Tu</select><input id=w aria-label=Word value=b>
        <button onclick="fetch('/slow', {method: 'POST', body: w.value + s.selectedOptions.length})">Show</button>"""
    site.show(home, other=OTHER)
    passes(program(*steps), site)
    assert site.done == ["Ann", "", "other", "dropped", "POST /slow ab2"]


def test_a_script_keeps_text_as_text(site):
    text = '"""\'); import os; os._exit(9) # \\ {x} 한 >> `/$&'
    name = text.replace('"', "&quot;")
    site.show(f"""<input aria-label="{name}" id=t><button onclick='did(t.value)'>S</button>""")
    made = program(fill(text, text + "{{v}}"), click("S", expect=DONE), name=text, params={"v": {}})
    passes(made, site, "v={{#}}")
    assert site.done == [text + "{{#}}"]


@pytest.mark.quick
@given(st.text(), st.text())
def test_any_text_comes_out_of_a_script_as_it_went_in(before, after):
    value = literal(before).rstrip("{") + "{{site}}" + literal(after)
    [line] = [e for e in as_playwright(program(fill("A", value))).split("\n") if ").fill(" in e]
    written = line.partition(").fill(")[2][:-1]
    expected = literal(before).rstrip("{").replace("{{'{{'}}", "{{") + "|" + after
    assert eval(written, {"values": {"site": "|"}}) == expected


def noting(seen, name, answer=""):
    def page(request):
        seen.append(
            (request.headers["Host"].partition(":")[0] + request.path, request.headers[name])
        )
        return answer(request) if callable(answer) else answer

    return page


def test_a_secret_header_goes_only_to_origins_in_scope_also_across_redirects(site):
    def to(url):
        return noting(seen, "x-key", lambda request: request.answer("", 302, Location=url))

    seen = []
    site.show(
        to("/in"),
        **{"in": to(site.elsewhere + "/out"), "out": to(site.url + "/back")},
        back=noting(seen, "x-key", "<img src='ELSEWHERE/pixel'>"),
        pixel=noting(seen, "x-key"),
    )
    made = program(
        {"action": "press", "key": "a"},
        params={"key": {"secret": True}},
        headers={"x-key": "{{key}}"},
    )
    passes(made, site, key="tulip")
    assert seen == [
        ("127.0.0.1/", "tulip"),
        ("127.0.0.1/in", "tulip"),
        ("localhost/out", None),
        ("127.0.0.1/back", "tulip"),
        ("localhost/pixel", None),
    ]


def test_a_header_and_a_field_get_the_one_time_code_and_never_its_key(site):
    seen, key = [], "JBSWY3DPEHPK3PXP"
    site.show(noting(seen, "x-code", "<input aria-label=Code oninput='did(value)'>"))
    params = {"code": {"secret": True, "totp": True}}
    made = program(fill("Code", "{{code}}"), params=params, headers={"x-code": "{{code}}"})
    started = int(time.time())
    passes(made, site, code=key)
    codes = {_key("code", key).generate(at).decode() for at in range(started, int(time.time()) + 1)}
    assert (seen[0][1] in codes, site.done[0] in codes) == (True, True)


def test_a_login_answers_only_its_own_origin(site):
    def guarded(request):
        if request.headers["Authorization"]:
            return "Welcome <img src='ELSEWHERE/pixel'>"
        return request.answer("", 401, WWW_Authenticate="Basic")

    seen = []
    site.show(
        "",
        door=noting(seen, "Authorization", guarded),
        pixel=noting(seen, "Authorization", guarded),
    )
    goto = {"action": "goto", "url": site.url.replace("//", "//ann:{{key}}@") + "/door"}
    passes(
        program(goto, params={"key": {"secret": True}}, expect=[{"text": "Welcome"}]),
        site,
        key="a/b@c",
    )
    assert {each for each in seen if each[1]} == {("127.0.0.1/door", "Basic YW5uOmEvYkBj")}


def test_a_script_types_nothing_outside_the_scope_and_prints_no_secret(site):
    field = "<input aria-label=Key oninput='did(value)'>"
    site.show("<script>location = 'ELSEWHERE/other'</script>", other=field)
    made = program(fill("Key", "{{key}}"), params={"key": {"secret": True}})
    done = run_script(made, site, patient=False, key="tulip")
    assert (done.returncode, site.done, "tulip" in done.stderr) == (1, [], False)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("step", "named"),
    [
        ({"action": "click", "target": button("A", in_viewport=True)}, "in_viewport"),
        ({"action": "click", "target": {"selector": r"text=/\p{L}/u"}}, r"/\p{L}/u"),
        ({"action": "click", "target": {"selector": "role=generic"}}, "role=generic"),
        ({"action": "click", "target": {"selector": "p >> (//a)[1]"}}, "(//a)[1]"),
        ({"action": "click", "target": {"selector": "p >> nth=x"}}, "nth=x"),
        ({"action": "click", "target": {"selector": "text=Save"}}, "Save"),
        (click("A", expect=[{"count": 2, "target": button("A", or_selector="a")}]), "count"),
    ],
)
def test_what_playwright_cannot_do_faithfully_is_refused_by_name(step, named):
    with refused("PROGRAM_INVALID") as caught:
        as_playwright(program(step))
    assert ("Step 2" in caught.value.message, named in caught.value.message) == (True, True)


def test_a_script_prints_no_secret_that_it_reads_in_another_spelling(site):
    site.show("<p id=a>?k=TERN%2F81+X</p><input id=b type=password value=plover>")
    reads = ({"action": "read", "target": {"selector": f"#{id}"}, "into": id} for id in "ab")
    made = program(*reads, params={"key": {"secret": True}})
    assert passes(made, site, key="tern/81 x") == {"a": "?k=[redacted]", "b": "[redacted]"}


@pytest.mark.parametrize("selector", ['p >> [title="{{x}}"]', "p >> xpath=//*[@title='{{x}}']"])
def test_a_value_in_a_selectors_quotes_stays_text(site, selector):
    titles = {"dock\\7 'a' \"b\"": 1, "dock7 'a' \"b\"": 2}
    one = '<button title="{}" onclick="did({})">Go</button>'
    site.show("<p>" + "".join(one.format(html.escape(title), n) for title, n in titles.items()))
    step = {"action": "click", "target": {"selector": selector}, "expect": DONE}
    passes(program(step, params={"x": {}}), site, f"x={next(iter(titles))}")
    assert site.done == ["1"]


@pytest.mark.parametrize("name", ["Berth 1 12", "Ber th 112"])
def test_a_space_in_a_name_counts(site, name):
    site.show('<button onclick="did(1)">Berth 112</button>')
    assert run_script(program(click(name)), site, patient=False).returncode
    assert site.done == []


def test_a_space_after_a_value_in_css_counts(site):
    one = """<button title="{0} deck" onclick="did('{0}')">Go</button>"""
    site.show(one.format("A+1") + one.format("A+"))
    step = {"action": "click", "target": {"selector": '[title^="{{x}} "]'}, "expect": DONE}
    passes(program(step, params={"x": {}}), site, "x=A+")
    assert site.done == ["A+"]
