"""The one list of changes, and the one answer to whether an expect changed."""

import csv
import io
from datetime import UTC, datetime

import pytest

from store.repository import Paging, Wanted, expect_changed_between, list_changes
from tests.builders import DONE, click, fill_with_a_past, program, refused, repair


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
    assert len([each for each in rows if each["kind"] != "retirement"]) == len(local.history())
    assert "'=SUM(A1)" in [each["why"] for each in rows]


def test_an_expect_that_came_back_has_not_changed(local):
    for expect in (DONE, [{"text": "Saved"}], DONE):
        local.add(program(click("Save", expect=expect)))
    first, second, third = local.history("note")
    pairs = (first, second), (second, third), (first, third), (third, second)
    answers = [local.read(expect_changed_between, *each) for each in pairs]
    assert answers == [True, True, False, True]
