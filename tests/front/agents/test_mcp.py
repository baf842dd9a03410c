"""The SDK's own client, talking to the real command."""

import asyncio
import os

import pytest
from mcp import Client, StdioServerParameters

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
