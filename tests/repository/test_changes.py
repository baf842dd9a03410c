"""The one list of changes, and the one answer to whether an expect changed."""

import csv
import io
from datetime import UTC, datetime

import pytest

from store.repository import Paging, Wanted, expect_changed_between, list_changes
from store.repository.history._health import program_status
from store.repository.history._health_report import health_report
from tests.builders import DONE, click, fill_with_a_past, program, refused, repair, repaired


def changes(store, limit=100, **wanted):
    return store.read(list_changes, Wanted(**wanted), Paging(limit))


@pytest.fixture
def past(repository):
    repository.add(program(), actor="ann")
    repair(repository, "Store", actor="nightly")
    held = repair(repository, "Keep", review=True, actor="nightly")
    repository.approve(held.record.run_id, actor="bo", reason="release 4")
    repository.rollback("note", 2, actor="cy")
    repository.add(program(click("Store", expect=[{"text": "Saved"}])), actor="ann")
    repository.retire("note", actor="bo")
    return repository


def test_each_change_says_who_proposed_and_who_decided(past):
    found = changes(past)
    assert [(each.kind, each.decided_by) for each in found] == [
        ("add", "ann"),
        ("repair", ""),
        ("repair", "bo"),
        ("rollback", "cy"),
        ("edit", "ann"),
        ("retirement", "bo"),
    ]
    approved = found[2]
    assert "nightly" in approved.proposed_by
    assert (approved.reason, approved.undone_in) == ("release 4", 4)
    assert past.get_run(approved.run_id).record.task == "passed"
    assert [each.kind for each in found if each.changes_expect] == ["edit"]


def test_the_list_is_filtered_and_paged(past):
    assert [each.kind for each in changes(past, person="bo")] == ["repair", "retirement"]
    assert [each.version for each in changes(past, person="nightly")] == [2, 3]
    assert [each.version for each in changes(past, kind="repair")] == [2, 3]
    assert changes(past, until=datetime(2001, 1, 1, tzinfo=UTC)) == []
    assert changes(past, 2) == changes(past)[-2:]


def test_a_period_the_wrong_way_round_is_named(past):
    with refused("PROGRAM_INVALID"):
        changes(
            past, since=datetime(2030, 1, 1, tzinfo=UTC), until=datetime(2001, 1, 1, tzinfo=UTC)
        )


def test_the_command_lists_every_version_and_no_formula(local, command):
    fill_with_a_past(local)
    rows = list(csv.DictReader(io.StringIO(command("changes", "--csv").stdout)))
    assert len([each for each in rows if "@" in each["version"]]) == len(local.history())
    assert "'=SUM(A1)" in [each["why"] for each in rows]


def test_an_expect_that_came_back_has_not_changed(local):
    for expect in (DONE, [{"text": "Saved"}], DONE):
        local.add(program(click("Save", expect=expect)))
    first, second, third = local.history("note")
    pairs = (first, second), (second, third), (first, third), (third, second)
    answers = [local.read(expect_changed_between, *each) for each in pairs]
    assert answers == [True, True, False, True]


def undone(store):
    changes = store.read(list_changes, Wanted(), Paging())
    return {each.version: each.undone_in for each in changes if each.undone_in}


def test_undone_follows_the_head_through_rollbacks(repository):
    repository.add(program())
    for name in ("Store", "Keep"):
        repair(repository, name)
    assert undone(repository) == {}
    repository.rollback("note", 1)
    assert undone(repository) == {2: 4, 3: 4}
    repository.rollback("note")
    assert undone(repository) == {4: 5}
    repository.rollback("note", 2)
    assert undone(repository) == {3: 6, 4: 5, 5: 6}
    assert [each.undone_in for each in repository.repairs()] == [None, 6]


def test_an_edit_with_the_old_target_undoes_that_repair_and_no_other(local):
    local.add(program(click("Open"), click("Save", expect=DONE)))
    repair(local, "Open it")
    repair(local, "Save it", index=2)
    local.add(program(click("New"), click("Open"), click("Save it", expect=DONE)))
    repair(local, "New note")
    assert undone(local) == {2: 4}
    assert [each.undone_in for each in local.repairs()] == [4, None, None]


def test_a_rejection_is_listed_for_its_people_and_by_its_kind(repository):
    repository.add(program(), actor="cy")
    held = repair(repository, "Store", review=True, actor="ann")
    repository.reject(held.repairs[0].id, actor="bo", reason="wrong button")

    def rejections(**wanted):
        changes = repository.read(list_changes, Wanted(**wanted), Paging())
        return [(each.what, each.reason) for each in changes if each.kind == "rejection"]

    for wanted in ({}, {"person": "bo"}, {"person": "ann"}, {"kind": "rejection"}):
        assert rejections(**wanted) == [
            ('rejected step 2: button "Save" → button "Store"', "wrong button")
        ]
    assert rejections(person="cy") == rejections(person="bo", kind="edit") == []


def test_a_run_that_is_stored_late_counts_for_the_time_at_which_it_began(repository):
    repository.add(program())

    def ran(started, task):
        record = repaired(program(), repairs=[], task=task, started=f"{started}T00:00:00.000Z")[1]
        return repository.archive(record).record.run_id

    ran("2026-01-05", "passed")
    late = [ran(day, "failed") for day in ("2026-01-02", "2026-01-03")]
    early = repository.runs(until=datetime(2026, 1, 4, tzinfo=UTC))
    assert [each.record.run_id for each in early] == late
    assert [(e.health, e.last_run[:10]) for e in repository.programs()] == [
        ("passing", "2026-01-05")
    ]
    ran("2026-01-06", "failed")
    assert repository.programs()[0].health == "failing"
    repository.verify()


def test_an_edit_with_the_first_target_undoes_every_repair_since(local):
    local.add(program())
    for name in ("Store", "Keep", "File"):
        repair(local, name)
    local.add(program(expect=[{"title": "Notes"}]))
    assert undone(local) == {2: 5, 3: 5, 4: 5}


def test_a_run_that_is_stored_late_does_not_move_the_day_since_which_a_program_fails(repository):
    repository.add(program())
    for day, task in (("03", "failed"), ("01", "passed"), ("05", "failed")):
        started = f"2026-02-{day}T08:00:00.000Z"
        repository.archive(repaired(program(), task=task, review=True, started=started)[1])
    report = repository.read(health_report, repository.read(program_status, "note"))
    assert (report.health, report.since[:10]) == ("failing", "2026-02-03")


def test_undone_tells_two_steps_with_the_same_target_apart(local):
    for first, second in (("Next", "Next"), ("Go", "Next"), ("Go", "Go"), ("Next", "Go")):
        local.add(program(click(first), click(second, expect=DONE)))
    changes = local.read(list_changes, Wanted(), Paging())
    assert [each.undone_in for each in changes] == [None, 4, None, None]
