"""Products and cabinets."""

import time

from fastapi import APIRouter, Response

from cabinet.services.checkout.catalogue import editing
from cabinet.services.checkout.catalogue.editing import Readiness
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Product, Sku, Value
from cabinet.shared.domain.money import NewPrice
from cabinet.shared.storage.catalogue import CabinetConfig, find_cabinet
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF, Firmware


class Listed(Product):
    sku: str | None = None  # ignored when sent, so that what was read can be put back


class NewProduct(Listed):
    price: NewPrice


class Cabinet(CabinetConfig):
    # Both are ignored when sent.
    id: str | None = None
    api_key: str | None = None


class Key(Value):
    api_key: str


def routes(context: Context) -> APIRouter:
    router, database = APIRouter(prefix="/v1", tags=["catalogue"]), context.database
    operator = APIRouter(dependencies=[OPERATOR_ONLY])

    @operator.put("/products/{sku}")
    def put_product(sku: Sku, product: NewProduct) -> Listed:
        """Visits that are already open keep the old price."""
        with database.write() as session:
            editing.put_products(session, {sku: product})
        return product.model_copy(update={"sku": sku})

    @router.get("/products/{sku}", dependencies=[STAFF])
    def get_product(sku: Sku) -> Listed:
        with database.read() as session:
            return Listed(sku=sku, **dict(editing.find_product(session, sku)))

    @operator.put("/cabinets/{cabinet_id}", response_model_exclude_none=True)
    def put_cabinet(cabinet_id: Identifier, config: Cabinet, response: Response) -> Cabinet:
        """On creation the answer holds the cabinet's key, which is never shown again."""
        with database.write() as session:
            key = editing.put_cabinet(session, cabinet_id, config)
        response.status_code = 201 if key else 200
        return config.model_copy(update={"id": cabinet_id, "api_key": key})

    @operator.get("/cabinets/{cabinet_id}", response_model_exclude_none=True)
    def get_cabinet(cabinet_id: Identifier) -> Cabinet:
        with database.read() as session:
            return Cabinet(id=cabinet_id, **find_cabinet(session, cabinet_id).config)

    @operator.post("/cabinets/{cabinet_id}/key")
    def replace_key(cabinet_id: Identifier) -> Key:
        """Gives the cabinet a new key. The old one stops working at once."""
        with database.write() as session:
            return Key(api_key=editing.replace_key(session, cabinet_id))

    @router.post("/cabinets/{cabinet_id}/heartbeat")
    def heartbeat(cabinet_id: Identifier, caller: Firmware) -> Readiness:
        """Tells whether the cabinet may unlock for a shopper now."""
        caller.require_cabinet(cabinet_id)
        with database.write() as session:
            find_cabinet(session, cabinet_id).last_seen = time.time()
        with database.read() as session:
            return editing.readiness(session, context, cabinet_id)

    router.include_router(operator)
    return router
