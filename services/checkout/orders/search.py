"""Finding orders. Every query walks an index, so a page costs the same among a million."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AwareDatetime, Field
from sqlalchemy import Select, and_, func, select, tuple_
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from cabinet.shared.domain.contract import (
    Body,
    Identifier,
    Kind,
    Order,
    ReasonCode,
    Status,
    Text,
    Value,
)
from cabinet.shared.errors import TooLargeError
from cabinet.shared.storage.tables import ChangeRow, LineRow, ReasonRow, VisitRow

SHORT_ID = 8  # characters of a visit's id that the console shows, and that find it
MOST_BY_SHORT_ID = 1000
MOST_ADDED = 100_000
# A query, with the columns that its index is sorted by.
IndexQuery = tuple[Select[Any], InstrumentedAttribute[float], InstrumentedAttribute[str]]
REASON_INDEX = ReasonRow.opened_at, ReasonRow.visit_id
Limit = Annotated[int, Field(ge=1, le=500)]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Filters(Body):
    q: Text | None = Field(
        None, description="A visit's id or its start, a reference, a cabinet or a SKU."
    )
    status: Status | None = None
    cabinet_id: Identifier | None = None
    kind: Kind | None = None
    reason: ReasonCode | None = Field(None, description="It is, or once was, held for this.")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class Page(Filters):
    cursor: Identifier | None = Field(None, description="The `next` of the page before.")
    limit: Limit = 50


class Orders(Value):
    orders: list[Order]
    next: str | None


class Totals(Value):
    orders: dict[Status, int]
    charged: dict[str, Decimal]  # by currency


class Queue(Value):
    orders: list[Order]
    waiting: int


class Change(Value):
    number: int
    type: str
    at: datetime
    author: str | None
    note: str | None
    order: Order


def find_orders(session: Session, page: Page) -> Orders:
    """Finds a page of the orders that match, newest first."""
    rows: dict[str, VisitRow] = {}
    for query, time, visit_id in _matching(page):
        if page.cursor:
            last = session.scalar(select(VisitRow.opened_at).filter_by(id=page.cursor)) or 0
            query = query.where(tuple_(time, visit_id) < (last, page.cursor))
        found = session.scalars(query.order_by(time.desc(), visit_id.desc()).limit(page.limit + 1))
        rows |= {row.id: row for row in found}
    newest = sorted(rows.values(), key=lambda row: (row.opened_at, row.id), reverse=True)
    shown = newest[: page.limit]
    return Orders(orders=_orders(shown), next=shown[-1].id if len(newest) > page.limit else None)


def add_up(session: Session, filters: Filters) -> Totals:
    """Counts the orders that match, tests and trials aside, and adds up those that are settled."""
    body = VisitRow.order
    columns = VisitRow.id, VisitRow.status, body["total"].as_string(), body["currency"].as_string()
    real = and_(*(body[flag].as_boolean().is_not(True) for flag in ("test", "shadow")))
    queries = (x.with_only_columns(*columns).where(real) for x, _, _ in _matching(filters))
    rows = {tuple(row) for x in queries for row in session.execute(x.limit(MOST_ADDED + 1))}
    if len(rows) > MOST_ADDED:
        raise TooLargeError(f"more than {MOST_ADDED:,} orders match; choose fewer days to add up")
    charged = defaultdict[str, Decimal](Decimal)
    for _, status, total, currency in rows:
        if status == "settled" and currency:
            charged[currency] += Decimal(total)
    return Totals(orders=Counter(status for _, status, _, _ in rows), charged=charged)


def _matching(filters: Filters) -> Iterator[IndexQuery]:
    for query, time, visit_id in _index_queries((filters.q or "").strip()):
        if filters.reason:
            query = query.join(ReasonRow, ReasonRow.visit_id == VisitRow.id)
            query = query.where(ReasonRow.code == filters.reason.value)
            time, visit_id = (time, visit_id) if filters.q else REASON_INDEX
        for name in ("status", "cabinet_id", "kind"):
            if wanted := getattr(filters, name):
                query = query.where(getattr(VisitRow, name) == wanted)
        if filters.since:
            query = query.where(time >= filters.since.timestamp())
        if filters.until:
            query = query.where(time < filters.until.timestamp())
        yield query, time, visit_id


def _index_queries(text: str) -> Iterator[IndexQuery]:
    """Builds a query for each index that may hold the text."""
    visits, columns = select(VisitRow), (VisitRow.opened_at, VisitRow.id)
    if not text:
        yield visits, *columns
        return
    named = aliased(VisitRow)
    last = text + "~" if len(text) >= SHORT_ID else text  # "~" sorts after all that an id may hold
    alike = select(named.id).where(named.id >= text, named.id <= last).limit(MOST_BY_SHORT_ID)
    for match in (VisitRow.id.in_(alike), VisitRow.reference == text, VisitRow.cabinet_id == text):
        yield visits.where(match), *columns
    yield visits.join(LineRow).where(LineRow.sku == text), LineRow.opened_at, LineRow.visit_id


def review_queue(session: Session, limit: int) -> Queue:
    """The orders whose card holds expire soonest come first."""
    first = select(VisitRow).where(VisitRow.review_by > float("-inf"))
    rows = session.scalars(first.order_by(VisitRow.review_by, VisitRow.id).limit(limit)).all()
    return Queue(orders=_orders(rows), waiting=reviews_waiting(session))


def reviews_waiting(session: Session) -> int:
    return session.scalar(select(func.count()).where(VisitRow.review_by > float("-inf"))) or 0


def as_change(row: ChangeRow) -> Change:
    at, order = datetime.fromtimestamp(row.at, UTC), Order.model_validate(row.order)
    return Change(
        number=row.number, type=row.type, at=at, author=row.author, note=row.note, order=order
    )


def _orders(rows: Sequence[VisitRow]) -> list[Order]:
    return [Order.model_validate(row.order) for row in rows]
