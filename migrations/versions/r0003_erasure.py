"""Evidence can be erased, and a program's health comes from its head. No stored byte changes."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_MESSAGE = "history only grows"
# A blob may go once a record has dropped it, and be packed anew once one has dropped its base.
_ALLOWED = {"DELETE": "digest", "UPDATE": "base"}


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        _sqlite()
    else:
        _postgresql()


def _never_dropped(column: str) -> str:
    return f"NOT EXISTS (SELECT 1 FROM pruned WHERE digest = OLD.{column})"


def _sqlite() -> None:
    listing = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'programs'"
    triggers = op.get_bind().scalars(sa.text(listing)).all()
    with op.batch_alter_table("programs", recreate="always") as programs:
        programs.drop_column("last_run")
    for trigger in triggers:
        op.execute(trigger)
    for event, column in _ALLOWED.items():
        op.execute(f"DROP TRIGGER IF EXISTS blobs_no_{event.lower()}")
        op.execute(
            f"CREATE TRIGGER blobs_no_{event.lower()} BEFORE {event} ON blobs "
            f"WHEN {_never_dropped(column)} BEGIN SELECT RAISE(ABORT, '{_MESSAGE}'); END"
        )


def _postgresql() -> None:
    op.drop_column("programs", "last_run")
    for table in ("blobs", "pictures"):  # or the planner would keep samples of the content
        op.execute(f"ALTER TABLE {table} ALTER COLUMN data SET STATISTICS 0")
    for event, column in _ALLOWED.items():
        name = f"blobs_no_{event.lower()}"
        op.execute(
            f"CREATE FUNCTION store_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {_never_dropped(column)} THEN RAISE EXCEPTION '{_MESSAGE}'; END IF; "
            f"RETURN {'OLD' if event == 'DELETE' else 'NEW'}; END $$"
        )
        op.execute(f"DROP TRIGGER IF EXISTS {name} ON blobs")
        op.execute(
            f"CREATE TRIGGER {name} BEFORE {event} ON blobs "
            f"FOR EACH ROW EXECUTE FUNCTION store_{name}()"
        )
        op.execute(f"ALTER TABLE blobs ENABLE ALWAYS TRIGGER {name}")
