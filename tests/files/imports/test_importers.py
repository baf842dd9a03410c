import json
import random
from pathlib import Path

import pytest

from store import ProgramError, Target, load_program, read_recordings
from store.files.formats._writer import as_json, as_yaml
from tests.builders import DONE, SITE, click, fill, program, repaired
from tests.conftest import QUICK_FLAGS
from tests.files.imports.samples import PAGE, RENAMED, recorder, side

OPEN = ("open", "/")
A, OR_A = {"selector": "#a"}, {"or_selector": "#a"}


def write(data, name="recording.json"):
    Path(name).write_text(json.dumps(data), encoding="utf-8")
    return name


def read(data):
    return read_recordings(write(data))[0]


def steps_of(data):
    recording = read(data)
    assert recording.program, recording.reason
    return recording.program.plain()["steps"][1:]


@pytest.mark.parametrize("make", [recorder, side])
def test_a_recording_runs_survives_a_rename_and_keeps_its_repair(
    make, command, site, local, monkeypatch
):
    told = command("import", write(make(site.url))).stdout
    assert "STORE_PARAM_PASSWORD" in told
    assert "left out" in told
    monkeypatch.setenv("STORE_PARAM_PASSWORD", "crocus")
    for page, archive in ((PAGE, "unchanged"), (RENAMED, "committed")):
        site.show(page)
        assert command.json("run", "sign in", *QUICK_FLAGS)["archive"] == archive
        assert site.done == ["ann,crocus,l"]
    assert command.json("import", "recording.json")["imported"] == ["sign in"]
    assert [each.kind for each in local.history()] == ["add", "repair"]
    assert b"tul" not in local.get("sign in", 1).content + told.encode()


@pytest.mark.parametrize(
    ("selectors", "target"),
    [
        ([['aria/Go[role="link"]'], ["#a"]], {"role": "link", "name": "Go"} | OR_A),
        ([["aria/Go"], ["li:nth-child(2) > a"]], {"name": "Go"}),
        ([["aria/Go", 'aria/[role="generic"]'], ["#a"]], {"name": "Go"} | OR_A),
        ([["#ember512"], ["aria/Go"]], {"name": "Go"}),
        ([["#gen40412"], ["xpath///b[@lang]"]], {"selector": "xpath=//b[@lang]"}),
        ([["aria/Menu", "aria/Go"], ["#a"]], {"name": "Go"} | OR_A),
        ([["b:nth-child(2)"], ["xpath///b[@id]"]], {"selector": "xpath=//b[@id]"}),
        ([["#host", "#a"]], {"selector": "#host >> #a"}),
        (["pierce/#a"], A),
        ([["text/Go {{x}}"]], {"text": "Go {{'{{'}}x}}"}),
    ],
)
def test_recorder_selectors_become_the_steadiest_target(selectors, target):
    assert (
        steps_of(recorder(SITE, {"type": "click", "selectors": selectors}))[0]["target"] == target
    )


def test_a_step_in_another_sites_frame_runs_there_and_an_empty_key_is_noted(task):
    inner = {
        "type": "click",
        "selectors": ["aria/SAVE", "#s"],
        "target": task.site.elsewhere + "/pay",
    }
    recording = read(recorder(task.site.url, inner, {"type": "keyDown"}))
    task.repository.add(recording.program.copy_with(name="task"))
    task.passes(
        "<iframe src='ELSEWHERE/pay'></iframe>",
        {"pay": "<button id=s onclick='did(1)'>Save</button>"},
    )
    assert (task.site.done, "names no key" in str(recording.notes)) == (["1"], True)


def test_recorder_keys_tabs_and_navigations():
    arrives = [{"type": "navigation", "url": "https://pay.example/cart?token=abc"}]
    data = recorder(
        SITE,
        *({"type": "keyDown", "key": key} for key in ("Control", "a")),
        {"type": "keyUp", "key": "Control"},
        {"type": "click", "selectors": ["#a"], "button": "secondary", "assertedEvents": arrives},
        {"type": "hover", "selectors": ["#a"], "target": SITE + "/help?x=1"},
    )
    assert steps_of(data) == [
        {"action": "press", "key": "Control+a"},
        {"action": "right_click", "target": A, "expect": [{"url": "/cart"}]},
        {"action": "switch_tab", "url": "/help"},
        {"action": "hover", "target": A},
    ]
    assert read(data).program.scope == ("{{site}}", "https://pay.example")


@pytest.mark.parametrize(
    ("commands", "steps"),
    [
        (
            [
                *((f"mouse{deed}At", "id=a", "4,5") for deed in ("Down", "Move", "Up")),
                ("click", "id=a"),
                ("assertTitle", "Saved"),
                ("waitForElementVisible", "id=a", "30000"),
            ],
            [
                {
                    "action": "click",
                    "target": A,
                    "expect": [{"title": "Saved", "exact": True}, {"visible": A, "wait_ms": 30000}],
                }
            ],
        ),
        (
            [
                ("type", "id=a", "/home/ann/cv.pdf"),
                ("type", "id=a", "C:\\fakepath\\cv.pdf"),
                ("type", "id=a", "/index.html"),
            ],
            [
                {"action": "upload", "target": A, "file": "/home/ann/cv.pdf"},
                {"action": "upload", "target": A, "file": "{{file}}"},
                {"action": "fill", "target": A, "value": "/index.html"},
            ],
        ),
        (
            [{"command": "click", "target": "id=x9041", "targets": [["id=x9041"], ["name=go"]]}],
            [{"action": "click", "target": {"selector": '[name="go"]'}}],
        ),
        (
            [("sendKeys", "id=a", "hi${KEY_ENTER}")],
            [
                {"action": "type", "target": A, "value": "hi"},
                {"action": "press", "target": A, "key": "Enter"},
            ],
        ),
        (
            [("pause", "3000"), ("click", "linkText=Go"), ("verifyNotChecked", "id=a")],
            [
                {
                    "action": "click",
                    "target": {"role": "link", "text": "Go", "lookup_wait_ms": 5000},
                    "expect": [{"checked": False, "target": A}],
                }
            ],
        ),
        (
            [("chooseCancelOnNextConfirmation",), ("click", "id=a"), ("assertConfirmation", "Ok?")],
            [{"action": "click", "target": A, "dialog": {"answer": "dismiss", "message": "Ok?"}}],
        ),
        (
            [("storeText", "id=a", "total"), ("type", "id=a", "${total}")],
            [
                {"action": "read", "target": A, "into": "total"},
                {"action": "fill", "target": A, "value": "{{total}}"},
            ],
        ),
        (
            [
                {
                    "command": "click",
                    "target": "id=a",
                    "opensWindow": True,
                    "windowHandleName": "w",
                },
                ("selectWindow", "handle=${w}"),
            ],
            [{"action": "click", "target": A}, {"action": "switch_tab", "index": 1}],
        ),
        (
            [
                ("run", "other"),
                *((f"waitForElement{state}", "id=a") for state in ("Visible", "NotPresent")),
            ],
            [{"action": "hover", "target": A, "expect": [{"hidden": A}]}],
        ),
    ],
)
def test_side_commands(commands, steps):
    assert steps_of(side(SITE, OPEN, *commands, other=[("mouseOver", "id=a")])) == steps


@pytest.mark.parametrize(
    "commands",
    [
        [("store", "tulip-17", "x"), OPEN, ("type", "id=loginPassword", "${x}")],
        [OPEN, ("type", "id=a", "tulip-17"), ("type", "css=[type=password]", "tulip-17")],
        [OPEN, ("sendKeys", "name=pwd", "tulip-17"), ("assertText", "id=a", "Key: tulip-17")],
        [("open", "https://ann:tulip-17@notes.example/")],
        [("open", "/?a=1&access_token=tulip-17")],
    ],
)
def test_a_password_is_never_written_wherever_it_stands(commands):
    recording = read(side(SITE, *commands))
    assert any(param.secret for param in recording.program.params.values())
    assert "tulip" not in repr(recording)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (side(SITE, OPEN, ("executeScript", "return 1")), "needs JavaScript"),
        (side(SITE, OPEN, ("times", "3"), ("end",)), "needs control flow"),
        (side(SITE, OPEN, ("dragAndDropToObject", "id=a")), "command 2 (dragAndDropToObject)"),
        (side(SITE, OPEN, ("mouseDownAt", "id=a", "1,1"), ("mouseUpAt", "id=a", "90,1")), "drags"),
        (side(SITE, OPEN, ("run", "sign in")), "runs a test"),
        (recorder(SITE, {"type": "waitForExpression"}), "needs JavaScript"),
        ({"title": "sign in", "steps": []}, "opens no page"),
    ],
)
def test_what_no_program_can_do_is_skipped_by_name(data, reason):
    recording = read(data)
    assert (recording.name, recording.program) == ("sign in", None)
    assert reason in recording.reason


def test_an_import_neither_replaces_another_program_nor_undoes_a_repair(command, local):
    local.add(program(name="sign in"))
    steps = [OPEN, ("click", "linkText=Go"), ("assertTitle", "Gone")]
    name = "sign in (shop)"
    assert command.json("import", write(side(SITE, *steps), "shop.side"))["imported"] == [name]
    element = {"role": "link", "name": "Go on", "url": SITE}
    head = local.get(name).definition
    local.archive(
        repaired(head, to=Target(role="link", text="Go on"), attempt={"element": element})[1]
    )
    result = command.json("import", write(side(SITE, *steps, ("close",)), "shop.side"))
    assert f"would undo {name}@2, a repair" in result["skipped"][0]["reason"]
    assert [each.version for each in local.programs()] == [1, 2]


ODD = [None, True, -1, 1e400, "", " ", "{{", "${", "${x}", "aria/", "://", "http://[", [], [[]], {}]


def mutated(data, chance):
    """Something odd, or something from elsewhere in the file, in place of one value."""
    data, places = json.loads(json.dumps(data)), []
    queue = [data]
    for part in queue:
        for key in part if isinstance(part, dict) else range(len(part)):
            places.append((part, key))
            queue += [part[key]] if isinstance(part[key], dict | list) else []
    donors = [json.dumps(part[key]) for part, key in places]
    for part, key in chance.sample(places, chance.randint(1, 3)):
        part[key] = chance.choice([chance.choice(ODD), json.loads(chance.choice(donors))])
    return json.dumps(data).encode()


def garbled(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content))
        content[at : at + chance.randint(0, 3)] = chance.choices(b'\0\xff\n "\\:,[]{}&*!|#-0', k=2)
    return content


PROGRAM = program(fill("Title", "{{site}}"), click("Save", expect=DONE), expect=[{"url": "/"}])
SAMPLES = {
    "program.yaml": (load_program, PROGRAM.plain(), as_yaml(PROGRAM)),
    "program.json": (load_program, PROGRAM.plain(), as_json(PROGRAM)),
    "recorder.json": (read_recordings, recorder(SITE), json.dumps(recorder(SITE))),
    "project.side": (read_recordings, side(SITE), json.dumps(side(SITE))),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_gives_a_program_or_a_program_error(name):
    reader, data, text = SAMPLES[name]
    chance, outcomes = random.Random(name), set()
    for count in range(1200):
        content = mutated(data, chance) if count % 3 else garbled(text.encode(), chance)
        Path(name).write_bytes(content)
        try:
            reader(name)
            outcomes.add("read")
        except ProgramError as error:
            outcomes.add(error.code)
    assert outcomes == {"read", "PROGRAM_INVALID"}


@pytest.mark.parametrize(
    ("command", "value", "typed"),
    [
        ("type", r" one\ntwo ", "one\ntwo"),
        ("editContent", "<p>a &amp; b</p><p>c<br>d</p>", "a & b\nc\nd"),
        ("editContent", "<b>loud</b>", None),
        ("select", "label=exact:A*", "A*"),
        ("select", "label=regexp:A.*", None),
    ],
)
def test_a_selenium_value_means_what_it_does_there(command, value, typed):
    made = read(side(SITE, OPEN, (command, "id=a", value))).program
    assert (made and made.steps[1].value) == typed


@pytest.mark.parametrize(
    ("operator", "visible", "key"),
    [
        ("==", False, "visible"),
        ("<=", False, "visible"),
        ("<=", True, "hidden"),
        ("==", True, "count"),
    ],
)
def test_the_recorders_visible_turns_a_count_of_none_round(operator, visible, key):
    wait = {"type": "waitForElement", "selectors": [["#a"]], "count": 0}
    made = read(recorder(SITE, wait | {"operator": operator, "visible": visible})).program
    assert key in made.steps[0].expect[-1].plain()
