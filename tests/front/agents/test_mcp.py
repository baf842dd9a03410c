"""The SDK's own client, talking to the real command."""

import asyncio
import base64
import os
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from mcp import Client, StdioServerParameters

from store.front.agents import _paused
from tests.browser.test_running import SAVE
from tests.builders import DONE, click, fill, program, repair
from tests.conftest import QUICK_FLAGS
from tests.front.cli.test_commands import on, wait_until


@pytest.fixture
def talk(command):
    """Runs `story(call)`. A call gives the tool's result, or the text of its error."""

    async def talk(story, flags):
        arguments = [*command.line[1:], "mcp", *QUICK_FLAGS, *flags]
        server = StdioServerParameters(
            command=command.line[0], args=arguments, env=dict(os.environ)
        )
        async with Client(server) as client:

            async def call(tool, /, **given):
                result = await client.call_tool(tool, given)
                return result.content[0].text if result.is_error else result.structured_content

            await story(call)

    return lambda story, *flags: asyncio.run(talk(story, flags))


def ref_of(paused, name):
    return next(each["ref"] for each in paused["observation"]["elements"] if each["name"] == name)


def test_an_agent_adds_a_program_and_repairs_it_under_the_rules(talk, site):
    site.show(SAVE)

    async def story(call):
        assert (await call("add_program", definition=on(site).plain()))["version"] == 1
        await call("run_program", name="note")
        site.show(SAVE.replace(">Save", ">Squirrel away") + "<a href='/' onclick='did(1)'>Save</a>")
        for name, state in (("Save", "refused"), ("Squirrel away", "committed")):
            paused = await call("run_program", name="note", repairer="agent")
            assert (paused["state"], paused["step_index"], site.done) == ("paused", 1, [])
            result = await call("answer_repair", run_id=paused["run_id"], ref=ref_of(paused, name))
            assert [(r["status"], r["proposer"]) for r in result["repairs"]] == [(state, "agent")]
        assert "PROGRAM_UNKNOWN" in await call("answer_repair", run_id=paused["run_id"])
        versions = (await call("get_history", name="note"))["versions"]
        assert [each["kind"] for each in versions] == ["add", "repair"]
        assert (await call("get_program", name="note@1"))["definition"] == on(site).plain()
        assert (await call("list_programs"))["programs"][0]["last_task"] == "passed"
        assert len((await call("list_repairs"))["repairs"]) == 2

    talk(story)
    assert site.done == ["save"]


def test_an_answer_that_comes_too_late_is_not_acted_on(talk, local, site):
    local.add(on(site))
    site.show(SAVE.replace(">Save", ">Keep"))

    async def story(call):
        paused = await call("run_program", name="note", repairer="agent")
        await asyncio.sleep(1.5)
        result = await call("answer_repair", run_id=paused["run_id"], ref=ref_of(paused, "Keep"))
        assert "no answer in 0.2 s" in result["error"]["message"]

    talk(story, "--repair-timeout", "0.2")
    assert site.done == []


def test_a_cancelled_call_stops_its_run(talk, local, site):
    local.add(on(site, click("Look"), click("Buy", expect=DONE)))
    site.show("""<button onclick="did(`look`, ``);
        later(7000, '<button onclick=did(1)>Buy</button>')">Look</button>""")

    async def story(call):
        running = asyncio.ensure_future(call("run_program", name="note"))
        await asyncio.to_thread(wait_until, lambda: site.done)
        running.cancel()
        await asyncio.to_thread(wait_until, local.runs)

    talk(story, "--lookup-wait", "30000")
    assert (local.runs()[0].record.error.code, site.done) == ("PROGRAM_INTERRUPTED", ["look"])


@pytest.mark.parametrize("allowed", [False, True])
def test_an_agent_needs_a_permission_for_each_power(talk, local, site, allowed):
    site.show(SAVE)
    local.add(program())
    local.add(program(name="open", params={"site": {}}))
    held = repair(local, "Store", review=True).repairs[0].id
    secret = program(fill("Key", "{{key}}"), name="a", params={"key": {"secret": True}})
    upload = program({"action": "upload", "target": {"name": "File"}, "file": "~/key"}, name="b")
    deeds = [
        ("approve", "review_repair", {"id": held, "decision": "approve", "reason": "same"}),
        ("edit", "add_program", {"definition": program(click("Go", expect=DONE)).plain()}),
        ("secrets", "add_program", {"definition": secret.canonical().decode()}),
        ("secrets", "add_program", {"definition": upload.plain()}),
        ("scope", "run_program", {"name": "open", "params": {"site": site.url}}),
        ("scope", "run_program", {"name": "note@1", "params": {"site": site.url}}),
    ]
    size = local.verify()

    async def story(call):
        for permission, tool, given in deeds:
            result = await call(tool, **given)
            assert isinstance(result, dict) if allowed else f"--allow {permission}" in result, (
                result
            )

    talk(story, *(f"--allow={deed[0]}" for deed in deeds if allowed))
    assert (local.verify() > size, bool(site.done)) == (allowed, allowed)


MOVED = """<button aria-haspopup=menu onclick="menu.hidden = false">Actions</button>
<div id=menu role=menu hidden><div role=menuitem onclick="did('%s')">Save</div></div>"""


@pytest.fixture
def moved(local, site, command):
    """The program has passed, and then its button goes into a menu."""
    local.add(on(site))
    site.show(SAVE + "<button>Actions</button>")
    command("run", "note")
    site.show(MOVED % "save")


def test_an_agents_fix_is_held_and_names_the_agent(talk, local, site, moved):
    async def story(call):
        stop = await call("fix_program", name="note", agent="helper 1")
        assert (stop["step_number"], stop["scene"]["title"]) == (2, "Test site")
        move = partial(call, "fix_step", run_id=stop["run_id"])
        assert "fix_step" in await call("answer_repair", run_id=stop["run_id"])
        [opener] = (await move(move="find", text="Actions"))["controls"]
        stop = await move(move="insert", control=opener["control"])
        assert stop["likely"] == 'use menuitem "Save"'
        result = await move(move="likely")
        assert (result["archive"], result["agent"]) == ("held", "helper 1")
        given = {"id": result["run_id"], "decision": "approve", "reason": "mine"}
        assert "Only a person" in await call("review_repair", **given)

    talk(story, "--allow", "approve")
    assert (site.done, local.get("note").version) == (["save"], 1)
    local.approve(local.held()[0].record.run_id)
    local.verify()


@pytest.mark.parametrize("is_disposable", [False, True])
def test_an_agent_sends_another_request_only_on_the_owners_word(talk, site, moved, is_disposable):
    site.show(MOVED % "wipe")

    async def story(call):
        stop = await call("fix_program", name="note", agent="helper")
        move = partial(call, "fix_step", run_id=stop["run_id"])
        await move(move="insert", target={"role": "button", "name": "Actions"})
        told = await move(move="use", target={"role": "menuitem", "name": "Save"})
        if is_disposable:
            assert (told["archive"], told["differences"][0]["fate"]) == ("held", "disposable")
        else:
            assert "wipe" in " ".join(told["stopped_request"])
            assert "Input should be" in await move(move="allow")
            assert (await move(move="quit"))["task"] == "failed"

    talk(story, *["--disposable", site.url] * is_disposable)
    assert site.done == ["wipe"] * is_disposable


def test_an_agent_changes_no_condition_and_undoes_no_rejection(talk, local, site, moved, command):
    local.reject(command.json("run", "note", "--mend", *QUICK_FLAGS)["run_id"], actor="bo")
    site.show(MOVED % "save")
    refusals = {
        "bo rejected it": click("Actions"),
        "Only a person": click("Print", expect=DONE),
        "--allow secrets": {"action": "upload", "target": {"name": "File"}, "file": "~/key"},
    }

    async def story(call):
        stop = await call("fix_program", name="note", agent="helper")
        assert stop["likely"] is None
        for cause, step in refusals.items():
            told = await call("fix_step", run_id=stop["run_id"], move="insert", step=step)
            assert cause in told["notes"][0]

    talk(story)
    assert site.done == []


def test_a_fix_that_is_abandoned_ends_with_its_record(talk, local, moved):
    async def story(call):
        await call("fix_program", name="note", agent="helper")
        await asyncio.to_thread(wait_until, lambda: len(local.runs()) == 2)

    talk(story, "--repair-timeout", "0.2")
    record = local.runs()[-1].record
    assert (record.error.code, record.agent) == ("PROGRAM_TARGET_NOT_FOUND", "helper")


def test_an_agent_can_ask_for_a_screenshot(local, moved, command):
    async def story():
        arguments = [*command.line[1:], "mcp", *QUICK_FLAGS]
        server = StdioServerParameters(
            command=command.line[0], args=arguments, env=dict(os.environ)
        )
        async with Client(server) as client:
            stop = await client.call_tool("fix_program", {"name": "note", "agent": "helper"})
            move = {"run_id": stop.structured_content["run_id"], "move": "screenshot"}
            return (await client.call_tool("fix_step", move)).content

    _, picture = asyncio.run(story())
    assert base64.b64decode(picture.data).startswith(b"\x89PNG")


def test_a_call_answers_while_its_run_goes_on_and_the_result_can_be_asked_for(monkeypatch):
    monkeypatch.setattr(_paused, "_ANSWER_SECONDS", 0.1)
    _paused.CANCELLED.set(threading.Event())
    may_end, run = threading.Event(), _paused.PausedRun(seconds=60)

    def slow():
        may_end.wait()
        return SimpleNamespace(plain=lambda: {"task": "passed"})

    assert run.start(slow) == {"state": "running", "run_id": run.id, "next": "Call wait_for_run."}
    monkeypatch.setattr(_paused, "_ANSWER_SECONDS", 60)
    may_end.set()
    assert run.next() == {"state": "finished", "task": "passed"}


def test_the_review_says_how_often_an_edit_has_passed_by_replay(moved, command):
    for _ in range(3):
        command("run", "note", "--mend", *QUICK_FLAGS)
    assert [each["replays"] for each in command.json("held")] == [2]
