"""Dropping pictures. Their digests stay, so the history still verifies."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, delete, select

from store.program import RunRecord, timestamp
from store.repository.database._database import Damaged
from store.repository.database._tables import RUN_IS_WAITING, pictures, repairs, runs
from store.repository.history._runs import Stored, stored_runs, whole_record
from store.repository.ledger._admission import Stamp
from store.repository.ledger._blobs import dropped_by, find_picture
from store.repository.ledger._entries import PruningEntry
from store.repository.ledger._ledger import PAGE, Ledger


def prune(ledger: Ledger, before: datetime, by: Stamp) -> int:
    has_a_repair = runs.c.run_id.in_(select(repairs.c.run_id))
    pictured = (runs.c.task == "failed") | (runs.c.archive != "unchanged") | has_a_repair
    old = {digest.hex() for digest in ledger.connection.scalars(select(pictures.c.digest))}
    for _, record in each_run(ledger, pictured, (runs.c.at >= timestamp(before)) | RUN_IS_WAITING):
        old -= set(record.pictures if record else ())
    drop_pictures(ledger, sorted(old), by)
    return len(old)


def drop_pictures(ledger: Ledger, digests: Sequence[str], by: Stamp) -> None:
    for start in range(0, len(digests), PAGE):
        batch = tuple(digests[start : start + PAGE])
        ledger.append(PruningEntry(type="pruning", pictures=batch, **by))
        keys = [bytes.fromhex(digest) for digest in batch]
        ledger.connection.execute(delete(pictures).where(pictures.c.digest.in_(keys)))


def each_run(
    ledger: Ledger, *where: ColumnElement[bool]
) -> Iterator[tuple[Stored, RunRecord | None]]:
    """Each run with its whole record, unless that is erased, a page at a time."""
    query, last = select(runs.c.seq).where(*where).order_by(runs.c.seq).limit(PAGE), -1
    while seqs := ledger.seqs(query.where(runs.c.seq > last)):
        yield from ((each, whole_record(ledger, each)) for each in stored_runs(ledger, seqs))
        last = seqs[-1]


def picture_of(ledger: Ledger, digest: str, *, is_named: bool = False) -> bytes | None:
    """Return a picture, or None if it was pruned or erased.

    Set `is_named` if a run names the picture. If it is missing for no such reason, that raises.
    """
    png = find_picture(ledger.connection, digest)
    if png is None and is_named and dropped_by(ledger.connection, digest) is None:
        raise Damaged(f"The picture {digest[:12]} is missing, and no record dropped it")
    return png
