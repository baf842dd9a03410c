"""Real traces, of the library and of both runners."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from store import read_recordings
from store.browser._finding import find_chromium
from store.files.formats import as_playwright
from store.files.imports import Draft
from store.program import variable_for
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


def focus_and_reload(page):
    page.get_by_label("customer").focus()
    page.keyboard.type("Ann")
    page.get_by_test_id("order").click()
    page.reload()
    page.get_by_test_id("order").click()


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


@pytest.mark.parametrize("test", [a_form, rows_and_dialogs, a_popup, frames, focus_and_reload])
def test_a_program_and_its_script_do_what_the_test_did(traced, task, test):
    html = FRAMES if test is frames else DESK
    recording = traced(test, html)
    by_playwright = task.site.done
    assert len(by_playwright) > 1
    task.repository.add(recording.program)
    task.passes(html, PAGES, repair=False, lookup_wait_ms=5000)
    assert task.site.done == by_playwright
    task.site.show(html, **PAGES)
    subprocess.run([sys.executable, "-c", as_playwright(recording.program)], check=True)
    assert task.site.done == by_playwright


RETITLE = "<script>document.title = 1</script>"
HASH = "<script>location.hash = 'a'</script><h1>"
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
    (lambda p: expect(p).to_have_url("/"), "<h1>", HASH),
    (lambda p: expect(p.locator("h1")).not_to_have_text("Closed"), "h1>", "h2>"),
    (lambda p: expect(p.locator("#rush")).not_to_be_checked(), "id=rush", ""),
    (lambda p: expect(p.get_by_test_id("order")).not_to_be_disabled(), "data-testid", "id"),
    (lambda p: expect(p.locator("#depot")).to_have_value(re.compile("^N$", re.I)), "value=n", "value=nn"),
    (lambda p: expect(p.locator("h1")).to_have_text("Desk", use_inner_text=True), "Desk", "<u hidden>Desk</u>."),
    (lambda p: expect(p).not_to_have_url(re.compile("#a$")), "<h1>", HASH),
    (lambda p: p.wait_for_url("**/", timeout=500), "<h1>", HASH),
    (lambda p: expect(p).to_have_title(re.compile(".*site")), "<h1>", RETITLE),
]  # fmt: skip


def without_long_waits(step):
    return step.copy_with(expect=tuple(each.copy_with(wait_ms=None) for each in step.expect))


@pytest.mark.parametrize(("check", "old", "new"), CHECKS)
def test_an_expect_keeps_its_sense(traced, task, check, old, new):
    made = traced(check).program
    task.repository.add(made.with_step(0, without_long_waits(made.steps[0])))
    task.passes(DESK)
    assert task.run(DESK.replace(old, new)).record.error.code == "PROGRAM_EXPECT_FAILED"
    expect.set_options(timeout=300)
    try:
        with pytest.raises((AssertionError, Error)):
            traced(check, DESK.replace(old, new))
    finally:
        expect.set_options(timeout=None)


def test_names_settings_and_timeouts_come_along_and_secrets_do_not(traced, site):
    def test(page):
        page.locator("#key").click()
        page.keyboard.type("wren-cobalt")
        page.get_by_role("button", name="place").click()
        expect(page.get_by_text("Done")).to_be_visible(timeout=45_000)
        expect(page.locator("h1")).to_be_in_viewport()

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


def test_a_default_timeout_is_no_wait_and_a_steps_own_is(traced):
    def test(page):
        page.set_default_timeout(20_000)
        page.click("h1")
        page.click("td")
        page.click("#who", timeout=25_000)

    steps = traced(test).program.steps
    assert [each.target.lookup_wait_ms for each in steps[1:]] == [None, None, 25_000]


def test_blur_comes_along_and_a_generated_text_is_noted(traced, task):
    html = """<input id=id-k7pw3m9x onblur="did(value)">"""

    def test(page):
        page.fill("input", "Depot")
        page.fill("input", f"team-{os.urandom(5).hex()}")
        page.locator("input").blur()

    recording = traced(test, html)
    assert [each[:6] for each in recording.notes if "generated" in each] == ["Step 3"]
    done = task.site.done
    task.repository.add(recording.program)
    task.passes(html)
    assert task.site.done == done != []


def test_a_secret_of_one_word_is_not_found_in_two(traced):
    def test(page):
        page.goto("/?token=customername")
        expect(page.get_by_text("Customer name")).to_be_visible()

    step = traced(test).program.steps[1]
    assert (step.url, step.expect[0].text) == ("{{site}}/?token={{token}}", "Customer name")


def test_a_checked_password_is_a_secret_and_a_computed_address_is_noted(traced):
    def test(page):
        page.fill("#key", "swordfish")
        expect(page.locator("#key")).to_have_value("swordfish")
        page.goto(f"/help?id=7{os.urandom(5).hex()}")

    recording = traced(test)
    assert recording.program.steps[1].expect[0].value == "{{password}}"
    assert [each[:6] for each in recording.notes if "generated" in each] == ["Step 3"]


def test_of_two_waits_for_one_text_the_later_stays():
    draft = Draft("test")
    draft.goto("https://notes.example/")
    for condition in ({"text": "Saving"}, {"no_text": "Error"}, {"no_text": "Saving"}):
        draft.expect(condition)
    assert draft.steps[0]["expect"] == [{"no_text": "Error"}, {"no_text": "Saving"}]


def retries(page):
    for _ in range(2):
        page.click("h1")
        page.is_visible("text=Done")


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
        (lambda page: page.goto("/", referer="http://a.example/"), "referer"),
        (retries, "retry"),
        (fails, "failed"),
        (lambda page: page.text_content("h1") == "Desk", "never fail"),
        (lambda page: expect(page.locator("h1")).to_have_css("display", "block"), "never fail"),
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
test('skips', async ({ page }) => { await page.goto('/'); test.skip(true); });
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
def test_prüft_und_fällt(page):
    page.goto("/")
    assert 1 == 2
def test_address(page):
    page.goto("/")
    assert page.url.endswith("/")
""",
}
RUNNERS = {
    "@playwright/test": (
        TYPESCRIPT,
        ["node_modules/.bin/playwright", "test", "--trace", "on", "--reporter", "blob,line"],
    ),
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
        return ("2 passed" if runner == "pytest" else "1 passed") in done.stdout

    site.show(DESK)
    assert passing()
    imported = command.json("import", "test-results")
    [name], reasons = imported["imported"], {each["reason"] for each in imported["skipped"]}
    cannot_fail = {each for each in reasons if "could never fail" in each}
    assert (len(cannot_fail), "orders" in name) == (runner == "pytest", True)
    assert reasons - cannot_fail - {"the test was skipped"} == {"the test failed"}
    if runner == "@playwright/test":
        assert command.json("import", "blob-report/report.zip")["imported"] == [name]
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


def test_an_option_by_its_index_and_a_password_in_a_prompt(traced, task, monkeypatch):
    html = """<select onchange="did(value)"><option value=1>0<option value=0>1</select>
      <button onclick="did(prompt('Your password?'))">Go</button>"""

    def test(page):
        page.locator("select").select_option(index=1)
        page.once("dialog", lambda dialog: dialog.accept("wren-cobalt"))
        page.click("button")

    recording = traced(test, html)
    assert "wren" not in repr(recording)
    monkeypatch.setenv("STORE_PARAM_PASSWORD", "wren-cobalt")
    task.repository.add(recording.program)
    task.passes(html)
    assert task.site.done == ["0", "wren-cobalt"]


def test_headers_go_to_the_programs_own_site_alone(traced, task, monkeypatch):
    headers = {"X-Tenant": "sandbox", "X-Api-Key": "wren-cobalt"}
    recording = traced(lambda page: page.click("h1"), extra_http_headers=headers)
    assert "wren" not in repr(recording)
    [secret] = (name for name, param in recording.program.params.items() if param.secret)
    monkeypatch.setenv(variable_for(secret), "wren-cobalt")
    seen = {}

    def notes(request):
        seen[request.path] = [request.headers.get(name) for name in headers]
        return ""

    task.repository.add(recording.program)
    page = "<h1>Desk</h1><script src=/own></script><script src=ELSEWHERE/other></script>"
    task.passes(page, {"own": notes, "other": notes})
    assert seen == {"/own": list(headers.values()), "/other": [None, None]}


def test_no_path_or_origin_of_the_tests_machine_stays(traced, site):
    def test(page):
        page.fill("#a", f"see {site.url}/help")
        page.set_input_files("#b", Path("note.txt").absolute())

    Path("note.txt").touch()
    made = traced(test, "<input id=a><input id=b type=file>").program
    assert (made.steps[1].value, made.params["file"].default) == ("see {{site}}/help", "note.txt")


PAGE_OBJECTS = {
    "conftest.py": PYTHON["conftest.py"],
    "e2e/pages.py": """class Login:
    def __init__(self, page):
        self.user = page.get_by_placeholder("Your name")
        self.submit = page.get_by_role("button", name="Log in")
""",
    "e2e/conftest.py": """import pytest
from pages import Login
from playwright.sync_api import expect
@pytest.fixture
def desk(page):
    page.set_default_timeout(2000)
    page.goto("/")
    login = Login(page)
    login.user.fill("ann")
    login.submit.click()
    expect(page.get_by_text("Welcome")).to_be_visible()
    return page
""",
    "e2e/test_desk.py": """from playwright.sync_api import expect
def test_orders(desk):
    desk.click("#order")
    expect(desk.get_by_text("Done")).to_be_visible()
def test_logs_in(desk):
    pass
""",
}
OLD_LOGIN = """<input id=u placeholder="Your name"><button onclick="did(u.value, 'Welcome')">Log in</button>
<p><button id=order onclick="did('order')">Order</button>"""
NEW_LOGIN = """<label>Account name <input id=u></label><a href=# onclick="did(u.value, 'Welcome')">Sign in</a>
<p><button onclick="did('order')">Order</button><button>Order history</button>"""


def test_a_suite_with_a_page_object_and_a_login_fixture_is_green_after_an_upgrade(
    command, site, local
):
    Path("e2e").mkdir()
    for name, text in PAGE_OBJECTS.items():
        Path(name).write_text(text)

    def suite():
        env = os.environ | {"SITE": site.url, "CHROMIUM": find_chromium()}
        return subprocess.run(RUNNERS["pytest"][1], env=env, capture_output=True, text=True).stdout

    site.show(OLD_LOGIN)
    assert "2 passed" in suite()
    command("import", "test-results")
    command("run", "--all")
    site.show(NEW_LOGIN)
    held = command.json("run", "--all", "--mend", *QUICK_FLAGS)
    command("approve", *(each["run_id"] for each in held))
    said = command("pull", "e2e").stdout
    site.show(NEW_LOGIN)
    assert ("2 passed" in suite(), site.done) == (True, ["ann", "order", "ann"]), said


@pytest.mark.parametrize("release", ["1.45.1", "1.55.0"])
def test_a_trace_of_an_older_playwright_is_read(release):
    """Each release traced the same script on a page of ours."""
    [found] = read_recordings(Path(__file__).parent / "older" / f"playwright-{release}.zip")
    made = found.program
    actions = [each.action for each in made.steps]
    assert actions == ["goto", "type", "fill", "select", "click", "reload", "click"]
    assert (made.steps[3].value, made.steps[4].dialog.value) == ("b", "{{password}}")
    waited_for = made.steps[4].expect[0]
    assert (waited_for.url, waited_for.pattern) == ("^.*/\\#x$", True)
    assert (made.headers, made.timezone_id) == ({"X-T": "s"}, "Asia/Seoul")
