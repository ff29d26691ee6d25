"""Orders across the fleet: search, review, history, the feed and exports."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from sqlalchemy import func, select

from cabinet.services.checkout.orders import exports, review, search
from cabinet.services.checkout.orders.search import (
    Change,
    Filters,
    Limit,
    Number,
    Orders,
    Page,
    Queue,
    Totals,
    as_change,
)
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Order, Value
from cabinet.shared.storage.tables import ChangeRow
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.web.auth import FLEET_READERS, OPERATOR_ONLY, STAFF, Staff


class Changes(Value):
    changes: list[Change]


class Feed(Changes):
    cursor: int


def _download(
    chunks: Iterator[str] | Iterator[bytes], name: str, media_type: str
) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, headers=headers, media_type=media_type)


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["orders"], dependencies=[FLEET_READERS])
    database = context.database

    @router.get("/orders")
    def list_orders(page: Annotated[Page, Query()]) -> Orders:
        """Lists the orders, newest first."""
        with database.read() as session:
            return search.find_orders(session, page)

    @router.get("/totals")
    def get_totals(filters: Annotated[Filters, Query()]) -> Totals:
        """Counts the orders that match, tests and trials aside, and adds up the settled ones."""
        with database.read() as session:
            return search.add_up(session, filters)

    @router.get("/reviews")
    def list_reviews(limit: Limit = 50) -> Queue:
        """Lists the orders that need a person, those whose holds expire soonest first."""
        with database.read() as session:
            return search.review_queue(session, limit)

    @router.post("/orders/{visit_id}/resolution")
    def resolve(visit_id: Identifier, resolution: review.Resolution, caller: Staff) -> Order:
        """Confirms, corrects or voids an order. 409 if it has changed since `revision`."""
        with database.write() as session:
            return review.resolve(session, visit_id, resolution, caller.name)

    @router.post("/orders/{visit_id}/quote", dependencies=[STAFF])
    def quote(visit_id: Identifier, resolution: review.Resolution) -> review.Quote:
        """Prices a resolution, and changes nothing."""
        with database.read() as session:
            return review.quote(session, find_visit(session, visit_id), resolution)

    @router.get("/orders/{visit_id}/history")
    def get_history(visit_id: Identifier) -> Changes:
        with database.read() as session:
            query = select(ChangeRow).filter_by(visit_id=find_visit(session, visit_id).id)
            return Changes(changes=list(map(as_change, session.scalars(query.order_by("number")))))

    @router.get("/changes")
    def get_changes(after: Number = 0, limit: Limit = 100) -> Feed:
        """Lists every revision of every order, in commit order. Pass `cursor` back as `after`."""
        charged = ChangeRow.order["shadow"].as_boolean().is_not(True)
        query = select(ChangeRow).where(ChangeRow.number > after, charged)
        query = query.order_by("number").limit(limit)
        with database.read() as session:
            # Read first, so that the cursor passes shadow orders but none that comes meanwhile.
            latest = session.scalar(select(func.max(ChangeRow.number))) or 0
            changes = list(map(as_change, session.scalars(query)))
        return Feed(changes=changes, cursor=changes[-1].number if changes else max(after, latest))

    @router.get("/exports/orders.csv", response_class=StreamingResponse)
    def export_orders(export: Annotated[exports.Export, Query()]) -> StreamingResponse:
        return _download(exports.orders_csv(database, export), "orders.csv", "text/csv")

    @router.get(
        "/exports/reviewed.zip", response_class=StreamingResponse, dependencies=[OPERATOR_ONLY]
    )
    def export_reviewed(limit: Limit = 50) -> StreamingResponse:
        """Exports the latest reviews, for `cabinet eval visits` and `cabinet train recognition`."""

        def chunks() -> Iterator[bytes]:
            with TemporaryFile() as file:
                exports.write_reviewed(context, limit, file)
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        return _download(chunks(), "reviewed.zip", "application/zip")

    return router
