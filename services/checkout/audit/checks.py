"""Which decisions are checked against the truth, and what each check finds.

Every review is checked by being decided. Settled orders are checked if they are drawn for an audit,
or if their truth is imported. A correction of any other counts for no figure: people complain of
wrong bills, and never of right ones.
"""

import secrets
import time
from collections.abc import Mapping

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import Order, ReasonCode
from cabinet.shared.storage.tables import ChangeRow, CheckRow, VisitRow

NEW_VISITS, NEW_FACTOR = 200, 10  # a cabinet's first visits are this much likelier to be audited
DOUBTS = {  # the reasons that a lack of confidence may be given as
    ReasonCode.CLOSE_CALL,
    ReasonCode.UNCLEAR_MOVEMENT,
    ReasonCode.UNSEEN_ITEM,
    ReasonCode.UNEXPLAINED_CHANGE,
}


def is_checkable(order: Order) -> bool:
    return order.kind != "restock" and not order.test and order.status != "pending"


def audits_waiting(session: Session) -> int:
    return session.scalar(select(func.count()).where(CheckRow.queued_at.is_not(None))) or 0


def draw_audit(session: Session, visit: VisitRow, order: Order, share: float) -> None:
    """Follows each of the system's decisions, which replaces any check of an earlier one."""
    if earlier := session.get(CheckRow, visit.id):
        session.delete(earlier)
        session.flush()
    if not is_checkable(order) or order.status != "settled" or not share:
        return
    first = select(VisitRow.id).filter_by(cabinet_id=visit.cabinet_id).limit(NEW_VISITS + 1)
    is_new = (session.scalar(select(func.count()).select_from(first.subquery())) or 0) <= NEW_VISITS
    chance = min(share * (NEW_FACTOR if is_new else 1), 1)
    if secrets.SystemRandom().random() < chance:
        _new_check(session, visit, order, 1 / chance).queued_at = time.time()


def _new_check(session: Session, visit: VisitRow, decision: Order, weight: float) -> CheckRow:
    codes = [reason.code for reason in decision.reasons]
    named = all(event.sku for event in decision.events)
    only_doubted = not codes or (named and not codes[1:] and codes[0] in DOUBTS)
    check = CheckRow(
        visit_id=visit.id,
        cabinet_id=visit.cabinet_id,
        opened_at=visit.opened_at,
        weight=weight,
        decision=decision.model_dump(mode="json"),
        settled=decision.status == "settled",
        confidence=decision.confidence if only_doubted else None,
    )
    session.add(check)
    return check


def _check_of(session: Session, visit: VisitRow) -> CheckRow:
    if check := session.get(CheckRow, visit.id):
        return check
    own = select(ChangeRow.order).filter_by(visit_id=visit.id, author=None)
    decision = Order.model_validate(session.scalar(own.order_by(ChangeRow.number.desc()).limit(1)))
    return _new_check(session, visit, decision, float(decision.status != "settled"))


def _compare(check: CheckRow, truth: Mapping[str, int]) -> None:
    check.truth = {sku: units for sku, units in truth.items() if units}
    check.wrong = check.truth != Order.model_validate(check.decision).basket


def record_decision(session: Session, visit: VisitRow, order: Order, author: str) -> None:
    """Takes a person's basket as the truth."""
    if is_checkable(order):
        check = _check_of(session, visit)
        _compare(check, order.basket)
        check.checked_by, check.queued_at = author, None


def record_truth(session: Session, visit: VisitRow, truth: Mapping[str, int]) -> bool:
    """Takes an imported basket as the truth, until a person looks. Says whether we had it right."""
    check = _check_of(session, visit)
    check.weight = 1
    if check.checked_by is None:
        _compare(check, truth)
        check.queued_at = (
            (check.queued_at or time.time()) if check.wrong and check.settled else None
        )
    return not check.wrong
