"""A person's decision on an order."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.audit.checks import record_decision
from cabinet.services.checkout.billing.pricing import priced
from cabinet.services.checkout.orders.ledger import order_of, require_revision, revise
from cabinet.shared.domain.contract import Body, Order, Product, Reach, Setup, Sku, Text, Value
from cabinet.shared.domain.money import PRICE_LIMIT, Total
from cabinet.shared.errors import ConflictError, InputError
from cabinet.shared.storage.catalogue import products_of
from cabinet.shared.storage.tables import Basis, ChangeRow, CheckRow, VisitRow
from cabinet.shared.storage.visits import find_visit, setup_of

Quantities = Annotated[dict[Sku, Annotated[int, Field(ge=0, le=9999)]], Field(max_length=1000)]


class Answer(Body):
    """What a hand carried, each way."""

    brought: Quantities = {}
    took: Quantities = {}


class Resolution(Body):
    revision: int = Field(description="The revision that the person was looking at.")
    items: Quantities | None = Field(None, description="What left the cabinet; as it is if absent.")
    put_in: Quantities | None = None
    reaches: list[Answer] | None = Field(
        None, description="In place of those two: an answer for each of the order's reaches."
    )
    elsewhere: Answer = Field(Answer(), description="With `reaches`: what none of them shows.")
    void: bool = Field(False, description="Charge nothing. Stock still follows the items.")
    total: Total | None = Field(None, description="The total that was shown; 409 if it is not so.")
    note: Text | None = None


class Quote(Value):
    order: Order
    obstacles: list[str]  # to settling it so


def _net(order: Order, resolution: Resolution) -> dict[str, int]:
    """Gives the units that left by SKU, negative for those put in."""
    if resolution.reaches is None:
        taken = order.basket
        taken = taken if resolution.items is None else resolution.items
        put_in = {units.sku: units.quantity for units in order.put_in}
        put_in = put_in if resolution.put_in is None else resolution.put_in
        return {sku: -units for sku, units in put_in.items()} | {
            s: n for s, n in taken.items() if n
        }
    if resolution.items is not None or resolution.put_in is not None:
        raise InputError('give "reaches" or "items" and "put_in", but not both')
    if len(resolution.reaches) != len(order.reaches):
        raise InputError(f"the order has {len(order.reaches)} reaches; answer for each of them")
    net = Counter[str]()
    for answer in (*resolution.reaches, resolution.elsewhere):
        net.update(answer.took)
        net.subtract(answer.brought)
    return net


def _answered(reach: Reach, answer: Answer) -> Reach:
    carried: dict[str, object] = {way: [*Counter(units).elements()] for way, units in answer}
    return reach.model_copy(update=carried | {"confidence": 1})


def _prices(
    session: Session, order: Order, setup: Setup, skus: Iterable[str]
) -> dict[str, Product]:
    """A product that had no price when the door opened takes today's, and then keeps that."""
    opening = {sku: one for sku, one in setup.products.items() if one.price < PRICE_LIMIT}
    products = products_of(session, skus)
    for item in order.items:
        if item.sku in products and item.unit_price is not None and item.unit_price < PRICE_LIMIT:
            products[item.sku] = products[item.sku].model_copy(update={"price": item.unit_price})
    return products | opening


def quote(session: Session, visit: VisitRow, resolution: Resolution) -> Quote:
    """Gives the order that the resolution would make."""
    current, setup = order_of(visit), setup_of(session, visit)
    if current.status == "pending":
        raise ConflictError("the order is still pending; wait for it to be decided")
    if resolution.reaches is not None and len(resolution.reaches) != len(current.reaches):
        require_revision(visit, resolution.revision)
    net = _net(current, resolution)
    products = _prices(session, current, setup, net)
    if strangers := sorted(net.keys() - products.keys() - set(setup.skus)):
        raise InputError(f'there is no product "{strangers[0]}"')
    settled: dict[str, object] = {"status": "settled", "reasons": []}
    settled["voided"] = resolution.void or current.test
    if resolution.reaches is not None:
        settled["reaches"] = list(map(_answered, current.reaches, resolution.reaches, strict=True))
    order, obstacles = priced(current.model_copy(update=settled), net, {}, products)
    if current.behavior in ("drink", "tear"):
        order = order.model_copy(update={"behavior": current.behavior})
    return Quote(order=order, obstacles=[one.message for one in obstacles])


def _as_charged(order: Order) -> object:
    return order.status, order.voided, order.basket, order.put_in


def resolve(session: Session, visit_id: str, resolution: Resolution, author: str) -> Order:
    visit = find_visit(session, visit_id, lock=True)
    quoted = quote(session, visit, resolution)
    order = quoted.order
    if quoted.obstacles:
        raise InputError(f"{quoted.obstacles[0]}; mend the catalogue, or void the order")
    if resolution.total not in (None, order.total):
        raise ConflictError(f"the total is now {order.total}, not {resolution.total}; look again")
    if visit.revision > resolution.revision and order == order_of(visit):
        latest = (
            select(ChangeRow.author).filter_by(visit_id=visit_id).order_by(ChangeRow.number.desc())
        )
        if session.scalar(latest.limit(1)) == author:  # the same call again
            return order
    require_revision(visit, resolution.revision)
    is_audit = getattr(session.get(CheckRow, visit_id), "queued_at", None) is not None
    record_decision(session, visit, order, author)
    if is_audit and _as_charged(order) == _as_charged(order_of(visit)):
        return order_of(visit)  # the payment system need not hear that it was right
    return revise(session, visit, order, Basis.PERSON, author, resolution.note)
