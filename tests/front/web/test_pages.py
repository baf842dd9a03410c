import contextlib
import re
import subprocess
from pathlib import Path

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from starlette.testclient import TestClient

from store.front.web import Site
from store.front.web._lists import ROWS
from tests.browser.test_running import SAVE
from tests.builders import DONE, click, fill_with_a_past, program, repair
from tests.front.cli.test_commands import wait_until
from tests.repository.test_tampering import unguarded

HOSTILE = "<img src=x onerror=alert(1)>\"'{{'{{'}} 7*7 }} ../한글"


@contextlib.contextmanager
def serving(command, *flags):
    line = [*command.line, "serve", "--port", "0", *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            process.terminate()


def test_a_person_reads_a_repair_and_approves_it_by_keyboard(task, command, page):
    task.add(click("Save", expect=DONE))
    task.passes(SAVE + "<button>Print</button>")
    task.passes(SAVE.replace(">Save", ">Save changes") + "<button>Print</button>", review=True)
    with serving(command, "--actor", "auditor") as client:
        page.goto(str(client.base_url))
        page.get_by_role("link", name="1 to review").click()
        page.get_by_role("link", name=re.compile(r"Repair \d")).click()
        expect(page.locator(".large")).to_have_text(['button "Save"', 'button "Save changes"'])
        expect(page.get_by_role("row", name='text "Done"')).to_have_text(
            re.compile("false.*true", re.S)
        )
        expect(page.get_by_role("row", name="Print")).to_contain_text("already there")
        for picture in page.get_by_role("img").nth(0), page.get_by_role("img").nth(1):
            expect(picture).to_have_js_property("naturalWidth", 720)  # cropped to the control
        page.get_by_label("Reason").fill("same button")
        for key in ("Enter", "Tab", "Enter"):  # the first must decide nothing
            page.keyboard.press(key)
        expect(page.get_by_role("heading", level=1)).to_contain_text("committed")
    head = task.repository.get("task")
    assert (head.version, head.actor, head.reason) == (2, "auditor", "same button")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious_on_any_page(local, command, page, scheme):
    fill_with_a_past(local)
    held = local.repairs(status="held")[0]
    paths = ["", "review", "repairs", "runs", "ledger", "program?name=note", "absent"]
    paths += ["changes", "erasures", "batches"]
    paths += [f"repair?id={held.id}", f"run?run={held.run_id}", "compare?name=note&old=1&new=5"]
    page.emulate_media(color_scheme=scheme)
    with serving(command) as client:
        for path in paths:
            assert page.goto(f"{client.base_url}{path}").ok == (path != "absent")
            found = Axe().run(page).response["violations"]
            assert [v for v in found if v["impact"] in ("serious", "critical")] == [], path
        assert page.get_by_text("An expect changed.").is_visible()


def test_a_report_opens_from_disk_and_keeps_text_as_text(local, command, page):
    fill_with_a_past(local)
    local.add(program(name=HOSTILE), reason=HOSTILE)
    for count in range(ROWS + 1):
        repair(local, f"{HOSTILE} {count}", name=HOSTILE)
    command("report", "out")
    Path("out/mine.txt").touch()
    assert command.json("report", "out")["files"] == len(list(Path("out").iterdir())) - 2
    assert "not empty" in command("report", ".", status=2).stderr
    for file in Path("out").glob("*.html"):
        html = file.read_text(encoding="utf-8")
        assert not re.search("<img src=x|<script|<form", html)
        assert all(Path("out", to).is_file() for to in re.findall(r'(?:href|src)="([^"#]+)"', html))
    assert len(list(Path("out").glob("repair-*.html"))) == len(local.repairs())
    page.goto(Path("out/index.html").absolute().as_uri())
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    expect(page.locator("header")).to_have_css("display", "flex")
    page.get_by_role("link", name="Ledger").click()
    expect(page.get_by_role("status")).to_contain_text("passed Verified")


def test_an_altered_store_warns_on_every_page_and_keeps_the_last_report(local, command):
    fill_with_a_past(local)
    command("report", "out")
    good = {file: file.read_bytes() for file in Path("out").iterdir()}
    with unguarded(local.location) as connection:
        connection.execute("UPDATE repairs SET proposer = 'forger'")
    command("report", "out", status=1)
    assert {file: file.read_bytes() for file in Path("out").iterdir()} == good
    with serving(command) as client:
        wait_until(lambda: "failed verification" in client.get("/").text)
        for path in ("runs", "program?name=note", "ledger", "absent"):
            assert "is the first bad one" in client.get(path).text


def test_pages_say_so_until_the_store_is_verified(local):
    fill_with_a_past(local)
    site = Site(local, token=None, read_only=True, actor=None)
    client = TestClient(site.app, base_url="http://localhost")
    assert "not verified yet" in client.get("/").text
    site.verify()
    assert "not verified yet" not in client.get("/").text
    assert f"Verified {local.verify()} records" in client.get("/ledger").text


def test_search_filters_and_bad_addresses(local, command):
    fill_with_a_past(local)
    with serving(command) as client:
        assert "note" not in client.get("/?search=다른").text.partition("<tbody>")[2]
        assert client.get("/repairs?status=rejected&name=").text.count(">Repair ") == 1
        assert "No repairs" in client.get("/repairs?until=2001-01-01").text
        for path, status in {
            "/repair?id=0": 404,
            "/repair?id=x": 400,
            "/program?name=%00": 400,
            "/compare?name=note&old=99": 404,
            "/picture?digest=zz": 404,
            "/base": 404,
        }.items():
            assert client.get(path).status_code == status, path


def test_a_change_needs_post_the_token_and_a_loopback_name(local, command):
    local.add(program())
    held = repair(local, "Store", review=True).repairs[0].id
    with serving(command) as client, serving(command, "--read-only") as read_only:
        shown = client.get(f"/repair?id={held}")
        assert "default-src 'none'" in shown.headers["Content-Security-Policy"]
        form, own = (
            {"id": held, "csrf": re.search(r'"csrf" value="(.+?)"', each.get("/ledger").text)[1]}
            for each in (client, read_only)
        )
        refused = [
            client.get("/approve", params=form),
            client.post("/approve", data={"id": held}),
            client.post("/approve", data=own),
            client.post("/approve", data=form, headers={"Host": "localhost.example.com"}),
            read_only.post("/approve", data=own),
        ]
        assert [each.status_code for each in refused] == [404, 403, 403, 400, 403]
        assert local.get_repair(held).status == "held"
        assert [client.post("/reject", data=form).status_code for _ in "12"] == [303, 303]
        assert client.post("/approve", data=form).status_code == 409
    assert local.get_repair(held).status == "rejected"


def test_any_other_address_needs_an_access_token(local, command, monkeypatch):
    assert "STORE_WEB_TOKEN" in command("serve", "--host", "0.0.0.0", status=2).stderr
    monkeypatch.setenv("STORE_WEB_TOKEN", token := "a-long-enough-token")
    with serving(command) as client:
        tries = [None, ("ann", token[:-1]), ("ann", token)]
        assert [client.get("/", auth=each).status_code for each in tries] == [401, 401, 200]
