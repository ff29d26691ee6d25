"""Cabinets and products as they stand now."""

from collections.abc import Iterable

from pydantic import Field, field_validator
from sqlalchemy import select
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
from cabinet.shared.storage.tables import CabinetRow, ProductRow, StockRow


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
        raise NotFoundError(
            f'there is no cabinet "{cabinet_id}"; create it with PUT /v1/cabinets/{cabinet_id}'
        )
    return row


def as_product(row: ProductRow) -> Product:
    return Product.model_validate(row, from_attributes=True)


def products_of(session: Session, skus: Iterable[str]) -> dict[str, Product]:
    rows = session.scalars(select(ProductRow).where(ProductRow.sku.in_(skus)).order_by("sku"))
    return {row.sku: as_product(row) for row in rows}


def current_setup(session: Session, cabinet: CabinetRow) -> Setup:
    config = CabinetConfig.model_validate(cabinet.config)
    products = products_of(session, config.skus)
    own_prices = select(StockRow).where(
        StockRow.cabinet_id == cabinet.id, StockRow.price.is_not(None)
    )
    for row in session.scalars(own_prices):
        if row.sku in products:
            own = {"name": products[row.sku].name, "price": row.price, "currency": row.currency}
            products[row.sku] = Product.model_validate(own)
    return Setup(cameras=config.cameras, skus=config.skus, products=products)


def main_currency(setup: Setup) -> str | None:
    """Finds the currency that most of the range is priced in."""
    currencies = [product.currency for product in setup.products.values()]
    return max(sorted(set(currencies)), key=currencies.count, default=None)
