"""Audits, true baskets, and the accuracy that they measure."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from cabinet.services.checkout.audit import accuracy, truths
from cabinet.services.checkout.audit.accuracy import DAYS, Accuracy, Losses
from cabinet.services.checkout.audit.checks import audits_waiting
from cabinet.services.checkout.audit.suspects import suspects
from cabinet.services.checkout.audit.truths import Compared, TrueBasket
from cabinet.services.checkout.evidence.retention import DAY_SECONDS
from cabinet.services.checkout.orders.ledger import order_of
from cabinet.services.checkout.orders.search import Limit, Orders, Queue
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Sku, Value
from cabinet.shared.errors import InputError
from cabinet.shared.storage.tables import CheckRow, ProductRow, VisitRow
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.web.auth import FLEET_READERS, OPERATOR_ONLY, STAFF
from cabinet.shared.web.uploads import documented_body


class TrueBaskets(Body):
    baskets: list[TrueBasket] = Field(max_length=10_000)


class Check(Value):
    waiting: bool  # for a person
    imported: dict[str, int] | None  # the basket that the operator's other system gave


class Report(Accuracy, Losses):
    cabinets: dict[str, Accuracy]


def routes(context: Context) -> APIRouter:
    router, database = APIRouter(prefix="/v1", tags=["audit"]), context.database

    @router.get("/audits", dependencies=[STAFF])
    def list_audits(limit: Limit = 50) -> Queue:
        """Lists the settled orders that were drawn, or that a true basket disagrees with."""
        queued = CheckRow.queued_at.is_not(None)
        query = select(VisitRow).join(CheckRow).where(queued).order_by(CheckRow.queued_at)
        with database.read() as session:
            orders = list(map(order_of, session.scalars(query.limit(limit))))
            return Queue(orders=orders, waiting=audits_waiting(session))

    @router.get("/orders/{visit_id}/check", dependencies=[STAFF])
    def get_check(visit_id: Identifier) -> Check:
        with database.read() as session:
            row = session.get(CheckRow, find_visit(session, visit_id).id) or CheckRow()
        return Check(waiting=bool(row.queued_at), imported=None if row.checked_by else row.truth)

    @router.get("/accuracy", dependencies=[FLEET_READERS])
    def get_accuracy(
        cabinet_id: Identifier | None = None, days: Annotated[float, Query(gt=0, le=36500)] = DAYS
    ) -> Report:
        """Measures the system's own decisions, whatever people made of them afterwards."""
        since = time.time() - days * DAY_SECONDS
        with database.read() as session:
            sums = accuracy.sums_by_cabinet(session, since)
            lost = accuracy.losses(session, since, cabinet_id)
        chosen = {name: own for name, own in sorted(sums.items()) if cabinet_id in (None, name)}
        return Report(
            **dict(accuracy.accuracy(chosen.values())),
            **dict(lost),
            cabinets={name: accuracy.accuracy([own]) for name, own in chosen.items()},
        )

    @router.get("/cabinets/{cabinet_id}/stock/{sku}/suspects", dependencies=[STAFF])
    def list_suspects(cabinet_id: Identifier, sku: Sku) -> Orders:
        """Lists the visits most likely to explain the slot's `off_by`."""
        with database.read() as session:
            return Orders(orders=suspects(session, cabinet_id, sku), next=None)

    def known_skus() -> set[str]:
        with database.read() as session:
            return set(session.scalars(select(ProductRow.sku)))

    @router.post("/truths", dependencies=[OPERATOR_ONLY])
    def post_truths(given: TrueBaskets) -> Compared:
        """Compares true baskets with the system's. No order changes."""
        known, agreed, left_out = known_skus(), list[bool](), {}
        for basket in given.baskets:
            try:
                with database.write() as session:
                    agreed.append(truths.compare(session, basket, known))
            except InputError as error:
                left_out[basket.visit] = str(error)
        return Compared(agreed=sum(agreed), disagreed=agreed.count(False), left_out=left_out)

    def import_rows(data: bytes, encoding: str) -> Compared:
        baskets = truths.read_truths(data, encoding, known_skus())
        return post_truths(TrueBaskets.model_construct(baskets=baskets))

    @router.post(
        "/truths.csv", dependencies=[OPERATOR_ONLY], openapi_extra=documented_body("text/csv")
    )
    async def post_truths_csv(request: Request, encoding: Identifier = "utf-8") -> Compared:
        """The same, from the columns `visit` or `reference`, `sku` and `quantity`."""
        return await run_in_threadpool(import_rows, await request.body(), encoding)

    return router
