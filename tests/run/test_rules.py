import json
from pathlib import Path

import pytest

from store import Decline, NotDispatched, ProgramError, RunOptions, run_program
from tests.builders import DONE, SITE, button, click, fill, program, refused
from tests.run.fake_driver import FakeDriver, Proposes, control


@pytest.fixture
def run(local):
    def run(driver, repairer=None, made=None, name="note", **options):
        if made or not local.programs():
            local.add(made or program())
        waits = {"lookup_wait_ms": 0, "max_lookup_wait_ms": 60, "expect_wait_ms": 0}
        return run_program(
            local, name, RunOptions(repairer=repairer, **waits | options), driver=driver
        )

    return run


def assert_stopped(result, driver, code, statuses=("refused",)):
    assert (result.task, result.archive, result.record.error.code) == ("failed", "unchanged", code)
    assert driver.acted == []
    assert tuple(each.status for each in result.repairs) == statuses


def test_rule_1_a_repair_changes_the_target_and_nothing_else(run, local):
    result = run(FakeDriver(control("Store")), Proposes("Store"))
    assert (result.task, result.archive) == ("passed", "committed")
    assert local.get("note").definition == program(click("Store", expect=DONE))
    assert local.get("note").previous_definition == program()


@pytest.mark.parametrize(
    ("element", "fields", "code"),
    [
        pytest.param(control("X", "link"), {}, "ROLE_CHANGED", id="rule_2_role"),
        pytest.param(
            control("X", in_container=False), {}, "CONSTRAINT_LOOSENED", id="rule_2_limit"
        ),
        pytest.param(control("Y"), {}, "STALE_REF", id="rule_3_imagined"),
        pytest.param(
            control("X", href="https://b.example/"), {}, "OUT_OF_SCOPE", id="rule_3_scope"
        ),
        pytest.param(control("X", sensitive="card"), {}, "SENSITIVE", id="rule_3_sensitive"),
        pytest.param(control("X"), {"step_index": 0}, "STEP_MISMATCH", id="rule_4_step"),
        pytest.param(control("X"), {"tab_id": "tab-2"}, "STEP_MISMATCH", id="rule_4_tab"),
        pytest.param(control("X"), {"lookup_wait_ms": 10**9}, "WAIT_TOO_LONG", id="rule_5_wait"),
    ],
)
def test_rule_7_the_engine_refuses_before_it_acts(run, element, fields, code):
    driver = FakeDriver(element)
    assert_stopped(run(driver, Proposes("X", **fields)), driver, f"PROGRAM_REPAIR_{code}")


@pytest.mark.parametrize(
    ("name", "repaired"),
    [
        ("Add ann now", "Add {{who}} now"),
        ("Add anna", None),
        ("Add {{x}} ann", "Add {{'{{'}}x}} {{who}}"),
    ],
)
def test_rule_2_a_placeholder_stays_in_its_field(run, local, name, repaired):
    made = program(click("Invite {{who}}", expect=DONE), params={"who": {"default": "ann"}})
    result = run(driver := FakeDriver(control(name)), Proposes(name), made)
    if repaired:
        assert local.get("note").definition.steps[1].target.name == repaired
    else:
        assert_stopped(result, driver, "PROGRAM_REPAIR_CONSTRAINT_LOOSENED")


def test_rule_2_an_identifying_field_goes_only_if_the_element_lacks_it(run, local):
    made = program({"action": "click", "target": {"name": "A", "test_id": "a"}, "expect": DONE})
    run(FakeDriver(control("B", test_id="b")), Proposes("B"), made)
    assert local.get("note").definition.steps[1].target.plain() == button("B", test_id="b")
    run(FakeDriver(control("C")), Proposes("C"))
    assert local.get("note").definition.steps[1].target.plain() == button("C")


def test_rule_3_an_element_renamed_since_it_was_seen_is_stale(run):
    driver = FakeDriver(control("X"))
    rename = Proposes("X", then=lambda: driver.elements.__setitem__(0, control("Delete", ref="X")))
    assert_stopped(run(driver, rename), driver, "PROGRAM_REPAIR_STALE_REF")


def test_rule_3_the_new_target_must_match_one_element(run):
    driver = FakeDriver(control("X"), control("X", ref="twin"))
    assert_stopped(run(driver, Proposes("X")), driver, "PROGRAM_REPAIR_NOT_UNIQUE")


def test_rule_3_a_twin_is_narrowed_by_its_container(run, local):
    form = {"role": "form", "name": "Profile"}
    driver = FakeDriver(control("Save"), control("Save", ref="mine", containers=[form]))
    run(driver, Proposes("mine"))
    assert driver.acted == ["mine"]
    assert local.get("note").definition.steps[1].target.plain() == button("Save", within=form)


def late(**options):
    driver = FakeDriver(**options)
    driver.on_settle = lambda: driver.elements.__setitem__(slice(None), [control("Save")])
    return driver


def test_rule_5_a_late_target_learns_a_bounded_wait(run, local):
    repairer = Proposes("X")
    result = run(late(), repairer, max_lookup_wait_ms=700)
    assert (result.archive, result.repairs[0].proposer, repairer.requests) == (
        "committed",
        "wait",
        [],
    )
    assert local.get("note").definition.steps[1].target.lookup_wait_ms == 700


def test_rule_5_the_target_itself_outranks_a_guess(run):
    driver = FakeDriver(control("X"))
    run(driver, Proposes("X", then=lambda: driver.elements.append(control("Save"))))
    assert driver.acted == ["Save"]


def test_rule_5_waiting_does_not_cure_ambiguity(run):
    driver = late()
    driver.elements = [control("Save"), control("Save", ref="twin")]
    assert_stopped(run(driver), driver, "PROGRAM_REPAIR_TARGET_UNCHANGED")


def test_rule_5_an_observation_cut_short_is_ambiguity(run):
    driver = FakeDriver()
    driver.cut_short = True
    result = run(driver, lambda request: driver.elements.append(control("Save")))
    assert_stopped(result, driver, "PROGRAM_REPAIR_TARGET_UNCHANGED")


def test_rule_5_the_repairer_is_asked_once(run):
    driver, repairer = (
        FakeDriver(control("Save"), control("Save", ref="b")),
        Proposes("b", lookup_wait_ms=50),
    )
    assert_stopped(run(driver, repairer), driver, "PROGRAM_REPAIR_TARGET_UNCHANGED")
    assert len(repairer.requests) == 1


@pytest.mark.parametrize(
    "error", [None, ProgramError("PROGRAM_ACTION_FAILED", "lost"), OSError("lost")]
)
def test_rule_6_nothing_is_repaired_or_retried_after_dispatch(run, error):
    driver, repairer = FakeDriver(control("Save"), control("X"), shows=""), Proposes("X")

    def fail():
        if error:
            raise error

    driver.on_act = fail
    result = run(driver, repairer)
    assert (result.task, driver.acted, repairer.requests) == ("failed", ["Save"], [])
    assert result.record.last_dispatched_step == 1


def test_rule_6_an_action_that_never_left_is_not_dispatched(run):
    def refuse():
        raise NotDispatched("disabled")

    driver = FakeDriver(control("Save"))
    driver.on_act = refuse
    assert run(driver).record.last_dispatched_step == 0


def test_rule_6_a_repaired_run_repeats_nothing(run):
    driver = FakeDriver(control("Pay"), control("X"))
    run(
        driver,
        Proposes("X"),
        program(click("Pay"), click("Receipt", expect=[{"text": "DoneDone"}])),
    )
    assert driver.acted == ["Pay", "X"]


def test_rule_8_a_repair_is_not_kept_when_a_later_condition_fails(run, local):
    result = run(FakeDriver(control("X")), Proposes("X"), program(expect=[{"text": "Never"}]))
    assert (result.task, result.repairs[0].status) == ("failed", "failed")
    assert local.get("note").version == 1


def test_rule_8_several_repairs_become_one_version(run, local):
    def repairer(request):
        return Proposes(request.target.name + "2")(request)

    run(
        FakeDriver(control("A2"), control("B2")),
        repairer,
        program(click("A"), click("B", expect=[{"text": "DoneDone"}])),
    )
    assert [each.kind for each in local.history("note")] == ["add", "repair"]
    assert [each.status for each in local.repairs()] == ["committed", "committed"]


def test_rule_8_a_run_with_a_moved_scope_is_held(run):
    driver = FakeDriver(control("X", url="https://staging.example/"))
    assert run(driver, Proposes("X"), params={"site": "https://staging.example"}).archive == "held"


def test_rule_8_a_staging_run_inside_a_written_scope_is_held(run):
    staging = "https://staging.example"
    driver, made = FakeDriver(control("X", url=staging)), program(scope=[SITE, staging])
    assert run(driver, Proposes("X"), made, params={"site": staging}).archive == "held"


def test_rule_7_a_repair_is_judged_with_the_output_as_it_stood_at_its_step(run, local):
    read = {"action": "read", "target": button("Id"), "into": "id"}
    driver = FakeDriver(control("Id"), control("View 1", ref="X"), text="Not yet", shows="1")
    driver.on_act = lambda: setattr(driver, "shows", "Done" if "X" in driver.acted else "1")
    made = program(read, click("Open {{id}}"), read, expect=DONE)
    assert run(driver, Proposes("X"), made).archive == "committed"
    assert local.get("note").definition.steps[2].target.name == "View {{id}}"


def test_rule_8_an_empty_condition_stops_the_run_before_it_starts(run):
    made = program(click("Save", expect=[{"text": "{{word}}"}]), params={"word": {}})
    with refused("PROGRAM_PARAM_INVALID"):
        run(FakeDriver(), None, made, params={"word": ""})


@pytest.mark.parametrize(
    ("step", "code"),
    [(click("Save"), "UNVERIFIABLE"), (click("Save", pinned=True, expect=DONE), "PINNED")],
)
def test_rule_9_no_repairer_is_asked_where_the_evidence_cannot_say_no(run, step, code):
    driver, repairer = FakeDriver(control("X")), Proposes("X")
    assert_stopped(run(driver, repairer, program(step)), driver, f"PROGRAM_REPAIR_{code}", ())
    assert repairer.requests == []


def test_rule_9_a_pinned_step_still_watches_and_learns_nothing(run):
    class Slow(FakeDriver):
        def find(self, target, action):
            found, self.elements = super().find(target, action), [control("Save")]
            return found

    result = run(Slow(), None, program(click("Save", pinned=True, expect=DONE)))
    assert (result.task, result.repairs) == ("passed", ())


def test_rule_9_a_held_run_leaves_no_fingerprint_for_its_guess(run, local):
    run(FakeDriver(control("Save", id="real")))
    assert run(FakeDriver(control("X"), text="Done"), Proposes("X")).archive == "held"
    assert local.start("note").fingerprints[1].element.id == "real"


def test_rule_10_the_task_and_the_archive_are_reported_apart(run, local):
    driver = FakeDriver(control("X"))
    driver.on_act = lambda: local.add(program(description="edited meanwhile"))
    result = run(driver, Proposes("X"))
    assert (result.task, result.archive, result.repairs[0].status) == (
        "passed",
        "conflict",
        "conflict",
    )


def test_rule_10_a_database_that_fails_does_not_fail_the_task(run, local, monkeypatch):
    def fail(*_, **__):
        raise ProgramError("STORE_UNAVAILABLE", "The disk is full.")

    monkeypatch.setattr(local, "archive", fail)
    result = run(FakeDriver(control("X")), Proposes("X"))
    assert (result.task, result.archive, local.runs()) == ("passed", "failed", [])


@pytest.mark.parametrize("undo", ["reject", "rollback"])
def test_rule_11_an_undone_target_is_not_tried_again_until_its_step_is_edited(run, local, undo):
    first = run(FakeDriver(control("X")), Proposes("X"), review=undo == "reject")
    local.reject(first.repairs[0].id) if undo == "reject" else local.rollback("note")
    driver = FakeDriver(control("X"))
    assert_stopped(run(driver, Proposes("X")), driver, "PROGRAM_REPAIR_REJECTED")
    edited = run(driver, Proposes("X"), program(description="edited"))
    assert_stopped(edited, driver, "PROGRAM_REPAIR_REJECTED")
    assert run(driver, Proposes("X"), program(click("Keep", expect=DONE))).archive == "committed"


def test_rule_11_a_rejected_element_is_not_tried_under_a_narrower_target(run, local):
    form = {"role": "form", "name": "F"}
    first = run(
        FakeDriver(control("X", containers=[form]), control("X", ref="b")),
        Proposes("X"),
        review=True,
    )
    local.reject(first.repairs[0].id)
    driver = FakeDriver(control("X", containers=[form]))
    assert_stopped(run(driver, Proposes("X")), driver, "PROGRAM_REPAIR_REJECTED")


def test_rule_12_a_secret_reaches_neither_the_repairer_nor_the_record(run, local, monkeypatch):
    monkeypatch.setenv("STORE_PARAM_KEY", "hunter&2")
    made = program(
        fill("Key", "{{key}}"), click("Save", expect=DONE), params={"key": {"secret": True}}
    )
    driver = FakeDriver(
        control("Key", "textbox", nearby="hunter%262"), control("Use hunter&2", ref="X")
    )
    result = run(driver, repairer := Proposes("X"), made)
    assert result.record.error.code == "PROGRAM_REPAIR_SENSITIVE"
    assert "hunter" not in repr(repairer.requests) + repr(local.runs()) + json.dumps(result.plain())
    assert "tulip" not in repr(result.record.steps)
    with refused("PROGRAM_PARAM_INVALID"):
        run(driver, params={"key": "x"})


def test_a_guess_is_in_the_journal_before_it_is_clicked(run):
    driver, seen = FakeDriver(control("X")), []
    driver.on_act = lambda: seen.extend(
        p.read_text() for p in Path("store.db.runs").glob("*.jsonl")
    )
    run(driver, Proposes("X"))
    events = [json.loads(line) for line in seen[0].rstrip().splitlines()]
    [guessed] = [each["guess"] for each in events if each["event"] == "guessed"]
    assert guessed["attempt"]["new_target"]["name"] == "X"
    assert not list(Path("store.db.runs").iterdir())


def test_an_optional_step_is_skipped_and_never_repaired(run):
    made = program(click("Accept", optional=True), click("Save", expect=DONE))
    result = run(driver := FakeDriver(control("X"), control("Save")), Proposes("X"), made)
    assert (driver.acted, result.record.steps[1].status) == (["Save"], "skipped")


@pytest.mark.parametrize("options", [{"repair": False}, {"name": "note@1"}])
def test_an_opt_out_is_respected(run, options):
    driver = FakeDriver(control("X"))
    assert_stopped(run(driver, Proposes("X"), **options), driver, "PROGRAM_TARGET_NOT_FOUND", ())


def test_propose_only_stops_before_the_action(run):
    driver = FakeDriver(control("X"))
    result = run(driver, Proposes("X"), propose_only=True)
    assert_stopped(result, driver, "PROGRAM_REPAIR_PROPOSED")
    assert result.repairs[0].new_target.name == "X"


@pytest.mark.parametrize(
    ("repairer", "reason"),
    [
        (lambda request: Decline(reasons=["unsure"]), "unsure"),
        (lambda request: None, "proposed nothing"),
        (lambda request: 1 / 0, "ZeroDivisionError"),
        (lambda request: "#save", "returned a str"),
    ],
)
def test_a_repairer_that_declines_or_fails_is_a_clean_stop(run, local, repairer, reason):
    driver = FakeDriver(control("Saved"))
    result = run(driver, repairer)
    assert_stopped(result, driver, "PROGRAM_TARGET_NOT_FOUND", ())
    assert 'Nearest: button "Saved"' in result.record.error.message
    assert reason in local.runs()[0].record.declines[0].decline.reasons[0]


def test_a_fingerprint_survives_an_edit_elsewhere_but_not_one_of_its_own_step(run, local):
    run(FakeDriver(control("Save", id="real")))
    local.add(program(expect=DONE))
    assert 1 in local.start("note").fingerprints
    local.add(program(click("Other", expect=DONE)))
    assert 1 not in local.start("note").fingerprints
