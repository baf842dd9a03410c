"""Rows that two batches have in common, as when a file is corrected and given again."""

import re
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import func, select

from store.repository.database._tables import batch_records
from store.repository.history._batches import Batch, find_batch, rows_of_batch, seqs_of
from store.repository.ledger._batch_entries import ChoiceEntry, RowValues, numbers_in
from store.repository.ledger._ledger import Ledger

_R = batch_records.c
RECENT_BATCHES = 10  # older ones are not compared, so the check does not slow down over the years


class Use(NamedTuple):
    """A batch's use of a row. `chosen_at` is the ledger position of the row's last choice."""

    chosen_at: int
    batch: str
    run_id: str | None
    counts_as_sent: bool


class Overlap(NamedTuple):
    """What other batches may have sent of one batch's unsent rows.

    `sent` is keyed by row number. `erased_in` names a similar batch that sent rows whose values
    were erased, and so cannot be compared.
    """

    sent: dict[int, Use]
    erased_in: str | None = None


def passed_at_once(ledger: Ledger, batch: Batch) -> bool:
    """Whether one command passed every row. Such a batch leaves nothing to correct or finish."""
    has_passed = batch.status == "ended" and set(batch.counts) == {"done"}
    return has_passed and len(seqs_of(ledger, batch.id, "choice")) == 1


def batches_by_last_use(ledger: Ledger, program: str, limit: int) -> list[str]:
    """Return the ids of a program's batches, beginning with the one that was last worked on."""
    first = batch_records.alias().c
    own = select(first.batch).where(first.program == program)
    query = select(_R.batch).where(_R.kind == "choice", _R.batch.in_(own)).group_by(_R.batch)
    return list(ledger.connection.scalars(query.order_by(func.max(_R.seq).desc()).limit(limit)))


def last_choices(ledger: Ledger, batch: str) -> dict[int, int]:
    """Map each row that was ever chosen to the ledger position of its last choice."""
    seqs = seqs_of(ledger, batch, "choice")
    choices = zip(seqs, ledger.read(ChoiceEntry, seqs), strict=True)
    return {number: seq for seq, each in choices for number in numbers_in(each.rows)}


def overlap_of(ledger: Ledger, batch: Batch) -> Overlap:
    """Compare the batch's unsent rows with the program's recent batches.

    For each row, the batch that last chose its values decides. If that one passed at once, the row
    is new work, as in next month's file.
    """
    recent = batches_by_last_use(ledger, batch.program, RECENT_BATCHES + 1)
    others = [each for id in recent if id != batch.id and (each := find_batch(ledger, id))]
    settled = {each.id for each in others if passed_at_once(ledger, each)}
    while others and others[-1].id in settled:
        others.pop()  # it could only overrule an older batch
    # A batch that passed at once also ends the doubt about erased rows before it.
    still_open = {each.id for each in takewhile(lambda each: each.id not in settled, others)}

    latest, erased_in = dict[int, Use](), None
    for other in others:
        uses, has_erased_rows = _uses(ledger, batch, other, is_settled=other.id in settled)
        for number, use in uses.items():
            if number not in latest or use.chosen_at > latest[number].chosen_at:
                latest[number] = use
        is_similar = bool(uses) or other.counts.total() == batch.counts.total()
        if has_erased_rows and is_similar and other.id in still_open:
            erased_in = other.id

    own = last_choices(ledger, batch.id) if latest else {}
    newer = {number: use for number, use in latest.items() if use.chosen_at > own.get(number, -1)}
    return Overlap({number: use for number, use in newer.items() if use.counts_as_sent}, erased_in)


def _uses(
    ledger: Ledger, batch: Batch, other: Batch, *, is_settled: bool
) -> tuple[dict[int, Use], bool]:
    """Return how `other` used each unsent row of `batch`, and whether it sent an erased row."""
    shared = [name for name in batch.columns if name in other.columns]

    def identity(row: RowValues) -> object:
        """Compare the columns that both files have, unless values were taken out of the row."""
        if row.cleaned or not shared:
            return row.key
        return tuple(_as_resaved(row.values.get(name, "")) for name in shared)

    chosen, has_erased_rows = last_choices(ledger, other.id), False
    by_identity = dict[object, Use]()
    for row in rows_of_batch(ledger, other.id):
        was_sent = not row.has_sent_nothing
        has_erased_rows |= was_sent and not row.stored
        if row.stored and (was_sent or row.number in chosen):
            use = Use(chosen.get(row.number, 0), other.id, row.run_id, was_sent and not is_settled)
            key = identity(row.stored)
            known = by_identity.get(key)
            if not (known and known.counts_as_sent):  # of equal rows, one that was sent counts
                by_identity[key] = use

    unsent = (row for row in rows_of_batch(ledger, batch.id) if row.has_sent_nothing)
    found = ((row.number, by_identity.get(identity(row.stored))) for row in unsent if row.stored)
    return {number: use for number, use in found if use}, has_erased_rows


def _as_resaved(cell: str) -> str:
    """Drop the zeros that a spreadsheet drops as it saves a number: 010.50 becomes 10.5."""
    number = re.fullmatch(r"(-?)(\d+)(?:[.,](\d+))?", cell.strip())
    if not number:
        return cell
    sign, whole, fraction = number.groups("")
    return f"{sign}{whole.lstrip('0')}.{fraction.rstrip('0')}"
