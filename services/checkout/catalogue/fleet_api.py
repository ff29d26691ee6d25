"""Lists of products and cabinets, stock, and changes to many at once."""

import unicodedata
from decimal import Decimal
from itertools import islice

from fastapi import APIRouter
from sqlalchemy import delete, func, select

from cabinet.services.checkout.catalogue import editing, fleet
from cabinet.services.checkout.catalogue.fleet import Copy, Slot, SlotChange, Summary
from cabinet.services.checkout.orders.search import Limit
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Sku, Text, Value
from cabinet.shared.storage.outages import OUTAGES, describe
from cabinet.shared.storage.tables import IS_ENROLLED, PhotoRow, ProductRow
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF


class Entry(Value):
    sku: str
    name: str
    price: Decimal
    currency: str
    photo: str | None  # the id of one of its photos


class Products(Value):
    products: list[Entry]


class Cabinets(Value):
    cabinets: list[Summary]


class Stock(Value):
    stock: list[Slot]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["catalogue"], dependencies=[STAFF])
    database, operator = context.database, [OPERATOR_ONLY]

    @router.get("/products")
    def list_products(
        q: Text | None = None, after: Sku | None = None, limit: Limit = 100
    ) -> Products:
        """Lists the products in order of SKU. `q` is part of a SKU or name."""
        photo = (
            select(func.min(PhotoRow.id))
            .where(PhotoRow.sku == ProductRow.sku, IS_ENROLLED)
            .label("photo")
        )
        query = select(*ProductRow.__table__.columns, photo).where(ProductRow.sku > (after or ""))
        with database.read() as session:
            if q:  # the databases fold the case of ASCII letters only
                texts = select(ProductRow.sku, ProductRow.name).where(
                    ProductRow.sku > (after or "")
                )
                listed, wanted = session.execute(texts.order_by(ProductRow.sku)).all(), _folded(q)
                found = (sku for sku, name in listed if wanted in _folded(f"{sku} {name}"))
                query = query.where(ProductRow.sku.in_(list(islice(found, limit))))
            rows = session.execute(query.order_by(ProductRow.sku).limit(limit)).mappings()
            return Products(products=[Entry.model_validate(row) for row in rows])

    @router.delete("/products/{sku}", status_code=204, dependencies=operator)
    def remove_product(sku: Sku) -> None:
        """Its orders and photos stay. Taking it is a review until it has a price again."""
        with database.write() as session:
            session.execute(delete(ProductRow).filter_by(sku=sku))

    @router.get("/cabinets")
    def list_cabinets(after: Identifier | None = None, limit: Limit = 500) -> Cabinets:
        try:
            faults = editing.system_faults(context)
        except OUTAGES as outage:
            faults = [describe(outage)]
        with database.read() as session:
            return Cabinets(cabinets=fleet.summaries(session, after or "", limit, faults))

    @router.get("/cabinets/{cabinet_id}/stock")
    def get_stock(cabinet_id: Identifier) -> Stock:
        with database.read() as session:
            return Stock(stock=fleet.slots(session, cabinet_id))

    @router.patch("/cabinets/{cabinet_id}/stock/{sku}", status_code=204, dependencies=operator)
    def change_slot(cabinet_id: Identifier, sku: Sku, change: SlotChange) -> None:
        """Sets a counted quantity, the level to refill to, or this cabinet's own price."""
        with database.write() as session:
            fleet.change_slot(session, cabinet_id, sku, change)

    @router.post("/cabinets/{cabinet_id}/copy", status_code=204, dependencies=operator)
    def copy_setup(cabinet_id: Identifier, copy: Copy) -> None:
        """Gives other cabinets this one's cameras, its range, or both."""
        with database.write() as session:
            fleet.copy_setup(session, cabinet_id, copy)

    return router
