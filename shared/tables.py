"""The SQL schema. Change it together with a migration; a test holds the two equal."""

from enum import IntEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, ForeignKey, LargeBinary, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

Json = dict[str, Any]


class Base(DeclarativeBase):
    """Times are seconds since 1970. Money is decimal text."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[object, object]] = {
        Json: JSON(none_as_null=True),
        str: Text,
        float: Double,
        bytes: LargeBinary,
    }


class ProductRow(Base):
    __tablename__ = "products"

    sku: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    price: Mapped[str]
    currency: Mapped[str]


class CabinetRow(Base):
    __tablename__ = "cabinets"

    id: Mapped[str] = mapped_column(primary_key=True)
    config: Mapped[Json]
    key_hash: Mapped[str] = mapped_column(unique=True)
    last_seen: Mapped[float | None]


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

    id: Mapped[str] = mapped_column(primary_key=True)
    cabinet_id: Mapped[str] = mapped_column(ForeignKey("cabinets.id"))
    setup_id: Mapped[str] = mapped_column(ForeignKey("setups.id"))
    opening: Mapped[Json]
    received_at: Mapped[float]
    counts: Mapped[Json | None]  # frames by camera, as declared on closing
    video_counts: Mapped[Json]  # frames by camera, as found in uploaded videos
    closed_at: Mapped[float | None]
    deadline: Mapped[float | None] = mapped_column(index=True)  # None unless pending
    deciding: Mapped[bool]  # the footage has gone to detection; the deadline is now the stages'
    sealed: Mapped[bool]  # all of the footage has been through every stage
    basis: Mapped[int]
    revision: Mapped[int]
    status: Mapped[str]
    order: Mapped[Json] = mapped_column("body")


class StockRow(Base):
    __tablename__ = "stock"

    cabinet_id: Mapped[str] = mapped_column(ForeignKey("cabinets.id"), primary_key=True)
    sku: Mapped[str] = mapped_column(primary_key=True)
    quantity: Mapped[int]
    counted_at: Mapped[float | None]  # when a person last typed the quantity in


class PhotoRow(Base):
    __tablename__ = "photos"

    id: Mapped[str] = mapped_column(primary_key=True)
    sku: Mapped[str] = mapped_column(index=True)
    outline: Mapped[Json]
    added_at: Mapped[float]


class EmbeddingRow(Base):
    """Kept for each model, so that replicas on two versions never read each other's."""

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
