"""A batch of rows sends no row twice."""

import csv
import os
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
    rows("cy", "bo", "ann")
    assert "not sent again: 2-3" in command(*RUN, status=1).stderr
    assert "--restart" in command(*RUN, status=2).stderr
    assert site.done == ["cy"]
    command(*RUN, "--restart")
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


def test_another_file_is_refused_and_a_colleague_resumes_without_one(command, site):
    rows("ann", "bo", "cy")
    killed_at(command, site, "bo", "--results", "out.csv", STORE_JOURNAL="elsewhere")
    assert results("task", "wrote") == [("passed", "yes"), ("unknown",) * 2, ("not run", "no")]
    assert "1 done, 1 unknown, 1 not begun. It is unfinished." in command("runs").stdout

    rows("ann", "cy", "urgent")
    assert "store run note --resume" in command(*RUN, status=2).stderr
    told = command.json("run", "note", "--resume", "--results", "out.csv", status=2)
    assert [each["state"] for each in told] == ["done", "unknown", "done"]
    assert results("who", "task") == [("ann", "passed"), ("bo", "unknown"), ("cy", "passed")]
    assert site.done == ["ann", "bo", "cy"]
    assert [each["status"] for each in command.json("runs", "--batches")] == ["ended"]


def test_rows_that_are_run_again_are_a_batch_too_and_keep_the_other_results(command, site):
    rows("ann", "bo", "cy", "di")
    command(*RUN)
    site.show(FORM)
    killed_at(command, site, "cy", "--only-rows", "3-5")
    command(*RUN, "--only-rows", "3-5", "--results", "out.csv", status=1)
    assert site.done == ["bo", "cy", "di"]
    assert results("task") == [("passed",), ("passed",), ("failed",), ("passed",)]


def test_only_a_login_is_no_write_of_the_row(command, site, local, monkeypatch):
    """Ann's payment has only a PIN. Bo has no button to pay. A draft is made before any value."""
    monkeypatch.setenv("STORE_PARAM_PIN", "tulip-77")
    params = {"who": {}, "pin": {"secret": True}}
    login = fill("PIN", "{{pin}}"), click("Log in")
    paying = fill("Name", "{{who}}"), click("Pay", expect=DONE)
    site.show("""<input id=k aria-label=PIN><button onclick="did('draft', '')">Draft</button>
      <script>const send = () => fetch('/', {method: 'POST', body: new URLSearchParams({k: k.value})})</script>
      <button onclick="send()">Log in</button>
      <input aria-label=Name oninput="p.hidden = value === 'bo'"><button id=p onclick="send()">Pay</button>""")
    rows("ann", "bo")
    for first, wrote_for_bo in ((login, "no"), ((*login, click("Draft")), "yes")):
        local.add(on(site, *first, *paying, params=params))
        command(*RUN, *QUICK_FLAGS, "--no-repair", "--restart", "--results", "out.csv", status=1)
        assert results("wrote") == [("yes",), (wrote_for_bo,)]


def test_a_token_in_a_row_is_sent_and_not_stored(command, site, local):
    link = "https://notes.example/invite?token=Wq7xT2tulip"
    rows("bo", link)
    killed_at(command, site, "bo")
    assert "--rows FILE" in command("run", "note", "--resume", status=2).stderr
    [batch] = command.json("runs", "--batches")
    command(*RUN, "--resume", status=1)
    assert site.done == ["bo", link]
    command("export", "bag")
    assert "token=" in command("runs", batch["batch"]).stdout
    assert not any(b"tulip" in each.read_bytes() for each in Path("bag").rglob("*.jsonl"))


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


def test_a_range_of_rows_may_span_an_empty_line(command, site):
    rows("ann", "", "bo", "cy")
    assert "There is no row 3" in command(*RUN, "--only-rows", "2-3", status=2).stderr
    told = command(*RUN, "--only-rows", "2-4").stdout
    assert site.done == ["ann", "bo"]
    assert "These rows were not chosen, and have not run in this batch: 5." in told


def test_a_row_that_a_get_form_saved_is_not_resumed(command, site):
    site.show("<form action=/save><input name=n aria-label=Name><button>Order</button></form>")
    saved = []
    site.pages["/save"] = lambda request: saved.append(request.path) or "Thanks"
    rows("ann")
    assert "failed after a write" in command(*RUN, *QUICK_FLAGS, status=1).stdout
    command("run", "note", "--resume", status=1)
    assert saved == ["/save?n=ann"]


def test_an_interrupted_command_names_the_rows_that_it_has_not_sent_again(command, site):
    rows("ann", "bo", "cy")
    command(*RUN)
    site.show(FORM.replace("n.value", "n.value, 'Wait'"))
    line = [*command.line, *RUN, "--only-rows", "2-4", "--results", "out.csv"]
    with subprocess.Popen([*line, "--expect-wait", "100000"], stdout=subprocess.PIPE) as process:
        wait_until(lambda: site.done == ["ann"])
        process.send_signal(signal.SIGINT)
        told = process.communicate()[0].decode()
    assert "have not been sent again yet: 3-4." in told
    assert "To finish the batch: store run note --resume --results out.csv" in told


def test_a_secret_in_a_cell_is_in_no_result(command, local, site, monkeypatch):
    steps = fill("Name", "{{pin}}"), fill("Name", "{{who}}"), click("Order", expect=DONE)
    local.add(on(site, *steps, params={"who": {}, "pin": {"secret": True}}))
    monkeypatch.setenv("STORE_PARAM_PIN", "tulip-4711")
    rows("ann tulip-4711")
    told = command(*RUN, "--results", "out.csv", "--json").stdout
    assert site.done == ["ann tulip-4711"]
    assert "tulip" not in told + Path("out.csv").read_text(encoding="utf-8")


def test_advice_is_a_whole_command_that_repeats_no_row(command, site):
    rows("https://notes.example/?id=1", "https://notes.example/?id=2")
    site.show(
        FORM.replace("<input", "<input oninput=\"b.hidden = value.endsWith('2')\"").replace(
            "<button", "<button id=b"
        )
    )
    told = command(*RUN, "--only-rows", "2-3", "--no-repair", *QUICK_FLAGS, status=1).stdout
    assert "before any write: store run note --rows rows.csv --resume\n" in told
    assert "first: store run note --rows rows.csv --only-rows 3\n" in told
    site.show(FORM)
    command(*RUN, "--resume")
    assert site.done == ["https://notes.example/?id=2"]
