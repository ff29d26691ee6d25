"""Turns quantities into an order's lines and total, at the prices of the visit's opening."""

from collections.abc import Mapping
from decimal import Decimal

from cabinet.shared.domain.contract import Item, Order, Product, Reason, ReasonCode, Units
from cabinet.shared.domain.money import PRICE_LIMIT, exact


def priced(
    order: Order,
    net: Mapping[str, int],
    confidences: Mapping[str, float],
    products: Mapping[str, Product],
) -> tuple[Order, list[Reason]]:
    """The order with its lines filled in, and what stands in the way of charging its total.

    `net` is the units that left by SKU, negative for those put in.
    """
    taken = {sku: units for sku, units in sorted(net.items()) if units > 0}
    items = [
        Item(
            sku=sku,
            name=products[sku].name if sku in products else sku,
            quantity=units,
            unit_price=products[sku].price if sku in products else None,
            confidence=confidences.get(sku, 1),
        )
        for sku, units in taken.items()
    ]
    charged = {} if order.kind == "restock" or order.voided else taken
    currencies = sorted({products[sku].currency for sku in charged if sku in products})
    currency = currencies[0] if currencies else order.currency
    reasons = [
        Reason(code=ReasonCode.UNPRICED_PRODUCT, message=f'"{sku}" had no price in this cabinet')
        for sku in charged
        if sku not in products
    ]
    reasons += [
        Reason(
            code=ReasonCode.UNPRICED_PRODUCT, message=f'the price of "{sku}" looks like a barcode'
        )
        for sku in charged
        if sku in products and products[sku].price >= PRICE_LIMIT
    ]
    total = sum(
        (products[sku].price * n for sku, n in charged.items() if sku in products), Decimal(0)
    )
    if len(currencies) > 1:
        message = f"the products taken are priced in {' and '.join(currencies)}"
        reasons.append(Reason(code=ReasonCode.MIXED_CURRENCIES, message=message))
        total = Decimal(0)
    lines = {
        "items": items,
        "put_in": [
            Units(sku=sku, quantity=-units) for sku, units in sorted(net.items()) if units < 0
        ],
        "total": exact(total, currency),
        "currency": currency,
        "behavior": "purchase" if taken and order.kind != "restock" else "no_purchase",
    }
    return order.model_copy(update=lines), reasons
