"""A batch of rows sends no row twice."""

import csv
import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from store.front.tasks import RowFile, run_row
from store.repository import take_row
from store.run import RunOptions
from tests.builders import DONE, click, fill
from tests.conftest import QUICK_FLAGS
from tests.front.cli.test_commands import on, wait_until

FORM = """<input id=n aria-label=Name><button onclick="did(n.value)">Order</button>"""
RUN = ("run", "note", "--rows", "rows.csv")


@pytest.fixture(autouse=True)
def order(local, site):
    steps = fill("Name", "{{who}}"), click("Order", expect=DONE)
    local.add(on(site, *steps, params={"who": {}}))
    site.show(FORM)


def rows(*names):
    Path("rows.csv").write_text("\n".join(["who", *names]))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP, signal.SIGINT])
def test_a_batch_that_broke_off_goes_on_with_the_rows_that_sent_nothing(command, site, how):
    """The second row has written, and waits for an answer that does not come."""
    rows("ann", "bo", "cy")
    site.show(FORM.replace("n.value", "n.value, n.value === 'bo' ? 'Wait' : 'Done'"))
    line = [*command.line, *RUN, "--expect-wait", "100000"]
    as_at_a_terminal = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # also under nohup
    with subprocess.Popen(line, preexec_fn=as_at_a_terminal) as process:
        wait_until(lambda: site.done == ["ann", "bo"])
        process.send_signal(how)
    site.show(FORM)
    rows("cy", "bo", "ann")  # a row is known by its values
    assert "did not end" in command(*RUN, status=1).stderr
    assert site.done == ["cy"]
    command(*RUN)
    assert site.done == ["cy", "cy", "bo", "ann"]


def test_five_failures_after_a_write_stop_it_and_restart_begins_anew(command, site):
    rows(*"abcdefg")
    site.show(FORM.replace("n.value", "n.value, 'Thanks'"))
    assert "5 rows in a row" in command(*RUN, *QUICK_FLAGS, status=1).stdout
    assert site.done == list("abcde")
    site.show(FORM)
    command(*RUN, "--restart")
    assert site.done == list("abcdefg")


def test_results_have_each_rows_fate_and_no_formula(command, local):
    rows("=1+1", "bo")
    command(*RUN, "--results", "out.csv")
    first, _ = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    run = local.get_run(first.pop("run_id"))
    assert first == {"who": "'=1+1", "row": "2", "task": "passed", "wrote": "yes", "cause": ""}
    assert run.record.row == 2


def killed_at(command, site, name, *flags, **env):
    """That row has written, and waits for an answer that does not come."""
    site.pages["/"] = FORM.replace("n.value", f"n.value, n.value === '{name}' ? 'Wait' : 'Done'")
    line = [*command.line, *RUN, "--expect-wait", "100000", *flags]
    with subprocess.Popen(line, env=os.environ | env) as process:
        wait_until(lambda: name in site.done)
        process.kill()
    site.pages["/"] = FORM


def results(*columns):
    lines = Path("out.csv").read_text(encoding="utf-8-sig").splitlines()
    return [tuple(each[name] for name in columns) for each in csv.DictReader(lines)]


def test_another_file_and_a_colleague_go_on_with_the_same_batch(command, site):
    rows("ann", "bo", "cy", "di")
    killed_at(command, site, "bo", "--results", "out.csv", STORE_JOURNAL="elsewhere")
    assert results("task", "wrote")[:2] == [("passed", "yes"), ("not run", "")]
    assert "1 done, 0 failed before a write" in command("runs").stdout

    rows("ann", "cy", "urgent")
    command(*RUN)
    rows("ann", "bo", "cy", "di")
    command(*RUN, "--actor", "colleague", "--results", "out.csv", status=2)
    assert results("task", "wrote")[1] == ("unknown", "yes")
    command(*RUN, status=2)  # whoever broke off has yet to see it end
    assert site.done == ["ann", "bo", "cy", "urgent", "di"]


def test_rows_that_are_run_again_are_a_batch_too_and_keep_the_other_results(command, site):
    rows("ann", "bo", "cy", "di")
    command(*RUN)
    site.show(FORM)
    killed_at(command, site, "cy", "--only-rows", "3-5")
    command(*RUN, "--only-rows", "3-5", "--results", "out.csv", status=1)
    assert site.done == ["bo", "cy", "di"]
    assert results("task") == [("passed",), ("passed",), ("failed",), ("passed",)]


def test_a_login_is_no_write_of_the_row_and_a_payment_with_a_pin_is(command, site, local):
    steps = click("Log in"), fill("Name", "{{who}}"), click("Pay", expect=DONE)
    local.add(on(site, *steps, params={"who": {}}))
    site.show("""<button onclick="did('login', '')">Log in</button>
      <input aria-label=Name oninput="p.hidden = value === 'bo'">
      <button id=p onclick="did('pin', '')">Pay</button>""")
    rows("ann", "bo")
    command(*RUN, *QUICK_FLAGS, "--no-repair", "--results", "out.csv", status=1)
    assert results("wrote") == [("yes",), ("no",)]


def test_a_run_whose_row_was_taken_over_sends_nothing(local, site, browser):
    rows("ann")
    file = RowFile(local, "note", RunOptions(), Path("rows.csv"), {})
    place = file.join(None, restart=False)[2]
    site.on_request = lambda line: local.write(take_row, place._replace(run_id="first"), "second")
    how = {"run_id": "first", "browser": browser, "number": 2}
    result = run_row(local, "note", file.options_of(2), place, file.columns, **how)
    assert (result.record.error.code, site.done) == ("PROGRAM_CONFLICT", [])


def test_an_erasure_takes_a_rows_values_and_the_row_is_not_sent_again(command, site, local):
    rows("tulip", "bo", "orchid")
    killed_at(command, site, "bo")
    local.close()
    for word in ("tulip", "orchid"):
        command("erase", "--containing", word, "--yes")
        assert not any(
            word.encode() in each.read_bytes()
            for each in Path().glob("store.db*")
            if each.is_file()
        )
    assert "erased" in command(*RUN, status=2).stderr
    assert site.done == ["tulip", "bo"]


def test_results_have_the_separator_of_the_rows_and_numbers_stay(command):
    Path("rows.csv").write_text("who;\n-12,50;\n-1+A1;\n")
    command(*RUN, "--results", "out.csv")
    lines = Path("out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [each.split(";")[0] for each in lines] == ["who", "-12,50", "'-1+A1"]
