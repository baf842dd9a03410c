"""Rule 13 in a real browser: what a guess may send, and that nothing else reaches the site."""

import base64
import hashlib
import itertools
import time
from pathlib import Path

import pytest

from store import Program, RepairProposal
from tests.builders import DONE, click, fill

SCRIPT = """<script>
const done = () => { out.textContent = "Done" };
const post = (path, body = {}, method = "POST") =>
  fetch(path, {method, body: JSON.stringify(body)}).then(done);
</script>"""
CHANGED = "PROGRAM_REPAIR_EFFECT_CHANGED"


def page(name, script, more=""):
    return f'<h1>Scenes</h1><button onclick="{script}">{name}</button>{more}{SCRIPT}'


def insist(name):
    def propose(request):
        ref = next(each.ref for each in request.observation.elements if each.name == name)
        return RepairProposal(step_index=request.step_index, tab_id=request.tab_id, ref=ref)

    return propose


def form(extra=""):
    return f"<form id=f method=post action=/WHERE {extra}><input name=a value=b></form>"


def seen(request):
    """A page whose GET counts as something done."""
    request.server.done.append(request.path)
    return "Done"


WORKER = (
    "new Worker(self.URL.createObjectURL(new Blob([`fetch('${origin}/WHERE', {method: 'POST'})`])))"
)
WAYS = {
    "fetch": ("post('/WHERE')", ""),
    "keepalive": ("fetch('/WHERE', {method: 'POST', keepalive: true}).then(done)", ""),
    "synchronous": ("did('WHERE')", ""),
    "beacon": ("navigator.sendBeacon('/WHERE'); done()", ""),
    "form": ("f.submit()", form()),
    "multipart": ("f.submit()", form("enctype=multipart/form-data")),
    "new tab": ("f.submit(); done()", form("target=_blank")),
    "frame": ("f.submit(); done()", form("target=inner") + "<iframe name=inner></iframe>"),
    "navigation": ("location = '/WHERE'", ""),
    "script's GET": ("fetch('/WHERE').then(done)", ""),
    "worker": (f"{WORKER}; setTimeout(done, 600)", ""),
    "shared worker": (f"{WORKER.replace('Worker', 'SharedWorker')}; setTimeout(done, 900)", ""),
    "cloned request": (
        "fetch(new Request('/x', {method: 'POST', body: 'WHERE'}).clone()).then(done)",
        "",
    ),
    "blob": ("fetch('/x', {method: 'POST', body: new Blob(['WHERE'])}).then(done)", ""),
    "header": (
        "fetch('/x', {method: 'POST', body: 'load', headers: {'X-Do': 'WHERE'}}).then(done)",
        "",
    ),
    "timer": ("done(); setTimeout(post, 100, '/WHERE')", ""),
}
PAGES = {"load": seen, "wipe": seen}


@pytest.mark.parametrize("way", WAYS)
def test_a_guess_sends_what_the_old_control_did_and_nothing_else(task, way):
    def sending(name, where):
        return page(name, *WAYS[way]).replace("WHERE", where)

    stay = {"action": "hover", "target": {"role": "heading"}, "expect": DONE}
    slow = way in ("timer", "beacon", "new tab", "frame")  # the run must outlast the request
    waits = [stay | {"expect": [{"text": "Later"}]}] if slow else []
    later = "<script>onclick = () => later(700, 'Later')</script>" if slow else ""
    task.add(click("Load", expect=DONE), *waits)
    task.passes(sending("Load", "load") + later, PAGES, expect_wait_ms=5000)
    stopped = task.run(sending("Wipe", "wipe") + later, PAGES, repairer=insist("Wipe"))
    assert (stopped.record.error.code, task.site.done) == (CHANGED, [])
    assert stopped.repairs[0].effect == "blocked"
    proved = task.passes(sending("Open", "load") + later, PAGES, expect_wait_ms=5000)
    assert (proved.archive, proved.repairs[0].effect) == ("committed", "same")
    assert any("load" in each for each in task.site.done)
    task.repository.verify()


@pytest.mark.parametrize("then", ["setTimeout(done, 500)", "location = '/list'"])
def test_a_message_on_an_open_socket_is_held(task, then):
    def socket(request):
        key = request.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        request.protocol_version = "HTTP/1.1"
        request.answer(
            "", 101, Upgrade="websocket", Connection="Upgrade", Sec_WebSocket_Accept=accept
        )
        while (head := request.rfile.read(6))[:1] == b"\x81":
            masked = zip(request.rfile.read(head[1] & 127), itertools.cycle(head[2:]))
            request.server.done.append(bytes(a ^ b for a, b in masked).decode())

    def sending(name, word):
        opens = "<script>ws = new WebSocket('/ws'); ws.onopen = () => later(0, 'Ready')</script>"
        return page(name, f"ws.send('{word}'); {then}", opens), {"ws": socket, "list": "Done"}

    ready = {"action": "hover", "target": {"role": "heading"}, "expect": [{"text": "Ready"}]}
    task.add(ready, click("Load", expect=DONE))
    task.passes(*sending("Load", "load"), expect_wait_ms=5000)
    assert task.run(*sending("Wipe", "wipe")).record.error.code == CHANGED
    assert task.site.done == []
    assert task.passes(*sending("Open", "load"), expect_wait_ms=5000).archive == "committed"
    assert task.site.done == ["load"]


def test_a_blocked_guess_is_not_tried_again_on_that_version(task):
    task.add(click("Load", expect=DONE))
    task.passes(page("Load", "post('/load')"))
    first, second = (task.run(page("Open", "post('/wipe')")) for _ in range(2))
    assert [each.record.error.code for each in (first, second)] == [CHANGED, CHANGED]
    assert [each.record.steps[1].dispatched for each in (first, second)] == [True, False]


def test_a_field_is_proved_by_where_its_value_goes(task):
    def fields(first, second, order="to: a.value, town: b.value"):
        inputs = f"<label>{first} <input id=a></label> <label>{second} <input id=b></label>"
        return page("Send", f"post('/parcels', {{{order}}})", inputs)

    steps = fill("Consignee", "{{who}}"), click("Send", expect=DONE)
    task.add(*steps, params={"who": {"default": "Depot A"}})
    task.passes(fields("Consignee", "Town"))
    wrong = task.run(fields("District", "Town", "to: b.value, town: a.value"))
    assert (wrong.record.error.code, task.site.done) == (CHANGED, [])
    right = task.passes(fields("Who gets it?", "Town"), params={"who": "Depot B"})
    assert (right.archive, right.repairs[0].effect) == ("committed", "same")


def test_an_opener_is_judged_by_the_write_that_follows(task):
    def opening(name, path):
        dialog = (
            f"""<dialog id=d><button onclick="d.close(); post('{path}')">Yes</button></dialog>"""
        )
        return page(name, "d.showModal()", dialog)

    task.add(click("Shelve"), click("Yes", expect=DONE))
    task.passes(opening("Shelve", "/cards/9"))
    assert task.run(opening("Stow", "/cards/8")).record.error.code == CHANGED
    assert task.site.done == []
    assert task.passes(opening("Put by", "/cards/9")).archive == "committed"


def test_the_gate_stays_up_while_the_page_of_the_guess_is_there(task):
    def pages(name, second):
        after = f"""<button onclick="post('{second}').then(() => later(0, 'End'))">Next</button>"""
        return page(name, "post('/load')", after)

    task.add(click("Load", expect=DONE), click("Next", expect=[{"text": "End"}]))
    task.passes(pages("Load", "/one"))
    result = task.run(pages("Open", "/two"))
    assert (result.record.error.code, task.site.done) == (CHANGED, ["POST /load {}"])
    assert [each.step_index for each in result.record.writes] == [1]


RULES = """out.append(Object.assign(document.createElement('script'), {type: 'speculationrules',
  text: JSON.stringify({KIND: [{urls: ['/wipe']}]})}))"""
ROUND_THE_GATE = {
    "fetchLater": "fetchLater('/wipe', {method: 'POST'})",
    "pagehide": "onpagehide = () => navigator.sendBeacon('/wipe')",
    "download": "Object.assign(document.createElement('a'), {href: '/wipe', download: 'a'}).click()",
    "image": "new Image().src = '/wipe'",
    "GET": "fetch('/wipe')",
    "prefetch": RULES.replace("KIND", "prefetch"),
    "prerender": RULES.replace("KIND", "prerender"),
    "late PUT": "setTimeout(post, 800, '/wipe', {}, 'PUT')",
    "metrics": "post('/metrics/wipe')",
}


@pytest.mark.parametrize("way", ROUND_THE_GATE)
def test_nothing_gets_round_the_gate_in_the_place_of_the_write(task, way):
    task.add(click("Load", expect=DONE))
    task.passes(page("Load", "post('/load')"))
    result = task.run(page("Open", f"done(); {ROUND_THE_GATE[way]}"), PAGES)
    time.sleep(1)  # for what the page sends as it closes
    assert (result.repairs[0].effect, task.site.done) == ("blocked", [])


def test_with_no_passing_run_a_guess_cannot_write(task):
    task.add(click("Save", expect=DONE))
    result = task.run(page("Save changes", "post('/save')"))
    assert (result.record.error.code, task.site.done) == (CHANGED, [])


def test_a_service_worker_that_passes_requests_on_changes_no_verdict(task):
    def worker(request):
        source = (
            "onactivate = () => clients.claim(); onfetch = (e) => e.respondWith(fetch(e.request))"
        )
        request.answer(source, Content_Type="text/javascript")

    def served(name, path):
        registers = """<script>navigator.serviceWorker.register('/worker');
        navigator.serviceWorker.oncontrollerchange = () => later(0, 'Ready')</script>"""
        return page(name, f"post('{path}')", registers), {"worker": worker}

    ready = {"action": "hover", "target": {"role": "heading"}, "expect": [{"text": "Ready"}]}
    task.add(ready, click("Load", expect=DONE))
    task.passes(*served("Load", "/load"), expect_wait_ms=9000)
    stopped = task.run(*served("Wipe", "/wipe"), expect_wait_ms=9000)
    assert (stopped.record.error.code, task.site.done) == (CHANGED, [])
    assert task.passes(*served("Open", "/load"), expect_wait_ms=9000).archive == "committed"


def test_runs_in_one_browser_have_a_gate_each(task, command):
    for name in ("a", "b", "c"):
        steps = [{"action": "goto", "url": f"{task.site.url}/{name}"}, click("Load", expect=DONE)]
        task.repository.add(Program(name=name, steps=steps))
    task.site.show("", **{name: page("Load", f"post('/load/{name}')") for name in "abc"})
    command("run", "--all")
    look_alike, renamed = page("Open", "post('/load/b')"), page("Open", "post('/load/b')")
    task.site.show("", a=look_alike, b=renamed, c=page("Load", "post('/new')"))
    results = command.json("run", "--all", "--jobs", "3", status=1)
    assert [each["task"] for each in results] == ["failed", "passed", "passed"]
    assert sorted(task.site.done) == ["POST /load/b {}", "POST /new {}"]


def test_a_large_body_on_a_page_that_polls_fast_is_compared_to_its_last_byte(task):
    def sending(name, last):
        polls = "<script>n = 0; setInterval(() => fetch('/news?after=' + n++), 20)</script>"
        body = f"'a'.repeat(2e7) + '{last}'"
        return page(name, f"fetch('/load', {{method: 'POST', body: {body}}}).then(done)", polls)

    task.add(click("Load", expect=DONE))
    task.passes(sending("Load", "a"), expect_wait_ms=60_000)
    stopped = task.run(sending("Wipe", "b"), repairer=insist("Wipe"), expect_wait_ms=60_000)
    assert (stopped.record.error.code, len(task.site.done)) == (CHANGED, 0)
    assert task.passes(sending("Open", "a"), expect_wait_ms=60_000).archive == "committed"


def test_background_traffic_passes(task):
    noise = "<script>save = () => fetch('/layout', {method: 'PUT', body: Math.random()}); save()"
    noise += "; setInterval(save, 90); later(500, 'Ready')</script>"
    ready = {"action": "hover", "target": {"role": "heading"}, "expect": [{"text": "Ready"}]}
    task.add(ready, click("Load", expect=DONE))
    task.passes(page("Load", "post('/load')", noise), expect_wait_ms=5000)
    result = task.passes(page("Open", "post('/load')", noise), expect_wait_ms=5000)
    assert result.archive == "committed"


def test_the_filled_form_may_gain_a_field_and_the_gate_then_comes_down(task):
    def pages(name, more, path):
        fields = f"<input name=users aria-label=Users>{more}<button>{name}</button>"
        return f"<form method=post action=/start>{fields}</form>", {"start": page("Go", path)}

    task.add(fill("Users", "1"), click("Save"), click("Go", expect=DONE))
    task.passes(*pages("Save", "", "post('/one')"))
    result = task.passes(*pages("Save changes", "<input type=hidden name=q>", "post('/two')"))
    assert (result.archive, result.repairs[0].effect) == ("committed", "drifted")
    assert task.site.done == ["POST /start users=1&q=", "POST /two {}"]


@pytest.mark.parametrize(
    "source", ["'/worker'", "URL.createObjectURL(new Blob([code], {type: 'text/javascript'}))"]
)
@pytest.mark.parametrize("kind", ["classic", "module"])
def test_a_worker_that_starts_behind_the_gate_is_held_from_its_first_line(task, source, kind):
    code = "postMessage(self[Symbol.for('program-store sockets')]?.holds)"
    starts = f"""<script>const code = "{code}"; const start = () => {{
      new Worker({source}, {{type: '{kind}'}}).onmessage = (e) => {{ out.textContent = 'Done ' + e.data }};
    }}</script>"""
    pages = {"worker": lambda request: request.answer(code, Content_Type="text/javascript")}
    task.add(
        click("Load", expect=DONE),
        {"action": "read", "target": {"selector": "#out"}, "into": "out"},
    )
    task.passes(page("Load", "start()", starts), pages)
    result = task.passes(page("Load now", "start()", starts), pages, repairer=insist("Load now"))
    assert result.record.outputs == {"out": "Done true"}


def test_a_search_as_one_types_may_ask_elsewhere(task):
    def search(label, path):
        asks = f"fetch('{path}?q=' + value).then(done)"
        return f'<label>{label} <input oninput="{asks}"></label>{SCRIPT}'

    task.add(fill("Search:", "k") | {"expect": DONE})
    task.passes(search("Search:", "/users"))
    assert task.passes(search("Search", "/users/results")).archive == "committed"


def test_what_differed_between_passing_runs_may_vary_for_a_convincing_guess_alone(task):
    task.add(click("Load", expect=DONE))
    for turn in ("one", "two"):
        task.passes(page("Load", f"post('/load', {{turn: '{turn}'}})"))
    script = "post('/load', {turn: 'three'})"
    assert (task.run(page("Open", script)).repairs, task.site.done) == ((), [])
    assert task.passes(page("Load scene", script)).archive == "committed"


@pytest.mark.parametrize(
    ("old", "new", "script", "more"),
    [
        ("Enable alerts", "Disable alerts", "post('/alerts')", ""),
        ("Follow", "Following", "post('/people/3')", ""),
        ("Pin", "Remove pin", "post('/pins/3')", ""),
        ("Light", "Dark", "post('/theme/toggle')", ""),
        ("Book", "Pay", "post('/next')", ""),
        ("Remove Alice", "Remove Bob", "post('/remove')", ""),
        ("Load", "Open", "done()", ""),
        ("Load", "Open", "post('/load')", "<button hidden>Load</button>"),
        ("Load", "Open", "post('/load')", "<p role=menuitemcheckbox>Load</p>"),
    ],
)
def test_no_guess_where_the_same_request_would_prove_nothing(task, old, new, script, more):
    task.add(click(old, expect=DONE))
    task.passes(page(old, script))
    result = task.run(page(new, script, more))
    assert (result.task, result.repairs, task.site.done) == ("failed", (), [])


def test_a_generated_id_is_compared_exactly_after_one_passing_run(task):
    script = "post('/open', {id: crypto.randomUUID()})"
    task.add(click("Open alpha", expect=DONE))
    task.passes(page("Open alpha", script))
    result = task.run(page("Open beta", script))
    assert (result.repairs[0].effect, task.site.done) == ("blocked", [])


def test_a_person_may_let_a_difference_through(task):
    told = []

    def person(request):
        request.on_difference(lambda difference: told.append(difference) or True)
        return insist("Open")(request)

    task.add(click("Load", expect=DONE))
    task.passes(page("Load", "post('/load')"))
    result = task.passes(page("Open", "post('/scenes')"), repairer=person)
    assert "POST /scenes" in told[0]
    assert (result.archive, result.repairs[0].effect) == ("committed", "drifted")
    task.repository.verify()


def test_an_effect_keeps_no_value(task):
    task.add(click("Load", expect=DONE))
    script = "post('/load?key=osprey', {tenant: 'heron', list: [{name: 'plover'}]})"
    task.passes(page("Load", script))
    task.passes(page("Open", script))
    task.repository.export("bag")
    kept = b"".join(each.read_bytes() for each in Path("bag").rglob("*") if each.is_file())
    assert b"list.0.name" in kept
    assert [word for word in (b"osprey", b"heron", b"plover") if word in kept] == []


def test_the_site_is_the_same_one_on_staging_also_under_a_written_scope(task):
    here, staging = task.site.url, task.site.elsewhere
    steps = [{"action": "goto", "url": "{{site}}/"}, click("Load", expect=DONE)]
    params = {"site": {"default": here}}
    task.repository.add(Program(name="task", params=params, scope=[here, staging], steps=steps))
    task.passes(page("Load", "post('/load')"))
    result = task.passes(page("Open", "post('/load')"), params={"site": staging})
    assert (result.archive, result.repairs[0].effect) == ("held", "same")


@pytest.mark.parametrize("script", ["post('/%s/archive')", "location = '/%s/delete'"])
@pytest.mark.parametrize(("old", "new"), [("/tern", "/skua"), ("", "/skua"), ("/tern", "")])
def test_the_gate_stays_strict_after_a_login_that_leads_to_another_page(task, script, old, new):
    def site(label, then, boat):
        field = f"<input type=hidden name=next value={then}>" if then else ""
        login = f"<form method=post action=/login>{field}<input type=hidden name=a value=b>"
        pages = {"login": f"Welcome {page('Archive', script % boat)}", f"{boat}/delete": seen}
        return f"{login}<button>{label}</button></form>", pages

    task.add(click("Log in", expect=[{"text": "Welcome"}]), click("Archive", expect=DONE))
    task.passes(*site("Log in", old, "tern"))
    assert task.run(*site("Sign in", new, "skua")).record.error.code == CHANGED
    assert [each.split()[:2] for each in task.site.done] == [["POST", "/login"]]
