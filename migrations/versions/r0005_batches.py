"""Two tables of working notes for batches of rows, and indexes for the list of changes.

No stored byte changes.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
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
