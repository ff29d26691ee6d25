"""A person's decision on an order."""

from typing import Annotated

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.billing.pricing import priced
from cabinet.services.checkout.orders.ledger import order_of, revise
from cabinet.shared.domain.contract import Body, Order, Sku, Text
from cabinet.shared.domain.money import PRICE_LIMIT
from cabinet.shared.errors import ConflictError, InputError
from cabinet.shared.storage.catalogue import products_of
from cabinet.shared.storage.tables import Basis, ChangeRow
from cabinet.shared.storage.visits import find_visit, setup_of

Quantities = Annotated[dict[Sku, Annotated[int, Field(ge=0, le=9999)]], Field(max_length=1000)]


class Resolution(Body):
    revision: int = Field(description="The revision that the person was looking at.")
    items: Quantities | None = Field(None, description="What left the cabinet; as it is if absent.")
    put_in: Quantities | None = None
    void: bool = Field(False, description="Charge nothing. Stock still follows the items.")
    note: Text | None = None


def resolve(session: Session, visit_id: str, resolution: Resolution, author: str) -> Order:
    visit = find_visit(session, visit_id, lock=True)
    current = order_of(visit)
    if current.status == "pending":
        raise ConflictError("the order is still pending; wait for it to be decided")
    setup = setup_of(session, visit)
    taken = {item.sku: item.quantity for item in current.items}
    taken = taken if resolution.items is None else resolution.items
    put_in = {units.sku: units.quantity for units in current.put_in}
    put_in = put_in if resolution.put_in is None else resolution.put_in
    net = {sku: -units for sku, units in put_in.items()} | {s: n for s, n in taken.items() if n}
    # A product that had no price when the door opened takes today's, and then keeps that.
    billed = {
        item.sku: item
        for item in current.items
        if item.unit_price is not None and item.unit_price < PRICE_LIMIT
    }
    opening = {sku: one for sku, one in setup.products.items() if one.price < PRICE_LIMIT}
    products = products_of(session, net) | opening
    for sku in (products.keys() & billed.keys()) - opening.keys():
        products[sku] = products[sku].model_copy(update={"price": billed[sku].unit_price})
    if strangers := sorted(net.keys() - products.keys() - set(setup.skus)):
        raise InputError(f'there is no product "{strangers[0]}"')
    settled = {"status": "settled", "reasons": [], "voided": resolution.void or current.test}
    order, obstacles = priced(current.model_copy(update=settled), net, {}, products)
    if obstacles:
        raise InputError(f"{obstacles[0].message}; mend the catalogue, or void the order")
    if current.behavior in ("drink", "tear"):
        order = order.model_copy(update={"behavior": current.behavior})
    if visit.revision > resolution.revision and order == current:
        latest = (
            select(ChangeRow.author).filter_by(visit_id=visit_id).order_by(ChangeRow.number.desc())
        )
        if session.scalar(latest.limit(1)) == author:  # the same call again
            return current
    order = order.model_copy(update={"revision": resolution.revision})
    return revise(session, visit, order, Basis.PERSON, author, resolution.note)
