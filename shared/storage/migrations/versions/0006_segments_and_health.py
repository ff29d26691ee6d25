"""Video comes in segments, a door may stay locked, and cabinets report their health."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.drop_column("visits", "video_counts")
    op.add_column(
        "visits",
        sa.Column("stayed_locked", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("cabinets", sa.Column("health", sa.JSON(none_as_null=True)))
    op.add_column("cabinets", sa.Column("warmest_c", sa.Double()))
