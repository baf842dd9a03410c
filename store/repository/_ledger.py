"""Appending to the ledger, reading it back, and the rows that are derived from each record."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError
from sqlalchemy import Select, Table, bindparam, insert, select, update

from store.program._model import Model
from store.repository import _tables as t
from store.repository._codecs import decode, pack_record
from store.repository._database import Database, Row, Session, Statement, damaged
from store.repository._entries import (
    Entry,
    PruningEntry,
    RepairEntry,
    RetirementEntry,
    Review,
    RunEntry,
    VersionEntry,
)
from store.repository._merkle import Frontier

M = TypeVar("M", bound=Model)

RECORD_COLUMNS = (t.records.c.seq, t.records.c.codec, t.records.c.body)
STATUS_AFTER = {"approved": "committed", "rejected": "rejected"}
PAGE = 500
_FOLD_EVERY = 128  # records; about SQLite's own 1,000 pages

_HEAD = select(t.ledger.c.size, t.ledger.c.frontier).where(t.ledger.c.id == 1)
# Every writer locks this one row, which is what keeps the sequence free of gaps.
_READ_HEAD, _LOCK_HEAD = Statement(_HEAD), Statement(_HEAD.with_for_update())
_MOVE_HEAD = Statement(update(t.ledger).values(size=bindparam("n"), frontier=bindparam("roots")))
_INSERT = {table: Statement(insert(table)) for table in t.metadata.tables.values()}
_KEYS = {table: table.c.keys() for table in _INSERT}
_SET_PROGRAM = {
    column: Statement(
        update(t.programs)
        .where(t.programs.c.name == bindparam("n"))
        .values({column: bindparam("v")})
    )
    for column in ("head", "retired", "last_run")
}
_SET_STATUS = Statement(
    update(t.repairs).where(t.repairs.c.run_id == bindparam("run")).values(status=bindparam("to"))
)
_RANGE = Statement(
    select(*RECORD_COLUMNS, t.records.c.hashes)
    .where(t.records.c.seq.between(bindparam("first"), bindparam("last")))
    .order_by(t.records.c.seq)
)


class Writer:
    """Appends records inside one transaction."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.frontier = read_frontier(session, _LOCK_HEAD)
        self._programs: dict[str, dict[str, int]] = defaultdict(dict)

    def append(self, entry: Entry, body: bytes | None = None) -> int:
        body, seq, run = body or entry.canonical(), self.frontier.size, self.session.run
        codec, packed = pack_record(body)
        run(
            _INSERT[t.records], seq=seq, codec=codec, body=packed, hashes=self.frontier.append(body)
        )
        for table, row in derived_rows(seq, entry):
            run(_INSERT[table], **dict(zip(_KEYS[table], row, strict=True)))
        if isinstance(entry, VersionEntry) and entry.version == 1:
            run(_INSERT[t.programs], name=entry.program, id=seq, head=1, retired=0, last_run=None)
        elif change := program_change(seq, entry):
            self._programs[change[0]][change[1]] = change[2]
        if isinstance(entry, Review):
            run(_SET_STATUS, run=entry.run_id, to=STATUS_AFTER[entry.decision])
        return seq

    def finish(self) -> None:
        """Write the rows that many appends would each have changed."""
        for name, columns in self._programs.items():
            for column, value in columns.items():
                self.session.run(_SET_PROGRAM[column], n=name, v=value)
        self._programs.clear()
        self.session.run(_MOVE_HEAD, n=self.frontier.size, roots=self.frontier.packed())


@contextmanager
def writing(database: Database) -> Iterator[Writer]:
    with database.write() as session:
        writer = Writer(session)
        size = writer.frontier.size
        yield writer
        if writer.frontier.size > size:
            writer.finish()
    if writer.frontier.size // _FOLD_EVERY > size // _FOLD_EVERY:
        database.fold_wal()


def derived_rows(seq: int, entry: Entry) -> list[tuple[Table, Row]]:
    """The rows that a record adds, in the order of their table's columns."""
    e = entry
    if isinstance(e, VersionEntry):
        digest, changes_expect = bytes.fromhex(e.digest), int(e.changes_expect)
        return [(t.versions, (seq, e.program, e.version, e.kind, digest, changes_expect, e.at))]
    if isinstance(e, RunEntry):
        run, prints = e.run, bytes.fromhex(e.fingerprints) if e.fingerprints else None
        return [
            (t.runs, (seq, run.run_id, run.program, e.version, run.task, e.archive, prints, e.at))
        ]
    if isinstance(e, RepairEntry):
        step, proposer = e.repair.step_index, e.repair.proposer
        return [(t.repairs, (seq, e.run_id, e.program, step, e.status, proposer, e.at))]
    if isinstance(e, Review):
        return [(t.reviews, (seq, e.run_id, e.program, e.decision))]
    if isinstance(e, PruningEntry):
        return [(t.pruned, (bytes.fromhex(digest), seq)) for digest in e.pictures]
    return []


def program_change(seq: int, entry: Entry) -> tuple[str, str, int] | None:
    """The program, column and value that a record sets in the `programs` table."""
    if isinstance(entry, VersionEntry):
        return entry.program, "head", entry.version
    if isinstance(entry, RunEntry):
        return entry.run.program, "last_run", seq
    if isinstance(entry, RetirementEntry):
        return entry.program, "retired", int(entry.retired)
    return None


def read_frontier(session: Session, statement: Statement = _READ_HEAD) -> Frontier:
    size, roots = session.one(statement) or (None, None)
    if (
        not (isinstance(size, int) and isinstance(roots, bytes))
        or len(roots) != 32 * size.bit_count()
    ):
        raise damaged("The ledger's head is missing or altered")
    return Frontier(size, roots)


def records_of(table: Table) -> Select[Any]:
    """RECORD_COLUMNS of the records that the rows of a derived table come from."""
    return select(*RECORD_COLUMNS).join(table, table.c.seq == t.records.c.seq)


def read_range(session: Session, first: int, last: int) -> list[Row]:
    """RECORD_COLUMNS and the hashes of these records."""
    return session.all(_RANGE, first=first, last=last)


def body_of(seq: int, codec: Any, packed: Any) -> bytes:
    body = decode(codec, packed)
    if body is None:
        raise damaged(f"Record {seq} cannot be decoded")
    return body


def parse(kind: type[M], seq: int, codec: Any, packed: Any) -> M:
    """The record in a row of RECORD_COLUMNS."""
    try:
        return kind.model_validate_json(body_of(seq, codec, packed))
    except ValidationError:
        raise damaged(f"Record {seq} is not what its index says") from None
