"""One suite for both databases."""

import multiprocessing
import random
from datetime import UTC, datetime

import pytest

from store import Repository, Step, Target
from tests.builders import DONE, click, fill, program, refused, repair, repaired
from tests.rules.test_guard import BREACHES
from tests.rules.test_verdict import BASE, UNPROVEN


def test_rule_11_every_version_keeps_its_previous_definition(repository):
    first = repository.add(program(), reason="new", actor="tester")
    repair(repository, "Store")
    repository.add(program(click("Store", expect=[{"text": "Do"}])))
    repository.rollback("note", 1)
    history = repository.history("note")
    assert [(v.kind, v.changes_expect) for v in history] == [
        ("add", False), ("repair", False), ("edit", True), ("rollback", True)
    ]  # fmt: skip
    assert [v.previous_definition for v in history] == [None, *(v.definition for v in history[:-1])]
    assert history[0] == first == repository.get("note", 1)
    assert (first.actor, first.reason, history[3].definition) == ("tester", "new", program())
    assert repository.verify() == 6


def test_the_same_definition_makes_no_version(repository):
    assert repository.add(program()) == repository.add(program())
    with refused("PROGRAM_CONFLICT"):
        repository.rollback("note")


def test_an_edit_of_an_outdated_head_loses(repository):
    repository.add(program())
    repair(repository, "Store")
    with refused("PROGRAM_CONFLICT"):
        repository.add(program(description="x"), base=1)


def test_definitions_of_any_size_read_back_whole(repository):
    chance = random.Random(1)
    sizes = [10, 3_000, 3_001, 200_000, 200_001, 5]
    text = chance.randbytes(100_001).hex()
    made = [program(fill("A", text[:size] + "\0")) for size in sizes]
    for each in made:
        repository.add(each)
    assert [version.definition for version in repository.history("note")] == made


@pytest.mark.parametrize("name", ["nothing", "\0", "\ud800", "' OR 1=1 --"], ids=range(4))
def test_an_unknown_program_says_what_to_do(repository, name):
    repository.add(program())
    with refused("PROGRAM_UNKNOWN") as caught:
        repository.history(name)
    assert "store list" in caught.value.message


def test_what_could_not_be_read_back_is_never_stored(repository):
    with refused("PROGRAM_INVALID"):
        repository.add(program().model_copy(update={"steps": ()}))
    assert repository.programs() == []


def test_rule_7_the_repository_checks_every_rule_itself(repository):
    repository.add(program())
    for evidence, code in BREACHES.values():
        with refused(f"PROGRAM_REPAIR_{code}"):
            repository.commit_repair(*repaired(program(), attempt=evidence))
    assert repository.get("note").version == 1
    assert [each.status for each in repository.repairs()] == ["refused"] * len(BREACHES)
    repository.verify()


def test_rule_8_the_repository_takes_only_a_record_of_the_whole_task(repository):
    repository.add(BASE)
    for facts in UNPROVEN.values():
        with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
            repository.commit_repair(*repaired(BASE, **facts))
    with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
        repository.commit_repair(repaired(BASE)[0], True)
    assert repository.get("note").version == 1
    repository.verify()


@pytest.mark.parametrize("part", ["step", "final", "params"])
def test_rule_1_a_repair_that_weakens_an_expect_is_refused(repository, part):
    repository.add(BASE)
    candidate, record = repaired(BASE)
    weaker = {
        "step": candidate.with_step(1, Step(**click("Save changes"))),
        "final": candidate.model_copy(update={"expect": ()}),
        "params": candidate.model_copy(update={"params": {}}),
    }[part]
    record = record.model_copy(update={"candidate_digest": weaker.digest})
    with refused("PROGRAM_REPAIR_NOT_TARGET_ONLY"):
        repository.commit_repair(weaker, record)
    [kept] = repository.repairs()
    assert (kept.status, kept.refusal.code) == ("refused", "PROGRAM_REPAIR_NOT_TARGET_ONLY")
    assert repository.archive(record.copy_with(run_id="again")).archive == "failed"
    assert repository.verify() == 5


def test_rule_9_a_held_repair_waits_for_a_person(repository):
    repository.add(program())
    held = repository.commit_repair(*repaired(program(), attempt={"before": []}))
    assert (held.archive, repository.get("note").version) == ("held", 1)
    version = repository.approve(held.repairs[0].id, actor="auditor", reason="looked at it")
    assert (version.kind, version.actor, version.run_id) == (
        "repair",
        "auditor",
        held.record.run_id,
    )
    assert repository.get_run(version.run_id).review.decision == "approved"
    assert repository.repairs()[0].status == "committed"
    with refused("PROGRAM_CONFLICT"):
        repository.reject(held.repairs[0].id)
    repository.verify()


def test_rule_10_archiving_is_one_transaction(repository, monkeypatch):
    repository.add(program())
    monkeypatch.setattr("store.repository._commit.append_version", lambda *a, **k: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        repair(repository, "Store")
    assert (repository.runs(), repository.repairs(), repository.verify()) == ([], [], 1)


def test_rule_11_approval_needs_the_head_to_be_the_base(repository):
    repository.add(program())
    held = repair(repository, "Store", review=True).repairs[0]
    repository.add(program(description="edited"))
    with refused("PROGRAM_CONFLICT"):
        repository.approve(held.id)
    assert repository.get_repair(held.id).status == "superseded"


def test_rule_11_a_rejection_takes_the_runs_along_that_it_bars(repository):
    repository.add(program())
    slow = Target(role="button", name="Store", lookup_wait_ms=3000)  # so that they are no twins
    first, second = (repair(repository, to, review=True).repairs[0] for to in ("Store", slow))
    repository.reject(first.id)
    assert repository.get_repair(second.id).status == "rejected"
    with refused("PROGRAM_CONFLICT"):
        repository.approve(second.id)


def test_rule_11_a_rollback_bars_every_target_that_it_undoes(repository):
    repository.add(program())
    for name in "AB":
        repair(repository, name)
    repository.rollback("note", 1)
    assert [repair(repository, name).archive for name in "ABC"] == ["failed", "failed", "committed"]
    repository.verify()


def test_rule_12_the_repository_strips_urls_that_an_executor_left_whole(repository):
    repository.add(program())
    steps = [{"step_index": 0, "status": "failed", "url": "https://u:p@a.example/?t=1#f"}]
    assert (
        repair(repository, "X", task="failed", steps=steps).record.steps[0].url
        == "https://a.example/?t="
    )


def test_a_commit_that_loses_the_swap_is_kept(repository):
    repository.add(program())
    results = [repository.commit_repair(*repaired(program(), to=name)) for name in "AAB"]
    assert [(each.archive, each.repairs[0].status) for each in results] == [
        ("committed", "committed"), ("unchanged", "duplicate"), ("conflict", "conflict")
    ]  # fmt: skip
    assert (len(repository.history("note")), len(repository.runs("note"))) == (2, 3)


def test_a_run_id_is_stored_once(repository):
    repository.add(program())
    candidate, record = repaired(program())
    assert repository.commit_repair(candidate, record) == repository.commit_repair(
        candidate, record
    )
    with refused("PROGRAM_REPAIR_UNVERIFIABLE"):
        repository.commit_repair(*repaired(program(), to="Other", run_id=record.run_id))


def test_a_retired_program_keeps_its_history_and_stops_changing(repository):
    repository.add(program())
    repository.retire("note")
    assert repair(repository, "Store").archive == "conflict"
    with refused("PROGRAM_RETIRED"):
        repository.add(program(description="x"))
    repository.retire("note", undo=True)
    assert repair(repository, "Store").archive == "committed"
    repository.verify()


def _commit_at_once(location, barrier, results):
    barrier.wait()
    with Repository(location) as repository:  # the first use migrates, in all of them at once
        repository.add(program())
        barrier.wait()
        results.put(repository.commit_repair(*repaired(program())).archive)


def test_eight_processes_with_one_repair_make_one_version_and_eight_runs(new_location):
    location, context = new_location(), multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(8, timeout=120), context.Queue()
    workers = [
        context.Process(target=_commit_at_once, args=(location, barrier, results)) for _ in range(8)
    ]
    for worker in workers:
        worker.start()
    archives = sorted(results.get(timeout=150) for _ in workers)
    for worker in workers:
        worker.join()
    assert archives == ["committed"] + ["unchanged"] * 7
    with Repository(location) as repository:
        assert (len(repository.history("note")), len(repository.runs())) == (2, 8)
        repository.verify()


def test_audit_questions(repository, monkeypatch):
    def on(day):
        for module in ("ledger._admission", "_commit"):
            clock = f"store.repository.{module}.timestamp"
            monkeypatch.setattr(clock, lambda: f"2020-01-0{day}T12:00:00.000Z")
        return datetime(2020, 1, day, 13, tzinfo=UTC)

    first = on(1)
    repository.add(program())
    second = on(2)
    for name in ("Store", "Save", "Store"):
        repair(repository, name)
    on(3)
    repository.add(
        program(fill("Title", "x"), click("Store", expect=DONE), expect=DONE), reason="why"
    )
    repository.add(program(name="other"))
    held = repair(repository, "Keep", "other", review=True).repairs[0]

    assert [repository.get("note", as_of=day).version for day in (first, second)] == [1, 4]
    assert [(v.version, v.kind) for v in repository.blame("note")] == [
        (1, "add"),
        (5, "edit"),
        (4, "repair"),
    ]
    assert [v.reason for v in repository.history(changes_expect=True)] == ["why"]
    assert repository.repairs(status="held") == repository.repairs(since=second) == [held]
    assert len(repository.repairs("note", proposer="test", until=second)) == 3
    assert repository.repairs(proposer="nobody") == []
    assert [(u.program, u.step_index, u.repairs, u.flips) for u in repository.unstable()] == [
        ("note", 1, 3, 2)
    ]
    assert [(p.name, p.held) for p in repository.programs(health="held")] == [("other", 1)]
    assert repository.programs(search="%") == []
    with refused("PROGRAM_UNKNOWN"):
        repository.get("other", as_of=first)


def test_lists_come_in_pages(repository):
    ids = [repository.add(program(description=str(n))).id for n in range(6)]
    for name in ("note", None):
        assert [v.id for v in repository.history(name, limit=2)] == ids[4:]
        assert [v.id for v in repository.history(name, limit=2, before=ids[3])] == ids[1:3]
        assert [v.id for v in repository.history(name, limit=2, after=ids[0])] == ids[1:3]


def test_every_version_of_a_long_history_reads_back(repository):
    chance, names = random.Random(2), [f"Button {n} " * 5 for n in range(30)]
    stored = []
    for count in range(120):
        for index in chance.sample(range(30), chance.choice([1, 1, 1, 1, 3, 30])):
            names[index] = f"%b 한 {count} {chance.getrandbits(256):064x}"[chance.randrange(12) :]
        stored.append(program(*map(click, names)))
        repository.add(stored[-1], reason=f'%s "{stored[-1].digest}0')
    assert [each.definition for each in repository.history("note")] == stored
    assert repository.verify() == 120
    with repository._db.snapshot() as connection:
        codecs = connection.exec_driver_sql("SELECT DISTINCT codec FROM blobs").scalars()
        assert set(codecs) == {"zlib", "zlib-base"}


@pytest.mark.parametrize(
    "change", [{"lookup_wait_ms": -1}, {"name": " "}, {"name": "{{\nnobody}}"}]
)
def test_an_edit_of_one_target_is_validated_too(repository, change):
    made = repository.add(program()).definition
    step = made.steps[1].model_copy(
        update={"target": made.steps[1].target.model_copy(update=change)}
    )
    with refused("PROGRAM_INVALID"):
        repository.add(made.with_step(1, step))
