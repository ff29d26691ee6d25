"""The SQL schema. Change it together with a migration; a test holds the two equal."""

from enum import IntEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Text,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]
GALLERY_VERSION = "gallery"  # the counter that tells replicas of a change to the photos
# Two more: which file or table the data last lived in, and the least revision since a restore.
HOME, LEAST_REVISION = "home", "least revision"


class Base(DeclarativeBase):
    """Times are seconds since 1970. Money is decimal text."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[object, object]] = {
        Json: JSON(none_as_null=True),
        # Byte order everywhere, as in SQLite, so that an index can find ids by their start.
        str: Text().with_variant(Text(collation="C"), "postgresql"),
        int: BigInteger,
        float: Double,
        bytes: LargeBinary,
    }


class ProductRow(Base):
    __tablename__ = "products"

    sku: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    price: Mapped[str]
    currency: Mapped[str]


class PastPriceRow(Base):
    """A price that was replaced, kept for visits that are posted late."""

    __tablename__ = "past_prices"

    until: Mapped[float] = mapped_column(primary_key=True)
    cabinet_id: Mapped[str] = mapped_column(primary_key=True)  # "" for the catalogue's price
    sku: Mapped[str] = mapped_column(primary_key=True)
    price: Mapped[str | None]  # None where a cabinet had none of its own
    currency: Mapped[str | None]


class CabinetRow(Base):
    __tablename__ = "cabinets"

    id: Mapped[str] = mapped_column(primary_key=True)
    config: Mapped[Json]
    key_hash: Mapped[str] = mapped_column(unique=True)
    last_seen: Mapped[float | None]
    name: Mapped[str | None]  # for people
    state: Mapped[str] = mapped_column(server_default="active")  # or "paused", or "retired"
    shadow: Mapped[bool] = mapped_column(server_default=false())
    health: Mapped[Json | None]  # from its heartbeats
    warmest_c: Mapped[float | None]  # in place of the fleet's setting
    # Those promoted here and not rolled back, in order.
    candidates: Mapped[list[str] | None] = mapped_column(JSON(none_as_null=True))

    @property
    def candidate(self) -> str | None:
        return self.candidates[-1] if self.candidates else None


class CandidateRow(Base):
    """A `Candidate`. Orders name it, so it never changes."""

    __tablename__ = "candidates"

    name: Mapped[str] = mapped_column(primary_key=True)
    card: Mapped[Json]
    added_at: Mapped[float]


class SetupRow(Base):
    """A `Setup` under the digest of its content, so that visits share it until it changes."""

    __tablename__ = "setups"

    id: Mapped[str] = mapped_column(primary_key=True)
    body: Mapped[str]


class Basis(IntEnum):
    """What an order rests on. It gives way only to a decision that rests on more."""

    NOTHING = 0
    DEADLINE = 1
    PART_OF_FOOTAGE = 2
    ALL_FOOTAGE = 3
    PERSON = 4


class VisitRow(Base):
    """A visit and its one order."""

    __tablename__ = "visits"
    __table_args__ = (
        Index(None, "opened_at", "id"),
        Index(None, "status", "opened_at", "id"),
        Index(None, "cabinet_id", "opened_at", "id"),
        Index(None, "cabinet_id", "status", "opened_at", "id"),
        Index(None, "reference", "opened_at", "id"),
        Index(None, "kind", "opened_at", "id"),
        Index(None, "review_by", "id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    cabinet_id: Mapped[str] = mapped_column(ForeignKey("cabinets.id"))
    setup_id: Mapped[str] = mapped_column(ForeignKey("setups.id"))
    opening: Mapped[Json]
    kind: Mapped[str] = mapped_column(server_default="sale")
    opened_at: Mapped[float]  # by the cabinet's clock if it was posted late, else `received_at`
    received_at: Mapped[float] = mapped_column(server_default="0")
    counts: Mapped[Json | None]  # frames by camera, as declared on closing
    stayed_locked: Mapped[bool] = mapped_column(server_default=false())  # as the firmware said
    closed_at: Mapped[float | None]
    locked_ms: Mapped[int | None]  # as the firmware said, or as its late close implies
    refusal: Mapped[str | None]  # why footage that it sent was turned away
    deadline: Mapped[float | None] = mapped_column(index=True)  # when checkout must look at it
    deciding: Mapped[bool]  # the footage has gone to detection; the deadline is now the stages'
    sealed: Mapped[bool]  # all of the footage has been through every stage
    basis: Mapped[int]
    revision: Mapped[int]
    status: Mapped[str]
    order: Mapped[Json] = mapped_column("body")
    reference: Mapped[str | None]
    review_by: Mapped[float | None]  # its place in the review queue; None unless it is in it
    footage: Mapped[str] = mapped_column(default="whole")  # or "trimmed", or "erased"
    footage_due: Mapped[float | None] = mapped_column(index=True)  # when to trim or erase it
    erased_by: Mapped[str | None]  # None if nobody did, or it expired
    erased_at: Mapped[float | None]


class LineRow(Base):
    """A row says that an order now has this SKU among its items, for searching."""

    __tablename__ = "lines"
    __table_args__ = (Index(None, "sku", "opened_at", "visit_id"),)

    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), primary_key=True)
    sku: Mapped[str] = mapped_column(primary_key=True)
    opened_at: Mapped[float]


class ReasonRow(Base):
    """A row says that an order is, or once was, held for this reason."""

    __tablename__ = "reasons"
    __table_args__ = (Index(None, "code", "opened_at", "visit_id"),)

    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), primary_key=True)
    code: Mapped[str] = mapped_column(primary_key=True)
    opened_at: Mapped[float]


class ChangeRow(Base):
    """One revision of an order. They are numbered in the order of their commits."""

    __tablename__ = "changes"

    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), index=True)
    type: Mapped[str]
    at: Mapped[float]
    author: Mapped[str | None] = mapped_column(index=True)  # None for the system itself
    note: Mapped[str | None]
    order: Mapped[Json] = mapped_column("body")


class CheckRow(Base):
    """The system's last decision on a visit, beside the truth once that is known."""

    __tablename__ = "checks"
    __table_args__ = (Index(None, "queued_at", "visit_id"),)

    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), primary_key=True)
    cabinet_id: Mapped[str]
    opened_at: Mapped[float] = mapped_column(index=True)
    weight: Mapped[float]  # the visits that it stands for: 1 over its chance of being checked
    decision: Mapped[Json]  # the order
    settled: Mapped[bool]
    confidence: Mapped[float | None]  # None if it was held for more than a lack of that
    truth: Mapped[Json | None]  # units by SKU
    wrong: Mapped[bool | None]
    checked_by: Mapped[str | None]  # a person; None where the truth was imported
    queued_at: Mapped[float | None]  # None unless it waits for a person


class WebhookRow(Base):
    __tablename__ = "webhooks"

    name: Mapped[str] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str]


class DeliveryRow(Base):
    """The outbox: one change, for one webhook."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "status", "webhook", "change"),)

    webhook: Mapped[str] = mapped_column(
        ForeignKey("webhooks.name", ondelete="CASCADE"), primary_key=True
    )
    change: Mapped[int] = mapped_column(ForeignKey("changes.number"), primary_key=True)
    status: Mapped[str]  # "waiting", "delivered" or "failed"
    attempts: Mapped[int]
    due: Mapped[float | None] = mapped_column(index=True)
    error: Mapped[str | None]


class UserRow(Base):
    __tablename__ = "users"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    password_hash: Mapped[str]
    failures: Mapped[int] = mapped_column(default=0)  # wrong passwords in a row
    tried_at: Mapped[float] = mapped_column(default=0)


class LoginRow(Base):
    __tablename__ = "logins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey("users.name", ondelete="CASCADE"))
    expires_at: Mapped[float]


class StockRow(Base):
    __tablename__ = "stock"

    cabinet_id: Mapped[str] = mapped_column(ForeignKey("cabinets.id"), primary_key=True)
    sku: Mapped[str] = mapped_column(primary_key=True)
    quantity: Mapped[int] = mapped_column(default=0)
    counted_at: Mapped[float | None]  # when a person last typed the quantity in
    # By how much that count differed from the books, and when the one before it was made.
    off_by: Mapped[int | None]
    counted_before: Mapped[float | None]
    target: Mapped[int | None]  # what a refill brings it up to
    # This cabinet's own price, with the currency that it was meant in.
    price: Mapped[str | None]
    currency: Mapped[str | None]


class PhotoRow(Base):
    __tablename__ = "photos"

    id: Mapped[str] = mapped_column(primary_key=True)
    sku: Mapped[str] = mapped_column(index=True)
    outline: Mapped[Json]
    added_at: Mapped[float]
    source: Mapped[str | None]  # the file's name, if it was onboarded by that
    visit_id: Mapped[str | None] = mapped_column(index=True)  # if it was cut from one
    candidate: Mapped[str | None]  # if it is a view that only that candidate's gallery has


IS_ENROLLED = PhotoRow.candidate.is_(None)


class EmbeddingRow(Base):
    """A photo has a row for each model, so that replicas on two versions never mix them."""

    __tablename__ = "embeddings"

    photo_id: Mapped[str] = mapped_column(
        ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True
    )
    model: Mapped[str] = mapped_column(primary_key=True)
    vectors: Mapped[bytes]


class CounterRow(Base):
    __tablename__ = "counters"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[int]
