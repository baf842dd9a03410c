"""Runs that must not pass, and some that must not stop, with no guess involved."""

import time

import pytest

from tests.builders import DONE, click, fill

AT_ONCE = """<button onclick="out.textContent = 'Done'; save()">Save</button>
  <script>const post = () => fetch('/save', {method: 'POST'}); const save = %s</script>"""


def answers(*statuses):
    left = list(statuses)

    def answer(request):
        time.sleep(0.2)
        request.answer("", left.pop(0))

    return {"save": answer}


@pytest.mark.parametrize(
    ("before", "now", "result"),
    [(200, 500, "failed"), (200, 409, "failed"), (409, 409, "passed"), (None, 500, "failed")],
)
def test_a_write_that_the_site_refuses_fails_the_run(task, before, now, result):
    task.add(click("Save", expect=DONE))
    if before:
        task.passes(AT_ONCE % "post", answers(before))
    record = task.run(AT_ONCE % "post", answers(now)).record
    assert record.task == result
    assert result == "passed" or (record.diagnosis.kind, str(now) in record.error.message) == (
        "site_error",
        True,
    )


def test_a_write_that_is_accepted_on_the_pages_second_try_passes(task):
    task.add(click("Save", expect=DONE))
    page = AT_ONCE % "async () => (await post()).ok || post()"
    task.passes(page, answers(200))
    task.passes(page, answers(401, 200))


def sending(script, name="Save"):
    """A button that shows success whatever the site answers."""
    return f"""<script>const post = (path, body) => fetch(path, {{method: 'POST', body}})</script>
      <button onclick="(async () => {{ {script}; out.textContent = 'Done' }})()">{name}</button>"""


@pytest.mark.parametrize(
    ("before", "now", "statuses"),
    [
        ("await post('/save', 'a'); await post('/save', 'b')", None, [409, 200]),
        ("await post('/save')", "await post('/track'); await post('/save')", [409]),
        ("await post('/save?id=1')", "await post('/save?id=2')", [403]),
        ("await post('/keep')", "await post('/save')", [403]),
    ],
)
def test_no_other_write_makes_up_for_one_that_is_refused(task, before, now, statuses):
    task.add(click("Save", expect=DONE))
    task.passes(sending(before), answers(200, 200))
    assert (
        str(statuses[0])
        in task.run(sending(now or before), answers(*statuses)).record.error.message
    )


def test_a_write_is_refused_by_a_redirect_to_the_login_page(task):
    task.add(click("Save", expect=DONE))
    task.passes(sending("await post('/save')"))
    bounced = {"save": lambda request: request.answer("", 302, Location="/login?next=/")}
    assert "login page" in task.run(sending("await post('/save')"), bounced).record.error.message


def test_a_write_that_a_page_sends_as_it_loads_can_be_refused(task):
    page = "<script>fetch('/save', {method: 'POST'}).then(() => out.textContent = 'Done')</script>"
    task.add(expect=DONE)
    task.passes(page, answers(200))
    assert task.run(page, answers(500)).task == "failed"


def test_a_third_partys_error_fails_no_run_whose_own_write_was_accepted(task):
    page = sending("await post('ELSEWHERE/save').catch(() => 0); await post('/keep')")
    task.add(click("Save", expect=DONE))
    task.passes(page, answers(200))
    task.passes(page, answers(503))


def test_writes_at_an_even_pace_are_no_poll_if_an_action_starts_them(task):
    pause = "await new Promise((go) => setTimeout(go, 350))"
    remind = f"for (const n of '%s') {{ await post('/remind', n); {pause} }}"
    task.add(click("Save", expect=[{"text": "Done", "wait_ms": 20_000}]))
    task.passes(sending(remind % "12345"))
    refused = {"remind": answers(200, 200, 200, 200, 500)["save"]}
    assert task.run(sending(remind % "12345"), refused).task == "failed"
    assert task.run(sending(remind % "123", "Save changes")).task == "failed"


def test_a_guessed_field_is_in_doubt_until_its_value_has_left_for_the_last_time(task):
    page = """<label>{} <input id=t name=body oninput="did(value, '')"></label>
      <button onclick="did(JSON.stringify({{text: t.value, to: '{}'}}))">Send</button>"""
    task.add(fill("Internal note", "Difficult"), click("Send", expect=DONE))
    task.passes(page.format("Internal note", "staff"))
    assert task.run(page.format("Reply", "all")).task == "failed"
    assert "all" not in "".join(task.site.done)


def table(*columns):
    heads = "".join(f"<th>{each}" for each in columns)
    cells = "".join(f"<td><input value={each.split()[0]}>" for each in columns)
    return f"<table><tr>{heads}<tr>{cells}</table>"


SECOND = {"selector": "td:nth-child(2) input"}


@pytest.mark.parametrize(
    "step",
    [
        {"action": "read", "target": SECOND, "into": "berth"},
        {"action": "fill", "target": SECOND, "value": "7"},
        {"action": "read", "target": {"role": "table"}, "into": "rows", "as": "rows"},
    ],
)
@pytest.mark.parametrize(
    ("columns", "result"),
    [
        (["Boat", "Owner", "Berth", "Week 1"], "failed"),
        (["Berth", "Boat", "Week 1"], "failed"),
        (["Boat", "Mooring", "Week 2"], "passed"),
        (["Boat", "Berth", "Week 1", "Owner"], "passed"),
    ],
)
def test_a_column_is_not_taken_for_the_one_that_stood_there(task, step, columns, result):
    task.add(step)
    task.passes(table("Boat", "Berth", "Week 1"))
    assert task.run(table(*columns), repair=False).task == result


@pytest.mark.parametrize("has_a_target", [True, False])
@pytest.mark.parametrize(
    ("buttons", "sent"),
    [
        ("<button value=draft>Keep a draft</button><button value=send>Send</button>", []),
        ("<button value=send>Delete</button>", []),
        ("<button value=send>Send message</button>", ["send"]),
        ("<button value=send>Send</button><button value=draft>Keep a draft</button>", ["send"]),
    ],
)
def test_enter_presses_no_other_default_button(task, has_a_target, buttons, sent):
    form = "<form onsubmit='did(event.submitter.value)'><input aria-label=Text>{}</form>"
    typing = fill("Text", "Hi")
    enter = {"action": "press", "key": "Enter", "expect": DONE}
    task.add(typing, enter | {"target": typing["target"]} if has_a_target else enter)
    task.passes(form.format("<button value=send>Send</button>"))
    assert (task.run(form.format(buttons)).task == "passed", task.site.done) == (bool(sent), sent)


def test_a_field_whose_classes_changed_is_still_its_selectors_field(task):
    task.add({"action": "fill", "target": {"selector": "textarea.wide"}, "value": "Hi"})
    task.passes("<input class=wide><textarea class=wide></textarea>")
    task.passes("<input class=wide><textarea class='grows wide'></textarea>")


def test_a_new_target_rests_on_no_id_that_the_page_makes_up(task):
    page = "<label>Name <input id=field-{}></label><button onclick='did(1)'>Save</button>"
    typing = {"action": "fill", "target": {"selector": "#field-abqe"}, "value": "Hi"}
    task.add(typing, click("Save", expect=DONE))
    task.passes(page.format("abqe"))
    assert task.passes(page.format("ouzi")).archive == "committed"
    assert task.target(1) == {"role": "textbox", "name": "Name"}


def test_a_control_is_not_tried_that_the_passing_run_saw_the_old_one_turn_into(task):
    toggle = """<button onclick="did(1); textContent = 'Quiet'">{}</button>"""
    task.add(click("Loud", expect=DONE))
    task.passes(toggle.format("Loud"))
    result = task.run(toggle.format("Quiet"), mend=True)
    assert (result.task, task.site.done) == ("failed", [])
    assert "toggle" in result.record.diagnosis.message


def test_a_name_that_was_a_parameters_value_is_never_repaired(task):
    task.add(click("{{boat}}", expect=DONE), params={"boat": {}})
    task.passes("<button onclick='did(1)'>Tern</button>", params={"boat": "Tern"})
    result = task.run("<button onclick='did(1)'>Gull Two</button>", params={"boat": "Gull"})
    assert (result.task, task.site.done) == ("failed", [])


def test_a_header_gets_the_one_time_code_and_never_its_key(task, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_CODE", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ")
    task.add(params={"code": {"secret": True, "totp": True}}, headers={"x-code": "{{code}}"})
    seen = []
    task.passes(lambda request: seen.append(request.headers["x-code"]) or "")
    assert seen[0].isdigit() and len(seen[0]) == 6


@pytest.mark.parametrize("navigates", [False, True])
def test_a_new_records_id_is_followed_after_an_unsure_guess(task, navigates):
    numbers = iter(range(41, 99))
    go = "location = '/?id=' + order" if navigates else "out.textContent = 'Made'"
    page = f"""<script>order = new URL(location).searchParams.get('id')</script>
      <button onclick="fetch('/orders', {{method: 'POST'}}).then((r) => r.json())
        .then((made) => {{ order = made.id; {go} }})">%s</button>
      <button onclick="did(order)">Add</button>"""

    def create(request):
        request.answer(f'{{"id": {next(numbers)}}}', Content_Type="application/json")

    made = [{"url": "id="}] if navigates else [{"text": "Made"}]
    task.add(click("Load", expect=made), click("Add", expect=DONE))
    task.passes(page % "Load", {"orders": create})
    assert task.passes(page % "Open", {"orders": create}).archive == "committed"
    assert task.site.done == ["POST /orders", "42"]


def customers(*names, button="Archive"):
    rows = (
        f"<tr><td>{each}<td><button onclick='did({len(each)})'>{button}</button>" for each in names
    )
    return f"<table>{''.join(rows)}</table>"


ARCHIVE = click("Archive", expect=DONE)
ARCHIVE["target"]["within"] = {"role": "row", "has_text": "{{who}}"}


@pytest.mark.parametrize(("name", "sent"), [("Acme Holdings", []), ("Acme (2)", ["8"])])
def test_a_row_that_was_named_in_full_is_not_found_by_a_part(task, name, sent):
    task.add(ARCHIVE, params={"who": {}})
    task.passes(customers("Bolt", "Acme"), params={"who": "Bolt"})
    task.run(customers("Bolt", name), params={"who": "Acme"})
    assert task.site.done == sent


def test_a_guess_that_was_stopped_for_another_record_is_tried_for_the_old_one(task):
    task.add(ARCHIVE, params={"who": {}})
    task.passes(customers("Bolt", "Cog"), params={"who": "Bolt"})
    renamed = customers("Bolt", "Cog", button="Archive customer")
    assert task.run(renamed, params={"who": "Cog"}).task == "failed"
    assert task.passes(renamed, params={"who": "Bolt"}).archive == "committed"


def test_a_write_after_a_new_tab_has_opened_is_still_the_tasks(task):
    opening = "await new Promise((go) => (window.open('/print').onload = go))"
    task.add(click("Save", expect=DONE))
    task.passes(sending(f"{opening}; await post('/save')"))
    assert task.run(sending(opening, "Save changes")).task == "failed"


def test_a_write_that_does_not_carry_a_guessed_checkbox_proves_nothing(task):
    page = """<label><input type=checkbox id=c name={}>{}</label>
      <button onclick="did('line', 'Added')">Add</button><button onclick="did(c.name)">Issue</button>"""
    tick = {"action": "check", "target": {"role": "checkbox", "name": "Send a copy"}}
    task.add(tick, click("Add", expect=[{"text": "Added"}]), click("Issue", expect=DONE))
    task.passes(page.format("copy", "Send a copy"))
    result = task.run(page.format("copy_customer", "Send a copy by email"))
    assert (result.task, task.site.done) == ("failed", ["line"])


def test_a_run_fails_if_its_write_has_lost_the_tasks_value(task):
    page = "<input aria-label=Note id=n><button onclick='did(JSON.stringify({note: %s}))'>Save</button>"
    task.add(fill("Note", "Fragile"), click("Save", expect=DONE))
    task.passes(page % "n.value")
    assert "nothing in note" in task.run(page % '""').record.error.message


def test_a_beacon_to_the_site_can_be_refused(task):
    page = sending("navigator.sendBeacon('/save', 'x')")
    task.add(click("Save", expect=DONE))
    task.passes(page, answers(200))
    assert task.run(page, answers(500)).task == "failed"


@pytest.mark.parametrize("guessed", ["the field", "the tab before it"])
def test_a_write_does_not_prove_the_unsure_guess_by_which_its_value_was_read(task, guessed):
    page = """<button onclick="p.value = '%s'">%s</button><label>%s <input id=p readonly></label>
      <label>Name <input id=n></label><button onclick="did(n.value)">Save</button>"""
    read = {"action": "read", "target": {"role": "textbox", "name": "Payee"}, "into": "who"}
    task.add(click("Owner"), read, fill("Name", "{{who}}"), click("Save", expect=DONE))
    task.passes(page % ("Tern", "Owner", "Payee"))
    names = ("Owner", "Harbour") if guessed == "the field" else ("Harbour", "Payee")
    assert (task.run(page % ("Gull", *names)).task, task.site.done) == ("failed", [])


@pytest.mark.parametrize(
    ("refresh", "sent", "reads"),
    [
        ("/list?v=2", "note", 2),
        ("/list?r=7", "note", 2),
        ("/list?v=2", "burn", 1),
        ("/send", "note", 1),
    ],
)
def test_an_unsure_guess_may_repeat_a_read_of_the_page_once_it_has_written(
    task, refresh, sent, reads
):
    page = """<script>fetch('%s')</script>
      <button onclick="did('%s', ''); fetch('%s').then(() => out.append('Done'))">%s</button>"""
    seen = []
    pages = dict.fromkeys(["list", "send"], lambda request: seen.append(request.path) or "")
    task.add(click("Load", expect=DONE))
    task.passes(page % ("/list", "note", "/list", "Load"), pages)

    seen.clear()
    result = task.run(page % ("/list?v=2", sent, refresh, "Open"), pages)
    assert seen == ["/list?v=2", refresh][:reads]
    assert result.task == ("passed" if reads == 2 else "failed")
    assert ("the gate dropped GET /send" in str(result.record.diagnosis)) == (refresh == "/send")


HEADING = {"action": "read", "target": {"selector": "h2"}, "into": "heading"}


def test_nothing_is_read_from_a_page_whose_refresh_the_gate_dropped(task):
    page = """<h2 id=n>1</h2><button onclick="did('add', '');
      fetch('%s').then(() => n.textContent = 2).finally(() => out.append('Done'))">%s</button>"""
    page += "<input aria-label=Filter>"
    task.add(click("Load", expect=DONE), fill("Filter", "a"), HEADING)
    assert task.passes(page % ("/count", "Load")).record.outputs == {"heading": "2"}
    record = task.run(page % ("/tally", "Open")).record
    assert (record.task, record.outputs) == ("failed", {})
    assert "the gate dropped GET /tally" in record.error.message


def test_nothing_is_read_where_a_logins_new_next_field_has_led(task):
    page = (
        "<form method=post action=/login><input type=hidden name=next value=%s><button>%s</button>"
    )

    def pages(then):
        login = {"login": lambda request: request.answer("", 303, Location=then)}
        return login | {name: f"Welcome <h2>{name}</h2>" for name in ("alpha", "beta")}

    task.add(click("Log in", expect=[{"text": "Welcome"}]), HEADING)
    task.passes(page % ("/alpha", "Log in"), pages("/alpha"))
    record = task.run(page % ("/beta", "Sign in"), pages("/beta")).record
    assert (record.task, record.outputs) == ("failed", {})
    assert "has led to another page" in record.error.message
