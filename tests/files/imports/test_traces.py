"""Real traces, of the library and of both runners."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from store import read_recordings
from store.browser._finding import find_chromium
from store.browser._script import selector_engine
from store.files.formats import as_playwright
from tests.builders import DONE, click, refused
from tests.conftest import QUICK_FLAGS
from tests.widgets import MODULES

DESK = """<h1>Desk</h1><label>Customer name <input id=who></label>
<input id=what placeholder="Article number"> <input type=password id=key>
<label><input type=checkbox id=rush> Express</label>
<select id=depot><option value=n>North<option value=s>South</select>
<button data-testid=order
  onclick="did([who.value, what.value, key.value, rush.checked, depot.value])"
  >Place <b>order</b></button> <button disabled>Refund</button> <a href=/help target=_blank>Help</a>
<table><tr><td>A-17<td><button onclick="did('A ' + confirm('Sure?'))">Cancel</button>
<tr><td>B-22<td><button onclick="did('B ' + prompt('Why?'))">Cancel</button></table>"""
FRAMES = """<button onclick="did('page')">Pay</button>
<iframe id=a src=/a></iframe><iframe id=b src=/b></iframe>"""
PAGES = {name: f"""<button onclick="did('{name}')">Pay</button>""" for name in ("a", "b", "help")}


@pytest.fixture
def traced(site):
    """Plays a test with Playwright, and reads its trace."""

    def play(test, html=DESK, **settings):
        site.show(html, **PAGES)
        with sync_playwright() as playwright:
            chromium = playwright.chromium.launch(executable_path=find_chromium())
            context = chromium.new_context(base_url=site.url, **settings)
            context.tracing.start(snapshots=True)
            page = context.new_page()
            page.goto("/")
            test(page)
            context.tracing.stop(path="task.zip")
        [recording] = read_recordings("task.zip")
        return recording

    return play


def a_form(page):
    page.get_by_label("customer").fill("{{Depot}}")
    page.get_by_placeholder("Article").press_sequentially("42")
    page.keyboard.press("Home")
    page.keyboard.type("00")
    page.get_by_text("Express").check()
    page.locator("#depot").select_option(index=1)
    page.get_by_role("button", name=re.compile("^place", re.I)).click()
    page.get_by_test_id("order").press("Enter")
    page.click('button:has-text("order"):visible')


def rows_and_dialogs(page):
    page.once("dialog", lambda dialog: dialog.accept("late"))
    page.get_by_role("row").filter(has_text="b-2").get_by_role("button").click()
    page.locator("tr").filter(has=page.get_by_text("A-17", exact=True)).locator("button").click()
    page.get_by_role("button", name="Cancel").last.click()
    page.click("text=Cancel")
    page.get_by_text("B-22").locator("..").locator("//button").click()


def a_popup(page):
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Help").click()
    opened.value.get_by_role("button").click()
    opened.value.close()
    page.get_by_test_id("order").click()


def frames(page):
    page.frame_locator("#b").get_by_role("button", name="Pay").click()
    page.get_by_role("button", name="Pay").click()
    page.locator("iframe").first.content_frame.get_by_text("pay").click()


@pytest.mark.parametrize("test", [a_form, rows_and_dialogs, a_popup, frames])
def test_a_program_and_its_script_do_what_the_test_did(traced, task, test):
    html = FRAMES if test is frames else DESK
    recording = traced(test, html)
    by_playwright = task.site.done
    assert len(by_playwright) > 1
    task.repository.add(recording.program)
    task.passes(html, PAGES, repair=False, lookup_wait_ms=5000)
    assert task.site.done == by_playwright
    task.site.show(html, **PAGES)
    subprocess.run(
        [sys.executable, "-c", as_playwright(recording.program, selector_engine())], check=True
    )
    assert task.site.done == by_playwright


RETITLE = "<script>document.title = 1</script>"
CHECKS = [
    (lambda p: expect(p.get_by_text("customer")).to_be_visible(), "Customer", "Client"),
    (lambda p: expect(p.get_by_text("Error")).not_to_be_visible(), "Desk", "An error"),
    (lambda p: expect(p.locator("h1")).to_have_text("Desk"), "Desk", "Desks"),
    (lambda p: expect(p.locator("h1")).to_contain_text("Des"), "Desk", "desk"),
    (lambda p: expect(p.locator("h1")).not_to_have_text(re.compile(r"\d")), "Desk", "Desk 2"),
    (lambda p: expect(p.locator("td:first-child")).to_have_text(["A-17", "B-22"]), "A-17", "C"),
    (lambda p: expect(p.get_by_role("row")).to_have_count(2), "</table>", "<tr><td>C</table>"),
    (lambda p: expect(p.locator("#rush")).to_be_checked(checked=False), "rush>", "rush checked>"),
    (lambda p: expect(p.get_by_text("Refund")).to_be_disabled(), " disabled", ""),
    (lambda p: expect(p.locator("#depot")).to_have_value("n"), "value=s", "value=s selected"),
    (lambda p: expect(p.locator("a")).to_have_attribute("href", "/help"), "/help", "/help2"),
    (lambda p: expect(p).to_have_url("/"), "<h1>", "<script>location.hash = 'a'</script><h1>"),
    (lambda p: expect(p).to_have_title(re.compile(".*site")), "<h1>", RETITLE),
]  # fmt: skip


@pytest.mark.parametrize(("check", "old", "new"), CHECKS)
def test_an_expect_keeps_its_sense(traced, task, check, old, new):
    task.repository.add(traced(check).program)
    task.passes(DESK)
    assert task.run(DESK.replace(old, new)).record.error.code == "PROGRAM_EXPECT_FAILED"


def test_names_settings_and_timeouts_come_along_and_secrets_do_not(traced, site):
    def test(page):
        page.locator("#key").click()
        page.keyboard.type("wren-cobalt")
        page.get_by_role("button", name="place").click()
        expect(page.get_by_text("Done")).to_be_visible(timeout=45_000)
        expect(page).not_to_have_url("/login")

    login = {"cookies": [{"name": "id", "value": "cookie-0123456789", "url": site.url}]}
    size = {"width": 900, "height": 600}
    recording = traced(test, locale="fr-CH", viewport=size, storage_state=login)
    made = recording.program
    assert (made.locale, made.viewport.plain(), made.params["site"].default) == (
        "fr-CH",
        size,
        site.url,
    )
    assert (made.steps[3].target.name, made.steps[3].expect[0].wait_ms) == ("Place order", 45_000)
    assert made.params["password"].secret
    assert not re.search("wren|cookie-", repr(recording))
    assert [
        word for word in ("--storage-state", "left out") if word not in str(recording.notes)
    ] == []


def fails(page):
    with pytest.raises(AssertionError):
        expect(page.get_by_text("Never")).to_be_visible(timeout=100)


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (lambda page: page.evaluate("who.value = 1"), "evaluate"),
        (lambda page: page.route("**/did", lambda route: route.fulfill()), "route"),
        (lambda page: page.request.post("/did"), "API"),
        (lambda page: page.mouse.click(5, 5), "coordinates"),
        (lambda page: page.click("h1", modifiers=["Shift"]), "holds a key"),
        (lambda page: page.click(":nth-match(button, 1)"), "pseudo-classes"),
        (fails, "failed"),
    ],
)
def test_a_test_that_would_mean_something_else_is_skipped(traced, test, cause):
    recording = traced(test)
    assert (recording.program, cause in recording.reason) == (None, True)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('{"version": 11}', "version 11"),
        ('{"version": 10}\n{"type": "before"', "damaged"),
        ('{"version": 10}\n[]', "damaged"),
        (" " * 2000, "limit"),
        (None, "zip"),
    ],
)
def test_a_trace_that_cannot_be_read_is_refused(lines, cause, monkeypatch):
    monkeypatch.setattr("store.files.imports._trace.MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("trace.trace", lines or "")
    if not lines:
        os.truncate("a.zip", 40)
    with refused("PROGRAM_INVALID") as caught:
        read_recordings("a.zip")
    assert cause in caught.value.message


def test_a_script_gets_the_commands_that_make_a_trace(command):
    assert "--trace on" in command("import", "login.spec.ts", status=2).stderr


TYPESCRIPT = {
    "playwright.config.ts": "export default {use: {baseURL: process.env.SITE, timezoneId: "
    "'Asia/Seoul', launchOptions: {executablePath: process.env.CHROMIUM}}}",
    "e2e/desk.ts": """export const order = (page) =>
  page
    .getByRole('button', { name: 'Place order' }) // name: 'Place order', the green one
    .click();
""",
    "e2e/desk.spec.ts": """import { test, expect } from '@playwright/test';
import { order } from './desk';
test('orders', async ({ page }) => {
  await page.goto('/');
  await order(page);
  await expect(page.getByText('Done')).toBeVisible();
});
test('fails', async ({ page }) => { await page.goto('/'); expect(1).toBe(2); });
""",
}
PYTHON = {
    "conftest.py": """import os, pytest
@pytest.fixture(scope="session")
def browser_type_launch_args():
    return {"executable_path": os.environ["CHROMIUM"]}
@pytest.fixture(scope="session")
def browser_context_args():
    return {"base_url": os.environ["SITE"], "timezone_id": "Asia/Seoul"}
""",
    "e2e/test_desk.py": """from playwright.sync_api import expect
def test_orders(page):
    page.goto("/")
    page.get_by_role(
        'button', name='Place order'  # name='Place order', the green one
    ).click()
    expect(page.get_by_text("Done")).to_be_visible()
def test_fails(page):
    page.goto("/")
    assert 1 == 2
""",
}
RUNNERS = {
    "@playwright/test": (TYPESCRIPT, ["node_modules/.bin/playwright", "test", "--trace", "on"]),
    "pytest": (PYTHON, [sys.executable, "-m", "pytest", "e2e", "--tracing", "on"]),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_suite_is_green_again_after_a_rename(runner, command, site, local):
    files, line = RUNNERS[runner]
    Path("e2e").mkdir()
    Path("node_modules").symlink_to(MODULES)
    for name, text in files.items():
        Path(name).write_text(text)

    def passing():
        settings = {"SITE": site.url, "CHROMIUM": find_chromium()}
        done = subprocess.run(line, env=os.environ | settings, capture_output=True, text=True)
        return "1 passed" in done.stdout

    site.show(DESK)
    assert passing()
    imported = command.json("import", "test-results")
    [name], [skipped] = imported["imported"], imported["skipped"]
    assert (skipped["reason"], "orders" in name) == ("the test failed", True)
    assert local.get(name).definition.timezone_id == "Asia/Seoul"
    command("run", "--all", "--mend")
    site.show(DESK.replace("Place <b>order", "Let's <b>order"))
    assert command.json("run", "--all", "--mend", *QUICK_FLAGS)[0]["archive"] == "committed"
    command("pull", "e2e")
    for path, text in files.items():
        assert Path(path).read_text() == text.replace("'Place order'", r"'Let\'s order'", 1)
    assert passing()
    command("import", "test-results")
    assert local.get(name).version == 2


def test_a_failed_run_leaves_a_trace_that_only_its_owner_can_read(task):
    task.add(click("Save", expect=DONE))
    assert task.passes("<button onclick='did()'>Save</button>", trace=Path("out")).trace is None
    file = task.run("<button>Save</button>", trace=Path("out")).trace
    assert (list(Path("out").iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)
    header = zipfile.ZipFile(file).read("trace.trace").splitlines()[0]
    assert json.loads(header)["type"] == "context-options"
