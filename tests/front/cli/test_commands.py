import csv
import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import pytest

from store.files.formats._writer import as_yaml
from tests.browser.test_running import SAVE
from tests.builders import DONE, click, fill, fill_with_a_past, program, repair
from tests.conftest import QUICK_FLAGS


def on(site, *steps, **fields):
    return program(
        *steps, **fields | {"params": {"site": {"default": site.url}} | fields.get("params", {})}
    )


def test_the_main_job(command, site):
    Path("note.yaml").write_text(as_yaml(on(site)))
    assert "Stored note@1" in command("add", "note.yaml", "--reason", "first").stdout
    site.show(SAVE)
    assert 'ok   2. click button "Save"' in command("run", "note", *QUICK_FLAGS).stdout
    site.show(SAVE.replace(">Save", ">Save changes"))
    result = command.json("run", "note", "--actor", "nightly", *QUICK_FLAGS)
    wanted = {"task": "passed", "archive": "committed", "error": None, "last_dispatched_step": 1}
    assert result.items() >= wanted.items()
    assert [(v["kind"], v["actor"]) for v in command.json("log", "note")][1] == (
        "repair",
        "nightly",
    )
    head = command.json("show", "note")
    assert (
        head["previous_definition"]
        == command.json("show", "note@1")["definition"]
        != head["definition"]
    )
    assert '+ {"role": "button", "name": "Save changes"}' in command("diff", "note").stdout
    assert 'before the action, text "Done": false' in command("runs", result["run_id"]).stdout
    old = command.json("run", "note@1", *QUICK_FLAGS, status=1)
    assert (old["error"]["code"], old["repairs"]) == ("PROGRAM_TARGET_NOT_FOUND", [])
    assert "would undo note@2, a repair" in command("add", "note.yaml", status=2).stderr
    assert command.json("add", "note.yaml", "--force")["version"] == 3
    assert command.json("rollback", "note", "2")["restores"] == 2
    assert command.json("verify")["ok"]


def test_held_repairs_are_approved_or_rejected(command, local):
    local.add(program())
    first, second = (repair(local, name, review=True).repairs[0].id for name in "AB")
    command("reject", first, "--reason", "no")
    assert command.json("approve", second, "--actor", "auditor")["actor"] == "auditor"
    assert [each["status"] for each in command.json("repairs", "note")] == ["rejected", "committed"]


def test_parameters_come_from_flags_a_file_and_the_environment(command, site, local):
    params = {"a": {}, "b": {}, "key": {"secret": True}}
    local.add(on(site, fill("F", "{{a}} {{b}} {{key}}"), params=params))
    site.show("<input aria-label='F' oninput='did(this.value)'>")
    Path("p.yaml").write_text("a: 007\nb: file")
    env = os.environ | {"STORE_PARAM_KEY": "tulip"}
    done = command("run", "note", "--params-file", "p.yaml", "-p", "b=x=y", env=env)
    assert site.done == ["007 x=y tulip"]
    assert "tulip" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "env", "advice"),
    [
        (["run", "noet"], {}, "Did you mean 'note'?"),
        (["run", "note"], {}, "Pass -p who=VALUE"),
        (["run", "note", "-p", "woh=x"], {}, "Did you mean 'who'?"),
        (["run", "note", "-p", "who=x"], {"STORE_BROWSER": "/no/browser"}, "playwright install"),
        (["run", "note", "-p", "who=x", "--storage-state", "none.json"], {}, "storage state"),
        (["run", "note", "--repairer", "nowhere:x"], {}, "MODULE:CALLABLE"),
        (["add", "none.yaml"], {}, "none.yaml: cannot be read"),
        (["show", "note@9"], {}, "versions 1 to 1"),
        (["approve", "0"], {}, "store repairs"),
        (["verify", "--db", "typo.db"], {}, "no store at"),
        (["list", "--db", "mysql://x"], {}, "postgresql://"),
        (["restore", "bag", "--db", "no/folder/x.db"], {}, "Check its folder"),
    ],
)
def test_bad_input_exits_2_and_says_what_to_do(command, local, arguments, env, advice):
    local.add(program(params={"who": {}}).model_copy(update={"scope": ("http://127.0.0.1:1",)}))
    done = command(*arguments, "--json", status=2, env=os.environ | env)
    assert advice in done.stderr
    assert advice in json.loads(done.stdout)["error"]["message"]
    assert local.verify() == 1


def test_text_stays_text_on_a_terminal_and_in_a_spreadsheet(command, local):
    local.add(program(), reason="=1+1 [red]\x1b[2J")
    assert r"=1+1 [red]\x1b[2J" in command("log", "note").stdout
    rows = list(csv.reader(io.StringIO(command("log", "note", "--csv").stdout)))
    assert rows[1][rows[0].index("reason")] == r"'=1+1 [red]\x1b[2J"


def test_every_report_prints_one_json_value(command, local):
    fill_with_a_past(local)
    lines = [
        "list",
        "log",
        "runs",
        "repairs --status held --since 2020-01-01",
        "blame note",
        "diff note 1 2",
    ]
    for line in [
        *lines,
        "unstable",
        "show note --as-of 2999-01-01",
        "checkpoint",
        "prove 3",
        "prune",
        "upgrade",
    ]:
        assert command.json(*line.split())
        assert command(*line.split()).stdout.strip()


def test_the_schema_accepts_a_program_and_refuses_an_unknown_key(command):
    validator = jsonschema.Draft202012Validator(command.json("schema"))
    assert validator.is_valid(program().plain())
    assert not validator.is_valid(program().plain() | {"stesp": []})


@pytest.mark.parametrize("name", ["log", "show"])
def test_reading_imports_neither_playwright_nor_alembic(local, name):
    local.add(program())
    line = [sys.executable, "-X", "importtime", "-m", "store", name, "note"]
    imported = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "sqlalchemy" in imported
    assert "playwright" not in imported
    assert "alembic" not in imported


def descendants(pid):
    children = [
        int(c)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for c in task.read_text().split()
    ]
    return [each for child in children for each in (child, *descendants(child))]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def midway(command, site, local):
    """A run that has clicked a guess, and waits for a condition that never comes."""
    local.add(on(site, click("Save", expect=[{"text": "Never"}])))
    site.show(SAVE + "Never")
    command("run", "note")
    site.show(SAVE.replace(">Save", ">Save changes"))
    line = [*command.line, "run", "note", "--json", "--lookup-wait", "0", "--expect-wait", "100000"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        wait_until(lambda: site.done)
        family = descendants(process.pid)
        yield process, family
        process.kill()
    wait_until(lambda: not any(map(alive, family)), 20)


@pytest.mark.parametrize("blow", ["ctrl-c", "terminate", "browser crash"])
def test_a_stopped_run_leaves_a_record_and_no_process(midway, local, blow):
    process, family = midway
    if blow == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    elif blow == "terminate":
        process.terminate()
    else:
        os.kill(family[1], signal.SIGKILL)
    result = json.loads(process.communicate(timeout=60)[0])
    code = "PROGRAM_ACTION_FAILED" if blow == "browser crash" else "PROGRAM_INTERRUPTED"
    assert (process.returncode, result["error"]["code"], result["last_dispatched_step"]) == (
        1,
        code,
        1,
    )
    assert [each.status for each in local.runs()[-1].repairs] == ["failed"]


def test_a_killed_run_is_recovered_as_interrupted(midway, command, local):
    assert command.json("recover")["stored"] == [], "a live run is left alone"
    midway[0].kill()
    midway[0].wait()
    assert "interrupted" in command("recover").stdout
    _, run = local.runs()
    assert (run.record.last_dispatched_step, run.repairs[0].new_target.name) == (1, "Save changes")
    local.verify()


def test_rule_10_a_pass_that_could_not_be_stored_exits_3_and_is_recovered_once(
    command, site, local
):
    local.add(on(site, click("Save", expect=DONE)))
    site.show(SAVE)
    command("run", "note")
    site.show(SAVE.replace(">Save", ">Save changes"))
    other = sqlite3.connect("store.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    result = command.json("run", "note", *QUICK_FLAGS, status=3)
    other.close()
    assert (result["task"], result["archive"], result["archive_error"]["code"]) == (
        "passed",
        "failed",
        "STORE_LOCKED",
    )
    (journal,) = Path("store.db.runs").glob("*.jsonl")
    content = journal.read_bytes()
    for _ in range(2):
        command("recover")
        journal.write_bytes(content)  # as if the process had died before it removed the file
    assert (len(local.runs()), local.get("note").version, site.done) == (2, 2, ["save"])


@pytest.mark.parametrize(
    ("extra", "module", "arguments"),
    [
        ("web", "uvicorn", ["serve"]),
        ("mcp", "mcp", ["mcp"]),
        ("worker", "procrastinate", ["worker"]),
        ("model", "pydantic_ai", ["run", "note", "--repairer", "model:test"]),
        ("postgres", "psycopg", ["list", "--db", "postgresql://127.0.0.1/absent"]),
    ],
)
def test_a_command_whose_extra_is_missing_names_it(command, extra, module, arguments):
    start = f"import sys; sys.modules[{module!r}] = None; import store.__main__"
    command.line = (sys.executable, "-c", start)
    assert f"program-store[{extra}]" in command(*arguments, status=2).stderr
