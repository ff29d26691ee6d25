"""What the checks say of the wrong-bill rate, and of other values of CABINET_MIN_CONFIDENCE."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

import numpy as np
from scipy.special import betaincinv
from sqlalchemy import ColumnElement, case, func, select, true
from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import Order, Value
from cabinet.shared.storage.catalogue import products_of
from cabinet.shared.storage.tables import CheckRow, VisitRow
from cabinet.shared.storage.visits import setup_of
from cabinet.shared.vision.arrays import Floats

DAYS = 90  # that the figures cover by default
THRESHOLDS = (0.6, 0.8, 0.9, 0.95, 0.99)
TAIL = 0.025


class Rate(Value):
    checked: int
    share: float | None
    interval: tuple[float, float]  # 95%


class Threshold(Value):
    min_confidence: float
    settled_share: float | None
    wrong: Rate


class Accuracy(Value):
    agreement: Rate  # of all visits, those whose basket the system had right
    wrong: Rate  # of those that it settled
    thresholds: list[Threshold]


class Losses(Value):
    """In the checked orders that the system settled, by currency."""

    undercharged: dict[str, Decimal]
    overcharged: dict[str, Decimal]


def rate(count: float, weight: float, squares: float, hits: float) -> Rate:
    """Takes a sample's size, and the sums of its weights, their squares, and its hits' weights.

    The interval is Clopper and Pearson's, at the effective size that unequal weights leave.
    """
    if not weight:
        return Rate(checked=0, share=None, interval=(0, 1))
    share, size = hits / weight, weight**2 / squares
    low = betaincinv(share * size, (1 - share) * size + 1, TAIL) if share > 0 else 0
    high = betaincinv(share * size + 1, (1 - share) * size, 1 - TAIL) if share < 1 - 1e-9 else 1
    return Rate(checked=int(count), share=round(share, 6), interval=(round(low, 6), round(high, 6)))


def _since(since: float) -> ColumnElement[bool]:
    return (CheckRow.opened_at >= since) & (CheckRow.weight > 0) & CheckRow.wrong.is_not(None)


def sums_by_cabinet(session: Session, since: float) -> dict[str, Floats]:
    """Gives `rate`'s four sums for all checks, the settled ones, and those at each threshold."""
    weight = CheckRow.weight
    parts = 1, weight, weight * weight, case((CheckRow.wrong.is_(True), weight), else_=0)
    samples = true(), CheckRow.settled, *(CheckRow.confidence >= one for one in THRESHOLDS)
    sums = (func.sum(case((sample, part), else_=0)) for sample in samples for part in parts)
    query = select(CheckRow.cabinet_id, *sums).where(_since(since)).group_by(CheckRow.cabinet_id)
    return {row[0]: np.array(row[1:], float).reshape(-1, 4) for row in session.execute(query)}


def accuracy(cabinets: Iterable[Floats]) -> Accuracy:
    every, settled, *above = sum(cabinets, np.zeros((2 + len(THRESHOLDS), 4))).tolist()
    return Accuracy(
        agreement=rate(every[0], every[1], every[2], every[1] - every[3]),
        wrong=rate(*settled),
        thresholds=[
            Threshold(
                min_confidence=least,
                settled_share=round(sums[1] / every[1], 4) if every[1] else None,
                wrong=rate(*sums),
            )
            for least, sums in zip(THRESHOLDS, above, strict=True)
        ],
    )


def losses(session: Session, since: float, cabinet_id: str | None) -> Losses:
    """Prices the differences as of each visit, or as of today for a product outside its range."""
    query = select(CheckRow, VisitRow).join(VisitRow).where(_since(since))
    query = query.where(CheckRow.wrong.is_(True), CheckRow.settled)
    query = query.where(CheckRow.cabinet_id == cabinet_id) if cabinet_id else query
    under, over = (defaultdict[str, Decimal](Decimal) for _ in range(2))
    for check, visit in session.execute(query).all():
        truth: Mapping[str, int] = check.truth or {}
        lacking = Counter(truth)
        lacking.subtract(Order.model_validate(check.decision).basket)
        products = products_of(session, lacking) | setup_of(session, visit).products
        for sku, units in lacking.items():
            if units and (product := products.get(sku)):
                (under if units > 0 else over)[product.currency] += abs(units) * product.price
    return Losses(undercharged=under, overcharged=over)
