"""A batch of rows sends no row twice."""

import csv
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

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
