"""The ledger inside one transaction: appending to it, and reading only what its root covers."""

import contextlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    Table,
    bindparam,
    func,
    insert,
    select,
    update,
)

from store.program import Status
from store.repository.database import _tables as t
from store.repository.database._codecs import decode
from store.repository.database._database import Damaged, Database
from store.repository.ledger._batch_entries import (
    BatchEntry,
    ChoiceEntry,
    EndEntry,
    RowsEntry,
    StartEntry,
)
from store.repository.ledger._blobs import Blobs
from store.repository.ledger._entries import (
    Entry,
    Erasure,
    PruningEntry,
    RepairEntry,
    Retirement,
    Review,
    RunEntry,
    VersionEntry,
    parse_entry,
)
from store.repository.ledger._merkle import Frontier
from store.rules import Traits

E = TypeVar("E", bound=Entry)

PAGE = 500
STATUS_AFTER: dict[str, Status] = {
    "approved": "committed",
    "rejected": "rejected",
    "duplicate": "duplicate",
}
_FOLD_EVERY = 128  # records; about SQLite's own 1,000 pages

_HEAD = select(t.ledger).where(t.ledger.c.id == 1)
_LOCKED_HEAD = _HEAD.with_for_update()  # every writer locks this row, so the sequence has no gaps
_RECORDS = select(t.records).where(t.records.c.seq.in_(bindparam("seqs", expanding=True)))
_INSERT = {table: insert(table) for table in t.metadata.tables.values()}
_MOVE_HEAD = update(t.ledger)
_CHANGE_PROGRAM = (
    update(t.programs)
    .where(t.programs.c.name == bindparam("program"))
    .values(
        head=func.coalesce(bindparam("new_head", type_=BigInteger), t.programs.c.head),
        retired=func.coalesce(bindparam("new_retired", type_=BigInteger), t.programs.c.retired),
    )
)
_DECIDE_REPAIRS = (
    update(t.repairs)
    .where(t.repairs.c.run_id == bindparam("run"), t.repairs.c.status == "held")
    .values(status=bindparam("new_status"))
)
_COLUMNS = {table: table.columns.keys() for table in t.metadata.tables.values()}


class Ledger:
    def __init__(self, database: Database, connection: Connection, frontier: Frontier) -> None:
        self.database = database
        self.connection = connection
        self.frontier = frontier
        self.blobs = Blobs(connection)

    @property
    def size(self) -> int:
        return self.frontier.size

    def bodies(self, seqs: Sequence[int]) -> Iterator[bytes]:
        """These records' bytes, each proved to be a part of the tree."""
        for start in range(0, len(seqs), PAGE):
            yield from self._proved(seqs[start : start + PAGE])

    def every_body(self) -> Iterator[bytes]:
        """Yield every record's bytes, in order.

        They are checked against the root all together, which is quicker, just before the last one.
        """
        so_far = Frontier()
        for first in range(0, self.size, PAGE):
            seqs = range(first, min(first + PAGE, self.size))
            rows = self._rows(seqs)
            for seq in seqs:
                body = decode(rows[seq].codec, rows[seq].body) if seq in rows else b""
                so_far.append(body)
                if so_far.size == self.size and so_far.root() != self.frontier.root():
                    raise Damaged("The records do not match the ledger's hashes")
                yield body

    def read(self, kind: type[E], seqs: Sequence[int]) -> list[E]:
        entries = [parse_entry(*each) for each in zip(seqs, self.bodies(seqs), strict=True)]
        if not all(isinstance(entry, kind) for entry in entries):
            raise Damaged("An index points to a record of another kind")
        return entries  # type: ignore[return-value]

    def subtree(self, level: int, last: int) -> bytes:
        return _subtree(self._rows([last]), level, last)

    def seqs(self, query: Executable, **values: object) -> list[int]:
        return list(self.connection.scalars(query, values))

    def append(self, entry: Entry) -> int:
        """Add a record, and the rows that are derived from it."""
        self.append_all([(entry, entry.canonical())])
        return self.size - 1

    def append_all(self, records: Iterable[tuple[Entry, bytes]]) -> None:
        """As `append`, for records that come with their bytes, in a few statements."""
        rows = defaultdict[Table, list[dict[str, Any]]](list)
        changes = defaultdict[str, dict[str, int]](dict)  # to the rows of `programs`
        reviews = []
        for entry, body in records:
            seq = self.size
            packed = {"codec": "zlib", "body": zlib.compress(body)}
            rows[t.records].append({"seq": seq, "hashes": self.frontier.append(body), **packed})
            for table, row in derived_rows(seq, entry):
                rows[table].append(row)
            if isinstance(entry, VersionEntry) and entry.version == 1:
                rows[t.programs].append({"name": entry.program, "id": seq, "head": 1, "retired": 0})
            elif isinstance(entry, VersionEntry):
                changes[entry.program]["new_head"] = entry.version
            elif isinstance(entry, Retirement):
                changes[entry.program]["new_retired"] = int(entry.retired)
            elif isinstance(entry, Review):
                reviews.append({"run": entry.run_id, "new_status": STATUS_AFTER[entry.decision]})
        for table, of_table in rows.items():
            self.connection.execute(_INSERT[table], of_table)
        if changes:
            unchanged = {"new_head": None, "new_retired": None}
            asked = [unchanged | {"program": name} | each for name, each in changes.items()]
            self.connection.execute(_CHANGE_PROGRAM, asked)
        if reviews:
            self.connection.execute(_DECIDE_REPAIRS, reviews)

    def _proved(self, seqs: Sequence[int]) -> Iterator[bytes]:
        if not all(isinstance(seq, int) and 0 <= seq < self.size for seq in seqs):
            raise Damaged("An index points past the ledger's end")
        rows = self._rows({*seqs, *(n for seq in seqs for _, n in self.frontier.siblings(seq))})
        for seq in seqs:
            body = decode(rows[seq].codec, rows[seq].body) if seq in rows else b""
            if not self.frontier.holds(seq, body, partial(_subtree, rows)):
                raise Damaged(f"Record {seq} is missing, or does not match the ledger's hashes")
            yield body

    def _rows(self, seqs: Iterable[int]) -> dict[int, Any]:
        return {row.seq: row for row in self.connection.execute(_RECORDS, {"seqs": list(seqs)})}


@contextlib.contextmanager
def reading(database: Database) -> Iterator[Ledger]:
    with database.snapshot() as connection:
        yield Ledger(database, connection, _frontier(connection.execute(_HEAD).first()))


@contextlib.contextmanager
def writing(database: Database) -> Iterator[Ledger]:
    """One transaction. Either all that is appended in it is stored, or nothing."""
    with database.write() as connection:
        frontier = _frontier(connection.execute(_LOCKED_HEAD).first())
        size = frontier.size
        yield Ledger(database, connection, frontier)
        if frontier.size > size:
            head = {"size": frontier.size, "frontier": frontier.packed()}
            connection.execute(_MOVE_HEAD, head)
    if frontier.size // _FOLD_EVERY > size // _FOLD_EVERY:
        database.fold_wal()


def derived_rows(seq: int, entry: Entry) -> list[tuple[Table, dict[str, Any]]]:
    def row(table: Table, **values: object) -> tuple[Table, dict[str, Any]]:
        """A column that is not given has the value of the record's field of the same name."""
        given = vars(entry) | {"seq": seq} | values
        return table, {name: given[name] for name in _COLUMNS[table]}

    def of_a_batch(**values: object) -> tuple[Table, dict[str, Any]]:
        blank = {"kind": entry.type, "program": None, "row": None, "run_id": None}
        return row(t.batch_records, **blank | values)

    match entry:
        case VersionEntry(digest=digest, changes_expect=marked):
            version = row(t.versions, digest=bytes.fromhex(digest), changes_expect=int(marked))
            return [version, (t.people, {"seq": seq, "actor": entry.actor})]
        case RunEntry(run=run, fingerprints=prints):
            own = {"run_id": run.run_id, "program": run.program, "task": run.task}
            own["at"] = entry.listed_at
            rows = [row(t.runs, **own, fingerprints=prints and bytes.fromhex(prints))]
            if entry.archive == "held":
                rows.append((t.people, {"seq": seq, "actor": run.actor}))
            if run.row and run.has_written and Traits.MARKS_LOGINS.under(entry.rules):
                rows.append(row(t.row_writes, run_id=run.run_id))
            return rows
        case RepairEntry(repair=repair):
            return [row(t.repairs, step_index=repair.step_index, proposer=repair.proposer)]
        case Review():
            return [row(t.reviews)]
        case Retirement(retired=retired):
            return [row(t.retirements, retired=int(retired))]
        case PruningEntry(pictures=digests) | Erasure(dropped=digests):
            return [row(t.pruned, digest=bytes.fromhex(digest)) for digest in digests]
        case BatchEntry(program=program):
            return [of_a_batch(program=program)]
        case RowsEntry():
            return [of_a_batch(row=entry.rows[-1][0])]
        case StartEntry(row=number, run_id=run_id):
            start = of_a_batch(row=number, run_id=run_id)
            return [start, row(t.row_writes)] if entry.wrote else [start]
        case ChoiceEntry() | EndEntry():
            return [of_a_batch()]


def _subtree(rows: Mapping[int, Any], level: int, last: int) -> bytes:
    hashes = rows[last].hashes if last in rows else None
    return hashes[32 * level : 32 * level + 32] if isinstance(hashes, bytes) else b""


def _frontier(head: Any) -> Frontier:
    typed = head and isinstance(head.size, int) and isinstance(head.frontier, bytes)
    if not typed or head.size < 0 or len(head.frontier) != 32 * head.size.bit_count():
        raise Damaged("The ledger's head is missing or altered")
    return Frontier(head.size, head.frontier)
