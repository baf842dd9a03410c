"""Reading batches. `_states` is the one place that says what has become of a row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import ValidationError
from sqlalchemy import BindParameter, ColumnElement, Select, bindparam, case, exists, func, select

from store.repository.database._database import Damaged
from store.repository.database._tables import batch_records, row_writes, runs
from store.repository.ledger._batch_entries import (
    BatchEntry,
    BatchRecord,
    ChoiceEntry,
    EndEntry,
    RowsEntry,
    RowValues,
)
from store.repository.ledger._blobs import dropped_by
from store.repository.ledger._ledger import PAGE, Ledger

E = TypeVar("E", bound=BatchRecord)

RowState = Literal["done", "failed before a write", "failed after a write", "unknown", "not begun"]
Wrote = Literal["yes", "no", "unknown"]

_R = batch_records.c
_OF_THE_BATCH = _R.batch == bindparam("batch")


def _any(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.max(case((condition, 1), else_=0))


def _states(*where: ColumnElement[bool]) -> Select[Any]:
    """The number, state, run and `wrote` of each row that has started.

    The last attempt gives the result. Every attempt counts for whether the row may have written.
    """
    attempts = (
        select(
            func.max(_R.seq).label("last"),
            _any(exists().where(row_writes.c.run_id == _R.run_id)).label("wrote"),
            _any(runs.c.task == "passed").label("passed"),
            _any(runs.c.task.is_(None)).label("has_no_run"),
        )
        .select_from(batch_records.outerjoin(runs, runs.c.run_id == _R.run_id))
        .where(_OF_THE_BATCH, _R.row.is_not(None), _R.kind == "start", *where)
        .group_by(_R.row)
        .subquery()
    )
    a, start, run = attempts.c, batch_records.alias(), runs.alias()
    state = case(
        (run.c.task == "passed", "done"),
        (run.c.task.is_(None), "unknown"),
        (a.wrote + a.passed + a.has_no_run > 0, "failed after a write"),
        else_="failed before a write",
    )
    wrote = case((a.wrote == 1, "yes"), (a.has_no_run == 1, "unknown"), else_="no")
    with_runs = attempts.join(start, start.c.seq == a.last).outerjoin(
        run, run.c.run_id == start.c.run_id
    )
    columns = start.c.row, state.label("state"), start.c.run_id, wrote.label("wrote")
    return select(*columns).select_from(with_runs)


_STATES = _states(_R.row.between(bindparam("first"), bindparam("last")))
_STATE = _states().subquery().c.state
_COUNTS = select(_STATE, func.count()).group_by(_STATE)


class BatchRow(NamedTuple):
    """One row of a batch.

    `number` is its row in the file that began the batch. `stored` is None once its values are
    erased. The state is `unknown` while its run has no record: that run is going on, or was killed.
    """

    number: int
    stored: RowValues | None
    state: RowState = "not begun"
    run_id: str | None = None
    wrote: Wrote = "no"

    @property
    def has_sent_nothing(self) -> bool:
        return self.state in ("not begun", "failed before a write")

    @property
    def values_in_words(self) -> str:
        if not self.stored:
            return "erased"
        return ", ".join(f"{name}={text}" for name, text in self.stored.values.items())

    def plain(self) -> dict[str, Any]:
        """Return JSON data. There, `wrote` is also true if the row only may have written."""
        wrote = self.wrote != "no"
        return {"row": self.number, "state": self.state, "wrote": wrote, "run_id": self.run_id}


class Batch(NamedTuple):
    """A batch, and how many rows are in each state. `seq` is its record's place in the ledger."""

    id: str
    seq: int
    program: str
    at: str
    actor: str
    columns: tuple[str, ...]
    separator: str
    status: Literal["unfinished", "ended", "abandoned"]
    counts: Counter[RowState]

    def plain(self) -> dict[str, Any]:
        facts = {"program": self.program, "at": self.at, "actor": self.actor}
        return {"batch": self.id, **facts, "status": self.status, "rows": dict(self.counts)}


def find_batch(ledger: Ledger, id: str) -> Batch | None:
    if not ledger.database.has(batch_records) or not (id.isascii() and id.isalnum()):
        return None
    return next(iter(batch_views(ledger, seqs_of(ledger, id, "batch"))), None)


def batch_views(ledger: Ledger, seqs: Sequence[int]) -> list[Batch]:
    return [_view(ledger, *each) for each in zip(seqs, ledger.read(BatchEntry, seqs), strict=True)]


def _view(ledger: Ledger, seq: int, entry: BatchEntry) -> Batch:
    found = ledger.connection.execute(_COUNTS, {"batch": entry.batch})
    counts = Counter[RowState]({each.state: each[1] for each in found})
    counts["not begun"] = entry.size - counts.total()

    status: Literal["unfinished", "ended", "abandoned"] = "unfinished"
    end_seq, end = newest(ledger, entry.batch, EndEntry)
    if end and end_seq > newest(ledger, entry.batch, ChoiceEntry)[0]:
        status = "abandoned" if end.abandoned else "ended"
    facts = entry.program, entry.at, entry.actor, entry.columns, entry.separator
    return Batch(entry.batch, seq, *facts, status, +counts)


def page_of_rows(ledger: Ledger, batch: str, first: int) -> list[BatchRow]:
    """Some rows from the number `first` on, in order. It is empty only past the last row."""
    digests = digests_of_rows(ledger, batch, first)
    if not digests:
        return []

    span = {"batch": batch, "first": first, "last": max(digests)}
    started = {each[0]: each[1:] for each in ledger.connection.execute(_STATES, span)}
    with ledger.blobs.fetched(digests.values()):
        return [
            BatchRow(number, row_values(ledger, digest), *started.get(number, ()))
            for number, digest in digests.items()
        ]


def rows_of_batch(ledger: Ledger, batch: str, first: int = 0) -> Iterator[BatchRow]:
    """Yield the rows from the number `first` on. Read them before the transaction ends."""
    while page := page_of_rows(ledger, batch, first):
        yield from page
        first = page[-1].number + 1


def rows_in_state(
    ledger: Ledger, batch: str, state: RowState | None, first: int, limit: int
) -> list[BatchRow]:
    rows = rows_of_batch(ledger, batch, first)
    return list(islice((each for each in rows if state in (None, each.state)), limit))


def with_its_state(ledger: Ledger, batch: str, row: BatchRow) -> BatchRow:
    """Return the row with its current state."""
    span = {"batch": batch, "first": row.number, "last": row.number}
    found = ledger.connection.execute(_STATES, span).first()
    return BatchRow(row.number, row.stored, *found[1:]) if found else row


def row_values(ledger: Ledger, digest: str) -> RowValues | None:
    """Return a row's values, or None if they were erased."""
    content = ledger.blobs.find(digest)
    if content is None and dropped_by(ledger.connection, digest) is not None:
        return None
    try:
        return RowValues.model_validate_json(content or b"")
    except ValidationError:
        raise Damaged(f"The values of a row, {digest[:12]}, are missing or unreadable") from None


def digests_of_rows(ledger: Ledger, batch: str, first: int) -> dict[int, str]:
    """Return rows' digests by number, from `first` to the end of the record that lists it."""
    reaches_it = select(_R.seq).where(_OF_THE_BATCH, _R.kind == "rows", _R.row >= first)
    seqs = ledger.seqs(reaches_it.order_by(_R.row).limit(1), batch=batch)
    listed = (row for entry in ledger.read(RowsEntry, seqs) for row in entry.rows)
    return {number: digest for number, digest in listed if number >= first}


def seqs_of(ledger: Ledger, batch: str, kind: str) -> list[int]:
    query = select(_R.seq).where(_OF_THE_BATCH, _R.kind == kind).order_by(_R.seq)
    return ledger.seqs(query, batch=batch)


def newest(ledger: Ledger, batch: str, kind: type[E]) -> tuple[int, E | None]:
    """The batch's last choice or end, with its place in the ledger."""
    name = "choice" if kind is ChoiceEntry else "end"
    query = select(func.max(_R.seq)).where(_OF_THE_BATCH, _R.kind == name)
    seq = ledger.connection.scalar(query, {"batch": batch})
    return (-1, None) if seq is None else (seq, ledger.read(kind, [seq])[0])


def batch_of_run(ledger: Ledger, run_id: str) -> str | None:
    if not ledger.database.has(batch_records):
        return None
    batch: str | None = ledger.connection.scalar(select(_R.batch).where(_R.run_id == run_id))
    return batch


def rows_of_runs(ledger: Ledger, run_ids: Sequence[str]) -> Iterator[tuple[str, int]]:
    """The batch and the row of each of these runs that was a row."""
    for start in range(0, len(run_ids), PAGE) if ledger.database.has(batch_records) else ():
        query = select(_R.batch, _R.row).where(_R.run_id.in_(run_ids[start : start + PAGE]))
        yield from ((each.batch, each.row) for each in ledger.connection.execute(query).all())


def is_outside_batches(ledger: Ledger) -> list[ColumnElement[bool]]:
    """Return the SQL conditions that leave out the runs which are rows of a batch."""
    is_a_row = exists().where(_R.run_id == runs.c.run_id).correlate(runs)
    return [~is_a_row] if ledger.database.has(batch_records) else []


def batches_with_failed_rows(ledger: Ledger, run_seqs: Sequence[int]) -> dict[int, str]:
    """Map each of these runs to its batch, if that has a row whose last attempt failed."""
    if not (ledger.database.has(batch_records) and ledger.seqs(select(_R.seq).limit(1))):
        return {}
    start, later, run = batch_records.alias(), batch_records.alias().c, runs.alias()
    s = start.c
    was_tried_again = exists().where(
        later.batch == s.batch, later.kind == "start", later.row == s.row, later.seq > s.seq
    )
    has_failed = (
        select(s.seq)
        .join(run, run.c.run_id == s.run_id)
        .where(s.batch == _R.batch, s.kind == "start", run.c.task == "failed", ~was_tried_again)
        .exists()
    )
    chosen: BindParameter[Sequence[int]] = bindparam(
        "seqs", run_seqs, expanding=True, literal_execute=True
    )
    query = select(runs.c.seq, _R.batch).join(batch_records, _R.run_id == runs.c.run_id)
    found = ledger.connection.execute(query.where(runs.c.seq.in_(chosen), has_failed))
    return {each.seq: each.batch for each in found}


def has_batches_to_upgrade(ledger: Ledger) -> bool:
    """Whether the store has batches outside the ledger, as schema 0005 kept them."""
    if ledger.database.revision != "0005":
        return False
    return ledger.connection.exec_driver_sql("SELECT 1 FROM batches LIMIT 1").first() is not None
