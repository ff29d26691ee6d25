"""Lists of products and cabinets, stock, and changes to many at once."""

from decimal import Decimal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import delete, func, select

from cabinet.services.checkout.catalogue import editing, fleet
from cabinet.services.checkout.catalogue.fleet import Copy, Slot, SlotChange, Summary
from cabinet.services.checkout.catalogue.spreadsheet import read_catalogue
from cabinet.services.checkout.orders.search import Limit
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Sku, Text, Value
from cabinet.shared.domain.money import CurrencyCode
from cabinet.shared.storage.tables import PhotoRow, ProductRow
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF
from cabinet.shared.web.uploads import MEGABYTE, documented_body, raise_limit

CATALOGUE_LIMIT = 10 * MEGABYTE  # about 100,000 products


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


class Imported(Value):
    imported: int


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["catalogue"], dependencies=[STAFF])
    database, operator = context.database, [OPERATOR_ONLY]

    @router.get("/products")
    def list_products(
        q: Text | None = None, after: Sku | None = None, limit: Limit = 100
    ) -> Products:
        """Lists the products in order of SKU. `q` is part of a SKU or name."""
        photo = select(func.min(PhotoRow.id)).where(PhotoRow.sku == ProductRow.sku).label("photo")
        query = select(*ProductRow.__table__.columns, photo).where(ProductRow.sku > (after or ""))
        if q:
            query = query.where(
                (ProductRow.sku + " " + ProductRow.name).icontains(q, autoescape=True)
            )
        with database.read() as session:
            rows = session.execute(query.order_by(ProductRow.sku).limit(limit)).mappings()
            return Products(products=[Entry.model_validate(row) for row in rows])

    @router.delete("/products/{sku}", status_code=204, dependencies=operator)
    def remove_product(sku: Sku) -> None:
        """Its orders and photos stay. Taking it is a review until it has a price again."""
        with database.write() as session:
            session.execute(delete(ProductRow).filter_by(sku=sku))

    def import_rows(data: bytes, encoding: str, currency: str | None) -> Imported:
        with database.read() as session:
            known = session.scalars(select(ProductRow.sku)).all()
        products = read_catalogue(data, encoding, currency, known)
        with database.write() as session:
            editing.put_products(session, products)
        return Imported(imported=len(products))

    @router.post("/catalogue", dependencies=operator, openapi_extra=documented_body("text/csv"))
    async def import_catalogue(
        request: Request, encoding: Identifier = "utf-8", currency: CurrencyCode | None = None
    ) -> Imported:
        """Adds or updates every product in a CSV file, or none. `currency` is the default."""
        raise_limit(request, CATALOGUE_LIMIT)
        return await run_in_threadpool(import_rows, await request.body(), encoding, currency)

    @router.get("/cabinets")
    def list_cabinets(after: Identifier | None = None, limit: Limit = 500) -> Cabinets:
        with database.read() as session:
            return Cabinets(cabinets=fleet.summaries(session, after or "", limit))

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
