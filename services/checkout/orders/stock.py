"""How a revision of an order moves its cabinet's stock."""

from collections import Counter

from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import Order
from cabinet.shared.storage.database import upsert
from cabinet.shared.storage.tables import StockRow, VisitRow


def locked_stock(session: Session, cabinet_id: str, sku: str) -> StockRow:
    blank = upsert(session, StockRow).values(cabinet_id=cabinet_id, sku=sku)
    session.execute(blank.on_conflict_do_nothing())
    return session.get_one(StockRow, (cabinet_id, sku), with_for_update=True)


def move_stock(session: Session, visit: VisitRow, before: Order, after: Order) -> None:
    for sku in sorted({*_gained(before), *_gained(after)}):
        row = locked_stock(session, visit.cabinet_id, sku)
        old, new = (_uncounted(visit, order, sku, row.counted_at) for order in (before, after))
        if after.kind == "restock" and new > old == 0:  # below zero, the shelf was merely empty
            row.quantity = max(row.quantity, 0)
        row.quantity += new - old


def _gained(order: Order) -> Counter[str]:
    if order.status != "settled":
        return Counter()
    gone = {item.sku: -item.quantity for item in order.items}
    return Counter(gone | {units.sku: units.quantity for units in order.put_in})


def _uncounted(visit: VisitRow, order: Order, sku: str, counted_at: float | None) -> int:
    """Gives the units gained that the latest count has not seen. It may be from mid-visit."""
    units = _gained(order)[sku]
    if counted_at is None or counted_at < visit.opened_at or order.status != "settled":
        return units
    closed_at = visit.closed_at or visit.received_at
    # A visit that was posted late was over long before the server heard of its close.
    filmed = max((event.t_ms / 1000 for event in order.events), default=0)
    lasted = max(closed_at - visit.received_at, filmed)
    if counted_at >= min(visit.opened_at + lasted, closed_at):
        return 0
    seen = (
        x for x in order.events if x.sku == sku and visit.opened_at + x.t_ms / 1000 < counted_at
    )
    return units - sum(1 if event.type == "return" else -1 for event in seen)
