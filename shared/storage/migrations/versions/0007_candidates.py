"""Candidate models are kept and promoted, and a photo may have been cut from a visit."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "candidates",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("card", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_candidates"),
    )
    op.add_column("cabinets", sa.Column("candidates", sa.JSON(none_as_null=True)))
    op.add_column("photos", sa.Column("candidate", TEXT))
    op.add_column("photos", sa.Column("visit_id", TEXT))
    op.create_index("ix_photos_visit_id", "photos", ["visit_id"])
