"""Products and cabinets."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import ValidationError

from cabinet.services.checkout.catalogue import editing, health
from cabinet.services.checkout.catalogue.editing import Readiness
from cabinet.services.checkout.catalogue.health import Celsius, Heartbeat
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Product, Setup, Sku, Text, Value
from cabinet.shared.domain.money import CurrencyCode, NewPrice
from cabinet.shared.errors import InputError, explain
from cabinet.shared.storage.catalogue import CabinetConfig, current_setup, find_cabinet
from cabinet.shared.storage.tables import CabinetRow, ProductRow
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF, Firmware
from cabinet.shared.web.conditions import OnlyNew, refuse_existing


class Listed(Product):
    sku: str | None = None  # ignored when sent, so that what was read can be put back


class NewProduct(Listed):
    price: NewPrice


class ProductChange(Body):
    name: Text | None = None
    price: NewPrice | None = None
    currency: CurrencyCode | None = None


class CabinetChange(Body):
    name: Text | None = None
    state: Literal["active", "paused", "retired"] | None = None
    shadow: bool | None = None  # from its next visit on, no order is sent to be charged
    warmest_c: Celsius | None = None  # null for the fleet's setting
    goods_checked: bool = False  # lets it sell again after it was too warm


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
    def put_product(sku: Sku, product: NewProduct, only_new: OnlyNew = None) -> Listed:
        """Visits that are already open keep the old price."""
        with database.write() as session:
            if only_new:
                refuse_existing(session, ProductRow, sku, "product")
            editing.put_products(session, {sku: product})
        return product.model_copy(update={"sku": sku})

    @operator.patch("/products/{sku}")
    def change_product(sku: Sku, change: ProductChange) -> Listed:
        """Changes the fields that are given, and leaves the others as they now are."""
        with database.write() as session:
            fields = dict(editing.find_product(session, sku, lock=True))
            try:
                product = Listed(sku=sku, **fields | change.model_dump(exclude_none=True))
            except ValidationError as error:
                raise InputError(explain(error.errors())) from error
            editing.put_products(session, {sku: product})
        return product

    @router.get("/products/{sku}", dependencies=[STAFF])
    def get_product(sku: Sku) -> Listed:
        with database.read() as session:
            return Listed(sku=sku, **dict(editing.find_product(session, sku)))

    @operator.put("/cabinets/{cabinet_id}", response_model_exclude_none=True)
    def put_cabinet(
        cabinet_id: Identifier, config: Cabinet, response: Response, only_new: OnlyNew = None
    ) -> Cabinet:
        """On creation the answer holds the cabinet's key, which is never shown again."""
        with database.write() as session:
            if only_new:
                refuse_existing(session, CabinetRow, cabinet_id, "cabinet")
            key = editing.put_cabinet(session, cabinet_id, config)
        response.status_code = 201 if key else 200
        return config.model_copy(update={"id": cabinet_id, "api_key": key})

    @operator.patch("/cabinets/{cabinet_id}", status_code=204)
    def change_cabinet(cabinet_id: Identifier, change: CabinetChange) -> None:
        """Renames, pauses or retires it, or puts it on trial. Only an active cabinet may sell."""
        with database.write() as session:
            row = find_cabinet(session, cabinet_id, lock=True)
            row.name, row.state = change.name or row.name, change.state or row.state
            row.shadow = row.shadow if change.shadow is None else change.shadow
            if "warmest_c" in change.model_fields_set:
                row.warmest_c = change.warmest_c
            if change.goods_checked:
                health.goods_checked(row)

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
    def heartbeat(
        cabinet_id: Identifier, caller: Firmware, beat: Heartbeat | None = None
    ) -> Readiness:
        """Tells whether the cabinet may unlock for a shopper now."""
        caller.require_cabinet(cabinet_id)
        with database.write() as session:
            row = find_cabinet(session, cabinet_id, lock=True)
            health.record(row, beat or Heartbeat(), context.settings)
        with database.read() as session:
            return editing.readiness(session, context, cabinet_id)

    @router.get("/cabinets/{cabinet_id}/range")
    def get_range(cabinet_id: Identifier, caller: Firmware) -> Setup:
        """Gives what a visit would be billed by now: the range, its prices and the regions."""
        caller.require_cabinet(cabinet_id)
        with database.read() as session:
            return current_setup(session, find_cabinet(session, cabinet_id))

    router.include_router(operator)
    return router
