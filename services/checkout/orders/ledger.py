"""The only place where an order changes: in one transaction with all that follows from it."""

import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from cabinet.services.checkout.orders.stock import move_stock
from cabinet.shared.domain.contract import Order
from cabinet.shared.errors import ConflictError
from cabinet.shared.messaging.visit_state import AFTER_SEAL_SECONDS
from cabinet.shared.storage.database import count_of, count_up, upsert
from cabinet.shared.storage.tables import (
    LEAST_REVISION,
    Basis,
    ChangeRow,
    DeliveryRow,
    LineRow,
    ReasonRow,
    VisitRow,
    WebhookRow,
)

NO_HOLD_SECONDS = 100 * 365 * 86400  # an order with no hold to expire goes after all that have one


def order_of(visit: VisitRow) -> Order:
    return Order.model_validate(visit.order)


def require_revision(visit: VisitRow, revision: int) -> None:
    if visit.revision != revision:
        raise ConflictError("the order has changed since you opened it; look at it again")


def revise(
    session: Session,
    visit: VisitRow,
    order: Order,
    basis: Basis,
    author: str | None = None,
    note: str | None = None,
) -> Order:
    """Stores `order` as the revision after the one that it was made from. Lock `visit` first."""
    require_revision(visit, order.revision)
    revision = max(order.revision + 1, count_of(session, LEAST_REVISION))
    before, after = order_of(visit), order.model_copy(update={"revision": revision})
    queued = after.status == "needs_review" and not after.test
    visit.order, visit.revision = after.model_dump(mode="json"), after.revision
    visit.status, visit.basis, visit.deadline = after.status, basis, None
    visit.review_by = _review_by(visit, after) if queued else None
    visit.footage_due = None if queued else time.time() + AFTER_SEAL_SECONDS
    session.execute(delete(LineRow).where(LineRow.visit_id == visit.id))
    session.add_all(
        LineRow(visit_id=visit.id, sku=item.sku, opened_at=visit.opened_at) for item in after.items
    )
    for code in {reason.code for reason in after.reasons}:
        row = {"visit_id": visit.id, "code": code.value, "opened_at": visit.opened_at}
        session.execute(upsert(session, ReasonRow).values(row).on_conflict_do_nothing())
    if not after.test:
        move_stock(session, visit, before, after)
        earlier = select(ChangeRow.number).filter_by(visit_id=visit.id, type="order.settled")
        again = before.revision and after.status == "settled" and session.scalar(earlier.limit(1))
        kind = "corrected" if again else after.status
        _publish(
            session,
            ChangeRow(
                visit_id=visit.id,
                type=f"order.{kind}",
                at=time.time(),
                author=author,
                note=note,
                order=visit.order,
            ),
        )
    return after


def _review_by(visit: VisitRow, order: Order) -> float:
    return order.capture_by.timestamp() if order.capture_by else visit.opened_at + NO_HOLD_SECONDS


def _publish(session: Session, change: ChangeRow) -> None:
    """Records the change. Call it last: all orders queue on the counter until the commit."""
    session.flush()
    change.number = count_up(session, "changes")
    session.add(change)
    session.flush()
    session.add_all(
        DeliveryRow(webhook=name, change=change.number, status="waiting", attempts=0, due=change.at)
        for name in session.scalars(select(WebhookRow.name)).all()
        if not change.order["shadow"]
    )
