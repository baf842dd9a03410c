"""Indexes of held runs and retirements, two tables of working notes, and a trigger on programs.

No stored byte changes.
"""

import json

import sqlalchemy as sa
from alembic import op

from store.repository.database._codecs import decode  # a codec never changes

revision = "0004"
down_revision = "0003"

_Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_MESSAGE = "history only grows"
_UNINDEXED = """
    SELECT seq, codec, body FROM records WHERE seq IN (
        SELECT seq FROM records EXCEPT SELECT seq FROM versions EXCEPT SELECT seq FROM runs
        EXCEPT SELECT seq FROM repairs EXCEPT SELECT seq FROM reviews EXCEPT SELECT seq FROM pruned
    )
"""
_DEPARTS_FROM_ITS_RECORDS = """
    NEW.name <> OLD.name OR NEW.id <> OLD.id
    OR NEW.head <> (SELECT max(version) FROM versions WHERE program = OLD.name)
    OR NEW.retired <> coalesce(
        (SELECT retired FROM retirements WHERE program = OLD.name ORDER BY seq DESC LIMIT 1), 0
    )
"""


def upgrade() -> None:
    held = sa.text("archive = 'held'")
    op.create_index("held_runs", "runs", ["seq"], sqlite_where=held, postgresql_where=held)
    retirements = op.create_table(
        "retirements",
        sa.Column("seq", _Number, primary_key=True, autoincrement=False),
        sa.Column("program", sa.Text, nullable=False),
        sa.Column("retired", _Number, nullable=False),
    )
    op.create_index("retirements_by_program_seq", "retirements", ["program", "seq"])
    op.create_table("unwiped", sa.Column("seq", _Number, primary_key=True, autoincrement=False))
    op.create_table(
        "sources",
        sa.Column("program", sa.Text, primary_key=True),
        sa.Column("version", _Number, nullable=False),
        sa.Column("lines", sa.LargeBinary, nullable=False),
    )
    for seq, codec, body in op.get_bind().execute(sa.text(_UNINDEXED)).all():
        record = json.loads(decode(codec, bytes(body)) or "{}")  # `verify` names a damaged one
        if record.get("type") == "retirement":
            row = {"seq": seq, "program": record["program"], "retired": int(record["retired"])}
            op.execute(retirements.insert().values(row))
    if op.get_bind().dialect.name == "sqlite":
        _sqlite_triggers()
    else:
        _postgresql_triggers()


def _sqlite_triggers() -> None:
    for table, event, when in (
        ("retirements", "UPDATE", "1"),
        ("retirements", "DELETE", "1"),
        ("programs", "UPDATE", _DEPARTS_FROM_ITS_RECORDS),
        ("programs", "INSERT", "EXISTS (SELECT 1 FROM programs WHERE name = NEW.name)"),
    ):
        op.execute(
            f"CREATE TRIGGER {table}_no_{event.lower()} BEFORE {event} ON {table} "
            f"WHEN {when} BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
        )


def _postgresql_triggers() -> None:
    op.execute(
        "CREATE FUNCTION store_programs_no_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF {_DEPARTS_FROM_ITS_RECORDS} THEN RAISE EXCEPTION '{_MESSAGE}'; END IF; "
        "RETURN NEW; END $$"
    )
    for table, event, each, function in (
        ("retirements", "UPDATE", "STATEMENT", "store_refuse"),
        ("retirements", "DELETE", "STATEMENT", "store_refuse"),
        ("retirements", "TRUNCATE", "STATEMENT", "store_refuse"),
        ("programs", "UPDATE", "ROW", "store_programs_no_update"),
    ):
        name = f"{table}_no_{event.lower()}"
        op.execute(
            f"CREATE TRIGGER {name} BEFORE {event} ON {table} "
            f"FOR EACH {each} EXECUTE FUNCTION {function}()"
        )
        op.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")
