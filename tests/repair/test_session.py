"""What holds for every fix: none fakes a pass, repeats a write, or serves another record."""

import pytest

from store import RunOptions
from store.front.tasks import execute
from tests.builders import DONE, click, fill
from tests.conftest import QUICK
from tests.repair.search.test_search import NAME, SEND, link, mended, sending

MENU = """<button aria-haspopup=menu onclick="m.hidden = false">{}</button>
  <div id=m role=menu hidden>{}</div>"""


def lands_on(path):
    return lambda request: request.answer("", 303, Location=path)


def form(button, action):
    return f"<form method=post action={action}><button>{button}</button></form>"


@pytest.mark.parametrize("expects_at_once", [True, False])
def test_no_goto_comes_between_a_write_and_its_conditions(task, expects_at_once):
    thanks = [{"text": "Receipt"}]
    steps = [click("Order", expect=thanks)] if expects_at_once else [click("Order"), click("Print")]
    task.add(*steps, expect=thanks)
    pages = {"receipt": "Receipt <button>Print</button>", "sorry": "Out of stock"}
    task.passes(form("Order", "/order"), pages | {"order": lands_on("/receipt")})
    result = task.run(form("Order", "/order"), pages | {"order": lands_on("/sorry")}, mend=True)
    assert (result.task, task.site.done) == ("failed", ["POST /order"])


@pytest.mark.parametrize(
    ("landing", "result"), [("Hello", "passed"), (form("Sign in", "/session"), "failed")]
)
def test_a_login_may_land_elsewhere_unless_it_is_asked_for_again(task, landing, result):
    task.add(click("Sign in", expect=[{"text": "Fleet"}]))
    pages = {"fleet": "Fleet", "start": landing}
    task.passes(form("Sign in", "/session"), pages | {"session": lands_on("/fleet")})
    pages |= {"session": lands_on("/start")}
    assert task.run(form("Sign in", "/session"), pages, mend=True).task == result


def test_a_goto_to_a_page_that_is_gone_satisfies_no_condition(task):
    task.add(link("Crew", expect=[{"url": "/crew"}]))
    task.passes("<a href=/crew>Crew</a>", {"crew": "Crew"})
    gone = {"crew": lambda request: request.answer("Not here", 404)}
    assert task.run("Welcome", gone, mend=True).task == "failed"


def test_nothing_is_fixed_after_the_site_has_refused_a_write(task):
    quietly = """<button onclick="fetch('/draft', {method: 'POST'})">Keep</button>"""
    task.add(click("Keep"), click("Save", expect=DONE))
    task.passes(SEND + quietly + sending("Save", "/save"))
    refusing = {"draft": lambda request: request.answer("", 500)}
    result = task.run(SEND + quietly + sending("Save", "/save", tag="a"), refusing, mend=True)
    assert (result.task, task.site.done) == ("failed", ["POST /draft"])


@pytest.mark.parametrize("button", ["I agree", "Accept", "OK"])
def test_no_cover_is_dismissed_by_a_click_that_writes(task, button):
    task.add(click("Save", expect=DONE))
    task.passes(SEND + sending("Save", "/save"))
    terms = f"""<div role=dialog style="position: fixed; inset: 0; background: white">New terms
      <button onclick="fetch('/terms', {{method: 'POST'}}); parentNode.remove()">{button}</button>
      </div>"""
    result = task.run(SEND + sending("Save", "/save") + terms, mend=True)
    assert (result.task, task.site.done) == ("failed", [])


def test_going_back_loads_no_page_again_that_a_link_opened(task):
    def basket(page):
        return {"add": lambda _: task.site.done.append("added") or SEND + NAME + page}

    task.add(link("Add"), fill("Name", "Tern"), click("Save", expect=DONE))
    task.passes("<a href=/add>Add</a>", basket(sending("Save", "/save", "n.value")))
    wrong = """<a href=# onclick="n.remove(); this.remove(); return false">Save</a>"""
    task.run(
        "<a href=/add>Add</a>", basket(wrong + sending("Save it", "/save", "1", "a")), mend=True
    )
    assert task.site.done == ["added"]


@pytest.mark.parametrize("name", ["Help", "Settings"])
def test_no_menu_is_opened_on_the_chance(task, name):
    task.add(click("Save", expect=DONE))
    task.passes(SEND + sending("Save", "/save"))
    result = task.run(SEND + MENU.format(name, "<a href=/about>About</a>"), mend=True)
    assert (result.task, result.record.tried) == ("failed", ())


def test_a_field_that_was_just_filled_is_submitted(task):
    task.add(fill("Name", "Tern", expect=DONE))
    task.passes(NAME.replace("id=n", "oninput=\"out.textContent = 'Done'\""))
    assert (
        mended(task, f"""<form onsubmit="out.textContent = 'Done'; return false">{NAME}</form>""")
        == []
    )
    assert task.repository.get("task").definition.steps[2].key == "Enter"


def test_the_same_control_is_tried_with_another_action(task):
    row = """<div role=treeitem {}="send('/open')">Logbook</div>"""
    task.add({"action": "click", "target": {"role": "treeitem", "name": "Logbook"}, "expect": DONE})
    task.passes(SEND + row.format("onclick"))
    assert mended(task, row.format("ondblclick")) == ["POST /open"]
    assert task.repository.get("task").definition.steps[1].action == "double_click"


def test_a_download_that_now_asks_first_is_confirmed(task, monkeypatch):
    monkeypatch.setattr("store.run.timing.LOAD_MS", 2000)
    file = """<a download=log.txt href="data:,log">{}</a>"""
    task.add(link("Export", expect=[{"downloaded": "log"}]) | {"action": "download"})
    task.passes(file.format("Export"))
    asking = """<a href=# onclick="d.show(); return false">Export</a><dialog id=d>{}</dialog>"""
    mended(task, asking.format(file.format("Export")))
    actions = [each.action for each in task.repository.get("task").definition.steps]
    assert actions == ["goto", "click", "download"]


def test_an_approved_fix_does_not_serve_a_step_that_sends_another_record(task):
    def picks(name):
        return f"""<label><input type=radio name=b onchange="boat = '{name}'">{name}</label>"""

    def add(name):
        tick = {"action": "check", "target": {"role": "radio", "name": name}}
        task.add(tick, click("Moor", expect=DONE), name=name)

    def run(name, page, **options):
        task.site.show(SEND + picks("tern") + picks("gull") + page)
        return execute(task.repository, name, RunOptions(**QUICK, **options), browser=task.browser)

    for name in ("tern", "gull"):
        add(name)
        run(name, sending("Moor", "/moor", "boat"))
    only_the_tern = sending("Moor", "/v2/moor", "'tern'", "a")
    fixed = run("tern", only_the_tern, mend=True, disposable=[task.site.url])
    task.repository.approve(fixed.record.run_id)
    assert (run("gull", only_the_tern, mend=True).task, task.site.done) == ("failed", [])


def test_a_waiting_edit_that_is_not_needed_any_more_is_left_out(task):
    task.add(click("Save", expect=DONE))
    task.passes(SEND + sending("Save", "/save"))
    task.passes(SEND + MENU.format("Actions", sending("Save", "/save")), mend=True)
    result = task.passes(SEND + sending("Save", "/save"), mend=True)
    assert (result.archive, result.record.replayed) == ("unchanged", "")
    assert task.site.done == ["POST /save"]


def test_another_programs_rename_is_tried_without_the_full_wait(task):
    store = task.repository
    task.add(click("Save", expect=DONE))
    store.add(store.get("task").definition.copy_with(name="other"))
    for name in ("task", "other"):
        task.site.show(SEND + sending("Save", "/save"))
        execute(store, name, RunOptions(**QUICK), browser=task.browser)
    task.passes(SEND + sending("Save changes", "/save"))

    # With its full wait, the run would find the old target, which comes later.
    late = "<script>later(15000, `<button onclick='did(1)'>Save</button>`)</script>"
    task.site.show(SEND + sending("Save changes", "/save") + late)
    waits = {"lookup_wait_ms": 30_000, "max_lookup_wait_ms": 30_000}
    result = execute(store, "other", RunOptions(**waits), browser=task.browser)
    assert (result.archive, task.site.done) == ("committed", ["POST /save"])
