import contextlib
import socket
import subprocess
from pathlib import Path

from playwright.sync_api import sync_playwright

from store import Program
from tests.browser.test_running import SAVE
from tests.builders import DONE, button, click, fill, program, repair
from tests.conftest import QUICK_FLAGS
from tests.files.imports.samples import PAGE, RENAMED
from tests.front.cli.test_commands import on


@contextlib.contextmanager
def recording(command, url, told=None):
    """`store record`, with its page driven from outside as a person would."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [*command.line, "record", "task", url, "--headless", "--debug-port", str(port)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Recording" in each for each in process.stderr)
            with sync_playwright() as playwright:
                outside = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
                [page] = [each for context in outside.contexts for each in context.pages]
                yield page
                for each in page.context.pages:
                    each.close()
            assert process.wait(60) == 0, process.stderr.read()
            if told is not None:
                told += process.stderr
        finally:
            process.terminate()


def test_a_recorded_program_runs_and_survives_a_rename(command, site, local, monkeypatch):
    site.show(PAGE)
    with recording(command, site.url) as page:
        page.click("#u")
        page.keyboard.type("ann")
        page.keyboard.press("Tab")
        page.keyboard.type("tulip-17")
        page.select_option("#size", "Large")
        page.click("#go")
        page.click("#out", modifiers=["Alt"])
    assert local.get("task").definition.plain()["steps"][1:] == [
        fill("User", "ann"),
        fill("Password", "{{password}}"),
        {"action": "select", "target": {"role": "combobox", "name": "Size"}, "value": "Large"},
        click("Log in", expect=DONE),
    ]
    assert local.get("task").definition.params["password"].secret
    monkeypatch.setenv("STORE_PARAM_PASSWORD", "crocus")
    for page, archive in ((PAGE, "unchanged"), (RENAMED, "committed")):
        site.show(page)
        assert command.json("run", "task", *QUICK_FLAGS)["archive"] == archive
        assert site.done == ["ann,crocus,l"]


def test_recording_narrows_twins_and_follows_dialogs_tabs_and_addresses(command, site, local):
    rows = [f"<tr><td>{n}<td><button onclick='did(confirm(0))'><b>Void</b></button>" for n in "AB"]
    home = f"""<table>{"".join(rows)}</table><label><input type="checkbox">Urgent</label>
        <a href="/two" target="_blank">More</a>"""
    site.show(home, two="<input aria-label='Find'>", three=SAVE)
    with recording(command, site.url) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.click("tr:last-child b")
        page.click("text=Urgent")
        with page.expect_popup() as opened:
            page.click("text=More")
        opened.value.press("input", "Enter")
        page.goto(site.url + "/three")
        page.click("button")
    assert local.get("task").definition.plain()["steps"][1:] == [
        {
            "action": "click",
            "target": button("Void", within={"role": "row", "has_text": "B"}),
            "dialog": {"answer": "accept"},
        },
        {"action": "check", "target": {"role": "checkbox", "name": "Urgent"}},
        {"action": "click", "target": {"role": "link", "name": "More"}},
        {"action": "switch_tab", "index": 1},
        {"action": "press", "target": {"role": "textbox", "name": "Find"}, "key": "Enter"},
        {"action": "switch_tab", "index": 0},
        {"action": "goto", "url": "{{site}}/three"},
        click("Save"),
    ]
    site.done.clear()
    command("run", "task")
    assert site.done == ["true", "save"]


def test_suggest_offers_what_a_step_made_true_and_nothing_that_varies(
    command, site, local, monkeypatch
):
    monkeypatch.setenv("STORE_PARAM_KEY", "tulip")
    params = {"key": {"secret": True}, "who": {"default": "Ann"}}
    local.add(Program.model_validate(on(site, click("Save"), params=params)))
    site.show(
        "<h1>Shop</h1><button onclick=\"location = '/orders/81/done'\">Save</button>",
        **{
            "orders/81/done": """<h1>Shop</h1><p>3 items</p><p>Friday, 5 March</p><p>tulip</p>
            <p>Order a81f was sent to Ann.</p><button>Undo it</button><h2>Thank you</h2>"""
        },
    )
    offered = [each["condition"] for each in command.json("suggest", "note")["suggestions"]]
    assert offered == [{"text": "Thank you"}, {"url": "/orders/"}, {"text": "was sent to {{who}}"}]
    assert local.get("note").version == 1
    command("suggest", "note", input="9\n1, 3\n")
    head = local.get("note")
    assert (head.kind, head.definition.plain()["steps"][1]["expect"]) == ("edit", offered[::2])


def test_check_lists_unrepairable_steps_and_secrets_without_repeating_them(command):
    steps = [
        fill("Passenger", "Ann"),
        {"action": "goto", "url": "{{site}}/?api_key=tulip"},
        fill("Password", "tulip", expect=DONE),
        click("Save"),
    ]
    Path("note.json").write_bytes(program(*steps).canonical())
    done = command("check", "note.json", "--strict", status=1, env={"STORE_BROWSER": "none"})
    found = [(f["step_index"], f["kind"]) for f in command.json("check", "note.json")["findings"]]
    assert found == [(1, "always held"), (2, "secret"), (3, "secret"), (4, "unrepairable")]
    assert "tulip" not in done.stdout
    assert not Path("store.db").exists()


def test_check_lists_a_selector_that_cannot_be_read(command):
    bad = {"selector": "form >> text=Next"}
    steps = [{"action": "click", "target": bad, "expect": DONE}]
    Path("note.json").write_bytes(program(*steps, expect=[{"hidden": bad}]).canonical())
    said = command("check", "note.json", "--strict", status=1).stdout
    assert said.count("`text=Next` is not a valid selector") == 2


def test_edit_makes_a_version_and_keeps_an_edit_that_is_wrong(command, local, monkeypatch):
    local.add(program())
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    monkeypatch.setenv("VISUAL", "sed -i s/Save/Keep/")
    command("edit", "note")
    assert local.get("note").definition == program(click("Keep", expect=DONE))
    monkeypatch.setenv("VISUAL", "sed -i s/click/clack/")
    assert "Did you mean 'click'" in command("edit", "note", status=2).stderr
    assert ["clack" in kept.read_text() for kept in Path().glob("store-*.yaml")] == [True]


def test_adding_a_file_that_would_undo_a_repair_stops(command, local):
    Path("note.json").write_bytes(local.add(program()).content)
    repair(local, "Save changes")
    assert "--force" in command("add", "note.json", status=2).stderr
    assert command.json("add", "note.json", "--force")["version"] == 3
