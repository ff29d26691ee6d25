"""The visits most likely to explain a count that disagrees with the books."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.orders.ledger import order_of
from cabinet.shared.domain.contract import Order
from cabinet.shared.storage.tables import Basis, StockRow, VisitRow

MOST_SEARCHED, MOST_NAMED = 2000, 5
HANDLED_FACTOR, PERSON_FACTOR = 10, 0.1  # where that SKU was seen to move; where a person looked


def suspects(session: Session, cabinet_id: str, sku: str) -> list[Order]:
    """Ranks the settled visits between the latest two counts, likeliest first."""
    slot = session.get(StockRow, (cabinet_id, sku))
    if slot is None or not slot.off_by:
        return []
    query = select(VisitRow).filter_by(cabinet_id=cabinet_id, status="settled")
    query = query.where(VisitRow.opened_at.between(slot.counted_before, slot.counted_at))
    ranked = []
    for visit in session.scalars(query.order_by(VisitRow.opened_at.desc()).limit(MOST_SEARCHED)):
        order = order_of(visit)
        billed = any(item.sku == sku for item in order.items)
        handled = billed or any(event.sku == sku for event in order.events)
        doubt = (1 - (order.confidence or 0)) * (HANDLED_FACTOR if handled else 1)
        # Only a bill for it, or a restock that was undercounted, can leave too many.
        if not order.test and (slot.off_by < 0 or billed or order.kind == "restock"):
            ranked.append((doubt * (PERSON_FACTOR if visit.basis == Basis.PERSON else 1), order))
    return [order for _, order in sorted(ranked, key=lambda pair: -pair[0])[:MOST_NAMED]]
