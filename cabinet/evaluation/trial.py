"""Posts labelled visits over HTTP to a system of their own."""

import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from cabinet.client import Client
from cabinet.evaluation.scoring import Outcome, score
from cabinet.local.child import running_system
from cabinet.shared.domain.contract import Order
from cabinet.shared.domain.money import Amount
from cabinet.shared.errors import InputError
from cabinet.shared.storage.evidence import Evidence
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.recordings import read_label
from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.clips import annotated, write_video
from cabinet.shared.vision.images import image_files
from cabinet.shared.vision.video import Picture

AT_ONCE = 3  # visits; enough to keep every stage busy
PATIENCE_SECONDS = 900  # with a 503: on a busy machine the system may stay behind for minutes
MOST_CLIPS = 50
PRODUCTS = "gallery/[!.]*/"
Footage = Mapping[str, Sequence[Picture]]


def evaluate_visits(folder: Path, failures: Path | None = None) -> dict[str, object]:
    return score(*play_shop(folder, failures))


def play_shop(
    folder: Path, failures: Path | None = None
) -> tuple[list[Outcome], dict[str, Decimal]]:
    visits, prices = read_shop(folder)
    with stocked_system(folder) as client:
        return play_all(client, list(prices), visits, failures), prices


def read_shop(folder: Path) -> tuple[list[LabelledVisit], dict[str, Decimal]]:
    """Reads a folder's labelled visits, and each SKU's price."""
    visits, skus = read_visits(folder), [product.name for product in sorted(folder.glob(PRODUCTS))]
    if not visits or not skus:
        raise InputError(f"{folder} must hold gallery/SKU/ photos and visits/NAME/visit.json")
    for visit in visits:
        if strangers := sorted(visit.truth.basket.keys() - set(skus)):
            file = visit.folder / "visit.json"
            raise InputError(f'{file}: "{strangers[0]}" has no folder in gallery/')
    return visits, _prices(folder / "prices.json", skus)


@contextmanager
def stocked_system(folder: Path, settings: Mapping[str, str] | None = None) -> Iterator[Client]:
    # Orders are scored on what the models make of them, however long a busy machine takes.
    patient = dict.fromkeys(
        ("CABINET_DECISION_SECONDS", "CABINET_OPEN_VISIT_SECONDS"), str(PATIENCE_SECONDS)
    )
    with (
        TemporaryDirectory() as scratch,
        running_system(Path(scratch), {**patient, **(settings or {})}) as system,
    ):
        client = Client(system.client.url, system.key, PATIENCE_SECONDS)
        with client.http:
            enrol_gallery(client, folder)
            yield client


def enrol_gallery(client: Client, folder: Path) -> list[str]:
    """Enrols the folder's products, each at a price of 1, and lists their SKUs."""
    products = sorted(folder.glob(PRODUCTS))
    for product in progress(products, "Enrolling"):
        client.put_product(product.name, product.name, "1", "EUR")
        client.enrol(product.name, [(f.name, f.read_bytes()) for f in image_files(product)])
    return [product.name for product in products]


def play_all(
    client: Client,
    skus: Sequence[str],
    visits: Sequence[LabelledVisit],
    failures: Path | None = None,
    read: Callable[[LabelledVisit], Footage] = LabelledVisit.footage,
    candidate: str | None = None,
    quiet: bool = False,
) -> list[Outcome]:
    def one(visit: LabelledVisit) -> Outcome:
        footage = read(visit)
        outcome = play(client, skus, visit, footage, candidate)
        if outcome.failed and not quiet:
            _report(outcome, footage, visit.folder.name, failures)
        return outcome

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(progress(pool.map(one, visits), "Posting", len(visits)))
    finally:
        pool.shutdown(cancel_futures=True)


def _prices(file: Path, skus: Sequence[str]) -> dict[str, Decimal]:
    """Without the file, everything costs 1."""
    given = (
        read_label(file, dict[str, Amount]) if file.exists() else dict.fromkeys(skus, Decimal(1))
    )
    if unpriced := [sku for sku in skus if sku not in given]:
        raise InputError(f'{file} has no price for "{unpriced[0]}"')
    return {sku: given[sku] for sku in skus}


def _report(outcome: Outcome, footage: Footage, name: str, failures: Path | None) -> None:
    reasons = "; ".join(reason.message for reason in outcome.order.reasons) or "settled"
    caption = f"billed {dict(outcome.billed)}, truth {outcome.truth.basket}"
    print(f"{name}: {caption}: {reasons}", file=sys.stderr)
    if failures and (outcome.wrong or len(list(failures.glob("*.mp4"))) < MOST_CLIPS):
        stem = f"{'wrong' if outcome.wrong else 'review'}-{name}"
        _write_clips(outcome, footage, caption, failures / stem)


def play(
    client: Client,
    skus: Sequence[str],
    visit: LabelledVisit,
    footage: Footage,
    candidate: str | None = None,
) -> Outcome:
    cabinet, truth = uuid.uuid4().hex, visit.truth
    client.put_cabinet(cabinet, skus, truth.model_dump(mode="json")["cameras"])
    if candidate:
        client.call("POST", "candidates", candidate, "promotion", json={"cabinets": [cabinet]})
    order = Order.model_validate(client.play(cabinet, footage, kind=truth.kind))
    while order.status == "pending":
        order = Order.model_validate(client.order(order.visit_id))
    seen = client.call("GET", "orders", order.visit_id, "evidence")
    times = [picture.t_ms for picture in footage[visit.camera]]
    if beyond := [x.leaves for x in visit.reaches or () if max(x.enters, x.leaves) >= len(times)]:
        raise InputError(
            f"{visit.folder} has a reach at frame {beyond[0]}, but only {len(times)} frames"
        )
    return Outcome(
        truth,
        order,
        Evidence(legs=seen["legs"], tracks=seen["tracks"]),
        sum(len(one.data) for frames in footage.values() for one in frames),
        visit.reaches
        and [
            x.model_copy(update={"enters": times[x.enters], "leaves": times[x.leaves]})
            for x in visit.reaches
        ],
    )


def _write_clips(outcome: Outcome, footage: Footage, caption: str, stem: Path) -> None:
    for name, camera in outcome.truth.cameras.items():
        tracks = [track for track in outcome.evidence.tracks if track.camera == name]
        frames = ((one.t_ms, annotated(one, camera, tracks, caption)) for one in footage[name])
        write_video(stem.with_name(f"{stem.name}-{name}.mp4"), frames)
