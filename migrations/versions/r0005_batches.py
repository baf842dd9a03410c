"""Two tables of working notes for batches of rows, and indexes for the list of changes.

No stored byte changes.
"""

import json

import sqlalchemy as sa
from alembic import op

from store.repository.database._codecs import decode  # a codec never changes

revision = "0005"
down_revision = "0004"

_Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_AT_ONCE = 5_000
_CHANGES = sa.text(f"""
    SELECT seq, codec, body FROM records WHERE seq >= :first AND seq < :first + {_AT_ONCE} AND (
        EXISTS (SELECT 1 FROM versions WHERE versions.seq = records.seq)
        OR EXISTS (SELECT 1 FROM runs WHERE runs.seq = records.seq AND archive = 'held')
    )
""")


def upgrade() -> None:
    _add_batches()
    _add_people()
    op.create_index("versions_by_at", "versions", ["at"])
    op.create_index("versions_by_kind_seq", "versions", ["kind", "seq"])
    op.create_index("runs_by_task_seq", "runs", ["task", "seq"])
    op.create_index("runs_by_at", "runs", ["at"])


def _add_people() -> None:
    people = op.create_table(
        "people",
        sa.Column("seq", _Number, primary_key=True, autoincrement=False),
        sa.Column("actor", sa.Text, nullable=False),
    )
    op.create_index("people_by_actor_seq", "people", ["actor", "seq"])
    connection = op.get_bind()
    for first in range(0, connection.scalar(sa.text("SELECT size FROM ledger")), _AT_ONCE):
        rows = []
        for seq, codec, body in connection.execute(_CHANGES, {"first": first}):
            record = json.loads(decode(codec, bytes(body)) or "{}")  # `verify` names a damaged one
            rows.append({"seq": seq, "actor": record.get("run", record).get("actor", "")})
        if rows:
            connection.execute(people.insert(), rows)

    if connection.dialect.name == "sqlite":
        for event in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER people_no_{event} BEFORE {event} ON people "
                "BEGIN SELECT RAISE(ABORT, 'history only grows'); END"
            )
        return
    for event in ("update", "delete", "truncate"):
        op.execute(
            f"CREATE TRIGGER people_no_{event} BEFORE {event} ON people "
            "FOR EACH STATEMENT EXECUTE FUNCTION store_refuse()"
        )
        op.execute(f"ALTER TABLE people ENABLE ALWAYS TRIGGER people_no_{event}")


def _add_batches() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("program", sa.Text, nullable=False),
        sa.Column("at", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("ended", _Number, nullable=False),
        sa.Column("joined", sa.Text, nullable=False),
    )
    op.create_index("batches_by_program_at", "batches", ["program", "at"])
    op.create_table(
        "batch_rows",
        sa.Column("batch", sa.Text, primary_key=True),
        sa.Column("number", _Number, primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text),
        sa.Column("run_id", sa.Text),
        sa.Column("began", sa.Text),
        sa.Column("wrote", _Number, nullable=False),
    )
    op.create_index("batch_rows_by_run_id", "batch_rows", ["run_id"])
