"""Cabinets get a name and a state. Visits can be found by kind and reason, and say who erased."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
visits = sa.table(
    "visits", *map(sa.column, ("id", "kind", "opened_at")), sa.column("body", sa.JSON)
)
changes = sa.table("changes", sa.column("visit_id"), sa.column("type"), sa.column("body", sa.JSON))


def upgrade() -> None:
    op.add_column("cabinets", sa.Column("name", TEXT))
    op.add_column("cabinets", sa.Column("state", TEXT, nullable=False, server_default="active"))
    op.add_column("visits", sa.Column("kind", TEXT, nullable=False, server_default="sale"))
    op.add_column("visits", sa.Column("erased_by", TEXT))
    op.add_column("visits", sa.Column("erased_at", sa.Double()))
    kind = visits.c.body["kind"].as_string()
    op.execute(visits.update().where(kind != "sale").values(kind=kind))
    op.create_index("ix_visits_kind_opened_at_id", "visits", ["kind", "opened_at", "id"])
    reasons = op.create_table(
        "reasons",
        sa.Column("visit_id", TEXT, nullable=False),
        sa.Column("code", TEXT, nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], name=op.f("fk_reasons_visit_id")),
        sa.PrimaryKeyConstraint("visit_id", "code", name=op.f("pk_reasons")),
    )
    op.create_index(
        "ix_reasons_code_opened_at_visit_id", "reasons", ["code", "opened_at", "visit_id"]
    )
    held = sa.select(visits.c.id, visits.c.opened_at, changes.c.body["reasons"]).where(
        changes.c.visit_id == visits.c.id, changes.c.type == "order.needs_review"
    )
    found = {(id_, x["code"], at) for id_, at, its in op.get_bind().execute(held) for x in its}
    op.bulk_insert(reasons, [dict(zip(reasons.c.keys(), row, strict=True)) for row in found])
