"""A run does what was meant, or stops. No repair is involved."""

import base64
import os
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from store import Program
from store.browser._browser import Browser
from store.browser._finding import find_chromium
from store.browser._switches import SWITCHES
from tests.builders import DONE, button, click, fill
from tests.site import Site

NOTE = "<input id=n aria-label=Note>"
SEND = """<button onclick="did(n.value)">Send</button>"""


def script(source, seconds=0):
    def answer(request):
        time.sleep(seconds)
        request.answer(source, Content_Type="text/javascript")

    return answer


def test_a_step_waits_for_the_script_that_gives_its_button_a_handler(task):
    task.add(click("Send", expect=DONE))
    page = "<button id=b>Send</button><script async src=/late></script>"
    task.passes(page, {"late": script("b.onclick = () => did('sent')", 4)})
    assert task.site.done == ["sent"]


def test_no_step_waits_for_a_shared_workers_script(task, monkeypatch):
    """Its end is never reported, so a step that waited would find the button gone."""
    monkeypatch.setattr("store.run.timing.OWN_SCRIPT_SECONDS", 60)
    task.add(click("Send", expect=DONE))
    page = """<button id=b onclick="did('sent')">Send</button>
      <script>new SharedWorker("/shared"); setTimeout(() => b.remove(), 30_000)</script>"""
    task.passes(page, {"shared": script("", 0)})
    assert task.site.done == ["sent"]


def test_a_value_that_the_page_wiped_is_not_sent_empty(task):
    wipes = "<script>n.oninput = () => setTimeout(() => { n.value = ''; later(0, 'Ready') }, 200)"
    ready = {"action": "hover", "target": button("Send"), "expect": [{"text": "Ready"}]}
    task.add(fill("Note", "urgent"), ready, click("Send", expect=DONE))
    result = task.run(f"{NOTE}{SEND}{wipes}</script>", expect_wait_ms=5000)
    assert ("is empty" in result.record.error.message, task.site.done) == (True, [])


def test_a_new_form_is_filled_once_its_data_has_come(task):
    opens = """<script>function show() {
      out.insertAdjacentHTML('beforebegin', '<label>Note <input id=n></label>');
      fetch('/defaults').then(() => { n.value = ''; later(0, 'Ready') });
    }</script><button onclick="show()">New</button>"""
    note = fill("Note", "urgent", expect=[{"text": "Ready"}])
    task.add(click("New"), note, click("Send", expect=DONE))
    task.passes(opens + SEND, {"defaults": lambda request: time.sleep(0.4) or ""})
    assert task.site.done == ["urgent"]


def test_an_old_message_does_not_pass_a_write_that_was_refused(task):
    task.add(click("Save", expect=[{"text": "Saved"}]))
    page = """Saved yesterday <button onclick="fetch('/save', {method: 'POST'})">Save</button>"""
    assert task.run(page, {"save": lambda request: request.answer("", 500)}).task == "failed"
    task.passes(page)


def test_a_save_does_not_end_the_wait_for_an_autosave_that_began_before_it(task):
    task.add(fill("Note", "urgent"), click("Tag", expect=[{"text": "Tagged"}]))
    tag = """<button onclick="fetch('/tags').then(r => r.text()).then(() => later(0, 'Tagged'))">"""
    saves = "<script>n.oninput = () => setTimeout(did, 1200, n.value)</script>"
    task.passes(f"{NOTE}{tag}Tag</button>{saves}")
    assert task.site.done == ["urgent"]


def test_an_autosave_that_an_answer_has_put_off_is_waited_for(task):
    task.add(fill("Note", "urgent"), click("Tag", expect=[{"text": "Tagged"}]))
    page = """<button onclick="fetch('/tags').then(r => r.text()).then(tagged)">Tag</button><script>
      let timer;
      n.oninput = () => { clearTimeout(timer); timer = setTimeout(did, 1000, n.value) };
      function tagged() { out.textContent = 'Tagged'; n.oninput() }</script>"""
    task.passes(NOTE + page)
    assert task.site.done == ["urgent"]


def test_a_run_does_not_wait_for_the_timer_that_an_answer_has_set(task):
    task.add(fill("Note", "urgent"), click("Save", expect=DONE))
    fades = "out.textContent = 'Done'; setTimeout(did, 2900, 'faded')"
    save = f"fetch('/save', {{method: 'POST'}}).then(r => r.text()).then(() => {{ {fades} }})"
    task.passes(f'{NOTE}<button onclick="{save}">Save</button>')
    assert task.site.done == ["POST /save"]


@pytest.mark.parametrize("leaves", [False, True])
def test_a_pending_autosave_is_waited_for(task, leaves):
    away = [{"action": "goto", "url": task.site.url + "/other"}] * leaves
    task.add(fill("Note", "urgent"), *away)
    task.passes(NOTE + "<script>n.oninput = () => setTimeout(did, 1200, n.value)</script>")
    assert task.site.done == ["urgent"]


def test_a_position_does_not_act_on_another_record_among_plain_divs(task):
    def cards(*names):
        card = """<div><b>{0}</b> <button onclick="did('{0}')">Remove</button></div>"""
        return f"<main>{''.join(map(card.format, names))}</main>"

    second = {"selector": "main > div:nth-child(2) > button"}
    task.add({"action": "click", "target": second, "expect": DONE})
    task.passes(cards("Heron", "Plover", "Wren"))
    task.run(cards("Avocet", "Heron", "Plover", "Wren"))
    assert task.site.done in ([], ["Plover"])


def test_a_parameters_value_is_no_wildcard(task):
    task.add(click("Delete invoice {{n}}", expect=DONE), params={"n": {}})
    page = "<button onclick='did(17)'>Delete invoice 17</button>"
    assert (task.run(page, params={"n": "{{#}}"}).task, task.site.done) == ("failed", [])


def test_an_optional_step_also_closes_an_overlay_that_comes_later(task):
    cover = "<div id=c style=position:fixed;inset:0><button onclick=c.remove()>Close</button></div>"
    task.add(click("Close", optional=True), fill("Note", "a"), click("Send", expect=DONE))
    shows = f"n.oninput = () => out.insertAdjacentHTML('afterend', '{cover}')"
    task.passes(f"{NOTE}{SEND}<script>{shows}</script>", max_lookup_wait_ms=5000)
    assert task.site.done == ["a"]


def test_a_target_far_down_a_virtual_list_is_scrolled_to(task):
    page = """<div id=box style="height:300px;overflow:auto;position:relative"></div><script>
    const draw = () => {
      const first = Math.floor(box.scrollTop / 30);
      box.innerHTML = "<div style=height:9000px></div>" + [...Array(11).keys()].map((n) => n + first)
        .map((n) => `<button style=position:absolute;top:${n * 30}px onclick=did(${n})>Crate ${n}
        </button>`).join("");
    };
    (box.onscroll = draw)()</script>"""
    task.add(click("Crate 140", expect=DONE))
    task.passes(page)
    assert task.site.done == ["140"]


DRAGS = {
    "native": """<p draggable=true>Card</p>
    <p ondragover="event.preventDefault()" ondrop="did('dropped')">Finished</p>""",
    "by pointer": """<p onpointerdown="held = true">Card</p>
    <p onpointerup="window.held && did('dropped')">Finished</p>""",
}


@pytest.mark.parametrize("how", DRAGS)
def test_a_drag_ends_on_its_destination(task, how):
    ends = {"target": {"text": "Card"}, "to": {"text": "Finished"}}
    task.add({"action": "drag", **ends, "expect": DONE})
    task.passes(DRAGS[how])
    assert task.site.done == ["dropped"]


def test_locale_and_time_zone_reach_the_page(task):
    task.add(locale="de-CH", timezone_id="Asia/Seoul", expect=[{"text": "de-CH Asia/Seoul"}])
    zone = "Intl.DateTimeFormat().resolvedOptions().timeZone"
    task.passes(f"<script>document.write(navigator.language + ' ' + {zone})</script>")


def test_a_long_name_of_a_download_is_cut_between_letters(task):
    task.add({"action": "download", "target": {"role": "link"}})
    task.passes(f"<a href='data:,x' download='{'한' * 120}.csv'>Get</a>", downloads=Path("out"))
    [file] = Path("out").iterdir()
    assert re.fullmatch(r"한+\.csv", file.name)


def asking(header, status, challenge):
    def answer(request):
        if request.headers[header] == "Basic " + base64.b64encode(b"ann:wren/52").decode():
            return "Welcome <script>document.write(location.href)</script>"
        return request.answer("", status, **{challenge: "Basic realm=site"})

    return answer


def test_a_login_in_a_goto_answers_the_site_and_stays_out_of_the_address(task, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "wren/52")
    url = task.site.url.replace("//", "//ann:{{key}}@")
    steps = [{"action": "goto", "url": url, "expect": [{"text": f"Welcome {task.site.url}"}]}]
    task.repository.add(Program(name="task", params={"key": {"secret": True}}, steps=steps))
    task.passes(asking("Authorization", 401, "WWW_Authenticate"))


def test_a_proxy_gets_its_password_and_chromium_makes_no_call_of_its_own(task, monkeypatch):
    """The proxy is a site of this test's own. It answers for every host, and passes nothing on."""
    asked = []
    with Site() as proxy:
        proxy.show(asking("Proxy-Authorization", 407, "Proxy_Authenticate"))
        proxy.on_request = asked.append
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, proxy.url.replace("//", "//ann:wren%2F52@"))
        for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
        steps = [{"action": "goto", "url": "http://shop.test/", "expect": [{"text": "Welcome"}]}]
        task.repository.add(Program(name="task", steps=steps))
        with Browser() as task.browser:
            result = task.passes()
            time.sleep(8)  # Chromium's own services start some seconds after it does
    assert "wren" not in result.record.model_dump_json()
    assert [each for each in asked if "shop.test" not in each] == []


def test_a_browser_or_a_driver_that_died_is_started_again(task):
    task.add(expect=[{"text": "Here"}])
    with Browser() as task.browser:
        task.passes("Here")
        task.browser.wait(task.browser._launch.result().close(), 30)
        task.passes()
        os.killpg(task.browser._driver.get_pid(), 9)
        while not task.browser._has_died():
            time.sleep(0.05)
        task.passes()


def test_our_lists_of_features_hold_all_of_playwrights():
    def features(arguments, switch):
        lists = (each.partition("=")[2] for each in arguments if each.startswith(switch))
        return {name for each in lists for name in each.split(",")}

    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=find_chromium())
        page = running.new_page()
        page.goto("chrome://version")
        theirs = page.inner_text("#command_line").split()
    for switch in ("--disable-features", "--enable-features"):
        assert set() < features(theirs, switch) <= features(SWITCHES, switch)


DEBOUNCES = {
    "timeout": "n.oninput = () => setTimeout(save, 700)",
    "interval": "n.oninput = () => { const t = setInterval(() => save(clearInterval(t)), 700) }",
}
WAYS_OUT = {
    "link": "<a href=/list role=button>All notes</a>",
    "form": "<form action=/list><button>All notes</button></form>",
}


@pytest.mark.parametrize("debounce", DEBOUNCES)
@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_click_that_leaves_the_page_does_not_lose_an_autosave(task, debounce, way):
    task.add(fill("Note", "urgent"), click("All notes", expect=[{"text": "Your notes"}]))
    save = "const save = () => fetch('/did', {method: 'POST', body: n.value})"
    page = f"{NOTE}{WAYS_OUT[way]}<script>{save}; {DEBOUNCES[debounce]}</script>"
    task.passes(page, {"list": "Your notes"})
    assert task.site.done == ["urgent"]


PROFILE = """<input id=n aria-label=Name> <input id=c type=checkbox aria-label=News>
  <select id=p aria-label=Plan><option>Free<option>Pro</select> <button>More</button>
  <button id=s disabled onclick="did([n.value, c.checked, p.value])">Save</button><script>
  fetch('/me').then((r) => r.text())
    .then(() => [n.value, c.checked, p.value, s.disabled] = ['Ann', true, 'Free', false])</script>"""
PLAN = {"role": "combobox", "name": "Plan"}
ENTRIES = {
    "Bea,true,Free": [fill("Name", "Bea"), click("More")],
    "Ann,false,Free": [{"action": "uncheck", "target": {"role": "checkbox", "name": "News"}}],
    "Ann,true,Pro": [{"action": "select", "target": PLAN, "value": "Pro"}],
}


@pytest.mark.parametrize("saved", ENTRIES)
@pytest.mark.parametrize("seconds", [0.5, 3])
def test_a_forms_late_data_never_replaces_what_the_task_entered(task, saved, seconds):
    task.add(*ENTRIES[saved], click("Save", expect=DONE))
    result = task.run(PROFILE, {"me": lambda _: time.sleep(seconds) or ""}, max_lookup_wait_ms=9000)
    if result.task == "failed":
        assert (seconds, task.site.done, result.record.diagnosis.kind) == (3, [], "form_error")
    else:
        assert task.site.done == [saved]


def test_a_field_is_read_once_its_data_has_come(task):
    task.add({"action": "read", "target": {"role": "textbox", "name": "Name"}, "into": "who"})
    result = task.passes(PROFILE, {"me": lambda _: time.sleep(2.5) or ""})
    assert result.record.outputs == {"who": "Ann"}


def test_a_box_that_another_box_changes_stops_nothing(task):
    page = """<input id=c type=checkbox aria-label=Ann>
      <input type=checkbox aria-label=None onclick="c.checked = false">"""
    ticks = [
        {"action": "check", "target": {"role": "checkbox", "name": e}} for e in ("Ann", "None")
    ]
    task.add(*ticks, click("Save", expect=DONE))
    task.passes(page + "<button onclick=did(c.checked)>Save</button>")
    assert task.site.done == ["false"]


@pytest.mark.parametrize(
    ("selector", "sent"),
    [
        ("button >> nth=0", ["Bo 1"]),
        ("xpath=./td/button[2]", ["Bo 2"]),
        ("button >> nth=2", []),  # the page's third is the row's second, and not its third
        ("table button >> nth=3", ["Bo 3"]),
    ],
)
def test_a_selector_may_count_from_its_container(task, selector, sent):
    buttons = "".join(f"<button onclick=\"did('Bo {n}')\">{n}</button>" for n in (1, 2, 3))
    target = {"selector": selector, "within": {"role": "row", "has_text": "Bo"}}
    task.add({"action": "click", "target": target, "expect": DONE})
    task.run(f"<table><tr><td>Ann<td><button>1</button><tr><td>Bo<td>{buttons}</table>")
    assert task.site.done == sent


def test_a_stale_autosave_does_not_follow_the_write_of_a_button_that_leaves(task):
    task.add(fill("Note", "urgent"), click("Publish", expect=[{"text": "Your notes"}]))
    page = """<button onclick="did('published'); location = '/list'">Publish</button>
      <script>n.oninput = () => setTimeout(did, 2500, 'draft')</script>"""
    task.passes(NOTE + page, {"list": "Your notes"})
    assert task.site.done == ["published"]


@pytest.mark.parametrize(
    ("control", "reset"),
    [
        ("<input id=c type=radio aria-label=Private>", "c.checked = false"),
        (
            """<b id=c role=radio aria-checked=false onclick="c.ariaChecked = true">Private</b>""",
            "c.ariaChecked = false",
        ),
    ],
)
def test_a_choice_that_is_reset_while_the_next_step_waits_is_not_saved(task, control, reset):
    page = f"""{control} <button id=s disabled onclick="did('saved')">Save</button><script>
      c.addEventListener('click', () => setTimeout(() => {{ {reset}; s.disabled = false }}, 2500))
      </script>"""
    choose = {"action": "check", "target": {"role": "radio", "name": "Private"}}
    task.add(choose, click("Save", expect=DONE))
    result = task.run(page, max_lookup_wait_ms=9000)
    assert (result.record.diagnosis.kind, task.site.done) == ("form_error", [])


def test_a_debounce_does_not_overtake_the_page_that_a_button_opens(task):
    task.add(fill("Note", "a"), click("New"), click("Save", expect=DONE))
    page = """<button onclick="location = '/new'">New</button>
      <script>n.oninput = () => setTimeout(() => location = '/list', 2500)</script>"""
    pages = {name: f"<button onclick=did('{name}')>Save</button>" for name in ("new", "list")}
    task.passes(NOTE + page, pages)
    assert task.site.done == ["new"]


GIFT = {"action": "check", "target": {"role": "checkbox", "name": "Gift"}}
LATE_SAVE = """<input id=c type=checkbox aria-label=Gift>
  <button id=s hidden onclick="did(c.checked)">Save</button>"""


@pytest.mark.parametrize("has_a_condition", [False, True])
def test_a_box_that_is_reset_before_the_next_control_comes_is_not_saved(task, has_a_condition):
    expect = [{"checked": True, "target": GIFT["target"]}] * has_a_condition
    task.add(GIFT | {"expect": expect}, click("Save", expect=DONE))
    resets = "c.onchange = () => setTimeout(() => c.checked = s.hidden = false, 1500)"
    task.run(f"{LATE_SAVE}<script>{resets}</script>", lookup_wait_ms=5000, max_lookup_wait_ms=9000)
    assert task.site.done == ["false"] * has_a_condition


def test_a_suggestion_that_a_timer_applies_is_accepted(task):
    page = """<button onclick="setTimeout(() => { n.value = 'Heron'; s.disabled = false }, 400)">
      Pick</button> <button id=s disabled onclick="did(n.value)">Save</button>"""
    task.add(fill("Note", "bird"), click("Pick"), click("Save", expect=DONE))
    task.passes(NOTE + page)
    assert task.site.done == ["Heron"]
