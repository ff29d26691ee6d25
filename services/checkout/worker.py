"""Checkout on the streams and the clock: every visit ends as exactly one order."""

import logging
import time
from contextlib import suppress

from sqlalchemy import select

from cabinet.services.checkout.billing.decision import decide
from cabinet.services.checkout.card import served_odds
from cabinet.services.checkout.metrics import count_order
from cabinet.services.checkout.orders.ledger import order_of, revise
from cabinet.services.checkout.orders.notifier import OrderNotifier
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Order, Reason, ReasonCode, Setup
from cabinet.shared.domain.findings import Findings
from cabinet.shared.messaging.streams import FOOTAGE
from cabinet.shared.messaging.visit_state import LATE_FOOTAGE_SECONDS, VisitState
from cabinet.shared.storage.evidence import Evidence, write_evidence
from cabinet.shared.storage.outages import REDIS_OUTAGES
from cabinet.shared.storage.tables import Basis, VisitRow
from cabinet.shared.storage.visits import find_visit, footage_ended, setup_of

log = logging.getLogger(__name__)

SWEPT_AT_ONCE = 500


class CheckoutWorker:
    def __init__(self, context: Context, notifier: OrderNotifier) -> None:
        self._settings, self._database = context.settings, context.database
        self._bus, self._files, self._notifier = context.bus, context.files, notifier
        self._odds = served_odds(context.settings)

    def handle(self, findings: Findings) -> None:
        with self._database.read() as session:
            visit = find_visit(session, findings.visit_id)
            setup = setup_of(session, visit)
        if not visit.sealed:
            self._settle(findings, setup)
        if findings.complete:
            VisitState(self._bus, visit.id).release(setup.cameras)

    def give_up(self, findings: Findings, cause: str) -> None:
        reason = Reason(code=ReasonCode.STAGE_FAILED, message=f"checkout failed: {cause}")
        self._review_unseen(findings.visit_id, reason)

    def _settle(self, findings: Findings, setup: Setup) -> None:
        progress = VisitState(self._bus, findings.visit_id)
        frames = {name: list(progress.frames(name).values()) for name in setup.cameras}
        evidence = Evidence(frames=frames, legs=findings.legs, tracks=findings.tracks)
        write_evidence(self._files, findings.visit_id, evidence)
        basis = Basis.ALL_FOOTAGE if findings.complete else Basis.PART_OF_FOOTAGE
        with self._database.write() as session:
            visit = find_visit(session, findings.visit_id, lock=True)
            visit.sealed = visit.sealed or findings.complete
            too_late = visit.revision > 0 and time.time() > visit.received_at + LATE_FOOTAGE_SECONDS
            if basis <= visit.basis or too_late:
                return
            order = decide(
                order_of(visit), setup, findings, self._odds, self._settings.min_confidence
            )
            order = revise(session, visit, order, basis)
        self._announce(visit, order)

    def sweep(self) -> None:
        """Acts on deadlines. They are in SQL, so losing Redis costs a review, not an order."""
        due = (
            select(VisitRow.id).where(VisitRow.deadline <= time.time()).order_by(VisitRow.deadline)
        )
        with self._database.read() as session:
            overdue = session.scalars(due.limit(SWEPT_AT_ONCE)).all()
        for visit_id in overdue:
            self._expire(visit_id)

    def _expire(self, visit_id: str) -> None:
        with self._database.read() as session:
            visit = find_visit(session, visit_id)
            setup = setup_of(session, visit)
        if visit.deciding:
            seconds = self._settings.decision_seconds
            message = f"the services gave no answer within {seconds:g} s of the footage's end"
        else:
            with suppress(*REDIS_OUTAGES):
                self._end_footage(visit, setup)
                return
            message = "Redis was down, so the footage could not be looked at"
        self._review_unseen(visit_id, Reason(code=ReasonCode.STAGE_SILENT, message=message))

    def _end_footage(self, seen: VisitRow, setup: Setup) -> None:
        """Waits on while uploads keep coming; then has what came looked at, for the reviewer."""
        settings, now = self._settings, time.time()
        patience = (
            settings.open_visit_seconds if seen.counts is None else settings.late_frames_seconds
        )
        extended = VisitState(self._bus, seen.id).last_upload() + patience
        with self._database.write() as session:
            visit = find_visit(session, seen.id, lock=True)
            if visit.deadline != seen.deadline:  # a close or another replica got here first
                return
            visit.deciding = extended <= now
            visit.deadline = now + settings.decision_seconds if visit.deciding else extended
        if visit.deciding:
            self._bus.publish(FOOTAGE, footage_ended(visit, setup))

    def _review_unseen(self, visit_id: str, reason: Reason) -> None:
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.basis >= Basis.DEADLINE:
                return
            order = order_of(visit).model_copy(
                update={"status": "needs_review", "reasons": [reason]}
            )
            order = revise(session, visit, order, Basis.DEADLINE)
        self._announce(visit, order)

    def _announce(self, visit: VisitRow, order: Order) -> None:
        count_order(visit, order)
        log.info("order %s, revision %d", order.status, order.revision)
        self._notifier.notify(order.visit_id)
