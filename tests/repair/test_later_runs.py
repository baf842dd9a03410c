"""A fix stays right when it is used again: with other values, on a live site, or by a person."""

from store import Program, RunOptions
from store.front.tasks import execute
from store.front.tasks._fixing import fix
from store.front.tasks._strategies import Row
from tests.builders import DONE, click, fill
from tests.conftest import QUICK
from tests.repair.test_model import SEND, Script

CLOSE = """<button onclick="out.textContent = 'Closed'">Close</button>"""
CLOSED = [{"text": "Closed"}]


def button(name, path, more=""):
    return f"""<button {more} onclick="send('{path}')">{name}</button>"""


def use(**target):
    return {"move": "use", "target": target}


def by_a_person(task, *lines, resume=False):
    typed, options = iter(lines), RunOptions(**QUICK, repairer=lambda _: None)
    talk = {"read": lambda: next(typed, None), "tell": lambda _: None}
    return fix(task.repository, "task", options, task.browser, resume=resume, **talk)


def by_a_model(task, page, *moves, **options):
    """The built-in repairer stays out of it."""
    model = Script(*moves).model
    return task.run(SEND + page, mend=True, agent=model, repairer=lambda _: None, **options)


def test_a_models_target_follows_the_parameter_that_chose_the_record(task):
    def page(name):
        boats = (button(name % e, f"/moor/{e}", f"id={e[0]}") for e in ("Tern", "Gull"))
        return "<label>Search <input></label>" + "".join(boats)

    steps = fill("Search", "{{boat}}"), click("Moor {{boat}}", expect=DONE)
    task.add(*steps, params={"boat": {"default": "Tern"}})
    task.passes(SEND + page("Moor %s"))
    moves = use(selector="#T"), use(role="button", name="Tern: tie up")
    result = by_a_model(task, page("%s: tie up"), *moves, disposable=[task.site.url])
    task.repository.approve(result.record.run_id)

    task.passes(SEND + page("%s: tie up"), params={"boat": "Gull"})
    assert task.site.done == ["POST /moor/Gull"]


def test_a_move_that_needed_a_disposable_site_is_not_replayed_on_a_live_one(task):
    task.add(click("Moor", expect=DONE))
    for id in (3, 4):  # so the request cannot tell which boat it names
        task.passes(SEND + button("Moor", f"/boats/{id}"))
    page, move = button("Moor all others", "/boats/9"), use(role="button", name="Moor all others")
    assert by_a_model(task, page, move, disposable=[task.site.url]).archive == "held"

    assert (task.run(SEND + page, mend=True).task, task.site.done) == ("failed", [])
    assert task.passes(mend=True, disposable=[task.site.url]).record.replayed


def test_resuming_does_not_make_a_models_moves_a_persons(task):
    task.add(click("Save"), click("Close", expect=CLOSED))
    task.passes(SEND + button("Save", "/save") + CLOSE)
    assert by_a_model(task, CLOSE, {"move": "skip"}).task == "failed"
    assert by_a_person(task, "quit", resume=True).task == "failed"


def test_a_searchs_move_is_held_however_often_it_is_resumed(task):
    task.add(click("Save", expect=DONE), click("Close", expect=CLOSED))
    task.passes(SEND + button("Save", "/save") + CLOSE)
    task.run(
        SEND + button("Save", "/save", "role=menuitem") + CLOSE.replace(">Close", ">Zebra"),
        mend=True,
    )
    by_a_person(task, "quit", resume=True)
    result = by_a_person(task, "use {role: button, name: Zebra}", resume=True)
    assert (result.task, result.archive) == ("passed", "held")


def test_an_approved_fix_does_not_open_its_own_record_for_another_program(task):
    def run(name, **options):
        return execute(task.repository, name, RunOptions(**QUICK, **options), browser=task.browser)

    details = "<button onclick=\"out.textContent = 'Done'\">Details</button>"
    task.site.show("", tern=details, gull=details)
    for name, boat in (("task", "tern"), ("other", "gull")):
        goto = {"action": "goto", "url": f"{task.site.url}/{boat}"}
        steps = [goto, click("Details", expect=DONE)]
        task.repository.add(Program.model_validate({"name": name, "steps": steps}))
        run(name)

    task.site.show("", **{"tern/details": "Done"})
    move = f"replace {{action: goto, url: '{task.site.url}/tern/details'}}"
    assert by_a_person(task, move).archive == "committed"
    assert run("other", mend=True).task == "failed"


def test_a_batch_gives_up_on_a_break_that_comes_after_a_fixed_one(task):
    task.add(click("Save", expect=DONE), click("Close", expect=CLOSED))
    task.passes(SEND + button("Save", "/save") + CLOSE)
    task.site.show(SEND + button("Save", "/save", "role=menuitem"))
    script, searched = Script(), set()
    options = RunOptions(**QUICK, mend=True, agent=script.model)
    for number in (1, 2, 3):
        row = Row(number=number, columns=set(), start=lambda _: None, searched=searched)
        execute(task.repository, "task", options, browser=task.browser, row=row)
    assert (len(script.seen), task.site.done) == (1, ["POST /save"] * 2)


def test_a_persons_address_follows_a_short_value_too(task):
    page = SEND + """<button onclick="send('/moor' + location.search)">Moor</button>"""
    opens = {"action": "goto", "url": task.site.url + "/old?boat={{boat}}"}
    task.add(opens, click("Moor", expect=DONE), params={"boat": {"default": "42"}})
    task.site.show("", old=page)
    task.passes()
    task.site.show("", old="Moved", new=page)
    moved = f'replace {{action: goto, url: "{task.site.url}/new?boat=42"}}'
    assert by_a_person(task, "back 2", moved).archive == "committed"

    task.passes(params={"boat": "57"})
    assert task.site.done[-1] == "POST /moor?boat=57"


def test_a_persons_value_and_condition_follow_the_parameter(task):
    def page(field, says):
        done = f"did(b.value, '{says} ' + b.value)"
        return f"""{field}<button onclick="{done}">Moor</button>"""

    steps = fill("Berth", "{{berth}}"), click("Moor", expect=[{"text": "Moored at {{berth}}"}])
    task.add(*steps, params={"berth": {"default": "A1"}})
    task.passes(page("<label>Berth <input id=b></label>", "Moored at"))
    choice = "<select id=b aria-label=Place><option>-<option>A1<option>B2</select>"
    task.site.show(page(choice, "Tied up at"))
    select = "replace {action: select, target: {role: combobox, name: Place}, value: A1}"
    assert by_a_person(task, select, "expect {text: Tied up at A1}").archive == "committed"

    task.passes(params={"berth": "B2"})
    assert task.site.done[-1] == "B2"


def test_nothing_is_built_on_an_approved_fix_that_does_not_fit(task):
    task.add(click("Save", expect=DONE), name="other")
    task.add(click("Save", expect=DONE))
    task.passes(SEND + button("Save", "/save"))
    execute(task.repository, "other", RunOptions(**QUICK), browser=task.browser)
    asking = """<button onclick="confirm('Sure?') && send('/save')">Save</button>"""
    task.repository.approve(task.passes(SEND + asking, mend=True).record.run_id)

    menu = "<button aria-haspopup=menu onclick='m.hidden = false'>More</button>"
    task.site.show(f"{SEND}{menu}<p id=m hidden>{button('Save', '/save', 'role=menuitem')}</p>")
    options = RunOptions(**QUICK, mend=True)
    result = execute(task.repository, "other", options, browser=task.browser)
    assert (result.archive, task.site.done) == ("held", ["POST /save"])
