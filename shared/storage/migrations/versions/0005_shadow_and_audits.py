"""Cabinets can be on trial, decisions are checked against the truth, and counts keep their gap."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column(
        "cabinets", sa.Column("shadow", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("stock", sa.Column("off_by", sa.BigInteger()))
    op.add_column("stock", sa.Column("counted_before", sa.Double()))
    op.create_table(
        "checks",
        sa.Column("visit_id", TEXT, nullable=False),
        sa.Column("cabinet_id", TEXT, nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("decision", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("settled", sa.Boolean(), nullable=False),
        sa.Column("confidence", sa.Double()),
        sa.Column("truth", sa.JSON(none_as_null=True)),
        sa.Column("wrong", sa.Boolean()),
        sa.Column("checked_by", TEXT),
        sa.Column("queued_at", sa.Double()),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], name=op.f("fk_checks_visit_id")),
        sa.PrimaryKeyConstraint("visit_id", name=op.f("pk_checks")),
    )
    op.create_index("ix_checks_opened_at", "checks", ["opened_at"])
    op.create_index("ix_checks_queued_at_visit_id", "checks", ["queued_at", "visit_id"])
