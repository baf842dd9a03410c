"""Verification: replay the ledger from its first record, and compare everything else with it.

For each record, in order:
1. it is there, and its hashes are those of the Merkle tree so far;
2. the rows derived from it are the ones in the tables;
3. it follows from the records before it, by the rules that admitted it (`_replay.py`).
At the end:
4. the ledger's head, the programs' heads and the tables' sizes agree, and so does the checkpoint.

Memory holds one page of records and one head per program, whatever the length of the history.
"""

import contextlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from sqlalchemy import Table, func, select

from store.program import ProgramError
from store.repository.archive._checkpoint import Checkpoint, unverified
from store.repository.archive._replay import LedgerReplay, require
from store.repository.database import _tables as t
from store.repository.database._codecs import decode
from store.repository.database._database import Damaged
from store.repository.ledger._entries import Entry, parse_entry
from store.repository.ledger._ledger import PAGE, STATUS_AFTER, Ledger, derived_rows
from store.repository.ledger._merkle import Frontier

Progress = Callable[[int, int], None]

_BY_RECORD = (
    t.records,
    t.versions,
    t.runs,
    t.repairs,
    t.reviews,
    t.retirements,
    t.people,
    t.batch_records,
    t.row_writes,
)


class Verified(int):
    """How many records were verified. `erased_repairs` were checked without their evidence."""

    erased_repairs = 0


def verified_in_words(verified: Verified) -> str:
    text = f"Verified {verified:,} records."
    if count := verified.erased_repairs:
        text += f" Repairs whose evidence was erased: {count:,}. What is left of them was checked."
    return text


def verify(ledger: Ledger, checkpoint: Checkpoint | None, progress: Progress | None) -> Verified:
    # The replay reads through a ledger that ends with the last record verified.
    so_far = Ledger(ledger.database, ledger.connection, Frontier())
    replay, counts = LedgerReplay(so_far), Counter[Table]()
    for first in range(0, ledger.size, PAGE):
        span = range(first, min(first + PAGE, ledger.size))
        rows = {table: _rows(ledger, table, span) for table in _tables_of(ledger)}
        page = _parsed(rows[t.records], span)
        with so_far.blobs.fetched(replay.content_for(entry for _, entry in page.values())):
            for seq in span:
                try:
                    entry = _next_record(so_far, rows[t.records].get(seq), page.get(seq))  # 1
                    _check_derived(ledger, seq, entry, rows, counts)  # 2
                    replay.follow(seq, entry)  # 3
                except ProgramError as error:
                    raise _blamed(f"Record {seq} is the first bad one: ", error) from None
                if checkpoint and checkpoint.size == seq + 1:
                    checkpoint.assert_root(so_far.frontier.root())
        if progress:
            progress(so_far.size, ledger.size)
    if checkpoint:
        checkpoint.assert_reached(ledger.size)
    try:  # 4
        replay.finish()
        same = so_far.frontier.packed() == ledger.frontier.packed()
        require(same, "The ledger's head differs from its records")
        _check_totals(ledger, replay, counts)
    except ProgramError as error:
        raise _blamed("", error) from None
    verified = Verified(ledger.size)
    verified.erased_repairs = replay.erased_repairs
    return verified


def _blamed(place: str, error: ProgramError) -> ProgramError:
    if isinstance(error, Damaged):
        return unverified(place + error.cause)
    return error if error.is_the_stores else unverified(place + error.message)


def _tables_of(ledger: Ledger) -> list[Table]:
    return [table for table in _BY_RECORD if ledger.database.has(table)]


def _rows(ledger: Ledger, table: Table, span: range) -> dict[int, Any]:
    query = select(table).where(table.c.seq.between(span[0], span[-1]))
    return {row[0]: row for row in ledger.connection.execute(query).all()}


def _parsed(rows: dict[int, Any], span: range) -> dict[int, tuple[bytes, Entry]]:
    """Parse a page of records, up to the first unreadable one. That one is reported later."""
    page = {}
    with contextlib.suppress(KeyError, ProgramError):
        for seq in span:
            body = decode(*rows[seq][1:3])
            page[seq] = body, parse_entry(seq, body)
    return page


def _next_record(so_far: Ledger, row: Any, parsed: tuple[bytes, Entry] | None) -> Entry:
    require(row, "it is missing")
    body = parsed[0] if parsed else decode(row.codec, row.body)
    require(so_far.frontier.append(body) == row.hashes, "its hash differs")
    return parsed[1] if parsed else parse_entry(row.seq, body)


def _check_derived(
    ledger: Ledger,
    seq: int,
    entry: Entry,
    rows: dict[Table, dict[int, Any]],
    counts: Counter[Table],
) -> None:
    """Check the table rows that are derived from a record, and add them to `counts`."""
    for table, wanted in derived_rows(seq, entry):
        if wanted.get("status") == "held":  # the review's own row is checked in its turn
            query = select(t.reviews.c.decision).where(t.reviews.c.run_id == wanted["run_id"])
            wanted["status"] = STATUS_AFTER.get(ledger.connection.scalar(query) or "", "held")
        if table is t.pruned:
            row = ledger.connection.execute(select(table).filter_by(**wanted)).first()
        elif table in rows:
            row = rows[table].get(seq)
        else:
            continue
        if not row or tuple(row) != tuple(wanted.values()):
            raise Damaged(f"its row in '{table.name}' is missing or altered")
        counts[table] += 1


def _check_totals(ledger: Ledger, replay: LedgerReplay, counts: Counter[Table]) -> None:
    connection = ledger.connection
    counts.update({t.records: ledger.size, t.programs: len(replay.programs), t.ledger: 1})
    for table in (t.ledger, t.programs, t.pruned, *_tables_of(ledger)):
        count = connection.scalar(select(func.count()).select_from(table))
        require(count == counts[table], f"'{table.name}' has rows that no record explains")
    for row in connection.execute(select(t.programs)):
        known = replay.programs.get(row.name)
        same = known and (known.id, known.entry.version, known.retired) == (
            row.id,
            row.head,
            row.retired,
        )
        require(same, f"The row of {row.name!r} in 'programs' differs from its records")
    if ledger.database.path:  # commands read through the indexes
        report = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        require(report == "ok", f"SQLite reports: {report}")
