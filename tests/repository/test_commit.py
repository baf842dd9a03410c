"""What storing one run writes."""

import pytest

from store import Element, Fingerprint, erase
from store.program import digest_of
from tests.builders import DONE, click, program, refused, repair, repaired
from tests.rules.records import edit_run

BASE = program(click("Save", expect=DONE))
EDITED = program(click("Open"), click("Save", expect=DONE))
PROPOSED = {"mend": True, "moves": [{"kind": "open", "step_index": 1}]}


@pytest.fixture
def store(local):
    local.add(BASE)
    return local


def seen(name, index=1):
    return {index: Fingerprint(element=Element(role="button", name=name))}


def remembered(store):
    return {i: each.element.name for i, each in store.start("note").fingerprints.items()}


def plain_run(**facts):
    return repaired(BASE, **{"repairs": [], "candidate_digest": BASE.digest} | facts)[1]


def test_a_repair_becomes_a_version_that_names_its_run(store):
    candidate, record = repaired(BASE, actor="ann")
    run, head = store.archive(record), store.get("note")
    assert (head.definition, head.kind, head.actor) == (candidate, "repair", "ann")
    assert (head.run_id, head.reason) == (record.run_id, "repaired step 2")
    assert (run.archive, run.version, run.record) == ("committed", 2, record)
    assert [each.status for each in run.repairs] == ["committed"]
    assert run == store.get_run(record.run_id)
    store.verify()


def test_a_versions_reason_is_the_runs_own_or_names_the_steps_that_changed(local):
    base = program(click("A"), click("B"), click("C", expect=DONE))
    local.add(base)
    first, known = repaired(base)[1], repaired(base, index=2, attempt={"known": True})[1]
    last = repaired(base, index=3)[1]
    both = repaired(repaired(base)[0], index=3)[0]
    repairs = first.repairs + known.repairs + last.repairs
    local.archive(first.copy_with(repairs=repairs, candidate_digest=both.digest))
    assert local.get("note").reason == "repaired step 2, 4"
    repair(local, "Other", reason="release 4")
    assert local.get("note").reason == "release 4"


def test_an_edit_becomes_a_version_of_its_own_kind(store):
    store.archive(edit_run(BASE, EDITED), fingerprints=seen("Save", 2))
    head = store.get("note")
    assert (head.definition, head.kind, "store fix" in head.reason) == (EDITED, "edit", True)
    assert remembered(store) == {2: "Save"}


def test_a_run_that_is_sent_again_is_stored_once(store):
    record = repaired(BASE)[1]
    assert store.archive(record) == store.archive(record)
    assert (len(store.runs()), store.get("note").version) == (1, 2)


@pytest.mark.parametrize(
    ("facts", "archive"),
    [({"review": True}, "held"), ({"task": "failed"}, "unchanged"), ({"checks": []}, "failed")],
)
def test_no_other_outcome_makes_a_version(store, facts, archive):
    record = repaired(BASE, **facts)[1]
    store.archive(record)
    run = store.get_run(record.run_id)
    assert (run.archive, store.get("note").version) == (archive, 1)
    assert (bool(run.held_because), bool(run.refusal)) == (archive == "held", archive == "failed")
    store.verify()


def test_a_picture_that_the_record_names_is_kept_and_must_be_given(store):
    record = repaired(BASE, attempt={"picture_before": digest_of(b"png")})[1]
    with refused("PROGRAM_REPAIR_UNVERIFIABLE") as caught:
        store.archive(record, pictures=[b"other"])
    assert (digest_of(b"png")[:12] + "," in caught.value.message, store.runs()) == (True, [])
    store.archive(record, pictures=[b"png"])
    assert store.picture(digest_of(b"png")) == b"png"


def test_the_ledger_keeps_only_the_outline_once_the_evidence_is_erased(store):
    run = repair(store, "Private", task="failed")
    erase(store, runs=[run.record.run_id], reason="asked")
    left = store.get_run(run.record.run_id)
    assert (len(left.record.repairs), "Private" in left.model_dump_json()) == (1, False)


def test_fingerprints_count_only_from_a_run_that_passed_and_was_not_refused(store):
    store.archive(plain_run(), fingerprints=seen("first"))
    store.archive(plain_run())
    store.archive(plain_run(task="failed"), fingerprints=seen("failed"))
    store.archive(plain_run(error={"code": "X"}), fingerprints=seen("refused"))
    assert remembered(store) == {1: "first"}


def test_a_committed_repairs_fingerprint_is_that_of_the_new_version(store):
    repair(store, "Keep")
    assert remembered(store) == {1: "Keep"}


def test_an_earlier_targets_fingerprint_counts_at_once(store):
    record = repaired(BASE, attempt={"known": True}, candidate_digest=BASE.digest)[1]
    store.archive(record, fingerprints=seen("earlier"))
    assert remembered(store) == {1: "earlier"}


def test_a_held_repairs_fingerprint_counts_once_it_is_approved(store):
    store.archive(plain_run(), fingerprints=seen("Save"))
    held = repair(store, "Keep", review=True)
    assert remembered(store) == {1: "Save"}
    store.approve(held.held_id)
    assert remembered(store) == {1: "Keep"}


def test_a_held_edits_fingerprints_count_once_it_is_approved(store):
    held = store.archive(edit_run(BASE, EDITED, **PROPOSED), fingerprints=seen("Open"))
    assert remembered(store) == {}
    store.approve(held.held_id)
    assert remembered(store) == {1: "Open"}


def test_an_edit_that_came_too_late_leaves_no_fingerprints(store):
    store.archive(plain_run(), fingerprints=seen("Save"))
    store.add(BASE.copy_with(description="newer"))
    late = store.archive(edit_run(BASE, EDITED), fingerprints=seen("Open"))
    assert (late.archive, remembered(store)) == ("conflict", {1: "Save"})
