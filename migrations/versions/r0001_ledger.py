"""The ledger, its blobs, the tables derived from it, and the triggers that keep history."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_APPEND_ONLY = ("records", "blobs", "versions", "runs", "reviews", "pruned")
_REFUSED = [
    *((table, event) for table in _APPEND_ONLY for event in ("UPDATE", "DELETE")),
    *((table, "DELETE") for table in ("ledger", "programs", "repairs")),
    ("repairs", "UPDATE OF seq, run_id, program, step_index, proposer, at"),
    ("pictures", "UPDATE"),
]
_MESSAGE = "history only grows"


def upgrade() -> None:
    text, data = sa.Text(), sa.LargeBinary()
    _table("ledger", id=_Number, size=_Number, frontier=data)
    _table("records", seq=_Number, codec=text, body=data, hashes=data)
    _table("blobs", "base", digest=data, codec=text, base=data, data=data)
    _table("pictures", digest=data, codec=text, data=data)
    _table("programs", "last_run", name=text, id=_Number, head=_Number, retired=_Number,
           last_run=_Number)  # fmt: skip
    _table("versions", seq=_Number, program=text, version=_Number, kind=text, digest=data,
           changes_expect=_Number, at=text)  # fmt: skip
    _table("runs", "fingerprints", seq=_Number, run_id=text, program=text, version=_Number,
           task=text, archive=text, fingerprints=data, at=text)  # fmt: skip
    _table("repairs", seq=_Number, run_id=text, program=text, step_index=_Number, status=text,
           proposer=text, at=text)  # fmt: skip
    _table("reviews", seq=_Number, run_id=text, program=text, decision=text)
    op.create_table(
        "pruned",
        sa.Column("digest", data, primary_key=True),
        sa.Column("seq", _Number, primary_key=True, autoincrement=False),
    )
    _index("programs", "id", unique=True)
    _index("versions", "program", "version", unique=True)
    _index("versions", "program", "kind", "seq")
    _index("versions", "changes_expect", "seq")
    _index("runs", "run_id", unique=True)
    _index("runs", "program", "seq")
    _index("runs", "program", "version", "seq")
    _index("repairs", "program", "seq")
    _index("repairs", "status", "seq")
    _index("repairs", "proposer", "seq")
    _index("repairs", "at")
    _index("repairs", "run_id")
    _index("reviews", "run_id", unique=True)
    _index("reviews", "program", "seq")
    ledger = sa.table("ledger", sa.column("id"), sa.column("size"), sa.column("frontier", data))
    op.execute(ledger.insert().values(id=1, size=0, frontier=b""))
    if op.get_bind().dialect.name == "sqlite":
        _sqlite_triggers()
    else:
        _postgresql_triggers()


def _table(table: str, nullable: str = "", /, **columns: sa.types.TypeEngine) -> None:  # type: ignore[type-arg]
    """The first column is the primary key."""
    op.create_table(
        table,
        *(
            sa.Column(name, kind, primary_key=not i, nullable=name == nullable, autoincrement=False)
            for i, (name, kind) in enumerate(columns.items())
        ),
    )


def _index(table: str, *columns: str, unique: bool = False) -> None:
    op.create_index("_".join([table, "by", *columns]), table, list(columns), unique=unique)


def _sqlite_triggers() -> None:
    def refuse(table: str, event: str, when: str = "1") -> None:
        op.execute(
            f"CREATE TRIGGER {table}_no_{event.split()[0].lower()} BEFORE {event} ON {table} "
            f"WHEN {when} BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
        )

    for table, event in _REFUSED:
        refuse(table, event)
    refuse("pictures", "DELETE", "NOT EXISTS (SELECT 1 FROM pruned WHERE digest = OLD.digest)")
    # INSERT OR REPLACE deletes a row without firing its delete trigger.
    for table, key in (("records", "seq"), ("blobs", "digest"), ("pictures", "digest")):
        refuse(table, "INSERT", f"EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key})")


def _postgresql_triggers() -> None:
    def refuse(table: str, event: str, function: str = "refuse", each: str = "STATEMENT") -> None:
        name = f"{table}_no_{event.split()[0].lower()}"
        op.execute(
            f"CREATE TRIGGER {name} BEFORE {event} ON {table} "
            f"FOR EACH {each} EXECUTE FUNCTION store_{function}()"
        )
        # Otherwise session_replication_role = replica would switch it off.
        op.execute(f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER {name}")

    op.execute(
        "CREATE FUNCTION store_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE EXCEPTION '{_MESSAGE}'; END $$"
    )
    op.execute(
        "CREATE FUNCTION store_refuse_unless_pruned() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        "IF NOT EXISTS (SELECT 1 FROM pruned WHERE digest = OLD.digest) THEN "
        f"RAISE EXCEPTION '{_MESSAGE}'; END IF; RETURN OLD; END $$"
    )
    for table, event in _REFUSED:
        refuse(table, event)
    for table in dict.fromkeys(table for table, _ in _REFUSED):
        refuse(table, "TRUNCATE")
    refuse("pictures", "DELETE", "refuse_unless_pruned", "ROW")
