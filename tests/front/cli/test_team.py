"""Rows, one-time codes, tables, and being told of repairs."""

import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from store import Step
from store.front.cli._main import JOBS, store
from store.program._one_time_codes import Values
from store.program._secrets import Secrets
from tests.builders import DONE, click, fill, program, refused
from tests.conftest import QUICK_FLAGS

ORDER = """<label>Who <input id=w></label>
<button onclick="did(w.value, w.value === 'Bo' ? 'No' : 'Done')">%s</button>"""
KEY = "gezd gnbv gy3t qojq gezd gnbv gy3t qojq"  # that of RFC 6238, as a site would show it
TABLE = """<table aria-label=Stock><tr><th rowspan=2>Item<th colspan=2>Count<tr><th>In<th>Out
<tr><td><b>Lamp</b> shade<td><td><input value=3><tr hidden><td>Gone</table>"""


def ordering(task):
    task.add(fill("Who", "{{who}}"), click("Save", expect=DONE), params={"who": {}})
    task.passes(ORDER % "Save", params={"who": "Cy"})


def test_one_run_for_each_row_and_one_repair_for_all(task, command):
    ordering(task)
    task.site.show(ORDER % "Save changes")
    Path("rows.csv").write_text("who\nAnn\nBo\n\n007\n")
    line = ("run", "task", "--rows", "rows.csv", *QUICK_FLAGS)
    done = command(*line, "--jobs", 3, "--junit", "j.xml", status=1)
    assert done.stdout.endswith(
        "check them on the site: 3.\n2 passed, 1 failed, 0 held, 1 repaired\n"
    )
    assert (sorted(task.site.done), len(task.repository.repairs())) == (["007", "Ann", "Bo"], 1)
    assert ElementTree.parse("j.xml").find(".//failure/..").get("name") == "task, row 3"
    [again] = command.json(*line, "--only-rows", 3, status=1)
    assert (again["row"], again["params"], task.site.done[3:]) == (3, {"who": "Bo"}, ["Bo"])


@pytest.mark.parametrize("last", [",2,", "Total,,", "Bo, ,x"])
def test_every_row_is_checked_before_the_first_runs(task, command, last):
    params = {"who": {"default": "Cy"}, "what": {}, "note": {"default": ""}}
    task.add(click("Save", expect=[{"text": "{{who}}"}]), params=params)
    Path("rows.csv").write_text(f"who,what,note\nAnn,1,\n{last}\n")
    assert "row 3" in command("run", "task", "--rows", "rows.csv", status=2).stderr
    assert task.repository.runs() == []


def test_fail_on_turns_a_held_or_repaired_run_into_a_failure(task, command):
    ordering(task)

    def run(name, *flags, status):
        task.site.show(ORDER % name)
        line = ("run", "--all", "-p", "who=Cy", "--junit", "j.xml", *QUICK_FLAGS, *flags)
        last = command(*line, status=status).stdout.splitlines()[-1]
        case = ElementTree.parse("j.xml").find(".//testcase")
        assert len(case.findall("failure")) == status
        return last, [each.get("name") for each in case.iter("property")]

    held = ("1 passed, 0 failed, 1 held, 0 repaired", ["held"])
    assert (
        run("Store", "--review", status=0)
        == run("Store", "--review", "--fail-on", "held", status=1)
        == held
    )
    assert run("Store", "--fail-on", "repair", status=1)[1] == ["repaired"]
    assert run("Save", "--fail-on", "repair", status=0)[1] == []  # an earlier target


@pytest.mark.parametrize(("now", "code", "wait"), [(59, "287082", 1), (1111111111, "050471", 0)])
def test_a_code_is_that_of_rfc_6238_and_none_is_typed_about_to_expire(monkeypatch, now, code, wait):
    monkeypatch.setattr("time.time", lambda: now)
    secrets = Secrets()
    with_a_code = program(params={"site": {}, "code": {"secret": True, "totp": True}})
    values = Values(with_a_code, {"code": KEY}, secrets)
    assert (values["code"], secrets.remove(f"It is {code}")) == (code, "It is [redacted]")
    assert [values.seconds_to_wait(Step(**fill("Code", text))) for text in ("{{code}}", "1")] == [
        wait,
        0,
    ]


def test_the_site_gets_a_code_and_the_store_neither_it_nor_the_key(task, command, monkeypatch):
    read = {"action": "read", "target": {"role": "table"}, "into": "stock", "as": "rows"}
    task.add(
        fill("Who", "{{code}}"),
        click("Save", expect=DONE),
        read,
        params={"code": {"secret": True, "totp": True}},
    )
    monkeypatch.setenv("STORE_PARAM_CODE", "123456")
    with refused("PROGRAM_PARAM_INVALID"):
        task.run()
    monkeypatch.setenv("STORE_PARAM_CODE", KEY)
    page = (
        ORDER % "Save"
        + "<table><tr><td id=c>-</table><script>w.oninput = () => c.append(w.value)</script>"
    )
    result = task.passes(page)
    assert result.plain()["outputs"] == {"stock": [["-[redacted]"]]}
    Path("script.py").write_text(command("show", "task", "--format", "playwright").stdout)
    subprocess.run([sys.executable, "script.py"], check=True)
    key, now = TOTP(b"12345678901234567890", 6, SHA1(), 30), time.time()
    recent = {key.generate(now - ago).decode() for ago in range(0, 150, 30)}
    assert [code in recent for code in task.site.done] == [True, True]


def test_a_table_is_read_as_rows_whose_columns_line_up(task):
    task.add({"action": "read", "target": {"role": "table"}, "into": "stock", "as": "rows"})
    rows = (("Item", "Count", ""), ("", "In", "Out"), ("Lamp shade", "", "3"))
    assert task.passes(TABLE).stored.record.outputs == {"stock": rows}
    task.add({"action": "read", "target": {"role": "heading"}, "into": "stock", "as": "rows"})
    assert "no table" in task.run("<h1>Stock</h1>").record.error.message
    task.repository.verify()


def test_help_has_every_command_once_and_the_daily_ones_first(command):
    names = " ".join(JOBS.values()).split()
    assert sorted(names) == sorted(store.commands)
    assert command("--help").stdout.partition("Every day:")[2].split()[0] == "run"
