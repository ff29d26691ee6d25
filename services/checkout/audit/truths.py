"""True baskets from an operator's other system, matched to visits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Set

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.audit.checks import is_checkable, record_truth
from cabinet.services.checkout.catalogue.cells import (
    SkuReader,
    decoded,
    heading_rows,
    rows_under,
)
from cabinet.services.checkout.orders.ledger import order_of
from cabinet.services.checkout.orders.review import Quantities
from cabinet.shared.domain.contract import Body, Text, Value
from cabinet.shared.errors import InputError
from cabinet.shared.storage.tables import VisitRow

HEADINGS = {
    "visit": {"visit", "visit id", "reference"},
    "sku": {"sku", "barcode"},
    "quantity": {"quantity", "qty"},
}


class TrueBasket(Body):
    visit: Text = Field(description="A visit's id or its reference.")
    items: Quantities


class Compared(Value):
    agreed: int
    disagreed: int
    left_out: dict[str, str]  # why, by the visit as it was named


def read_truths(data: bytes, encoding: str, known: Collection[str]) -> list[TrueBasket]:
    """Reads a row for each product of each visit. One with no SKU says that nothing was taken."""
    text, read_sku = decoded(data, encoding), SkuReader(known)
    found = next(_headers(text), None)
    if found is None:
        raise InputError(
            'no row has the headings "visit" (or "reference"), "sku" and "quantity", each once'
        )
    delimiter, start, header, places = found
    baskets = defaultdict[str, Counter[str]](Counter)
    for line, record in rows_under(text, delimiter, start, header):
        visit, sku, quantity = (record[place] for place in places)
        try:
            if not visit:
                raise ValueError("it names no visit")
            quantity = quantity.removesuffix(".0")  # as a column with empty cells is often written
            if not quantity.isdecimal() and (sku or quantity):
                raise ValueError(f'the quantity "{quantity}" is not a whole number')
            units = int(quantity or 0)
            baskets[visit.removeprefix("'")].update({read_sku(sku): units} if units else {})
        except ValueError as error:
            raise InputError(f"row {line}: {error}. Nothing was imported") from error
    return [TrueBasket.model_construct(visit=visit, items=x) for visit, x in baskets.items()]


def _headers(text: str) -> Iterator[tuple[str, int, list[str], list[int]]]:
    for delimiter, line, record in heading_rows(text):
        folded = [cell.lower().replace("_", " ") for cell in record]
        places = [[n for n, x in enumerate(folded) if x in own] for own in HEADINGS.values()]
        if all(len(own) == 1 for own in places):
            yield delimiter, line, record, [place for [place] in places]


def compare(session: Session, basket: TrueBasket, known: Set[str]) -> bool:
    """Records one true basket, and says whether the system had it right."""
    if strangers := sorted(basket.items.keys() - known):
        raise InputError(f'there is no product "{strangers[0]}"')
    named = (VisitRow.id == basket.visit) | (VisitRow.reference == basket.visit)
    visits = session.scalars(select(VisitRow).where(named).limit(2).with_for_update()).all()
    if len(visits) != 1:
        raise InputError(
            f"{'several visits have' if visits else 'no visit has'} that id or reference"
        )
    if not is_checkable(order_of(visits[0])):
        raise InputError("it is a test or a restock, or is still pending")
    return record_truth(session, visits[0], basket.items)
