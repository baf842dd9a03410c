"""Rule 11: a person's decision on a held run, which is also that on its twins."""

from collections.abc import Sequence
from typing import Literal

from store.program import origin_of
from store.repository._admission import Stamp, conflict
from store.repository._commit import case_of
from store.repository._entries import Review
from store.repository._ledger import Ledger
from store.repository._listings import run_of_repair
from store.repository._runs import run_view
from store.repository._versions import append_version, version_of
from store.repository._views import Run, Version, own_repairs
from store.repository._waiting import waiting
from store.rules import candidate_of, decide, target_key

Decision = Literal["approved", "rejected"]


def approve(ledger: Ledger, repair_id: int, by: Stamp) -> Version:
    run = _undecided(ledger, repair_id)
    if run.erasure:
        raise conflict(f"The evidence of repair {repair_id} was erased. Run the program again.")
    record = run.record
    head = version_of(ledger, record.program)
    if head.entry.version != record.base_version:
        raise conflict(
            f"Repair {repair_id} is superseded: it was made on version {record.base_version}, and "
            f"{head.entry.actor} has since made version {head.entry.version}. Run it again."
        )
    if refusal := decide(case_of(ledger, record, head)).refusal:
        raise refusal.as_error()
    twins = _review(ledger, run, "approved", by)
    repaired = candidate_of(head.definition, record)
    version = append_version(ledger, head, repaired, "repair", by, run_id=record.run_id)
    for twin in twins:
        ledger.append(twin.copy_with(decision="duplicate"))
    return version


def reject(ledger: Ledger, repair_id: int, by: Stamp) -> Run:
    run = run_of_repair(ledger, repair_id)
    if not (run.review and run.review.twin_of):
        for twin in _review(ledger, _undecided(ledger, repair_id), "rejected", by):
            ledger.append(twin)
    return run_of_repair(ledger, repair_id)


def decide_all(
    ledger: Ledger, repair_ids: Sequence[int], decision: Decision, by: Stamp, *, alike: bool
) -> list[Run]:
    """The runs that were decided, one for each entry."""
    chosen = {_entry_of(run := run_of_repair(ledger, each)): (each, run) for each in repair_ids}
    others = [each for _, run in chosen.values() for each in alike_to(ledger, run)] if alike else []
    for run in others:
        if all(program != run.record.program for program, *_ in chosen):
            chosen[_entry_of(run)] = (own_repairs(run)[0].id, run)
    for repair_id, _ in chosen.values():
        (approve if decision == "approved" else reject)(ledger, repair_id, by)
    return [run_of_repair(ledger, repair_id) for repair_id, _ in chosen.values()]


def alike_to(ledger: Ledger, run: Run) -> list[Run]:
    """The entries of other programs that make the same change on the same site."""
    others = (run_view(ledger, twins[-1]) for twins in waiting(ledger))
    return [
        e for e in others if e.record.program != run.record.program and _changes(e) <= _changes(run)
    ]


def _entry_of(run: Run) -> tuple[str, int, str]:
    return run.record.program, run.record.base_version, run.record.candidate_digest


def _changes(run: Run) -> set[tuple[object, ...]]:
    return {
        (
            each.element and origin_of(each.element.url),
            target_key(each.old_target),
            each.new_target and target_key(each.new_target),
        )
        for each in own_repairs(run)
    }


def _undecided(ledger: Ledger, repair_id: int) -> Run:
    run = run_of_repair(ledger, repair_id)
    if (status := run.repairs[repair_id - run.id - 1].status) not in ("held", "superseded"):
        who = f" by {run.review.actor}'s decision" if run.review else ""
        raise conflict(f"Repair {repair_id} is {status}{who}; only a held one is reviewed.")
    return run


def _review(ledger: Ledger, run: Run, decision: Decision, by: Stamp) -> list[Review]:
    """Append the run's review, and return one for each of its twins."""
    record, entries = run.record, waiting(ledger, run.record.program)
    review = Review(
        type="review", program=record.program, run_id=record.run_id, decision=decision, **by
    )
    ledger.append(review)
    twins = next((each for each in entries if run.id in [one.seq for one in each]), [])
    ids = [each.entry.run.run_id for each in twins if each.seq != run.id]
    return [review.copy_with(run_id=each, twin_of=record.run_id) for each in ids]
