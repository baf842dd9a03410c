"""The tables as queries see them. The migrations create them, and a test holds the two together.

`records`, `blobs` and `pictures` are the history. `unwiped` and `sources` are working notes.
The rest is derived from `records`. An older schema is read as it is.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    exists,
    literal_column,
)

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006")

metadata = MetaData()
_Number = BigInteger().with_variant(Integer(), "sqlite")  # only INTEGER is SQLite's row id


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _columns(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _index(table: Table, *names: str, unique: bool = False) -> None:
    Index("_".join([table.name, "by", *names]), *(table.c[name] for name in names), unique=unique)


ledger = Table(
    "ledger", metadata, _key("id", _Number), *_columns(size=_Number, frontier=LargeBinary)
)
records = Table(
    "records",
    metadata,
    _key("seq", _Number),
    *_columns(codec=Text, body=LargeBinary, hashes=LargeBinary),
)
blobs = Table(
    "blobs",
    metadata,
    _key("digest", LargeBinary),
    *_columns(codec=Text),
    Column("base", LargeBinary),
    *_columns(data=LargeBinary),
)
pictures = Table(
    "pictures", metadata, _key("digest", LargeBinary), *_columns(codec=Text, data=LargeBinary)
)
programs = Table(
    "programs", metadata, _key("name", Text), *_columns(id=_Number, head=_Number, retired=_Number)
)
versions = Table(
    "versions",
    metadata,
    _key("seq", _Number),
    *_columns(program=Text, version=_Number, kind=Text, digest=LargeBinary),
    *_columns(changes_expect=_Number, at=Text),
)
runs = Table(
    "runs",
    metadata,
    _key("seq", _Number),
    *_columns(run_id=Text, program=Text, version=_Number, task=Text, archive=Text),
    Column("fingerprints", LargeBinary),
    *_columns(at=Text),
)
repairs = Table(
    "repairs",
    metadata,
    _key("seq", _Number),
    *_columns(run_id=Text, program=Text, step_index=_Number, status=Text, proposer=Text, at=Text),
)
reviews = Table(
    "reviews", metadata, _key("seq", _Number), *_columns(run_id=Text, program=Text, decision=Text)
)
retirements = Table(
    "retirements", metadata, _key("seq", _Number), *_columns(program=Text, retired=_Number)
)
# Who made each version, and whose run proposed each change that was held.
people = Table("people", metadata, _key("seq", _Number), *_columns(actor=Text))
# The erasures whose content may still lie in the database's files.
unwiped = Table("unwiped", metadata, _key("seq", _Number))
# For `store pull`: where the steps of a program that came from a trace stand in its test's source.
sources = Table(
    "sources",
    metadata,
    _key("program", Text),
    Column("version", _Number, nullable=False),
    Column("lines", LargeBinary, nullable=False),
)
# Every record of a batch. Only the first has a `program`. `row` is the row of a start, or the last
# one that a list of rows has.
batch_records = Table(
    "batch_records",
    metadata,
    _key("seq", _Number),
    *_columns(batch=Text, kind=Text, at=Text),
    Column("program", Text),
    Column("row", _Number),
    Column("run_id", Text),
)
# The runs of rows that sent a write other than a login.
row_writes = Table("row_writes", metadata, _key("seq", _Number), *_columns(run_id=Text))
# The digests of pictures and evidence that a record dropped.
pruned = Table("pruned", metadata, _key("digest", LargeBinary), _key("seq", _Number))

_index(programs, "id", unique=True)
_index(versions, "program", "version", unique=True)
# The migration makes three indexes partial, on these conditions; saying so here would import a
# whole dialect. A query must spell a condition as the index does.
IS_ROLLBACK = versions.c.kind == literal_column("'rollback'")
CHANGES_EXPECT = versions.c.changes_expect == literal_column("1")
_WAS_HELD = runs.c.archive == literal_column("'held'")
# A held repair waits for a person only while its run's version is the head of an active program.
ON_HEAD = (
    exists()
    .where(runs.c.run_id == repairs.c.run_id, programs.c.name == runs.c.program)
    .where(programs.c.head == runs.c.version, programs.c.retired == 0)
    .correlate(repairs)
)
IS_WAITING = (repairs.c.status == "held") & ON_HEAD
RUN_IS_UNDECIDED = _WAS_HELD & ~exists().where(reviews.c.run_id == runs.c.run_id).correlate(runs)
RUN_IS_WAITING = RUN_IS_UNDECIDED & exists().where(
    programs.c.name == runs.c.program, programs.c.head == runs.c.version
).where(programs.c.retired == 0).correlate(runs)
Index("held_runs", runs.c.seq)
Index("rollbacks", versions.c.program, versions.c.seq)
Index("expect_changes", versions.c.seq)
_index(runs, "run_id", unique=True)
_index(runs, "program", "seq")
_index(runs, "program", "version", "seq")
_index(repairs, "program", "seq")
_index(repairs, "status", "seq")
_index(repairs, "proposer", "seq")
_index(repairs, "status", "program", "step_index")
_index(repairs, "at")
_index(repairs, "run_id")
_index(reviews, "run_id", unique=True)
_index(reviews, "program", "seq")
_index(retirements, "program", "seq")
_index(people, "actor", "seq")
_index(versions, "at")
_index(versions, "kind", "seq")
_index(runs, "task", "seq")
_index(runs, "at")
_index(batch_records, "batch", "kind", "seq")
_index(batch_records, "batch", "kind", "row")
_index(batch_records, "program")
_index(batch_records, "run_id")
_index(row_writes, "run_id")

# The revision that brought each table which the first releases lack.
ADDED_IN = dict.fromkeys((retirements, unwiped, sources), "0004")
ADDED_IN |= {people: "0005", batch_records: "0006", row_writes: "0006"}
