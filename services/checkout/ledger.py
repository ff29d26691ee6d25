"""The only place where an order changes: in one transaction with all that follows from it."""

from collections import Counter

from sqlalchemy import update
from sqlalchemy.orm import Session

from shared.contract import Order
from shared.database import upsert
from shared.errors import ConflictError
from shared.tables import Basis, StockRow, VisitRow


def order_of(visit: VisitRow) -> Order:
    return Order.model_validate(visit.order)


def revise(session: Session, visit: VisitRow, order: Order, basis: Basis) -> Order:
    """Stores `order` as the revision after the one that it was made from."""
    before, after = order_of(visit), order.model_copy(update={"revision": order.revision + 1})
    changed = session.scalar(
        update(VisitRow)
        .where(VisitRow.id == visit.id, VisitRow.revision == order.revision)
        .values(
            order=after.model_dump(mode="json"),
            revision=after.revision,
            status=after.status,
            basis=basis,
            deadline=None,
        )
        .returning(VisitRow.id)
    )
    if changed is None:
        raise ConflictError(
            f"the order is now at revision {visit.revision}, not {order.revision}; look at it again"
        )
    _move_stock(session, visit, before, after)
    return after


def _stock_change(order: Order) -> dict[str, int]:
    if order.status != "settled":
        return {}
    gone = {item.sku: -item.quantity for item in order.items}
    return gone | {units.sku: units.quantity for units in order.put_in}


def _move_stock(session: Session, visit: VisitRow, before: Order, after: Order) -> None:
    change = Counter(_stock_change(after))
    change.subtract(_stock_change(before))
    # A count made since the visit has already seen whatever really happened in it.
    uncounted = StockRow.counted_at.is_(None) | (StockRow.counted_at < visit.received_at)
    for sku, units in sorted(change.items()):
        if units:
            row = upsert(session, StockRow).values(
                cabinet_id=visit.cabinet_id, sku=sku, quantity=units
            )
            session.execute(
                row.on_conflict_do_update(
                    index_elements=["cabinet_id", "sku"],
                    set_={"quantity": StockRow.quantity + units},
                    where=uncounted,
                )
            )
