"""Cabinets at a glance: their stock, their own prices and their health."""

import time
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.catalogue.editing import cabinet_faults, find_product
from cabinet.services.checkout.catalogue.health import Fault, faults_of, health_of
from cabinet.services.checkout.orders.stock import locked_stock
from cabinet.shared.domain.contract import Body, Identifier, Order, ReasonCode, Value
from cabinet.shared.domain.money import CurrencyCode, NewPrice, exact
from cabinet.shared.errors import InputError, NotFoundError
from cabinet.shared.storage.catalogue import current_setup, find_cabinet, keep_past_prices
from cabinet.shared.storage.tables import (
    IS_ENROLLED,
    CabinetRow,
    ChangeRow,
    PhotoRow,
    ProductRow,
    StockRow,
    VisitRow,
)

LOW_SHARE = 0.2
CAMERA_FAULTS = {
    ReasonCode.CAMERA_SILENT,
    ReasonCode.CAMERA_BLINDED,
    ReasonCode.CAMERA_FROZEN,
    ReasonCode.FOOTAGE_GAP,
    ReasonCode.FOOTAGE_REFUSED,
    ReasonCode.FRAMES_MISSING,
}
Count = Annotated[int, Field(ge=0, le=1_000_000)]


class Summary(Value):
    id: str
    name: str
    state: str
    shadow: bool
    candidate: str | None  # whose models decide its visits
    may_not_sell: list[str]  # why; empty if it may
    skus: int
    cameras: list[str]
    last_seen: datetime | None
    silent: bool
    faults: dict[Fault, str]
    temperature_c: float | None
    warmest_c: float | None
    camera_faults: list[str]  # in its latest visit
    refill: int


class Slot(Value):
    sku: str
    name: str | None
    price: Decimal | None
    currency: str | None
    own_price: bool
    quantity: int
    off_by: int | None  # its latest count, less what the books then said
    target: int | None
    refill: int


class SlotChange(Body):
    """A field that is absent stays as it is; null clears `target` or `price`."""

    quantity: Count | None = None
    target: Count | None = None
    price: NewPrice | None = None
    currency: CurrencyCode | None = None  # of that price; else the slot's present one


class Copy(Body):
    to: list[Identifier] = Field(min_length=1, max_length=1000)
    cameras: bool = False
    skus: bool = False


def _refill(row: StockRow) -> int:
    return max((row.target or 0) - max(row.quantity, 0), 0)


def short_of_stock(session: Session) -> Counter[str]:
    """Counts, by cabinet, the products that are down to a small share of their target."""
    low = select(StockRow.cabinet_id, StockRow.sku).where(
        StockRow.target > 0, StockRow.quantity <= LOW_SHARE * StockRow.target
    )
    active = session.scalars(select(CabinetRow).filter_by(state="active"))
    ranges = {cabinet.id: set(cabinet.config["skus"]) for cabinet in active}
    return Counter(name for name, sku in session.execute(low) if sku in ranges.get(name, ()))


def summaries(session: Session, after: str, limit: int, faults: list[str]) -> list[Summary]:
    """`faults` are those of the whole system."""
    # As the system last judged a real visit: a person's decision mends no camera, nor does a test.
    latest = (
        select(ChangeRow.order)
        .join(VisitRow)
        .where(VisitRow.cabinet_id == CabinetRow.id, ChangeRow.author.is_(None))
        .order_by(VisitRow.opened_at.desc(), VisitRow.id.desc(), ChangeRow.number.desc())
    )
    query = select(CabinetRow, latest.limit(1).scalar_subquery()).where(CabinetRow.id > after)
    rows = session.execute(query.order_by(CabinetRow.id).limit(limit)).all()
    photographed = select(PhotoRow.sku).where(PhotoRow.sku.in_(select(ProductRow.sku)), IS_ENROLLED)
    sellable = set(session.scalars(photographed.distinct()))
    ranges = {cabinet.id: set(cabinet.config["skus"]) for cabinet, _ in rows}
    short = select(StockRow).where(
        StockRow.cabinet_id.in_(ranges), StockRow.target > StockRow.quantity
    )
    refills = Counter[str]()
    for row in session.scalars(short):
        refills[row.cabinet_id] += _refill(row) if row.sku in ranges[row.cabinet_id] else 0
    return [
        Summary(
            id=cabinet.id,
            name=cabinet.name or cabinet.id,
            state=cabinet.state,
            shadow=cabinet.shadow,
            candidate=cabinet.candidate,
            may_not_sell=faults + cabinet_faults(cabinet, sellable),
            skus=len(ranges[cabinet.id]),
            cameras=list(cabinet.config["cameras"]),
            last_seen=datetime.fromtimestamp(cabinet.last_seen, UTC) if cabinet.last_seen else None,
            silent="silent" in faults_of(cabinet),
            faults=faults_of(cabinet),
            temperature_c=health_of(cabinet).temperature_c,
            warmest_c=cabinet.warmest_c,
            camera_faults=[
                reason.message
                for reason in (Order.model_validate(order).reasons if order else [])
                if reason.code in CAMERA_FAULTS
            ],
            refill=refills[cabinet.id],
        )
        for cabinet, order in rows
    ]


def slots(session: Session, cabinet_id: str) -> list[Slot]:
    setup = current_setup(session, find_cabinet(session, cabinet_id))
    rows = {
        row.sku: row for row in session.scalars(select(StockRow).filter_by(cabinet_id=cabinet_id))
    }
    listed = []
    for sku in setup.skus:
        product, row = setup.products.get(sku), rows.get(sku) or StockRow(quantity=0)
        listed.append(
            Slot(
                sku=sku,
                name=product.name if product else None,
                price=product.price if product else None,
                currency=product.currency if product else None,
                own_price=row.price is not None,
                quantity=row.quantity,
                off_by=row.off_by,
                target=row.target,
                refill=_refill(row),
            )
        )
    return listed


def change_slot(session: Session, cabinet_id: str, sku: str, change: SlotChange) -> None:
    if sku not in find_cabinet(session, cabinet_id).config["skus"]:
        raise NotFoundError(f'cabinet "{cabinet_id}" does not stock "{sku}"')
    row = locked_stock(session, cabinet_id, sku)
    if change.quantity is not None:
        row.off_by = change.quantity - row.quantity if row.counted_at else None
        row.counted_before = row.counted_at
        row.quantity, row.counted_at = change.quantity, time.time()
    if "target" in change.model_fields_set:
        row.target = change.target
    if "price" in change.model_fields_set:
        keep_past_prices(session, cabinet_id, [row])
    if change.price is not None:
        row.currency = change.currency or row.currency or find_product(session, sku).currency
        try:
            row.price = str(exact(change.price, row.currency))
        except ValueError as error:
            raise InputError(str(error)) from error
    elif "price" in change.model_fields_set:
        row.price = row.currency = None


def copy_setup(session: Session, cabinet_id: str, copy: Copy) -> None:
    source = find_cabinet(session, cabinet_id).config
    copied = {part: source[part] for part in ("cameras", "skus") if getattr(copy, part)}
    if not copied:
        raise InputError('say what to copy: "cameras", "skus" or both')
    for target_id in sorted(copy.to):
        target = find_cabinet(session, target_id, lock=True)
        target.config = target.config | copied
