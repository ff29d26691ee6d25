"""The fleet's metrics. The gauges are read from the stores when Prometheus asks."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from cabinet.services.checkout.audit.accuracy import DAYS, accuracy, sums_by_cabinet
from cabinet.services.checkout.audit.checks import audits_waiting
from cabinet.services.checkout.catalogue.fleet import short_of_stock
from cabinet.services.checkout.catalogue.health import faults_of
from cabinet.services.checkout.evidence.retention import DAY_SECONDS
from cabinet.services.checkout.orders.search import reviews_waiting
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import ANOMALIES, Order, ReasonCode
from cabinet.shared.messaging.backlog import backlog
from cabinet.shared.messaging.streams import PIPELINE
from cabinet.shared.storage.outages import OUTAGES
from cabinet.shared.storage.tables import CabinetRow, DeliveryRow, VisitRow
from cabinet.shared.telemetry.metrics import SECONDS
from cabinet.shared.vision.arrays import Floats

HOLD_WARNING_SECONDS = 6 * 3600

ORDERS = Counter("cabinet_orders", "Orders, by how they were first decided", ["status"])
REVIEWS = Counter("cabinet_review_reasons", "Orders sent to review, by reason", ["code"])
SUSPECT = Counter(
    "cabinet_anomalies", "Orders in which something suspect, opened or crushed was put in"
)
SETTLE_SECONDS = Histogram("cabinet_settle_seconds", "From closing to the order", buckets=SECONDS)
for _status in ("settled", "needs_review"):
    ORDERS.labels(_status)
for _code in ReasonCode:
    REVIEWS.labels(_code)


def count_order(visit: VisitRow, order: Order) -> None:
    """Counts an order's first decision."""
    if order.test:
        return
    codes = {reason.code for reason in order.reasons}
    ORDERS.labels(order.status).inc()
    SUSPECT.inc(bool(codes & ANOMALIES))
    for code in codes:
        REVIEWS.labels(code).inc()
    if visit.closed_at:
        SETTLE_SECONDS.observe(time.time() - visit.closed_at)


def _accuracy_gauges(sums: Mapping[str, Floats]) -> Iterator[GaugeMetricFamily]:
    """The cabinet "" is the whole fleet."""
    wrong = GaugeMetricFamily(
        "cabinet_wrong_bill_rate", "Of settled orders, as checked", labels=["cabinet", "bound"]
    )
    traded = GaugeMetricFamily(
        "cabinet_min_confidence_share",
        "The orders that would settle at a threshold, and of those the wrong ones",
        labels=["cabinet", "min_confidence", "of"],
    )
    for cabinet, own in {"": list(sums.values()), **{x: [y] for x, y in sums.items()}}.items():
        figures = accuracy(own)
        bounds = zip(
            ("low", "high", "estimate"), (*figures.wrong.interval, figures.wrong.share), strict=True
        )
        for bound, value in bounds:
            wrong.add_metric([cabinet, bound], math.nan if value is None else value)
        for one in figures.thresholds:
            for of, value in (("settled", one.settled_share), ("wrong", one.wrong.share)):
                traded.add_metric([cabinet, str(one.min_confidence), of], value or 0)
    yield from (wrong, traded)


class FleetGauges(Collector):
    """Every replica reports the same figures, so take their maximum."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def describe(self) -> list[GaugeMetricFamily]:
        return []  # or registering would ask the stores

    def collect(self) -> Iterator[GaugeMetricFamily]:
        up = GaugeMetricFamily("cabinet_store_up", "Whether the store answers", labels=["store"])
        for store, gauges in (("database", self._from_database), ("redis", self._from_redis)):
            found = []
            with suppress(*OUTAGES):
                found = list(gauges())
            up.add_metric([store], bool(found))
            yield from found
        try:
            self._context.files.check()
            up.add_metric(["files"], 1)
        except OUTAGES:
            up.add_metric(["files"], 0)
        yield up

    def _from_database(self) -> Iterator[GaugeMetricFamily]:
        count = select(func.count())
        with self._context.database.read() as session:
            expiring = count.where(VisitRow.review_by < time.time() + HOLD_WARNING_SECONDS)
            faults = {one.id: faults_of(one) for one in session.scalars(select(CabinetRow))}
            silent = sum("silent" in own for own in faults.values())
            figures: dict[str, tuple[str, int | None]] = {
                "cabinets": ("Cabinets", len(faults)),
                "silent_cabinets": ("Not heard from for 5 minutes", silent),
                "reviews_waiting": ("Orders that need a person", reviews_waiting(session)),
                "holds_expiring": ("Reviews whose hold ends in 6 hours", session.scalar(expiring)),
            }
            for status in ("waiting", "failed"):
                deliveries = session.scalar(count.where(DeliveryRow.status == status))
                figures[f"webhooks_{status}"] = f"Webhook deliveries {status}", deliveries
            figures["audits_waiting"] = "Settled orders to be checked", audits_waiting(session)
            short = short_of_stock(session)
            sums = sums_by_cabinet(session, time.time() - DAYS * DAY_SECONDS)
        for name, (meaning, value) in figures.items():
            yield GaugeMetricFamily(f"cabinet_{name}", meaning, value)
        faulty = GaugeMetricFamily(
            "cabinet_fault", "What a cabinet has", labels=["cabinet", "fault"]
        )
        for name, own in faults.items():
            for fault in own:
                faulty.add_metric([name, fault], 1)
        low = GaugeMetricFamily("cabinet_low_stock", "Products nearly sold out", labels=["cabinet"])
        for name, products in short.items():
            low.add_metric([name], products)
        yield from (faulty, low, *_accuracy_gauges(sums))

    def _from_redis(self) -> Iterator[GaugeMetricFamily]:
        behind = {stream.reader: backlog(self._context.bus, stream) for stream in PIPELINE}
        for field, meaning in (
            ("messages", "Messages unread or unacknowledged"),
            ("seconds", "The wait of the oldest unread message"),
            ("workers", "Live workers"),
        ):
            gauge = GaugeMetricFamily(f"cabinet_stream_{field}", meaning, labels=["stage"])
            for stage, figures in behind.items():
                gauge.add_metric([stage], getattr(figures, field))
            yield gauge
