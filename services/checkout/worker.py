"""Checkout on the streams and the clock: every visit ends as exactly one order."""

import logging
import time
from contextlib import suppress

from sqlalchemy import select

from cabinet.services.checkout.audit.checks import draw_audit
from cabinet.services.checkout.billing.decision import decide
from cabinet.services.checkout.billing.posterior import Odds
from cabinet.services.checkout.card import served_folder, served_odds
from cabinet.services.checkout.metrics import count_order
from cabinet.services.checkout.orders.ledger import order_of, revise
from cabinet.services.checkout.orders.notifier import OrderNotifier
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Order, Reason, ReasonCode, Setup
from cabinet.shared.domain.findings import Findings
from cabinet.shared.messaging.streams import FOOTAGE
from cabinet.shared.messaging.visit_state import LATE_FOOTAGE_SECONDS, VisitState
from cabinet.shared.storage.candidates import find_candidate
from cabinet.shared.storage.evidence import Evidence, read_evidence, write_evidence
from cabinet.shared.storage.outages import OUTAGES, REDIS_OUTAGES
from cabinet.shared.storage.tables import Basis, VisitRow
from cabinet.shared.storage.visits import find_visit, footage_ended, setup_of
from cabinet.shared.vision.runtime import fingerprint

log = logging.getLogger(__name__)

SWEPT_AT_ONCE = 500


class CheckoutWorker:
    def __init__(self, context: Context, notifier: OrderNotifier) -> None:
        self._settings, self._database = context.settings, context.database
        self._bus, self._files, self._notifier = context.bus, context.files, notifier
        self._odds = served_odds(context.settings)
        context.models["decision"] = fingerprint(served_folder(context.settings))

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
        basis = Basis.ALL_FOOTAGE if findings.complete else Basis.PART_OF_FOOTAGE
        with self._database.write() as session:
            visit = find_visit(session, findings.visit_id, lock=True)
            if visit.sealed:  # under the lock, so that a slow partial result replaces nothing
                return
            self._keep_evidence(visit, setup, findings)
            visit.sealed, first = findings.complete, visit.revision == 0
            too_late = not first and time.time() > visit.received_at + LATE_FOOTAGE_SECONDS
            if basis <= visit.basis or too_late:
                return
            odds = self._odds
            if setup.candidate:
                odds = Odds.model_validate(find_candidate(session, setup.candidate).odds)
            order = decide(order_of(visit), setup, findings, odds, self._settings.min_confidence)
            order = revise(session, visit, _with_refusal(order, visit), basis)
            draw_audit(session, visit, order, self._settings.audit_share)
        self._announce(visit, order, first)

    def _keep_evidence(self, visit: VisitRow, setup: Setup, findings: Findings | None) -> None:
        """Adds to the frames that are already listed: Redis may have forgotten them since."""
        progress = VisitState(self._bus, visit.id)
        known = read_evidence(self._files, visit.id) if visit.revision else Evidence()
        frames = {name: progress.frames(name) for name in setup.cameras}
        for name in (name for name in frames if not progress.spans(name)):  # segments renumber
            frames[name] = {one.seq: one for one in known.frames.get(name, [])} | frames[name]
        listed = {name: [own[seq] for seq in sorted(own)] for name, own in frames.items()}
        seen = findings or known
        write_evidence(
            self._files, visit.id, Evidence(frames=listed, legs=seen.legs, tracks=seen.tracks)
        )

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
        if visit.deadline is None or visit.deadline > time.time():  # another replica has acted
            return
        if visit.revision:
            self._reopen(visit_id)
            return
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
            with suppress(*OUTAGES):  # the order must not wait for its footage
                self._keep_evidence(visit, setup_of(session, visit), None)
            order = order_of(visit).model_copy(
                update={"status": "needs_review", "reasons": [reason]}
            )
            order = revise(session, visit, _with_refusal(order, visit), Basis.DEADLINE)
        self._announce(visit, order, first=True)

    def _reopen(self, visit_id: str) -> None:
        """Marks an order whose footage was refused after it was decided, unless by a person."""
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            visit.deadline, order = None, _with_refusal(order_of(visit), visit)
            if visit.basis == Basis.PERSON or order == order_of(visit):
                return
            order = revise(session, visit, order, Basis(visit.basis))
        self._announce(visit, order, first=False)

    def _announce(self, visit: VisitRow, order: Order, first: bool) -> None:
        if first:
            count_order(visit, order)
        log.info("order %s, revision %d", order.status, order.revision)
        self._notifier.notify(order.visit_id)


def _with_refusal(order: Order, visit: VisitRow) -> Order:
    if visit.refusal is None:
        return order
    reason = Reason(
        code=ReasonCode.FOOTAGE_REFUSED, message=f"footage was refused: {visit.refusal}"
    )
    reasons = list(dict.fromkeys([reason, *order.reasons]))
    return order.model_copy(
        update={"status": "needs_review", "reasons": reasons, "confidence": None}
    )
