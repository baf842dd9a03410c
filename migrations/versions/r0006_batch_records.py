"""Batches move from two tables of working notes into the ledger.

No stored byte changes. Each batch that exists is appended as records, so the ledger grows.
"""

import hashlib
import json
import os
import zlib
from datetime import UTC, datetime
from typing import Any

import rfc8785
import sqlalchemy as sa
from alembic import op

from store.program import Secrets
from store.repository.ledger._batch_entries import as_ranges
from store.repository.ledger._merkle import Frontier  # the tree's hashing never changes

revision = "0006"
down_revision = "0005"

_Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ROWS_IN_A_RECORD = 500


def upgrade() -> None:
    op.create_table(
        "batch_records",
        sa.Column("seq", _Number, primary_key=True, autoincrement=False),
        sa.Column("batch", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("at", sa.Text, nullable=False),
        sa.Column("program", sa.Text),
        sa.Column("row", _Number),
        sa.Column("run_id", sa.Text),
    )
    for columns in (["batch", "kind", "seq"], ["batch", "kind", "row"], ["program"], ["run_id"]):
        op.create_index("_".join(["batch_records_by", *columns]), "batch_records", columns)
    op.create_table(
        "row_writes",
        sa.Column("seq", _Number, primary_key=True, autoincrement=False),
        sa.Column("run_id", sa.Text, nullable=False),
    )
    op.create_index("row_writes_by_run_id", "row_writes", ["run_id"])

    connection = op.get_bind()
    # The update locks the head, so that no writer of the earlier release comes between.
    connection.execute(
        sa.text("UPDATE ledger SET size = size WHERE EXISTS (SELECT 1 FROM batches)")
    )
    for batch in connection.execute(sa.text("SELECT * FROM batches ORDER BY at, id")).all():
        _Mover(connection, batch).move()
    op.drop_table("batch_rows")
    op.drop_table("batches")

    for table in ("batch_records", "row_writes"):
        _let_it_only_grow(table)


class _Mover:
    """Appends the records of one batch."""

    def __init__(self, connection: sa.Connection, batch: Any) -> None:
        self._connection = connection
        self._batch = batch
        size, packed = connection.execute(sa.text("SELECT size, frontier FROM ledger")).one()
        self._tree = Frontier(size, bytes(packed))

    def move(self) -> None:
        batch = self._batch
        rows = self._execute(
            "SELECT batch_rows.*, runs.task FROM batch_rows LEFT JOIN runs USING (run_id) "
            "WHERE batch = :id ORDER BY number",
            id=batch.id,
        ).all()
        values = {row.number: json.loads(row.key)[1] for row in rows if row.key}
        columns = sorted({name for each in values.values() for name in each})
        by = {"actor": batch.actor}
        shape = {"size": len(rows), "columns": columns, "omits_defaults": True}
        self._append("batch", program=batch.program, **shape, **by)

        erased = []
        for first in range(0, len(rows), _ROWS_IN_A_RECORD):
            numbers = [row.number for row in rows[first : first + _ROWS_IN_A_RECORD]]
            digests = [[number, self._put(values.get(number))] for number in numbers]
            erased += [digest for number, digest in digests if number not in values]
            self._append("rows", rows=digests)
        if erased:
            self._note_as_erased(erased)

        self._append("choice", rows=as_ranges(row.number for row in rows), **by)
        # A row was marked before its first write, so one with no mark and no run sent nothing.
        started = [row for row in rows if row.run_id and (row.wrote or row.task)]
        for row in started:
            at = row.began or batch.at
            self._append("start", at=at, row=row.number, run_id=row.run_id, wrote=bool(row.wrote))
        if batch.ended and not json.loads(batch.joined):
            self._append("end", abandoned=len(started) < len(rows), **by)

        head = {"size": self._tree.size, "frontier": self._tree.packed()}
        self._execute("UPDATE ledger SET size = :size, frontier = :frontier", **head)

    def _put(self, given: dict[str, str] | None) -> str:
        """Store a row's values, and return their digest. Erased ones get a digest of nothing."""
        if given is None:
            return os.urandom(32).hex()
        values = {name: Secrets().scrub(text) for name, text in given.items()}
        key = hashlib.sha256(rfc8785.dumps(given)).hexdigest()
        fields = {"salt": os.urandom(16).hex(), "key": key, "values": values}
        content = _canonical(fields | {"cleaned": values != given})
        digest = hashlib.sha256(content).digest()
        self._insert("blobs", digest=digest, codec="zlib", data=zlib.compress(content))
        return digest.hex()

    def _note_as_erased(self, digests: list[Any]) -> None:
        at = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        by = {"actor": "store upgrade", "reason": "rows that were erased before the upgrade"}
        entry = {"type": "erasure", "at": at, "rules": 5, "runs": [], "dropped": digests} | by
        seq = self._append_bytes(rfc8785.dumps(entry))  # type: ignore[arg-type]
        for digest in digests:
            self._insert("pruned", digest=bytes.fromhex(digest), seq=seq)

    def _append(self, kind: str, **fields: Any) -> None:
        entry = {"type": kind, "at": self._batch.at, "rules": 5, "batch": self._batch.id} | fields
        seq = self._append_bytes(_canonical(entry))
        row = entry["rows"][-1][0] if kind == "rows" else entry.get("row")
        indexed = {name: entry.get(name) for name in ("batch", "at", "program", "run_id")}
        self._insert("batch_records", seq=seq, kind=kind, row=row, **indexed)
        if entry.get("wrote"):
            self._insert("row_writes", seq=seq, run_id=entry["run_id"])

    def _append_bytes(self, body: bytes) -> int:
        seq, hashes = self._tree.size, self._tree.append(body)
        self._insert("records", seq=seq, codec="zlib", body=zlib.compress(body), hashes=hashes)
        return seq

    def _insert(self, table: str, **values: object) -> None:
        self._connection.execute(sa.table(table, *map(sa.column, values)).insert().values(values))

    def _execute(self, statement: str, **values: object) -> sa.CursorResult[Any]:
        return self._connection.execute(sa.text(statement), values)


def _canonical(fields: dict[str, Any]) -> bytes:
    """A field that is empty or false has its default, and is left out."""
    return rfc8785.dumps({name: value for name, value in fields.items() if value})


def _let_it_only_grow(table: str) -> None:
    if op.get_bind().dialect.name == "sqlite":
        for event in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_no_{event} BEFORE {event} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'history only grows'); END"
            )
        return
    for event in ("update", "delete", "truncate"):
        op.execute(
            f"CREATE TRIGGER {table}_no_{event} BEFORE {event} ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION store_refuse()"
        )
        op.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {table}_no_{event}")
