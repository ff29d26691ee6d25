"""Reading orders."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool

from cabinet.services.checkout.orders.ledger import order_of
from cabinet.services.checkout.orders.notifier import OrderNotifier
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Order, Value
from cabinet.shared.domain.findings import Track
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.web.auth import Caller, Firmware, OrderReader

LONGEST_WAIT_SECONDS = 600
LOOK_AGAIN_SECONDS = 1


class Tracks(Value):
    tracks: list[Track]


def routes(context: Context, notifier: OrderNotifier) -> APIRouter:
    router = APIRouter(prefix="/v1/orders", tags=["orders"])

    def read_order(visit_id: str, caller: Caller) -> Order:
        with context.database.read() as session:
            return order_of(find_visit(session, visit_id, caller))

    @router.get("/{visit_id}")
    async def get_order(
        visit_id: Identifier,
        caller: OrderReader,
        request: Request,
        wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT_SECONDS)] = 0,
    ) -> Order:
        """Returns the order, waiting up to `wait` seconds while it is pending."""
        until = time.monotonic() + wait
        with notifier.listening(visit_id) as notified:
            while True:
                order = await run_in_threadpool(read_order, visit_id, caller)
                left = until - time.monotonic()
                if order.status != "pending" or left <= 0 or await request.is_disconnected():
                    return order
                with suppress(TimeoutError):
                    await asyncio.wait_for(notified.wait(), min(left, LOOK_AGAIN_SECONDS))
                notified.clear()

    @router.get("/{visit_id}/tracks")
    def get_tracks(visit_id: Identifier, caller: Firmware) -> Tracks:
        """Lists the products that were followed, with boxes in fractions of the frame."""
        read_order(visit_id, caller)
        return Tracks(tracks=read_evidence(context.files, visit_id).tracks)

    return router
