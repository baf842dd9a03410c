"""Runs that another executor reports: as JSON, or step by step."""

import copy
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from store import LiveElement, Program, ProgramError, Repository, RunRecord, Target, erase
from store.front.cli._main import store as group
from store.program import MAX_BYTES, report_from
from tests.builders import DONE, SITE, button, click, fill, program, refused, repaired

KEEP = Target(role="button", name="Keep")
SEEN = LiveElement(role="button", name="Keep", url=SITE + "/")
REPAIR = {"target": button("Keep"), "element": SEEN.plain(), "matches": 1, "before": [False, True]}
REPORT = {
    "program": "note",
    "version": 1,
    "steps": [{"passed": True}, {"passed": True, "expect": [True], "repair": REPAIR}],
    "expect": [True],
}


@pytest.fixture
def store(local):
    local.add(program(expect=[{"title": "Notes"}]))
    return local


def with_step(**changes):
    return REPORT | {"steps": [{"passed": True}, REPORT["steps"][1] | changes]}


def with_repair(**changes):
    return with_step(repair=REPAIR | changes)


def submit(report, *options):
    content = report if isinstance(report, bytes) else json.dumps(report).encode()
    return CliRunner().invoke(group, ["submit", "-", *options], content, catch_exceptions=False)


def test_a_reported_repair_is_committed_and_verifies(repository):
    repository.add(program(expect=[{"title": "Notes"}]))
    run = repository.submit(report_from(REPORT | {"executor": "mine"}), actor="ann")
    assert (run.archive, run.record.executor, run.repairs[0].proposer) == (
        "committed",
        *["mine"] * 2,
    )
    assert repository.get("note").definition.steps[1].target == KEEP
    erase(repository, runs=[run.record.run_id])
    assert repository.runs()[0].record.executor == "mine"
    repository.verify()


LINK = {"role": "link", "name": "Keep"}


@pytest.mark.parametrize(
    ("report", "status", "told", "repair"),
    [
        (REPORT, 0, "committed as note@2", "committed"),
        (REPORT | {"review": True}, 0, "asked for review", "held"),
        (REPORT | {"expect": [False]}, 1, "Task: failed", "failed"),
        (REPORT | {"error": "The browser died."}, 1, "The browser died.", "failed"),
        (with_step(expect=[False]) | {"expect": []}, 1, "failed at step 2", "failed"),
        (with_step(passed=False, expect=[], error="Covered."), 1, "Covered.", "failed"),
        (with_repair(before=[True, True]), 0, "already true", "held"),
        (with_repair(matches=2), 1, "alone", "refused"),
        (with_repair(target=LINK, element=LINK | {"url": SITE}), 1, "not a button", "refused"),
        (with_repair(matches=2) | {"expect": [False]}, 1, "Task: failed", "refused"),
        (with_repair(element=button("Keep", url="https://other.example/")), 1, "scope", "refused"),
        (with_repair(element=button("Drop", url=SITE)), 1, "does not describe", "refused"),
        (with_step(dispatched=False), 1, "never dispatched", "refused"),
    ],
)
def test_a_report_is_judged_by_the_rules(store, report, status, told, repair):
    done = submit(report)
    assert (done.exit_code, told in done.stdout) == (status, True), done.output
    assert [each.status for each in store.repairs()] == [repair]
    store.verify()


@pytest.mark.parametrize(
    ("report", "causes"),
    [
        (with_step(repair={"target": button("Keep")}), ["element is", "matches is", "before is"]),
        (REPORT | {"steps": [{"passed": True}], "expect": []}, ["1 result for 2 steps", "0 res"]),
        (REPORT | {"steps": [{"passed": True}] * 3}, ["3 results for 2 steps"]),
        (with_step(expect=[]), ["steps[1].expect has 0 results for 1 condition"]),
        (with_repair(before=[False]), ["repair.before has 1 result for 2 conditions"]),
        (with_repair(element={"role": "button", "url": "/"}), ["name is missing", "whole http"]),
        (with_repair(target=button("Keep", test_id="k")), ["element.test_id is missing"]),
        (with_repair(matches=True), ["matches is wrong: must be a whole number"]),
        (with_step(passed="false"), ["steps[1].passed must be true or false"]),
        (with_step(output="text"), ["which that step does not read"]),
        (with_step(error="Oh."), ["has passed, and has an error"]),
        (with_step(expects=[True]), ["expects is not a known key (Did you mean 'expect'?)"]),
        (REPORT | {"steps": [REPORT["steps"][1]] * 2}, ["a goto step, which has no target"]),
        (REPORT | {"params": {"sight": "x"}}, ["params.sight is no parameter"]),
        (with_repair(before=[True] * 50_001), ["50,000 results"]),
        (REPORT | {"steps": [REPORT["steps"][1]] * 201}, ["limit is 200 repairs"]),
        (REPORT | {"run_id": "a b"}, ["run_id must be up to 64"]),
        (REPORT | {"started": "2026-01-01T10:00"}, ["started", "timezone"]),
        (REPORT | {"started": "0001-01-01T00:00+09:00"}, ["not the time of a run"]),
        (REPORT | {"version": 7}, ["has versions 1 to 1"]),
        (REPORT | {"program": "nose"}, ["Did you mean 'note'"]),
        ([REPORT], ["it must be an object"]),
        (b"", ["this is not JSON"]),
        (b'{"version": 1, "version": 2}', ["repeated"]),
        (b"\xff\xfe\xfd", ["Unicode"]),
        pytest.param(b"[" * 100_000, ["nested deeper"], id="deep"),
        pytest.param(b" " * (MAX_BYTES + 1), ["larger than the limit of 5 MB"], id="large"),
    ],
)
def test_a_report_that_cannot_be_judged_names_its_causes_and_stores_nothing(store, report, causes):
    done = submit(report)
    assert (done.exit_code, [each for each in causes if each not in done.stderr]) == (2, [])
    assert store.runs() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_nulls_change_nothing(store, encoding):
    report = with_step(output=None, error=None) | {"run_id": None, "params": None}
    Path("report.json").write_text(json.dumps(report), encoding=encoding)
    done = CliRunner().invoke(group, ["submit", "report.json", "--json"])
    assert json.loads(done.stdout)["archive"] == "committed"


def test_the_published_schema_takes_a_report_and_refuses_an_incomplete_one():
    schema = json.loads(CliRunner().invoke(group, ["schema", "--report"]).stdout)
    jsonschema.validate(REPORT, schema)
    lacking = copy.deepcopy(REPORT)
    del lacking["steps"][1]["repair"]["before"]
    for wrong in (lacking, with_repair(matches=-1), with_step(passed=1)):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)


def test_an_id_is_stored_once_and_never_answers_for_another_run(store):
    report = REPORT | {"run_id": "nightly-41"}
    first, again = (submit(report, "--json").stdout for _ in range(2))
    assert (first == again, len(store.runs())) == (True, 1)
    other = with_repair(target=button("Hold"), element=button("Hold", url=SITE))
    for each in (other, REPORT | {"expect": [False]}):
        assert "Another run is stored" in submit(each | {"run_id": "nightly-41"}).stderr
    erase(store, runs=["nightly-41"])
    assert submit(report).exit_code == 0


def test_a_report_on_an_older_version_is_a_conflict(store):
    store.add(program(description="edited meanwhile"))
    assert store.submit(report_from(REPORT)).archive == "conflict"


def test_a_store_that_takes_no_write_gives_the_status_3(store, monkeypatch):
    def locked(*_):
        raise ProgramError("STORE_LOCKED", "It is locked.")

    monkeypatch.setattr(Repository, "archive", locked)
    done = submit(REPORT)
    assert (done.exit_code, "submit it again" in done.stdout) == (3, True)


def test_an_optional_step_that_did_not_pass_was_skipped(local):
    local.add(program(click("Accept", optional=True), click("Save", expect=DONE)))
    steps = [{"passed": True}, {"passed": False}, {"passed": True, "expect": [True]}]
    record = local.submit(report_from(REPORT | {"steps": steps, "expect": []})).record
    assert (record.task, record.steps[1].status) == ("passed", "skipped")


def test_a_value_in_a_new_target_becomes_its_placeholder_again(local):
    row = {"role": "row", "has_text": "{{who}}"}
    step = {"action": "click", "target": button("Pay {{who}}", within=row), "expect": DONE}
    local.add(program(step, params={"who": {}}))
    with local.begin_run("note", params={"who": "Ann"}) as run:
        for step in run.steps():
            if step.action == "click":
                new = Target(role="button", name="Pay Ann now", within=step.target.within)
                run.repair(new, SEEN.copy_with(name=new.name), matches=1, before=[False])
            run.step(passed=True)
        run.check(True)
    target = local.get("note").definition.steps[1].target
    assert target.plain() == button("Pay {{who}} now", within=row)


def test_a_secret_is_refused_as_a_parameter_and_removed_from_the_rest(local, monkeypatch):
    read = {"action": "read", "target": button("Save"), "into": "text"}
    local.add(program(fill("Key", "{{key}}"), read, params={"key": {"secret": True}}, expect=DONE))
    steps = [{"passed": True}] * 2 + [{"passed": True, "output": "Your key: tulip-77"}]
    report = REPORT | {"steps": steps, "error": "at https://notes.example/?t=abc9, TULIP-77"}
    done = submit(report | {"params": {"key": "tulip-77"}})
    assert ("is a secret" in done.stderr, "tulip" in done.output) == (True, False)

    monkeypatch.setenv("STORE_PARAM_KEY", "tulip-77")
    said = submit(report).output + local.runs()[0].model_dump_json()
    assert "Your key: [redacted]" in said
    assert not any(each in said.lower() for each in ("tulip", "abc9"))


def test_a_run_is_reported_step_by_step(store):
    with store.begin_run("note") as run:
        assert next(run.steps()).url == SITE + "/"
        run.step(passed=True)
        assert [each.plain() for each in run.conditions_ahead()] == [*DONE, {"title": "Notes"}]
        run.repair(KEEP, SEEN, matches=1, before=[False, True])
        run.step(passed=True)
        for _ in run.conditions():
            run.check(True)
    assert (run.result.archive, store.get("note").version) == ("committed", 2)
    assert store.submit(run.report).id == run.result.id


def test_an_output_fills_in_the_later_steps(local):
    read = {"action": "read", "target": {"role": "status"}, "into": "code"}
    local.add(program(read, fill("Code", "{{code}}")))
    with local.begin_run("note") as run:
        run.step(passed=True)
        with refused("PROGRAM_INVALID"):
            run.step(passed=True)
        run.step(passed=True, output="A-7")
        assert next(run.steps()).value == "A-7"
        run.step(passed=True)
    assert run.result.record.outputs == {"code": "A-7"}


CALLS = [
    lambda run: run.step(passed=True),
    lambda run: run.repair(KEEP, SEEN, matches=1, before=[False, True]),
    lambda run: run.step(passed=True),
    lambda run: run.check(True),
    lambda run: run.check(True),
]


@pytest.mark.parametrize("count", range(len(CALLS) + 1))
def test_an_exception_at_any_point_stores_a_failed_run_without_its_text(store, count):
    with pytest.raises(OSError, match="hunter2"), store.begin_run("note") as run:
        for call in CALLS[:count]:
            call(run)
        raise OSError("typed hunter2")
    [stored] = store.runs()
    assert stored.record.error.message == "The executor stopped with OSError."
    assert [each.status for each in stored.repairs] == ["failed"] * (count > 1)


@pytest.mark.parametrize("count", range(len(CALLS)))
def test_a_run_that_is_left_early_has_failed(store, count):
    with store.begin_run("note") as run:
        for call in CALLS[:count]:
            call(run)
    assert (run.result.record.task, store.get("note").version) == ("failed", 1)


def test_a_call_out_of_turn_raises_and_changes_nothing(store):
    step, repair, _, check, _ = CALLS
    wrong_before = [
        [check, lambda run: run.repair(KEEP, SEEN, matches=1, before=[False, True])],
        [check, lambda run: run.repair(KEEP, SEEN, matches=1, before=[False])],
        [check, repair, lambda run: run.step(passed="yes"), lambda run: list(run.steps())],
        [step, repair, lambda run: run.check("Done"), lambda run: list(run.conditions())],
        [step],
    ]
    with store.begin_run("note") as run:
        for wrong, right in zip(wrong_before, CALLS, strict=True):
            for call in wrong:
                with refused("PROGRAM_INVALID"):
                    call(run)
            right(run)
    assert (run.result.archive, len(store.repairs())) == ("committed", 1)


def test_a_repair_that_the_rules_refuse_raises_before_its_action(store):
    store.reject(store.submit(report_from(REPORT | {"review": True})).repairs[0].id)
    with refused("PROGRAM_REPAIR_REJECTED"), store.begin_run("note") as run:
        run.step(passed=True)
        run.repair(KEEP, SEEN, matches=1, before=[False, True])
    assert (run.result.repairs[0].status, run.result.record.last_dispatched_step) == ("refused", 0)


def test_a_run_that_could_not_be_stored_does_not_begin(store):
    store.submit(report_from(REPORT | {"run_id": "used"}))
    store.add(Program(name="needs", params={"who": {}}, steps=[{"action": "reload"}]))
    with refused("PROGRAM_CONFLICT"):
        store.begin_run("note", run_id="used")
    with refused("PROGRAM_PARAM_MISSING"):
        store.begin_run("needs")
    store.retire("note")
    with refused("PROGRAM_RETIRED"):
        store.begin_run("note")


def test_a_record_without_a_scope_gets_that_of_its_parameters(store):
    base = store.get("note").definition
    candidate, record = repaired(base)
    facts = {
        key: value for key, value in vars(record).items() if key not in ("scope", "base_version")
    }
    assert store.commit_repair(candidate, RunRecord.of(base, 1, **facts)).archive == "committed"


def test_an_error_that_was_cut_inside_an_emoji_is_stored(store):
    report = {"program": "note", "version": 1, "steps": [], "error": "😀 \\ud83d \ud83d"}
    assert submit(report).exit_code == 1
    store.submit(report_from(report))
    assert [each.record.error.message for each in store.runs()] == ["😀 \\ud83d \ufffd"] * 2


def test_a_run_does_not_finish_before_it_began_by_a_clock_that_is_ahead(store):
    started = datetime.now(UTC) + timedelta(hours=2)
    record = store.submit(report_from(REPORT | {"started": started})).record
    assert record.finished == record.started
