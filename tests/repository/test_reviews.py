"""The review queue can be emptied."""

import random

import pytest

from store import erase
from store.front.wording import told_move
from store.program import Move
from store.repository import (
    Paging,
    Wanted,
    approve_all,
    list_changes,
    newest_waiting,
    reject_all,
    waiting,
)
from store.repository.ledger._admission import stamp
from tests.builders import DONE, click, fill, program, refused, repair, repaired


def hold(repository, to="Store", name="note", **facts):
    return repair(repository, to, name, review=True, **facts).repairs[0].id


def statuses(repository):
    listed = [each.status for each in repository.repairs()]
    for status in set(listed) | {"held"}:  # the filter and the records agree
        assert len(repository.repairs(status=status)) == listed.count(status)
    repository.verify()
    return listed


def test_identical_runs_are_one_entry_with_one_decision(repository):
    repository.add(program())
    ids = [hold(repository, to) for to in ("Store", "Keep", "Store", "Keep", "Put", "Store")]
    assert repository.programs()[0].held == 3
    repository.reject(ids[1])
    repository.reject(ids[3])
    repository.approve(ids[2])
    assert statuses(repository) == [
        "duplicate",
        "rejected",
        "committed",
        "rejected",
        "superseded",
        "duplicate",
    ]
    assert repository.programs()[0].held == 0


def test_a_superseded_repair_can_be_rejected_and_that_bars_it(repository):
    repository.add(program())
    stale = hold(repository, "Store")
    repair(repository, "Keep")
    with refused("PROGRAM_CONFLICT"):
        repository.approve(stale)
    repository.reject(stale)
    assert [repair(repository, to).archive for to in ("Store", "Put")] == ["failed", "committed"]
    repository.verify()


def test_a_bar_follows_its_step_until_a_person_gives_that_another_target(repository):
    repository.add(program())
    repository.reject(hold(repository, "Store"))
    repository.add(program(click("More"), click("Save", expect=DONE), description="edited"))
    assert repair(repository, "Store", index=2).archive == "failed"
    repository.add(program(click("More"), click("Keep", expect=DONE)))
    assert repair(repository, "Store", index=2).archive == "committed"
    repository.verify()


def test_a_trigger_keeps_a_programs_row_as_its_records_have_it(repository):
    repository.add(program())
    repository.add(program(description="second"))
    for change in ("head = 1", "retired = 1", "name = 'other'"):
        with (
            pytest.raises(Exception, match="history only grows"),
            repository._db.engine.begin() as db,
        ):
            db.exec_driver_sql(f"UPDATE programs SET {change}")


def test_a_retired_programs_repairs_leave_the_queue(repository):
    repository.add(program())
    hold(repository)
    repository.retire("note")
    assert statuses(repository) == ["superseded"]


def test_alike_decides_the_same_change_on_the_same_site_only(repository):
    for name in "abcd":
        repository.add(program(name=name))
    first, twin = hold(repository, name="a"), hold(repository, name="a")
    hold(repository, name="b")
    hold(repository, "Keep", name="c")
    hold(repository, name="d", params={"site": "https://staging.example"})
    repository.write(approve_all, [first, twin], stamp("ann", ""), alike=True)
    assert [(each.version, each.held) for each in repository.programs()] == [
        (2, 0),
        (2, 0),
        (1, 1),
        (1, 1),
    ]
    repository.verify()


def test_several_ids_are_decided_together_or_not_at_all(local, command):
    for name in "ab":
        local.add(program(name=name))
    ids = [hold(local, name="a"), hold(local, name="b"), hold(local, "Keep", name="b")]
    assert "Approve one of them" in command("approve", *ids, status=2).stderr
    assert statuses(local) == ["held"] * 3
    assert [each["version"] for each in command.json("approve", *ids[:2])] == [2, 2]
    assert "Rejected" in command("reject", ids[2]).stdout
    assert "approved" in command("runs", "a").stdout


def test_rejecting_what_the_head_has_points_to_the_rollback(repository):
    repository.add(program())
    stale = hold(repository, "Store")
    repair(repository, "Store")
    repository.add(repository.get("note").definition.copy_with(description="later"))
    with refused("PROGRAM_CONFLICT") as caught:
        repository.reject(stale)
    assert "`store rollback note 1`" in caught.value.message


def test_a_rejection_covers_superseded_twins(repository):
    repository.add(program())
    first, _ = hold(repository), hold(repository)
    repository.add(program(description="edited"))
    repository.reject(first)
    assert statuses(repository) == ["rejected", "rejected"]


def test_alike_leaves_a_change_whose_request_differs_in_another_way(repository):
    def sent(change):
        return [{"step_index": 1, "fate": "disposable", "new": "POST /", "changes": [change]}]

    for name in "abc":
        repository.add(program(name=name))
    first = hold(repository, name="a", differences=sent("it gains shelf"))
    hold(repository, name="b", differences=sent("it gains shelf"))
    hold(repository, name="c", differences=sent("it gains shredder"))
    repository.write(approve_all, [first], stamp("ann", ""), alike=True)
    assert [each.version for each in repository.programs()] == [2, 2, 1]


def test_only_a_definition_that_passed_as_it_is_stored_is_passing(repository):
    def health():
        return repository.programs()[0].health

    repository.add(program())
    held = hold(repository)
    assert health() == "held"
    repository.reject(held)
    assert health() == "unproved"
    repository.approve(hold(repository, "Keep"))
    assert health() == "passing"
    repository.add(program(click("Save", expect=DONE)))
    earlier = {"attempt": {"known": True}, "candidate_digest": repository.get("note").digest}
    assert repair(repository, "Keep", **earlier).repairs[0].status == "known"
    assert health() == "unproved"
    repair(repository, "Put")
    assert health() == "passing"
    repository.add(program(click("Never tried", expect=DONE)))
    assert health() == "unproved"


@pytest.mark.parametrize("limit", [1, 2, 5, 50])
def test_the_queues_pages_have_each_entry_once_and_the_newest_first(repository, limit):
    chance, names = random.Random(limit), "abcde"
    for name in names:
        repository.add(program(name=name))
    for _ in range(25):
        hold(repository, chance.choice(["Store", "Keep"]), chance.choice(names))

    paged, before = [], None
    while page := repository.read(newest_waiting, None, before, limit):
        assert len(page) <= limit
        paged, before = paged + page, page[-1].latest.id
    assert paged == sorted(repository.read(waiting), key=lambda each: -each.latest.id)


def hold_with_a_request(repository, account):
    field = {"name": "account", "change": "changed", "type": "text", "value": account}
    sent = {"step_index": 1, "fate": "disposable", "old": "POST /pay", "new": "POST /pay"}
    return hold(repository, differences=[sent | {"fields": [field]}])


def hold_two(repository):
    """A run of "note" repairs Save and Publish. One of "saving" repairs Save in the same way."""
    base = program(click("Save", expect=DONE), click("Publish", expect=[{"text": "Out"}]))
    version = repository.add(base).version
    halfway, first = repaired(base, version, "Store", review=True)
    candidate, second = repaired(halfway, version, "Release", index=2)
    both = {"repairs": first.repairs + second.repairs, "candidate_digest": candidate.digest}
    run = repository.archive(first.copy_with(**both))
    repository.add(program(name="saving"))
    hold(repository, name="saving")
    return run.repairs[0].id


def test_runs_with_other_requests_are_not_decided_together(repository):
    repository.add(program())
    ids = [hold_with_a_request(repository, each) for each in ("savings", "everybody", "savings")]
    assert [len(entry.runs) for entry in repository.read(waiting)] == [2, 1]
    repository.approve(ids[0])
    assert statuses(repository) == ["committed", "superseded", "duplicate"]


@pytest.mark.parametrize(
    ("steps", "blocked", "still_held"),
    [(set(), [1, 2], ["saving"]), ({2}, [2], ["saving"]), ({1}, [1], [])],
)
def test_a_rejection_blocks_the_wrong_repairs_and_spares_the_others(
    repository, steps, blocked, still_held
):
    first = hold_two(repository)
    repository.write(reject_all, [first], stamp("ann", ""), alike=True, steps=steps)
    assert sorted(each.step_index for each in repository.start("note").blocked) == blocked
    assert [each.record.program for each in repository.held()] == still_held
    repository.verify()


def test_a_repair_that_the_rules_committed_has_no_decider(local):
    local.add(program())
    assert repair(local, "Store", actor="ann").repairs[0].by_the_rules
    local.approve(held := hold(local, "Keep"), actor="bo")
    assert not local.get_repair(held).by_the_rules


@pytest.mark.parametrize(
    ("hidden", "entries"), [("a token", 1), ("a value that could hold a secret", 2)]
)
def test_values_that_were_not_kept_are_not_taken_to_be_equal(local, hidden, entries):
    local.add(program())
    field = {"name": "iban", "change": "changed", "hidden": hidden}
    for _ in range(2):
        hold(local, differences=[{"step_index": 1, "fate": "allowed", "fields": [field]}])
    assert len(local.read(waiting)) == entries


def test_an_inserted_step_is_told_with_its_value():
    edited = program(fill("Amount", "9000"), click("Save", expect=DONE))
    record = repaired(program())[1].copy_with(edited=edited)
    move = Move.model_construct(kind="insert", step_index=1, target=edited.steps[1].target)
    assert told_move(move, record) == 'insert fill textbox "Amount", value "9000"'


def test_each_of_two_entries_that_share_a_repair_is_rejected_in_full(local):
    both, one = hold_two(local), hold(local)
    local.write(reject_all, [one, both], stamp("ann", ""), alike=False)
    assert {each.step_index for each in local.start("note").blocked} == {1, 2}
    local.verify()


def test_a_run_that_was_closed_for_one_repair_has_its_other_spared(local):
    both = hold_two(local)
    local.reject(hold(local))
    assert [each.spared for each in local.reject(both).repairs] == [False, True]
    with refused("PROGRAM_CONFLICT") as caught:
        local.reject(both, steps=[2])
    assert "step 3 is not blocked" in caught.value.message
    local.verify()


def hold_an_edit(repository, edited):
    head = repository.get(edited.name)
    facts = {"base_digest": head.digest, "edited": edited, "review": True}
    return repository.archive(repaired(edited, head.version, "Store", **facts)[1]).record.run_id


def test_rejecting_a_step_alike_leaves_another_programs_edit(local):
    for name in "abc":
        local.add(program(name=name))
    first, _ = hold(local, name="a"), hold(local, name="b")
    hold_an_edit(local, program(name="c", description="mended"))
    local.write(reject_all, [first], stamp("ann", ""), alike=True, steps={1})
    assert [each.record.program for each in local.held()] == ["c"]


def test_an_erased_rejection_names_only_the_wrong_step(local):
    [run] = local.write(reject_all, [hold_two(local)], stamp("ann", ""), alike=False, steps={2})
    erase(local, runs=[run.record.run_id])
    [listed] = local.read(list_changes, Wanted(kind="rejection"), Paging())
    assert listed.what == "rejected a change of step 3, which was erased"
    assert not listed.changes_expect
