"""Pages that are not tidy: never the wrong element, and no needless stop."""

import ssl
import subprocess
import time
from pathlib import Path

import pytest

from tests.browser.test_running import SAVE, act
from tests.builders import DONE, button, click


def aim(action="click", expect=DONE, **target):
    return {"action": action, "target": target, "expect": expect}


def after(seconds, html=""):
    return lambda _: time.sleep(seconds) or html


ROWS = """<div role="table" id="box" style="height:90px;overflow:auto"><div id="all"
    style="height:2000px;position:relative"></div></div><script>
    all.innerHTML = `<div role="row" style="position:absolute;height:30px"><i></i> <button
      onclick="did(previousElementSibling.textContent)">Remove</button></div>`.repeat(9);
    const draw = (first) => [...all.children].forEach((row, n) => {
      row.style.top = 30 * (first + n) + "px"; row.firstChild.textContent = "Parcel " + (first + n) });
    draw(0); %s</script>"""


@pytest.mark.parametrize(
    "recycling",
    [
        "box.onscroll = () => draw(Math.floor(box.scrollTop / 30))",
        "box.addEventListener('pointerover', () => draw(1), {once: true})",
    ],
    ids=["on scrolling", "under the pointer"],
)
def test_a_row_whose_node_is_reused_is_found_again(task, recycling):
    task.add(aim(**button("Remove", within={"role": "row", "has_text": "Parcel 7"})))
    task.passes(ROWS % recycling)
    assert task.site.done == ["Parcel 7"]


VIEWS = """<button onclick="%s">Next</button><div id="view"></div><script>
    const show = (name) => view.innerHTML = `<button onclick="did('${name}')">Export</button>`;
    show("old")</script>"""


@pytest.mark.parametrize(
    "switch",
    [
        "fetch('/slow').then(() => show('new'))",
        "view.ariaBusy = true; setTimeout(() => { show('new'); view.ariaBusy = false }, 900)",
        "history.pushState(0, '', '/new'); setTimeout(show, 300, 'new')",
    ],
    ids=["request", "busy", "route"],
)
def test_the_view_that_is_being_replaced_is_not_acted_on(task, switch):
    task.add(click("Next"), click("Export", expect=DONE))
    assert task.passes(VIEWS % switch).repairs == ()
    assert task.site.done == ["new"]


def icons(*names):
    one = """<button style="width:30px;height:30px" onclick="did('{0}')"><i class="i-{0}"></i></button>"""
    return f"<nav>{''.join(map(one.format, names))}</nav>"


def rows(*names):
    one = """<tr><td>{0}<td><button onclick="did('{0}')">Pay</button>"""
    return f"<table>{''.join(map(one.format, names))}</table>"


@pytest.mark.parametrize(
    ("selector", "before", "now", "allowed"),
    [
        (
            "nav :nth-child(2):is(button)",
            icons("cut", "copy"),
            icons("cut", "trash", "copy"),
            ["copy"],
        ),
        ("nav :nth-child(2):is(button)", icons("cut", "copy"), icons("cut", "trash"), []),
        ("tr:nth-child(2) button", rows("Ann", "Bo"), rows("Cy", "Ann", "Bo"), ["Bo"]),
        (
            ".main",
            "<button class=main onclick='did(1)'>Save</button>",
            "<button class=main onclick='did(2)'>Delete</button>",
            [],
        ),
    ],
    ids=range(4),
)
def test_a_selector_that_now_finds_another_control_is_no_hit(task, selector, before, now, allowed):
    task.add(aim(selector=selector))
    task.passes(before)
    result = task.run(now)
    assert task.site.done == (allowed if result.task == "passed" else [])
    message = (result.record.error or result.repairs[0].error).message
    assert "of the last passing run" in message
    assert 'not the button ""' not in message


@pytest.mark.parametrize(
    ("selector", "before", "now"),
    [
        (
            "#go",
            "<button id=go onclick='did(1)'>Save</button>",
            "<button id=go onclick='did(1)'>Keep</button>",
        ),
        ("tr:first-child button", rows("Ann"), rows("Bo")),
    ],
    ids=range(2),
)
def test_a_selector_may_find_its_element_with_other_words(task, selector, before, now):
    task.add(aim(selector=selector))
    task.passes(before)
    assert task.passes(now).repairs == ()


HIT = "onclick=\"did('hit')\""
FOUND = {
    "text": (
        {"text": "a.txt"},
        f"<p>old a.txt</p><p hidden>a.txt</p><div><b {HIT}>a.txt</b></div>",
    ),
    "text in capitals": (
        {"role": "link", "text": "GO ON"},
        f"<a href=/ style='text-transform:uppercase' {HIT}><b>Go</b> on</a>",
    ),
    "a live count": (
        button("Inbox ({{#}})"),
        f"<button>Inbox (new)</button><button {HIT}>Inbox (1,204)</button>",
    ),
    "generic in other markup": (
        {"role": "generic", "name": "a.txt"},
        f"<ul><li><span {HIT.replace('onclick', 'onmouseup')}>a.txt</span></ul>",
    ),
    "touching text": (
        button("Go", within={"role": "listitem", "has_text": "Box 7"}),
        f"<ul><li><span>Box <b>7</b>1</span><button>Go</button><li><span>Box 7</span><button {HIT}>Go</button></ul>",
    ),
    "a hidden label": (
        button("Tip"),
        f"<button aria-labelledby=t {HIT}>x</button><i id=t aria-hidden=true>Tip</i>",
    ),
    "in a shown dialog that still calls itself hidden": (
        {"selector": ".save"},
        f"""<div role=dialog aria-hidden=true style="position:fixed;inset:20%"><button class=save>Save</button></div>
        <div role=dialog aria-hidden=true style="position:fixed;inset:0"><button class=save {HIT}>Save</button></div>""",
    ),
    "a menu item by the standard": (
        {"role": "menuitem", "name": "File"},
        f"""<div role=menuitem {HIT}>File
        <div role=menu><div role=menuitem style="height:90px" onclick="event.stopPropagation()">Quit</div></div></div>""",
    ),
    "a fallback": ({"name": "Gone", "or_selector": "#b"}, f"<button id=b {HIT}>Here</button>"),
    "beside a lazy frame": (
        button("Save"),
        f"<button {HIT}>Save</button><p style='height:20000px'></p><iframe loading=lazy src=/x></iframe>",
    ),
    "beside a stalled image": (button("Save"), f"<button {HIT}>Save</button><img src=/never>"),
    "among the page's own globals": (
        button("Save"),
        f"<script>Map = Node = Set = URL = 1; Array.prototype.toJSON = Object.prototype.toJSON = () => 0</script><button {HIT}>Save</button>",
    ),
}


@pytest.mark.parametrize("case", FOUND)
def test_a_target_is_found_and_clicked(task, case):
    target, page = FOUND[case]
    task.add(aim(**target))
    task.passes(page, {"never": after(100)}, repair=False)
    assert task.site.done == ["hit"]


def test_plain_text_that_became_a_command_is_not_the_same_target(task):
    task.add(aim(role="generic", name="Delete"))
    assert task.run(f"<button {HIT}><span>Delete</span></button>", repair=False).task == "failed"


def test_a_repair_keeps_a_live_count_and_a_text_target(task):
    task.add(aim(**button("Save ({{#}})")), aim(text="Log in", expect=[{"text": "Inside"}]))
    page = """<button onclick="did(1)">%s</button><p onclick="did(2, 'Inside')">%s</p>"""
    task.passes(page % ("Save (3)", "Log in"))
    assert task.passes(page % ("Save changes (12)", "Sign in")).archive == "committed"
    assert (task.target(1)["name"], task.target(2)["text"]) == ("Save changes ({{#}})", "Sign in")


@pytest.mark.parametrize(
    "style",
    ["display:none", "position:absolute;clip:rect(0,0,0,0)", "position:absolute;left:-999px"],
)
def test_a_checkbox_is_worked_through_its_label_and_not_through_a_link_in_it(task, style):
    task.add(act("check", "checkbox", "I accept all the terms here"), click("Save", expect=DONE))
    task.passes(f"""<label><input type=checkbox id=c style="{style}">I <a href=/ onclick="did('link')">accept
        all the terms</a> here</label><button onclick="did(c.checked)">Save</button>""")
    assert task.site.done == ["true"]


def test_a_click_that_never_fired_is_not_dispatched(task):
    task.add(click("Save", expect=DONE))
    record = task.run(
        SAVE
        + "<dialog open aria-label='Cookies' style='position:fixed;inset:0;width:100%;height:100%'>"
    ).record
    assert (record.last_dispatched_step, task.site.done) == (0, [])
    assert 'covered by dialog "Cookies"' in record.error.message


@pytest.mark.parametrize(
    "page",
    [
        "<form method=post action=/close><button>Close</button></form>",
        "<button onclick=\"fetch('/close', {method: 'POST'}).then(() => out.append('Done'))\">Close</button>",
    ],
    ids=["form", "script"],
)
def test_a_slow_answer_outlasts_every_wait(task, page):
    task.add(click("Close", expect=DONE))
    task.site.show(page, close=after(4, "Done"))
    assert task.run().task == "passed"
    assert task.site.done == ["POST /close"]


def test_a_popup_that_is_opened_blank_belongs_to_its_opener(task):
    task.add(click("Show"), {"action": "switch_tab"}, click("Yes", expect=[{"text": "Agreed"}]))
    task.passes("""<button onclick="window.open().document.write(
        '<button onclick=&quot;this.after(`Agreed`)&quot;>Yes</button>')">Show</button>""")


@pytest.mark.parametrize("action", ["click", "download"])
@pytest.mark.parametrize("whole", [True, False])
def test_only_a_download_that_finished_counts(task, action, whole):
    def file(request):
        request.answer(
            "a" * 4000, Content_Disposition="attachment; filename=a.csv", Content_Length="4001"
        )
        time.sleep(2.5)
        request.wfile.write(b"z" * whole)

    task.add(act(action, "link", "Get", expect=[{"downloaded": "a.csv"}]))
    result = task.run("<a href=/file>Get</a>", {"file": file}, downloads=Path("out"))
    assert (result.task == "passed") == whole
    assert [each.stat().st_size for each in Path().glob("out/*")] == [4001] * (
        whole and action == "download"
    )


def test_a_sites_own_certificate_is_trusted_only_on_request(task):
    line = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out site.pem"
    subprocess.run(line.split(), check=True, capture_output=True)
    tls, site = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), task.site
    tls.load_cert_chain("site.pem", "key.pem")
    site.url, accept = site.url.replace("http", "https"), site.get_request
    site.get_request = lambda: (tls.wrap_socket(accept()[0], True, False), None)
    task.add(click("Save", expect=DONE))
    assert "--ignore-certificate-errors" in task.run(SAVE).record.error.message
    assert task.passes(SAVE, ignore_certificate_errors=True).record.ignore_certificate_errors
