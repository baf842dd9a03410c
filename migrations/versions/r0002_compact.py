"""Fewer pages for each commit, and indexes for a large archive. No stored byte changes.

From here on a store may use the codecs splice and dict1.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.drop_index("versions_by_program_kind_seq")
    op.drop_index("versions_by_changes_expect_seq")
    for name, columns, where in (
        ("rollbacks", ["program", "seq"], sa.text("kind = 'rollback'")),
        ("expect_changes", ["seq"], sa.text("changes_expect = 1")),
    ):
        op.create_index(name, "versions", columns, sqlite_where=where, postgresql_where=where)
    columns = ["status", "program", "step_index"]
    op.create_index("repairs_by_status_program_step_index", "repairs", columns)
    if op.get_bind().dialect.name == "sqlite":
        _cluster_blobs()


def _cluster_blobs() -> None:
    """Without row ids, a blob's digest is stored once and not again in an index."""
    listing = sa.text("SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'blobs'")
    triggers = op.get_bind().scalars(listing).all()
    op.rename_table("blobs", "old_blobs")
    op.create_table(
        "blobs",
        sa.Column("digest", sa.LargeBinary, primary_key=True),
        sa.Column("codec", sa.Text, nullable=False),
        sa.Column("base", sa.LargeBinary),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO blobs SELECT digest, codec, base, data FROM old_blobs ORDER BY digest")
    op.drop_table("old_blobs")
    for trigger in triggers:
        op.execute(trigger)
