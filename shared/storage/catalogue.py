"""Cabinets and products as they stand, and their prices as they stood."""

import time
from collections.abc import Iterable

from pydantic import Field, field_validator
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import (
    MAX_CAMERAS,
    MAX_RANGE,
    Body,
    Camera,
    Identifier,
    Product,
    Setup,
    Sku,
)
from cabinet.shared.errors import NotFoundError
from cabinet.shared.storage.tables import CabinetRow, PastPriceRow, ProductRow, StockRow

# A visit that says it opened longer ago than this comes from a cabinet whose clock is wrong.
OLDEST_OPENING_SECONDS = 30 * 86400
CATALOGUE = ""  # in place of a cabinet's id


class CabinetConfig(Body):
    skus: list[Sku] = Field(max_length=MAX_RANGE)
    cameras: dict[Identifier, Camera] = Field(min_length=1, max_length=MAX_CAMERAS)

    @field_validator("skus")
    @classmethod
    def _each_once(cls, skus: list[str]) -> list[str]:
        return list(dict.fromkeys(skus))


def find_cabinet(session: Session, cabinet_id: str, lock: bool = False) -> CabinetRow:
    row = session.get(CabinetRow, cabinet_id, with_for_update=lock)
    if row is None:
        raise NotFoundError(f'there is no cabinet "{cabinet_id}"')
    return row


def as_product(row: ProductRow) -> Product:
    return Product.model_validate(row, from_attributes=True)


def products_of(session: Session, skus: Iterable[str]) -> dict[str, Product]:
    rows = session.scalars(select(ProductRow).where(ProductRow.sku.in_(skus)).order_by("sku"))
    return {row.sku: as_product(row) for row in rows}


def keep_past_prices(
    session: Session, cabinet_id: str, rows: Iterable[ProductRow | StockRow]
) -> None:
    """Records prices that are about to be replaced."""
    now = time.time()
    session.execute(delete(PastPriceRow).where(PastPriceRow.until < now - OLDEST_OPENING_SECONDS))
    if past := [{"sku": row.sku, "price": row.price, "currency": row.currency} for row in rows]:
        session.execute(insert(PastPriceRow).values(until=now, cabinet_id=cabinet_id), past)


def current_setup(session: Session, cabinet: CabinetRow, at: float | None = None) -> Setup:
    """Gives a cabinet's regions and range, with today's prices or those of an earlier time."""
    config = CabinetConfig.model_validate(cabinet.config)
    products = products_of(session, config.skus)
    own = select(StockRow).where(StockRow.cabinet_id == cabinet.id, StockRow.price.is_not(None))
    prices: dict[tuple[str, str], StockRow | PastPriceRow] = {
        (row.cabinet_id, row.sku): row for row in session.scalars(own)
    }
    if at is not None:
        past = select(PastPriceRow).where(
            PastPriceRow.until > at, PastPriceRow.cabinet_id.in_([CATALOGUE, cabinet.id])
        )
        earliest_last = session.scalars(past.order_by(PastPriceRow.until.desc()))
        prices |= {(row.cabinet_id, row.sku): row for row in earliest_last}
    for _, row in sorted(prices.items()):  # a cabinet's own price comes last, and so wins
        if row.sku in products and row.price is not None:
            priced = {"name": products[row.sku].name, "price": row.price, "currency": row.currency}
            products[row.sku] = Product.model_validate(priced)
    return Setup(
        cameras=config.cameras, skus=config.skus, products=products, candidate=cabinet.candidate
    )


def main_currency(setup: Setup) -> str | None:
    """Finds the currency that most of the range is priced in."""
    currencies = [product.currency for product in setup.products.values()]
    return max(sorted(set(currencies)), key=currencies.count, default=None)
