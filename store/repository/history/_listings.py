"""Lists of versions, runs and repairs. An index picks each page, and records fill it."""

import bisect
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from sqlalchemy import BindParameter, ColumnElement, Select, Table, and_, bindparam, exists, select

from store.program import Code, ProgramError, Status, timestamp
from store.repository.database._tables import (
    CHANGES_EXPECT,
    IS_WAITING,
    ON_HEAD,
    batch_records,
    pruned,
    repairs,
    reviews,
    runs,
    versions,
)
from store.repository.history._batches import Batch, batch_views, is_outside_batches
from store.repository.history._runs import run_views
from store.repository.ledger._entries import Entry, Erasure, Review, VersionEntry, parse_entry
from store.repository.ledger._ledger import PAGE, Ledger
from store.repository.ledger._versions import version_of, view_of
from store.repository.ledger._views import Repair, Run, Version
from store.rules import Traits

_STATUS_TODAY = {"held": IS_WAITING, "superseded": (repairs.c.status == "held") & ~ON_HEAD}


T = TypeVar("T")


class Paging(NamedTuple):
    """One page of a list. `before` and `after` are ids.

    `limit` keeps the newest items, or with `after` the oldest.
    """

    limit: int | None = None
    before: int | None = None
    after: int | None = None

    @property
    def keeps_newest(self) -> bool:
        return self.limit is not None and self.after is None

    def has(self, id: int) -> bool:
        return (self.before is None or id < self.before) and (self.after is None or id > self.after)

    def of(self, query: Select[int], id: ColumnElement[int]) -> Select[int]:
        if self.before is not None:
            query = query.where(id < self.before)
        if self.after is not None:
            query = query.where(id > self.after)
        return query.order_by(id.desc() if self.keeps_newest else id).limit(self.limit)

    def cut(self, items: list[T]) -> list[T]:
        """Apply the limit to a list that is sorted oldest first."""
        if self.keeps_newest:
            return items[max(len(items) - (self.limit or 0), 0) :]
        return items[: self.limit]


def list_versions(
    ledger: Ledger, name: str | None, paging: Paging, *where: ColumnElement[bool]
) -> list[Version]:
    seqs = _page(ledger, versions, name, paging, *where)
    return [
        view_of(ledger, *each) for each in zip(seqs, ledger.read(VersionEntry, seqs), strict=True)
    ]


def in_period(since: datetime | None, until: datetime | None) -> list[ColumnElement[bool]]:
    """Return the SQL conditions that limit `list_versions` to a period."""
    return _between(versions.c.at, since, until)


def list_changed_expects(
    ledger: Ledger, name: str | None, paging: Paging, *where: ColumnElement[bool]
) -> list[Version]:
    """Return the versions that changed a condition.

    The index has the stored marks. The first release marked fewer changes, so its edits are checked
    one by one.
    """

    def is_todays(seq: int) -> bool:
        return Traits.MARKS_CHANGED_PARAMS.under(parse_entry(seq, *ledger.bodies([seq])).rules)

    earlier = versions.c.seq < bisect.bisect(range(ledger.size), False, key=is_todays)
    found = list_versions(ledger, name, paging, CHANGES_EXPECT, ~earlier, *where)
    edits = (earlier, versions.c.kind.in_(["edit", "rollback"]))
    old = list_versions(ledger, name, paging._replace(limit=None), *edits, *where)
    found = [*(each for each in old if each.changes_expect), *found]
    return paging.cut(found)


def list_runs(
    ledger: Ledger,
    name: str | None,
    paging: Paging,
    task: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Run]:
    where = _between(runs.c.at, since, until) + ([runs.c.task == task] if task else [])
    return run_views(ledger, _page(ledger, runs, name, paging, *where))


def list_single_runs(
    ledger: Ledger, name: str | None, before: int | None = None, limit: int | None = None
) -> list[Run]:
    """Return the runs that are not rows of a batch."""
    seqs = _page(ledger, runs, name, Paging(limit, before), *is_outside_batches(ledger))
    return run_views(ledger, seqs)


def list_batches(
    ledger: Ledger,
    name: str | None,
    paging: Paging,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Batch]:
    if not ledger.database.has(batch_records):
        return []
    where = [batch_records.c.program > "", *_between(batch_records.c.at, since, until)]
    return batch_views(ledger, _page(ledger, batch_records, name, paging, *where))


def list_repairs(
    ledger: Ledger,
    name: str | None,
    paging: Paging,
    status: Status | None = None,
    proposer: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    step_index: int | None = None,
    among: Sequence[str] | None = None,
) -> list[Repair]:
    r = repairs.c
    where = [
        *([_STATUS_TODAY.get(status, r.status == status)] if status else []),
        *([r.program.in_(among)] if among is not None else []),
        *([r.proposer == proposer] if proposer else []),
        *([_decided_between(ledger, since, until)] if since or until else []),
        *([r.step_index == step_index] if step_index is not None else []),
    ]
    seqs, found = _page(ledger, repairs, name, paging, *where), list[Repair]()
    for start in range(0, len(seqs), PAGE):
        wanted = seqs[start : start + PAGE]
        found += [
            each for run in _runs_of(ledger, wanted) for each in run.repairs if each.id in wanted
        ]
    return found


def records_before(ledger: Ledger, before: int | None, limit: int) -> list[tuple[int, Entry]]:
    """Return the records before a number, the newest first, each with its own number."""
    seqs = range(ledger.size)[:before][::-1][:limit]
    return list(zip(seqs, map(parse_entry, seqs, ledger.bodies(seqs)), strict=True))


def list_erasures(ledger: Ledger) -> list[tuple[int, Erasure]]:
    """Return the erasures, the oldest first.

    One that dropped only pictures is in no index, and is found beside the record that pruned them.
    """
    dropping = ledger.seqs(select(pruned.c.seq).distinct())
    seqs = sorted({near for seq in dropping for near in (seq - 1, seq, seq + 1)} - {ledger.size})
    entries = zip(seqs, map(parse_entry, seqs, ledger.bodies(seqs)), strict=True)
    return [(seq, entry) for seq, entry in entries if isinstance(entry, Erasure)]


def erasure_at(ledger: Ledger, id: int) -> Erasure:
    for seq, entry in records_before(ledger, id + 1, 1):
        if seq == id and isinstance(entry, Erasure):
            return entry
    raise ProgramError(Code.UNKNOWN, f"Record {id} is not an erasure.")


def _decided_between(
    ledger: Ledger, since: datetime | None, until: datetime | None
) -> ColumnElement[bool]:
    """Return the SQL condition that a repair was decided in this period.

    The time is that of its review if a person decided it, and otherwise that of its run.
    """
    first, last = timestamp(since) if since else "", timestamp(until) if until else "9"
    seqs = ledger.seqs(select(reviews.c.seq))
    in_time = [
        seq
        for seq, review in zip(seqs, ledger.read(Review, seqs), strict=True)
        if first <= review.at <= last
    ]
    chosen: BindParameter[list[int]] = bindparam(
        "chosen", in_time, expanding=True, literal_execute=True
    )
    of_its_run = exists().where(reviews.c.run_id == repairs.c.run_id).correlate(repairs)
    was_reviewed = of_its_run & repairs.c.status.not_in(["known", "failed", "refused"])
    by_its_run = and_(~was_reviewed, *_between(repairs.c.at, since, until))
    return by_its_run | (was_reviewed & of_its_run.where(reviews.c.seq.in_(chosen)))


def _between(
    at: ColumnElement[str], since: datetime | None, until: datetime | None
) -> list[ColumnElement[bool]]:
    if since and until and since > until:
        message = f"The period ends on {until:%Y-%m-%d}, before it begins on {since:%Y-%m-%d}."
        raise ProgramError(Code.INVALID, message)
    where = [at >= timestamp(since)] if since else []
    return [*where, at <= timestamp(until)] if until else where


def run_of_repair(ledger: Ledger, id: int) -> Run:
    for run in _runs_of(ledger, [id]) if 0 < id < ledger.size else ():
        if run.id < id <= run.id + len(run.repairs):
            return run
    raise ProgramError(Code.UNKNOWN, f"No repair has the id {id}. See `store repairs`.")


def _runs_of(ledger: Ledger, repair_ids: list[int]) -> list[Run]:
    query = select(runs.c.seq).join(repairs, repairs.c.run_id == runs.c.run_id)
    seqs = sorted(set(ledger.seqs(query.where(repairs.c.seq.in_(repair_ids)))))
    return run_views(ledger, seqs)


def _page(
    ledger: Ledger, table: Table, name: str | None, paging: Paging, *where: ColumnElement[bool]
) -> list[int]:
    seq = table.c.seq
    query = select(seq).where(*where)
    if name is not None:
        query = query.where(table.c.program == version_of(ledger, name).entry.program)
    return sorted(ledger.seqs(paging.of(query, seq)))
