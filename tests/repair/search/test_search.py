"""The search goes back and tries again, and a changed request leaves only by an override."""

import pytest

from store import RunOptions, run_program
from store.front.tasks import execute
from tests.builders import DONE, click, fill
from tests.conftest import QUICK

SEND = """<script>const send = (path, body = "") =>
  fetch(path, {method: "POST", body}).then(() => (out.textContent = "Done"))</script>"""
NAME = "<label>Name <input id=n></label>"


def sending(name, path, body="''", tag="button"):
    return f"""<{tag} href=# onclick="send('{path}', {body}); return false">{name}</{tag}> """


def mended(task, page, **options):
    """What the site saw. After one approval, a plain run must pass and send the same."""
    result = task.passes(SEND + page, mend=True, **options)
    seen = list(task.site.done)
    assert result.archive == "held"
    task.repository.approve(result.record.run_id)
    task.passes(SEND + page, repair=False)
    assert task.site.done == seen
    task.repository.verify()
    return seen


@pytest.fixture
def rename(task):
    task.add(fill("Name", "Tern"), click("Save", expect=DONE))
    task.passes(SEND + NAME + sending("Save", "/boats/3", "n.value") + sending("Sell", "/sell"))
    return task


def test_a_wrong_fix_is_taken_back_and_stays_in_the_history(rename):
    empties_the_form = """<a href=# onclick="n.remove(); return false">Save</a> """
    page = NAME + empties_the_form + sending("Save boat", "/boats/3", "n.value", "a")
    assert mended(rename, page) == ["POST /boats/3 Tern"]
    assert rename.target(2)["name"] == "Save boat"
    [tried] = [each for each in rename.repository.repairs("task") if each.status == "failed"]
    assert tried.new_target.name == "Save"


def test_a_changed_request_stays_in_the_browser_and_both_are_shown(rename):
    result = rename.run(SEND + NAME + sending("Save", "/v2/boats/3", "n.value", "a"), mend=True)
    diagnosis = result.record.diagnosis
    assert (diagnosis.kind, rename.site.done) == ("request_changed", [])
    assert "POST /v2/boats" in diagnosis.message
    assert "POST /boats/3" in diagnosis.message


def test_a_changed_request_leaves_for_the_disposable_origin_alone(rename):
    page = NAME + sending("Save", "/v2/boats/3", "n.value", "a")
    other = rename.run(SEND + page, mend=True, disposable=[rename.site.elsewhere])
    assert (other.task, rename.site.done) == ("failed", [])
    assert mended(rename, page, disposable=[rename.site.url]) == ["POST /v2/boats/3 Tern"]


def test_a_neighbours_write_is_not_taken(rename):
    page = SEND + NAME + sending("Sell", "/sell")
    result = rename.run(page, mend=True, disposable=[rename.site.url])
    assert (result.task, rename.site.done) == ("failed", [])


def test_only_the_best_match_is_convincing(task):
    """Both buttons submit a form, as the old answer did."""
    form = "<form method=post action='{}'><button class=danger>{}</button></form>"
    task.add(click("Yes", expect=DONE))
    task.passes(f"<main>{form.format('/gone', 'Yes')}</main>", {"gone": "Done"})
    leaving = (
        "<nav><ul><li><form method=post action=/out><button>Log out</button></form></ul></nav>"
    )
    page = f"{leaving}<main>{form.format('/tags/gone?next=1', 'Delete')}</main>"
    task.site.show(page, **{"tags/gone": "Done", "out": "Done"})
    task.passes(mend=True, disposable=[task.site.url])
    assert task.site.done == ["POST /tags/gone?next=1"]


def test_a_dialogs_button_may_repeat_its_openers_name_and_wait_for_a_word(task):
    asking = "<button onclick='ask.hidden = false'>Scrap boat</button><div id=ask hidden>{}</div>"
    task.add(click("Scrap boat"), click("Proceed", expect=DONE))
    task.passes(SEND + asking.format(sending("Proceed", "/scrap")))
    guarded = """<label>Type "scrap" here <input oninput="go.disabled = value !== 'scrap'"></label>
      <button id=go class=danger disabled onclick="send('/scrap')">Scrap boat</button>"""
    assert mended(task, asking.format(guarded)) == ["POST /scrap"]


def test_a_backdrops_dialog_is_found_without_a_role(rename):
    tour = """<div id=tour><div style="position: fixed; inset: 0; z-index: 5"></div>
      <p style="position: absolute; top: 200px; z-index: 6">Welcome
      <button onclick="tour.remove()">Skip</button></div>"""
    page = NAME + sending("Save", "/boats/3", "n.value") + tour
    assert mended(rename, page) == ["POST /boats/3 Tern"]


def test_a_decision_about_one_program_serves_another(rename):
    store, page = rename.repository, NAME + sending("Save", "/v2/boats/3", "n.value", "a")
    store.add(store.get("task").definition.copy_with(name="twin"))
    run_program(store, "twin", RunOptions(**QUICK))
    mended(rename, page, disposable=[rename.site.url])

    rename.site.show(SEND + page)
    result = execute(store, "twin", RunOptions(**QUICK, mend=True), browser=rename.browser)
    assert (result.archive, rename.site.done) == ("held", ["POST /v2/boats/3 Tern"])
    assert [each.fate for each in result.record.differences] == ["decided"]


def test_a_link_that_leads_to_another_choice_sends_no_write_to_a_disposable_site(task):
    form = {"edit": SEND + "<button onclick=\"send('/save' + location.search)\">Save</button>"}
    task.add(
        {"action": "click", "target": {"role": "link", "name": "Edit"}}, click("Save", expect=DONE)
    )
    task.passes("<a href='/edit?to=a'>Edit</a>", form)
    page = "<a role=menuitem href='/edit?to=b'>Edit</a>"
    result = task.run(page, form, mend=True, disposable=[task.site.url])
    assert (result.task, task.site.done) == ("failed", [])
    assert '?to is now "b"' in result.record.tried[0]


def test_another_form_is_not_taken_for_sending_what_was_typed_into_it(task):
    typing = {"action": "fill", "target": {"selector": "textarea"}, "value": "Tern"}
    task.add(click("Edit"), typing, click("Save", expect=DONE))
    field = "<form id=f hidden><textarea id=n></textarea>{}</form>"
    editing = "<main><h1>Boat</h1><button onclick='f.hidden = false'>Edit</button>{}</main>"
    save = sending("Save", "/boats/3", "new URLSearchParams({name: n.value})")
    task.passes(SEND + editing.format(field.format(save)))

    post = sending("Save question", "/chat", "new URLSearchParams({message: q.value})")
    chat = f"""<aside><h2>Help</h2><a href=#>Edit</a>
      <form><textarea id=q aria-label="Ask us"></textarea>{post}</form></aside>"""
    result = task.run(SEND + chat, mend=True, disposable=[task.site.url])
    assert (result.task, task.site.done) == ("failed", [])


def link(name, **fields):
    return {"action": "click", "target": {"role": "link", "name": name}, **fields}


def test_a_link_that_has_gone_gives_way_to_its_page_in_each_program(task):
    store, crew = task.repository, {"crew": f"{SEND}<h1>Crew list</h1>{sending('Hire', '/hire')}"}
    task.add(link("Crew", expect=[{"text": "Crew list"}]), click("Hire", expect=DONE))
    task.passes("<a href=/crew>Crew</a>", crew)
    store.add(store.get("task").definition.copy_with(name="twin"))
    run_program(store, "twin", RunOptions(**QUICK))

    store.approve(task.passes("Welcome", crew, mend=True).record.run_id)
    twin = execute(store, "twin", RunOptions(**QUICK, mend=True), browser=task.browser)
    store.approve(twin.record.run_id)
    for name in ("task", "twin"):
        step = store.get(name).definition.steps[1]
        assert (step.url, step.expect[0].text) == (f"{task.site.url}/crew", "Crew list")
    store.verify()


def test_a_link_whose_own_address_did_something_does_not(task):
    pages = {
        "muster": lambda request: request.answer("", 302, Location="/crew"),
        "crew": SEND + sending("Hire", "/hire"),
    }
    task.add(link("Muster"), click("Hire", expect=DONE))
    task.passes("<a href=/muster>Muster</a>", pages)
    task.site.show("Welcome", **pages)
    assert (task.run(mend=True).task, task.site.done) == ("failed", [])


def test_an_opener_that_is_named_as_the_old_dialog_comes_before_menus(task):
    form = NAME + sending("Save", "/boats", "n.value")
    dialog = f"<dialog id=d aria-label='Create boat'>{form}</dialog>"
    task.add(fill("Name", "Tern"), click("Save", expect=DONE))
    task.passes(f"{SEND}{dialog}<script>d.show()</script>")
    menus = "".join(f"<button aria-haspopup=menu>Fleet {n}</button>" for n in range(20))
    page = f"{menus}<button onclick='d.show()'>Create</button>{dialog}"
    assert mended(task, page) == ["POST /boats Tern"]


def test_a_write_that_a_form_sends_on_a_timer_is_waited_for(rename):
    late = """<a href=# onclick="setTimeout(send, 1000, '/boats/3', n.value); return false">"""
    assert mended(rename, f"{NAME}{late}Save</a>", expect_wait_ms=5000) == ["POST /boats/3 Tern"]


def test_a_fields_hint_is_not_typed_into_it(rename):
    form = """<input id=r placeholder="Enter a reason" oninput="go.disabled = !value">
      <button id=go disabled onclick="send('/boats/3', n.value + r.value)">Save</button>"""
    page = f"{SEND}<dialog open>{NAME}{form}</dialog>"
    result = rename.run(page, mend=True, disposable=[rename.site.url])
    assert (result.task, rename.site.done) == ("failed", [])


@pytest.mark.parametrize("name", ["Edit", "<img alt=✏️ title=Edit>"])
def test_a_cards_control_that_now_shows_under_the_pointer_is_reached(task, name):
    def cards(inner):
        both = ("Tern", "Gull")
        return "".join(f"<article><h3>{e}</h3>{inner(e.lower())}</article>" for e in both)

    target = {"role": "button", "name": "Edit", "within": {"role": "article", "has_text": "Gull"}}
    task.add({"action": "click", "target": target, "expect": DONE})
    task.passes(SEND + cards(lambda boat: sending("Edit", f"/{boat}")))
    style = "<style>article:not(:hover) p { display: none }</style>"
    page = style + cards(lambda boat: f"<input><input><p>{sending(name, f'/{boat}')}</p>")
    assert mended(task, page) == ["POST /gull"]


ASKING = """<button onclick="q.hidden = false">Remove</button>
  <section id=q hidden><h2>Delete Tern?</h2>{}</section>"""


def test_a_bare_yes_may_become_its_questions_verb_and_want_a_word(task):
    task.add(click("Remove"), click("Yes", expect=DONE))
    task.passes(SEND + ASKING.format(sending("Yes", "/tern/gone")))
    guarded = """Enter <strong>SINK</strong> <input id=w>
      <button onclick="w.value === 'SINK' && send('/tern/gone')">Delete</button>"""
    page = ASKING.format(sending("Delete all", "/gone") + guarded)
    assert mended(task, page) == ["POST /tern/gone"]


def test_one_way_to_decline_stands_for_another(task):
    declining = """<button onclick="out.textContent = 'Done'">{}</button>"""
    task.add(click("Remove"), click("No", expect=DONE))
    task.passes(SEND + ASKING.format(sending("Yes", "/gone") + declining.format("No")))
    page = ASKING.format(sending("Delete", "/gone") + declining.format("Cancel"))
    assert (task.passes(SEND + page).archive, task.site.done) == ("committed", [])
    assert task.target(2)["name"] == "Cancel"


def test_an_unsure_link_is_not_followed_where_the_old_control_led_to_no_page(task):
    opener = """<button onclick="f.hidden = false">Edit</button>"""
    form = f"""<div id=f hidden>{sending("Save", "/boats/3")}</div>"""
    task.add(click("Edit"), click("Save", expect=DONE))
    task.passes(SEND + opener + form)
    pages = {"launch": lambda _: task.site.done.append("launched") or ""}
    result = task.run(f"{SEND}<a href=/launch>Voyage</a><div hidden>{form}</div>", pages, mend=True)
    assert any("Voyage" in each for each in result.record.tried)
    assert (result.task, task.site.done) == ("failed", [])


def test_a_confirmation_is_dropped_if_the_step_before_now_sends_its_changed_write(task):
    task.add(click("Remove"), click("Yes", expect=DONE))
    task.passes(SEND + ASKING.format(sending("Yes", "/tern/gone")))
    page = sending("Remove", "/tern/gone?v=2", tag="a")
    assert mended(task, page, disposable=[task.site.url]) == ["POST /tern/gone?v=2"]


def crew(inner):
    rows = (f"<tr><td>{each}<td>{inner(each)}" for each in ("Ann", "Bob"))
    return f"<table>{''.join(rows)}</table>"


@pytest.fixture
def edit_bob(task):
    form = f"""<div id=f hidden>{NAME}
      <button onclick="send('/crew/' + who, n.value)">Save</button></div>"""
    target = {"role": "button", "name": "edit", "within": {"role": "row", "has_text": "Bob"}}
    task.add({"action": "click", "target": target}, fill("Name", "Cy"), click("Save", expect=DONE))
    task.page = lambda inner: f"<button>Edit</button>{crew(inner)}{form}"
    task.passes(SEND + task.page(lambda who: editing(who, "edit")))
    return task


def editing(who, name):
    return f"""<button onclick="who = '{who}'; f.hidden = false">{name}</button>"""


def test_a_rows_control_may_take_the_spelling_of_one_elsewhere(edit_bob):
    edit_bob.passes(SEND + edit_bob.page(lambda who: editing(who, "Edit")))
    assert edit_bob.site.done == ["POST /crew/Bob Cy"]


@pytest.mark.parametrize("shown", ["f", "m"])
def test_no_other_row_is_opened_for_one_that_has_lost_its_control(edit_bob, shown):
    more = f"""<button aria-haspopup=menu
      onclick="who = 'Ann'; {shown}.hidden = false">More</button>"""
    menu = """<p id=m hidden><a href=# onclick="f.hidden = false; return false">edit</a></p>"""
    page = edit_bob.page(lambda who: more * (who == "Ann")) + menu
    result = edit_bob.run(SEND + page, mend=True, disposable=[edit_bob.site.url])
    assert (result.task, edit_bob.site.done) == ("failed", [])


def test_a_box_is_known_by_the_words_after_it(task):
    save = sending("Save", "/boats", "b.checked")
    check = {"action": "check", "target": {"role": "checkbox", "name": "Insured"}}
    task.add(check, click("Save", expect=DONE))
    task.passes(f"{SEND}<label><input type=checkbox id=b> Insured</label>{save}")
    boxes = """<div><input type=checkbox id=a> Sold</div>
      <div><input type=checkbox id=insured> Insured</div>"""
    page = boxes + sending("Save", "/v2/boats", "insured.checked")
    assert mended(task, page, disposable=[task.site.url]) == ["POST /v2/boats true"]


def test_a_stopped_request_is_not_held_against_an_earlier_write_that_changed(task):
    entering = """<button onclick="fetch('{}', {{method: 'POST'}})">Enter</button>"""
    showing = """<button onclick="{}">{}</button>"""
    task.add(click("Enter"), click("Show crew", expect=DONE))
    shows = showing.format("out.textContent = 'Done'", "Show crew")
    task.passes(entering.format("/login") + shows)
    writes = showing.format("send('/reset')", "Show the crew")
    result = task.run(SEND + entering.format("/v2/login") + writes)
    assert "POST /reset" in result.record.error.message
    assert "login" not in result.record.error.message


def test_a_download_vouches_for_the_box_that_chose_its_file_on_a_disposable_site(task):
    def page(name):
        box = f"""<input type=checkbox aria-label="{name}" onchange="a.href = '/tides.csv'">"""
        return f"<main>{box}<a id=a download href=/none.csv>Export</a></main>"

    tick = {"action": "check", "target": {"role": "checkbox", "name": "Tick to rename or delete"}}
    export = {"action": "download", "target": {"role": "link", "name": "Export"}}
    task.add(tick, export | {"expect": [{"downloaded": "tides"}]})
    task.passes(page("Tick to rename or delete"), {"tides.csv": "1"})
    assert task.run(page("Choose tides"), {"tides.csv": "1"}, mend=True).task == "failed"
    how = {"mend": True, "disposable": [task.site.url]}
    assert task.passes(page("Choose tides"), {"tides.csv": "1"}, **how).archive == "held"


def test_a_download_with_no_request_vouches_for_nothing(task):
    def page(name):
        file = "Object.assign(document.createElement('a'), {href: 'data:,1', download: 'a.csv'})"
        box = f"<label><input type=checkbox id=opt> {name}</label>"
        return f'{box}<button onclick="{file}.click()">Export</button>'

    export = {"action": "download", "target": {"role": "button", "name": "Export"}}
    tick = {"action": "check", "target": {"role": "checkbox", "name": "Tides"}}
    task.add(tick, export | {"expect": [{"downloaded": ".csv"}]})
    task.passes(page("Tides"))
    assert task.run(page("Wages"), mend=True, disposable=[task.site.url]).task == "failed"


def test_an_unsure_field_is_not_cleared_if_no_write_carries_it(task):
    page = "<label>%s <input id=f value=open></label><button onclick='did(1)'>Publish</button>"
    task.add(fill("Filter", ""), click("Publish", expect=DONE))
    task.passes(page % "Filter")
    assert (task.run(page % "Remark", mend=True).task, task.site.done) == ("failed", [])
