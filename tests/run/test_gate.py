"""Rule 13 in the run loop, on a driver with a gate and no browser."""

import pytest

from store import Decline, NotDispatched, RunOptions, run_program
from store.front.tasks import Attendant, execute
from store.front.wording import stopped
from tests.builders import DONE, click, program, refused
from tests.gate.builders import request
from tests.run.fake_driver import FakeDriver, GatedDriver, Proposes, control

KEEP, BURN, NEXT = (request(f"/cards/{word}") for word in ("keep", "burn", "next"))
CHANGED = "PROGRAM_REPAIR_EFFECT_CHANGED"
WAITS = {"lookup_wait_ms": 0, "max_lookup_wait_ms": 60, "expect_wait_ms": 0}


@pytest.fixture
def run(local, monkeypatch):
    monkeypatch.setattr("store.run.timing.LINGER_SECONDS", 0)
    monkeypatch.setattr("store.run.timing.WRITE_SECONDS", 0)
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


def test_the_gate_stays_strict_after_an_unsure_guess_and_a_stop_says_what_had_gone_through(
    run, local
):
    two_steps = local.add(program(click("Save", expect=DONE), click("Next"))).definition
    run(Save=[KEEP], Next=[NEXT])
    result, driver = run(Proposes("X", unsure=True), X=[KEEP], Next=[BURN])
    assert (result.record.error.code, driver.left) == (CHANGED, [KEEP])
    assert "Already sent: POST /cards/keep (step 2)" in stopped(result.record, two_steps).written
    assert not driver.may_leave(NEXT)


def test_what_a_step_sent_follows_it_through_edits_of_other_steps(run, local):
    run(Save=[KEEP])
    local.add(program(click("Help"), click("Save", expect=DONE)))
    assert run(Proposes("X"), Help=[], X=[KEEP])[0].repairs[0].effect == "same"


def test_a_crash_in_mending_is_on_record(local, caplog):
    def crashes(session, search):
        raise KeyError("oops")

    local.add(program())
    options = RunOptions(repairer=lambda request: Decline(), **WAITS)
    result = execute(local, "note", options, driver=FakeDriver(), attendant=Attendant(loop=crashes))
    assert result.record.error.code == "PROGRAM_TARGET_NOT_FOUND"
    assert "KeyError: 'oops'" in result.record.error.message
    assert "KeyError" in caplog.text


@pytest.mark.parametrize(("sent", "task"), [(1, "failed"), (2, "passed"), (3, "failed")])
def test_a_write_is_due_exactly_as_often_as_it_came(run, sent, task):
    run(Save=[KEEP, KEEP])
    result, driver = run(Proposes("X"), X=[KEEP] * sent)
    assert (result.task, driver.left) == (task, [KEEP] * min(sent, 2))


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


def test_the_gate_only_watches_again_once_a_convincing_guess_is_proved(run, local):
    local.add(program(click("Save", expect=DONE), click("Next")))
    run(Save=[KEEP], Next=[NEXT])
    result, driver = run(Proposes("X"), X=[KEEP], Next=[BURN])
    assert (result.archive, driver.left) == ("committed", [KEEP, BURN])


def test_after_a_guess_a_later_write_that_never_leaves_fails_the_run(run, local):
    local.add(program(click("Save", expect=DONE), click("Next")))
    run(Save=[KEEP], Next=[NEXT])
    result, _ = run(Proposes("X"), X=[KEEP], Next=[])
    assert "did not send POST /cards/next" in result.record.error.message
    assert run(Save=[KEEP], Next=[])[0].task == "passed"


@pytest.mark.parametrize("early", [KEEP, request("/cards/keep", {"note": "new"})])
def test_a_write_that_left_before_the_guess_is_used_up(run, local, early):
    local.add(program(click("Ask"), click("Save", expect=[{"text": "DoneDone"}])))
    run(Ask=[], Save=[KEEP])
    result, driver = run(Proposes("X"), Ask=[early], X=[KEEP])
    assert (result.task, driver.left) == ("failed", [early])


def test_an_action_that_did_not_reach_the_page_clears_no_stop(local):
    class Hovering(GatedDriver):
        def act(self, step, ref, **how):
            if ref == "X" and not self.left_alone:
                self.left_alone = not self.may_leave(BURN)
                raise NotDispatched("It is covered.", may_pass=True)
            return super().act(step, ref, **how)

    banner = click("Accept", optional=True)
    local.add(program(banner, click("Save", expect=DONE), click("Next")))
    for name, repairer in (("Save", None), ("X", Proposes("X"))):
        driver = Hovering(control(name), control("Next"), sends={name: [KEEP], "Next": [NEXT]})
        driver.left_alone = False
        result = run_program(local, "note", RunOptions(repairer=repairer, **WAITS), driver=driver)
    assert (result.record.error.code, driver.left) == (CHANGED, [])


def test_a_weak_baseline_proves_no_unsure_guess(run):
    for number in (4, 5):
        run(Save=[request(f"/cards/{number}")])
    result, driver = run(Proposes("X", unsure=True), X=[request("/cards/6")])
    assert (result.record.error.code, driver.acted) == ("PROGRAM_REPAIR_UNVERIFIABLE", [])


def test_a_stop_shows_both_requests_and_the_new_value(run):
    run(Save=[request("/cards/4", {"shelf": "cellar"})])
    result, _ = run(Proposes("X"), X=[request("/v2/cards/4", {"shelf": "bin"})])
    told = 'POST /v2/cards/4 in place of POST /cards/4, but shelf is now "bin"'
    assert told in result.record.error.message
    [shelf] = (each for each in result.record.differences[0].fields if each.name == "shelf")
    assert (shelf.change, shelf.value) == ("changed", "bin")


def test_a_run_that_may_not_repair_cannot_mend():
    with refused("PROGRAM_INVALID"):
        RunOptions(repair=False, mend=True)


def test_a_stop_names_the_first_changes_and_its_record_has_them_all(run):
    run(Save=[request(body={"note": "a"})])
    body = {"note": "a"} | {f"pane_{letter}": "open" for letter in "abcdefghijk"}
    record = run(Proposes("X"), X=[request(body=body)])[0].record
    assert record.error.message.endswith('pane_h with "open"; and 3 more differences.')
    assert len(record.differences[0].fields) == len(body)
