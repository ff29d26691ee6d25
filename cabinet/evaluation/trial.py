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
from cabinet.datasets.recordings import read_label, read_recording
from cabinet.evaluation.scoring import Outcome, score
from cabinet.local.child import running_system
from cabinet.shared.domain.contract import Order
from cabinet.shared.domain.findings import Track
from cabinet.shared.domain.money import Amount
from cabinet.shared.errors import InputError
from cabinet.shared.storage.evidence import Truth
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.clips import annotated, write_video
from cabinet.shared.vision.images import image_files
from cabinet.shared.vision.video import Picture

AT_ONCE = 3  # visits; enough to keep every stage busy
MOST_CLIPS = 50
PRODUCTS = "gallery/[!.]*/"
Footage = Mapping[str, Sequence[Picture]]


def evaluate_visits(folder: Path, failures: Path | None = None) -> dict[str, object]:
    labelled, prices = read_visits(folder)
    with stocked_system(folder) as client:
        return score(play_all(client, list(prices), labelled, failures), prices)


def read_visits(folder: Path) -> tuple[dict[Path, Truth], dict[str, Decimal]]:
    """Each visit's folder with its truth, and each SKU's price."""
    labelled = {
        file.parent: read_label(file, Truth) for file in sorted(folder.glob("visits/*/visit.json"))
    }
    skus = [product.name for product in sorted(folder.glob(PRODUCTS))]
    if not labelled or not skus:
        raise InputError(f"{folder} must hold gallery/SKU/ photos and visits/NAME/visit.json")
    for visit, truth in labelled.items():
        if strangers := sorted(truth.basket.keys() - set(skus)):
            raise InputError(f'{visit / "visit.json"}: "{strangers[0]}" has no folder in gallery/')
    return labelled, _prices(folder / "prices.json", skus)


@contextmanager
def stocked_system(folder: Path) -> Iterator[Client]:
    with TemporaryDirectory() as scratch, running_system(Path(scratch)) as system:
        client = system.client
        for product in progress(sorted(folder.glob(PRODUCTS)), "Enrolling"):
            client.put_product(product.name, product.name, "1", "EUR")
            client.enrol(product.name, [(f.name, f.read_bytes()) for f in image_files(product)])
        yield client


def read_footage(folder: Path, truth: Truth) -> Footage:
    return {
        name: list(read_recording(next(folder.glob(f"{name}.*"), folder / name), truth.fps))
        for name in truth.cameras
    }


def play_all(
    client: Client,
    skus: Sequence[str],
    labelled: Mapping[Path, Truth],
    failures: Path | None = None,
    read: Callable[[Path, Truth], Footage] = read_footage,
) -> list[Outcome]:
    def one(folder: Path, truth: Truth) -> Outcome:
        footage = read(folder, truth)
        outcome = play(client, skus, truth, footage)
        if outcome.failed:
            _report(client, outcome, footage, folder.name, failures)
        return outcome

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(progress(pool.map(one, labelled, labelled.values()), "Posting", len(labelled)))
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


def _report(
    client: Client, outcome: Outcome, footage: Footage, name: str, failures: Path | None
) -> None:
    reasons = "; ".join(reason.message for reason in outcome.order.reasons) or "settled"
    caption = f"billed {dict(outcome.billed)}, truth {outcome.truth.basket}"
    print(f"{name}: {caption}: {reasons}", file=sys.stderr)
    if failures and (outcome.wrong or len(list(failures.glob("*.mp4"))) < MOST_CLIPS):
        stem = f"{'wrong' if outcome.wrong else 'review'}-{name}"
        _write_clips(client, outcome, footage, caption, failures / stem)


def play(client: Client, skus: Sequence[str], truth: Truth, footage: Footage) -> Outcome:
    cabinet = uuid.uuid4().hex
    client.put_cabinet(cabinet, skus, truth.model_dump(mode="json")["cameras"])
    order = Order.model_validate(client.play(cabinet, footage, kind=truth.kind))
    return Outcome(
        truth, order, sum(len(one.data) for frames in footage.values() for one in frames)
    )


def _write_clips(
    client: Client, outcome: Outcome, footage: Footage, caption: str, stem: Path
) -> None:
    seen = client.call("GET", "orders", outcome.order.visit_id, "tracks")["tracks"]
    for name, camera in outcome.truth.cameras.items():
        tracks = [Track.model_validate(track) for track in seen if track["camera"] == name]
        frames = ((one.t_ms, annotated(one, camera, tracks, caption)) for one in footage[name])
        write_video(stem.with_name(f"{stem.name}-{name}.mp4"), frames)
