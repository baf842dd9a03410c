"""`store fix` in a real browser. A person's lines are a list, and their hands a function."""

import pytest

from store import RunOptions, erase
from store.front.tasks._fixing import fix
from tests.builders import DONE, click, refused
from tests.conftest import QUICK, QUICK_FLAGS


def button(name, shown="Done", tag="button"):
    return f"""<{tag} href=# onclick="did('{name}', '{shown}')">{name}</{tag}> """


def link(name, shown="Done"):
    return button(name, shown, "a")


@pytest.fixture
def mend(task, monkeypatch):
    def run(page, *lines, pages=None, resume=False, **options):
        task.site.show(page, **pages or {})
        waiting, run.told = list(lines), []

        def read():
            line = waiting.pop(0) if waiting else None
            if callable(line):
                [context] = task.browser.wait(_contexts(task.browser), 10)
                task.browser.wait(line(context.pages[0]), 30)
                return ""
            return line

        chosen = RunOptions(**QUICK | options)
        talk = {"read": read, "tell": run.told.append, "resume": resume}
        return fix(task.repository, "task", chosen, task.browser, **talk)

    return run


async def _contexts(browser):
    return (await browser.chromium()).contexts


def steps(task):
    return [str(step) for step in task.repository.get("task").definition.steps[1:]]


def test_several_changes_and_a_repair_become_one_verified_edit(task, mend):
    task.add(
        click("Add", expect=[{"text": "Added"}]),
        click("Later"),
        click("Log in", expect=[{"text": "Hello"}]),
        click("Order", expect=DONE),
    )
    task.passes(
        button("Add", "Added") + button("Later") + button("Log in", "Hello") + button("Order")
    )
    after = (
        button("Add", "Added")
        + "<p>"
        + link("Later")
        + button("Sign in", "Hello").replace("'Sign in'", "'Log in'")
        + link("Order")
    )
    result = mend(after, "skip", "nonsense", "use 7", "use {role: lnk}", "find ord", "use 1")
    assert task.site.done == ["Add", "Log in", "Order"]
    assert steps(task) == ['click button "Add"', 'click button "Sign in"', 'click link "Order"']
    head = task.repository.get("task")
    assert (head.version, head.kind, head.run_id) == (2, "edit", result.record.run_id)
    assert not head.changes_expect
    assert "Likely: use 1" in mend.told
    assert any("Did you mean 'link'" in line for line in mend.told)
    assert not task.passes(after).repairs
    task.repository.verify()
    erase(task.repository, runs=[head.run_id])
    task.repository.verify()


def test_a_step_that_has_acted_is_never_repeated(task, mend):
    task.add(click("Delete", expect=DONE))
    asks = (
        """<button onclick="did('ask', 'Sure?'); y.hidden = false">Delete</button><p id=y hidden>"""
    )
    result = mend(asks + button("Yes"), "skip", "use {name: Yes}", "find Yes", "insert 1", "allow")
    assert (result.archive, task.site.done) == ("committed", ["ask", "Yes"])
    assert sum("never repeated" in line for line in mend.told) == 2
    assert [len(each.expect) for each in task.repository.get("task").definition.steps] == [0, 0, 1]


@pytest.mark.parametrize("final", [False, True])
def test_a_replaced_condition_is_marked(task, mend, final):
    task.add(click("Save", expect=[] if final else DONE), expect=DONE if final else [])
    mend(button("Save", "Stored"), "expect {text: Kept}", "expect {text: Stored}")
    assert 'If the task has worked: expect {text: "Stored"}' in mend.told
    assert (task.site.done, task.repository.get("task").changes_expect) == (["Save"], True)


def test_a_persons_target_is_not_repaired_and_an_unfinished_fix_makes_no_version(task, mend):
    task.add(click("Export"), click("Send", expect=DONE))
    page = link("Export") + button("Log in")
    result = mend(
        page, "use {role: button, name: Sign in}", "use {role: link, name: Export}", "allow", "quit"
    )
    assert (result.task, result.archive, task.site.done) == ("failed", "unchanged", ["Export"])
    assert task.repository.get("task").version == 1
    task.repository.verify()


def test_a_line_cannot_store_a_secret_or_an_undeclared_placeholder(task, mend, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "plum-7-lantern")
    task.add(click("Save", expect=DONE), params={"key": {"secret": True}})
    typed = "insert {action: fill, target: {name: Key}, value: '%s'}"
    result = mend("<input aria-label=Key>", typed % "plum-7-lantern", typed % "{{kye}}")
    assert result.record.edited is None
    assert ["secret" in mend.told[-2], "kye" in mend.told[-1]] == [True, True]


def test_a_person_records_the_missing_steps_and_points_at_a_control(task, mend):
    async def log_in(page):
        await page.get_by_label("User").fill("ann")
        await page.get_by_label("Password").press_sequentially("plum-7-lantern")
        await page.get_by_text("Enter").click()

    async def point(page):
        await page.get_by_text("Keep").click(modifiers=["Alt"])

    task.add(click("Save", expect=DONE), params={"user": {"default": "ann"}})
    fields = "<label>User <input></label><label>Password <input type=password></label>"
    page = fields + button("Enter", "Hello") + link("Keep")
    result = mend(page, "record", log_in, "point", point, "use 1", "allow", headed=True)
    assert (result.archive, task.site.done) == ("committed", ["Enter", "Keep"]), mend.told
    head = task.repository.get("task").definition
    assert [vars(step).get("value") for step in head.steps[1:]] == [
        "{{user}}",
        "{{password}}",
        None,
        None,
    ]
    assert head.params["password"].secret
    assert b"plum" not in result.record.canonical()


def test_the_command_reads_standard_input_and_a_stale_file_cannot_undo_it(task, command, tmp_path):
    task.add(click("Export", expect=DONE))
    task.passes(button("Export"))
    task.site.show(link("Export"))
    (tmp_path / "task.yaml").write_text(command("show", "task", "--format", "yaml").stdout)
    command("fix", "task", *QUICK_FLAGS, input="", status=1)
    assert command.json("fix", "task", *QUICK_FLAGS, input="use 1\n")["archive"] == "committed"
    assert "store fix" in command("add", "task.yaml", status=2).stderr
    command("pull", "task.yaml")
    assert "already has" in command("add", "task.yaml").stdout


def test_a_choice_that_sends_another_request_leaves_only_on_allow(task, mend):
    task.add(click("Export", expect=DONE))
    task.passes(button("Export"))
    page = link("Export").replace("did('Export'", "did('Wipe'")
    assert (mend(page, "use 1", "no").task, task.site.done) == ("failed", [])
    assert "store fix task --resume" in mend.told[-1]
    assert (mend(page, "use 1", "allow").archive, task.site.done) == ("committed", ["Wipe"])


def test_a_fix_on_review_is_held(task, mend):
    task.add(click("Export", expect=DONE))
    task.passes(button("Export"))
    assert mend(link("Export"), "use 1", review=True).archive == "held"


def test_an_unfinished_fix_goes_on_from_its_moves(task, mend):
    task.add(click("Export", expect=DONE))
    task.passes(button("Export"))
    page = link("Export", "Exported")
    assert mend(page, "use 1", "quit").task == "failed"
    assert mend(page, "expect {text: Exported}", resume=True).archive == "committed"
    assert (steps(task), task.site.done) == (['click link "Export"'], ["Export"])
    with refused("PROGRAM_INVALID"):
        mend(page, resume=True)


def test_a_step_is_replaced_and_a_move_is_undone(task, mend):
    task.add(click("Export", expect=DONE))
    task.passes(button("Export"))
    moved = f"replace {{action: goto, url: '{task.site.url}/new'}}"
    pages = {"new": button("Export")}
    assert mend("Moved", "skip", "undo", "back 1", moved, pages=pages).archive == "committed"
    assert task.repository.get("task").definition.steps[0].url.endswith("/new")
    assert steps(task) == ['click button "Export"']


def test_an_inserted_key_waits_for_its_field_in_later_runs(task, mend):
    task.add(click("Add"), expect=DONE)
    task.passes(button("Add"))
    field = "<input id=f aria-label=Title onkeydown=did(1)>"
    page = f"""<button onclick="did('Add', ''); later(1200, '{field}'); this.blur();
      setTimeout(() => f.focus(), 1250)">Add</button>"""
    lines = "insert {action: press, key: Enter}", "allow"
    assert mend(page, *lines, expect_wait_ms=3000, max_lookup_wait_ms=5000).archive == "committed"
    task.passes(page, repair=False)
    assert task.site.done == ["Add", "1"]
