"""Rows that two batches have in common, as when a file is corrected and given again."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import func, select

from store.repository.database._tables import batch_records
from store.repository.history._batches import Batch, find_batch, rows_of_batch, seqs_of
from store.repository.ledger._ledger import Ledger

_R = batch_records.c
RECENT_BATCHES = 10  # older ones are not compared, so the check does not slow down over the years


class SentElsewhere(NamedTuple):
    """A row of another batch. `worked_on` is the ledger position of that batch's last choice."""

    batch: str
    worked_on: int
    run_id: str | None


def passed_at_once(ledger: Ledger, batch: Batch) -> bool:
    """Whether one command passed every row. Such a batch leaves nothing to correct or finish."""
    has_passed = batch.status == "ended" and set(batch.counts) == {"done"}
    return has_passed and len(seqs_of(ledger, batch.id, "choice")) == 1


def batches_by_last_use(ledger: Ledger, program: str, limit: int) -> dict[str, int]:
    """Map a program's batches to the place of their last choice, the latest first."""
    first = batch_records.alias().c
    own = select(first.batch).where(first.program == program)
    last = func.max(_R.seq)
    query = select(_R.batch, last).where(_R.kind == "choice", _R.batch.in_(own)).group_by(_R.batch)
    found = ledger.connection.execute(query.order_by(last.desc()).limit(limit))
    return {each[0]: each[1] for each in found}


def sent_elsewhere(ledger: Ledger, batch: Batch) -> dict[str, SentElsewhere]:
    """Find the unsent rows of this batch that another may have sent, by their keys.

    The batch that last sent a row decides. If that one passed at once, the row counts as new work,
    as in next month's file.
    """
    recent = batches_by_last_use(ledger, batch.program, RECENT_BATCHES + 1)
    others = [each for id in recent if id != batch.id and (each := find_batch(ledger, id))]
    settled = {each.id for each in others if passed_at_once(ledger, each)}
    while others and others[-1].id in settled:
        others.pop()
    if not others:
        return {}

    rows = rows_of_batch(ledger, batch.id)
    keys = {row.number: row.stored.key for row in rows if row.stored and row.has_sent_nothing}
    open_keys, found = set(keys.values()), dict[str, SentElsewhere]()
    by_number: Mapping[int, str] = keys
    for other in others:
        if other.id in settled:
            by_number = {}  # older erased rows no longer hold anything up
        # An erased row has no key. In a file of the same length, its number stands for it.
        stand_ins = by_number if other.counts.total() == batch.counts.total() else {}
        for row in rows_of_batch(ledger, other.id):
            key = row.stored.key if row.stored else stand_ins.get(row.number, "")
            if key in open_keys and not row.has_sent_nothing:
                open_keys.remove(key)
                if other.id not in settled:
                    found[key] = SentElsewhere(other.id, recent[other.id], row.run_id)
    return found
