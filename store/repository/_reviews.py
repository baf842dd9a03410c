"""Rule 11: a person's decision on a held run."""

from typing import Literal

from store.program import RunRecord
from store.repository._admission import Stamp, conflict
from store.repository._commit import case_of
from store.repository._entries import Review
from store.repository._ledger import Ledger
from store.repository._listings import run_of_repair
from store.repository._versions import append_version, version_of
from store.repository._views import Run, Version
from store.rules import candidate_of, decide


def approve(ledger: Ledger, repair_id: int, by: Stamp) -> Version:
    run = _held(ledger, repair_id)
    if run.erasure:
        raise conflict(f"The evidence of repair {repair_id} was erased. Run the program again.")
    record = run.record
    head = version_of(ledger, record.program)
    if head.entry.version != record.base_version:
        raise conflict(
            f"The repair was made on version {record.base_version}, and the head is now "
            f"{head.entry.version}. Run the program again."
        )
    if refusal := decide(case_of(ledger, record, head)).refusal:
        raise refusal.as_error()
    _append(ledger, record, "approved", by)
    repaired = candidate_of(head.definition, record)
    return append_version(ledger, head, repaired, "repair", by, run_id=record.run_id)


def reject(ledger: Ledger, repair_id: int, by: Stamp) -> Run:
    _append(ledger, _held(ledger, repair_id).record, "rejected", by)
    return run_of_repair(ledger, repair_id)


def _held(ledger: Ledger, repair_id: int) -> Run:
    run = run_of_repair(ledger, repair_id)
    if (status := run.repairs[repair_id - run.id - 1].status) != "held":
        raise conflict(f"Repair {repair_id} is {status}; only a held one is reviewed.")
    return run


def _append(
    ledger: Ledger, run: RunRecord, decision: Literal["approved", "rejected"], by: Stamp
) -> None:
    ledger.append(
        Review(type="review", program=run.program, run_id=run.run_id, decision=decision, **by)
    )
