"""Visits keep when they opened and locked, and any refusal. Prices keep their past."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
# The columns of each index on the time, before and after it.
INDEXES = {
    "visits": ([[], ["status"], ["cabinet_id"], ["cabinet_id", "status"], ["reference"]], "id"),
    "lines": ([["sku"]], "visit_id"),
}


def upgrade() -> None:
    for table, (starts, last) in INDEXES.items():
        for start in starts:
            op.drop_index("_".join(["ix", table, *start, "received_at", last]), table)
        op.alter_column(table, "received_at", new_column_name="opened_at")
        for columns in ([*start, "opened_at", last] for start in starts):
            op.create_index("_".join(["ix", table, *columns]), table, columns)
    op.add_column(
        "visits", sa.Column("received_at", sa.Double(), nullable=False, server_default="0")
    )
    op.execute("UPDATE visits SET received_at = opened_at")
    op.add_column("visits", sa.Column("locked_ms", sa.BigInteger()))
    op.add_column("visits", sa.Column("refusal", TEXT))
    op.create_table(
        "past_prices",
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("cabinet_id", TEXT, nullable=False),
        sa.Column("sku", TEXT, nullable=False),
        sa.Column("price", TEXT),
        sa.Column("currency", TEXT),
        sa.PrimaryKeyConstraint("until", "cabinet_id", "sku", name=op.f("pk_past_prices")),
    )
