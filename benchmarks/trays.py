"""Real photos as tray visits, and pairs of them as a shelf before and after: `DATA/snacks [PART]`.

The whole picture is the shelf, and no region is ignored.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.visit_data import cropped_products
from cabinet.client import Client
from cabinet.local.child import running_system
from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import LabelledImage
from cabinet.shared.domain.contract import Kind, Order
from cabinet.shared.vision.crops import WHOLE_PICTURE
from cabinet.shared.vision.subsampling import subsample
from cabinet.shared.vision.video import Picture

PHOTOS, PAIRS = 5, 100


def _stock(client: Client, source: Path) -> None:
    photos = cropped_products(source)
    for sku, found in photos.items():
        client.put_product(sku, sku, "1", "EUR")
        client.enrol(sku, [("a.jpg", one) for one in subsample(found, PHOTOS)])
    client.put_cabinet("c", photos, {"top": {"shelf": WHOLE_PICTURE, "mode": "snapshot"}})


def _list(photo: LabelledImage) -> Counter[str]:
    return Counter(one.name for one in photo.instances)


def _tally(client: Client, visits: Sequence[Sequence[LabelledImage]], kind: Kind) -> Counter[str]:
    tally = Counter[str]()
    for photos in visits:
        pictures = [Picture(n, n * 9000, one.path.read_bytes()) for n, one in enumerate(photos)]
        order = Order.model_validate(client.play("c", {"top": pictures}, kind=kind))
        before, after = [*map(_list, photos), Counter[str]()][:2]
        told = [{one.sku: one.quantity for one in part} for part in (order.items, order.put_in)]
        exact, settled = told == [before - after, after - before], order.status == "settled"
        tally.update(visits=1, exact=exact, settled=settled, settled_wrongly=settled and not exact)
    return tally


def main(source: Path, part: str = "test") -> None:
    photos = read_labelled(source, part)
    pairs = [pair for pair in combinations(photos, 2) if _list(pair[0]) != _list(pair[1])]
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        _stock(system.client, source)
        print("trays", json.dumps(_tally(system.client, [[one] for one in photos], "tray")))
        # As a restock, since in a sale whatever was put in would be a review by itself.
        some = random.Random(0).sample(pairs, PAIRS)
        print("pairs", json.dumps(_tally(system.client, some, "restock")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
