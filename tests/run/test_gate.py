"""Rule 13 in the run loop, on a driver with a gate and no browser."""

import pytest

from store import Decline, RunOptions, run_program
from store.front.tasks import execute
from store.front.wording import stopped
from store.run import Mender
from tests.builders import DONE, click, program, refused
from tests.run.fake_driver import FakeDriver, GatedDriver, Proposes, control
from tests.run.gate.builders import request

KEEP, BURN, NEXT = (request(f"/cards/{word}") for word in ("keep", "burn", "next"))
CHANGED = "PROGRAM_REPAIR_EFFECT_CHANGED"
WAITS = {"lookup_wait_ms": 0, "max_lookup_wait_ms": 60, "expect_wait_ms": 0}


@pytest.fixture
def run(local, monkeypatch):
    monkeypatch.setattr("store.run._awaiting._LINGER_SECONDS", 0)
    monkeypatch.setattr("store.run._awaiting._WRITE_SECONDS", 0)
    local.add(program())

    def run(repairer=None, **sends):
        driver = GatedDriver(*map(control, sends), sends=sends)
        result = run_program(local, "note", RunOptions(repairer=repairer, **WAITS), driver=driver)
        local.verify()
        return result, driver

    return run


def test_the_same_request_commits_and_a_healthy_run_holds_nothing(run):
    assert not run(Save=[KEEP])[1].holds_all
    result, driver = run(Proposes("X", unsure=True), X=[KEEP])
    assert (result.archive, result.repairs[0].effect, driver.left) == ("committed", "same", [KEEP])
    assert driver.holds_all


@pytest.mark.parametrize(("old", "new"), [([KEEP], [BURN]), ([KEEP], []), ([], [KEEP])])
def test_another_write_or_none_fails(run, old, new):
    run(Save=old)
    result, driver = run(Proposes("X"), X=new)
    assert (result.record.error.code, result.repairs[0].effect, driver.left) == (
        CHANGED,
        "blocked",
        [],
    )


def test_no_write_without_a_passing_run(run):
    result, driver = run(Proposes("X"), X=[KEEP])
    assert (result.record.error.code, driver.left) == (CHANGED, [])
    result, driver = run(Proposes("Y", unsure=True), Y=[])
    assert (result.record.error.code, driver.acted) == ("PROGRAM_REPAIR_UNVERIFIABLE", [])


def test_a_stopped_guess_is_shown_and_not_tried_again_until_the_version_has_passed(run):
    run(Proposes("X"), X=[KEEP])
    result, driver = run(Proposes("X"), X=[KEEP])
    assert driver.acted == []
    assert "POST /cards/keep" in result.record.diagnosis.message
    run(Save=[KEEP])
    assert run(Proposes("X"), X=[KEEP])[0].archive == "committed"


def test_an_opaque_request_holds_a_convinced_guess_and_allows_no_other(run):
    by_position = [request(body={"fn_index": 0})]
    run(Save=by_position)
    result, driver = run(Proposes("X", unsure=True), X=by_position)
    assert (result.task, driver.acted) == ("failed", [])
    result, _ = run(Proposes("X"), X=by_position)
    assert (result.archive, result.repairs[0].effect) == ("held", "opaque")


def test_the_gate_stays_up_and_a_stop_says_what_had_gone_through(run, local):
    two_steps = local.add(program(click("Save", expect=DONE), click("Next"))).definition
    run(Save=[KEEP], Next=[NEXT])
    result, driver = run(Proposes("X"), X=[KEEP], Next=[BURN])
    assert (result.record.error.code, driver.left) == (CHANGED, [KEEP])
    assert "Already sent: POST /cards/keep (step 2)" in stopped(result.record, two_steps).written
    assert not driver.may_leave(NEXT)


def test_what_a_step_sent_follows_it_through_edits_of_other_steps(run, local):
    run(Save=[KEEP])
    local.add(program(click("Help"), click("Save", expect=DONE)))
    assert run(Proposes("X"), Help=[], X=[KEEP])[0].repairs[0].effect == "same"


def test_a_crash_in_mending_is_on_record(local, caplog):
    class Crashes(Mender):
        def mend(self, stop):
            raise KeyError("oops")

    local.add(program())
    options = RunOptions(repairer=lambda request: Decline(), **WAITS)
    result = execute(local, "note", options, driver=FakeDriver(), mender=Crashes())
    assert result.record.error.code == "PROGRAM_TARGET_NOT_FOUND"
    assert "KeyError: 'oops'" in result.record.error.message
    assert "KeyError" in caplog.text


def test_a_write_is_due_as_often_as_it_came(run):
    run(Save=[KEEP])
    assert run(Proposes("X"), X=[KEEP, KEEP])[1].left == [KEEP]
    run(Save=[KEEP, KEEP])
    assert run(Proposes("Y"), Y=[KEEP] * 3)[0].archive == "committed"


def test_a_write_is_never_due_before_its_step(run, local):
    local.add(program(click("Save", expect=DONE), click("Next")))
    late = request("/cards/next", late=True)
    run(Save=[], Next=[late])
    result, driver = run(Proposes("X"), X=[late], Next=[])
    assert (result.record.error.code, driver.left) == (CHANGED, [])


def test_a_write_that_only_some_runs_sent_is_not_required(run):
    run(Save=[KEEP])
    run(Save=[KEEP, NEXT])
    assert run(Proposes("X"), X=[KEEP])[0].repairs[0].effect == "same"


def test_an_unknown_socket_message_is_dropped_and_holds_the_run(run):
    run(Save=[KEEP])
    message = request("/ws", b"hello", "SEND", source="socket")
    result, driver = run(Proposes("X"), X=[message, KEEP])
    assert (result.archive, driver.left) == ("held", [KEEP])
    assert [each.fate for each in result.record.differences] == ["dropped"]


@pytest.mark.parametrize(("page", "task"), [("", "failed"), ("next page", "passed")])
def test_the_gate_comes_down_once_the_guess_is_proved_and_its_page_has_gone(run, local, page, task):
    local.add(program(click("Save", expect=DONE), click("Next")))
    run(Save=[KEEP], Next=[NEXT])
    result, _ = run(Proposes("X"), X=[KEEP], Next=[request("/other", documents={page})])
    assert result.task == task


def test_a_stop_shows_both_requests_and_the_new_value(run):
    run(Save=[request("/cards/4", {"shelf": "cellar"})])
    result, _ = run(Proposes("X"), X=[request("/v2/cards/4", {"shelf": "bin"})])
    assert str(result.record.differences[0]) == (
        'POST /v2/cards/4 in place of POST /cards/4, but shelf is now "bin"'
    )


def test_a_run_that_may_not_repair_cannot_mend():
    with refused("PROGRAM_INVALID"):
        RunOptions(repair=False, mend=True)
