"""Orders for a spreadsheet, and reviewed visits for training and evaluation."""

import csv
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO
from urllib.parse import quote
from zipfile import ZipFile
from zoneinfo import ZoneInfo

from pydantic import Field
from sqlalchemy import select

from cabinet.services.checkout.evidence.retention import track_crop
from cabinet.services.checkout.orders.ledger import order_of
from cabinet.services.checkout.orders.search import Filters, Page, find_orders
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Order, Reach
from cabinet.shared.domain.findings import Track
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.evidence import Evidence, Truth, read_evidence
from cabinet.shared.storage.files import photo_file
from cabinet.shared.storage.tables import ChangeRow, CheckRow, PhotoRow, VisitRow
from cabinet.shared.storage.visits import setup_of
from cabinet.shared.training.visits import REACHES_FILE, LabelledReach, ReachLabels

COLUMNS = (
    "opened_at visit_id cabinet_id kind status revision voided total currency items reasons "
    "reference"
)
# What a spreadsheet would run as a formula, or read as a number or date and so change.
NOT_TEXT = re.compile(r"\s*[=+\-@].*|[\d\s.,:/-]+|\d+[eE]\d+", re.DOTALL)
VIEWS_A_TRACK = 2
EARLIEST, LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 30, tzinfo=UTC)  # in any zone


class Export(Filters):
    timezone: ZoneInfo = Field(ZoneInfo("UTC"), description="Such as Europe/Berlin.")


def orders_csv(database: Database, export: Export) -> Iterator[str]:
    """Yields a page at a time, each from its own session, so that a slow reader holds nothing."""
    yield "\ufeff" + _lines([COLUMNS.split()])  # without the mark, Excel does not read UTF-8
    cursor, filters = None, export.model_dump(exclude={"timezone"})
    while True:
        with database.read() as session:
            page = find_orders(session, Page(**filters, cursor=cursor, limit=500))
        yield _lines(
            [
                _row(order, export.timezone)
                for order in page.orders
                if not (order.test or order.shadow)
            ]
        )
        if not (cursor := page.next):
            return


def _lines(rows: Sequence[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()


def _text(value: str) -> str:
    return f"'{value}" if NOT_TEXT.fullmatch(value) else value


def _row(order: Order, timezone: ZoneInfo) -> list[object]:
    return [
        min(max(order.opened_at, EARLIEST), LATEST)
        .astimezone(timezone)
        .isoformat(timespec="seconds"),
        _text(order.visit_id),
        _text(order.cabinet_id),
        order.kind,
        order.status,
        order.revision,
        "yes" if order.voided else "no",
        order.total,
        order.currency or "",
        "; ".join(f"{item.quantity} x {item.sku}" for item in order.items),
        " ".join(reason.code for reason in order.reasons),
        _text(order.reference or ""),
    ]


def write_reviewed(context: Context, limit: int, file: IO[bytes]) -> None:
    """Writes a ZIP file of the latest visits whose true basket is known and that have footage.

    Those whose footage was trimmed are set apart, since they cannot be played as visits.
    """
    decided = select(ChangeRow.visit_id).where(ChangeRow.author > "")
    audited = select(CheckRow.visit_id).where(CheckRow.checked_by.is_not(None) | ~CheckRow.wrong)
    query = select(VisitRow).where(
        VisitRow.id.in_(decided.union(audited)), VisitRow.footage != "erased", VisitRow.sealed
    )
    with context.database.read() as session:
        rows = session.scalars(query.order_by(VisitRow.opened_at.desc()).limit(limit)).all()
        visits = [(order_of(row), setup_of(session, row), row.footage) for row in rows]
        skus = {sku for _, setup, _ in visits for sku in setup.skus}
        photos = session.scalars(select(PhotoRow).where(PhotoRow.sku.in_(skus))).all()
    with ZipFile(file, "w") as archive:
        for photo in photos:
            place = f"candidates/{photo.candidate}" if photo.candidate else "gallery"
            with suppress(FileNotFoundError):  # removed meanwhile
                data = context.files.read(photo_file(photo.id))
                archive.writestr(f"{place}/{_folder(photo.sku)}/{photo.id}.jpg", data)
        for order, setup, footage in visits:
            evidence, folder = read_evidence(context.files, order.visit_id), _folder(order.visit_id)
            place = f"{'visits' if footage == 'whole' else 'trimmed'}/{folder}"
            basket = {_folder(item.sku): item.quantity for item in order.items}
            truth = Truth(
                cameras=setup.cameras, basket=basket, kind=order.kind, scenario="reviewed"
            )
            with suppress(FileNotFoundError):  # erased meanwhile; with no visit.json it is not read
                for camera in setup.cameras:
                    for frame in evidence.kept(camera):
                        name = f"{place}/{camera}/{frame.seq}_{frame.t_ms}.jpg"
                        archive.writestr(name, context.files.read_frame(frame))
                views = (
                    (sku, track_crop(context.files, track, rank))
                    for sku, track in _named_tracks(order, evidence)
                    for rank in range(min(len(track.views), VIEWS_A_TRACK))
                )
                for number, (sku, view) in enumerate(views):
                    archive.writestr(f"crops/{_folder(sku)}/{folder}-{number}.jpg", view)
                if labels := _reach_labels(order, evidence, next(iter(setup.cameras))):
                    archive.writestr(f"{place}/{REACHES_FILE}", labels.model_dump_json(indent=2))
                archive.writestr(f"{place}/visit.json", truth.model_dump_json(indent=2))


def _is_explained(order: Order) -> bool:
    """Says whether the reaches account for all that the person said was taken and put in."""
    net = Counter(sku for reach in order.reaches for sku in reach.took)
    net.subtract(sku for reach in order.reaches for sku in reach.brought)
    return (+net, -net) == (order.basket, {units.sku: units.quantity for units in order.put_in})


def _reach_labels(order: Order, evidence: Evidence, camera: str) -> ReachLabels | None:
    times = [frame.t_ms for frame in evidence.kept(camera)]
    if not times or not _is_explained(order):
        return None
    reaches = [
        LabelledReach(
            enters=min(bisect_left(times, reach.enters_ms), len(times) - 1),
            leaves=min(bisect_left(times, reach.leaves_ms), len(times) - 1),
            brought=len(reach.brought),
            took=len(reach.took),
        )
        for reach in order.reaches
    ]
    return ReachLabels(reaches=reaches)


def _folder(name: str) -> str:
    return quote(name, safe=" ")


def _named_tracks(order: Order, evidence: Evidence) -> list[tuple[str, Track]]:
    """Picks the tracks whose product the person's answers leave no doubt about."""
    tracks = evidence.tracks
    if order.reaches and _is_explained(order):
        return [named for reach in order.reaches for named in _on_its_legs(reach, evidence)]
    takes = [
        track for track in tracks if [crossing.type for crossing in track.crossings] == ["take"]
    ]
    basket = Counter(order.basket)
    if len(basket) == 1 and basket.total() == len(takes) == sum(bool(t.crossings) for t in tracks):
        return [(order.items[0].sku, track) for track in takes]
    named = [(sku, track) for track in takes if track.identity and (sku := track.identity.sku)]
    return named if Counter(sku for sku, _ in named) == basket else []


def _on_its_legs(reach: Reach, evidence: Evidence) -> Iterator[tuple[str, Track]]:
    for end, skus in (
        (("return", reach.enters_ms), reach.brought),
        (("take", reach.leaves_ms), reach.took),
    ):
        legs = [x for x in evidence.legs if x.camera == reach.camera and (x.type, x.t_ms) == end]
        crossed = [x for leg in legs for n in leg.tracks if (x := evidence.tracks[n]).crossings]
        if len(set(skus)) == 1 and (sku := skus[0]) and len(crossed) == len(skus):
            yield from ((sku, track) for track in crossed)
