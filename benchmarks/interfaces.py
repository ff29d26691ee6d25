"""Times each thing that users call, on a small input and on one ten times larger."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.processes import cpu_seconds
from cabinet.client import Client, Json
from cabinet.datasets.simulated import CAMERA, Shop, Upload, write_visits
from cabinet.local.child import running_system
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation.goods import product_photos

PHOTO_SIZES = ((1265, 949), (4000, 3000))  # 1.2 and 12 megapixels


def _milliseconds(call: Callable[[], object], times: int = 1) -> int:
    def once() -> float:
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return round(1000 * float(np.median([once() for _ in range(times)])))


def _photo_calls(client: Client, sku: str, photos: Sequence[bytes]) -> dict[str, int]:
    figures = {
        route[0]: _milliseconds(partial(client.call, "POST", *route, content=photos[0]), 7)
        for route in (["detect"], ["recognize"], ["damage", sku], ["shapes", "packs"])
    }
    enrol = partial(client.enrol, "new", [("a.jpg", one) for one in photos])
    return figures | {"enrol five photos": _milliseconds(enrol, 3)}


def _video_calls(client: Client, pictures: Sequence[Picture], file: Path) -> dict[str, int]:
    write_video(file, ((40 * n, decode(one.data)) for n, one in enumerate(pictures)))

    def upload() -> None:
        visit_id, query = client.open_visit("shop"), {"camera": CAMERA}
        client.call("POST", "visits", visit_id, "video", params=query, content=file.read_bytes())
        client.close_visit(visit_id, {})
        client.order(visit_id)

    watch = partial(client.call, "POST", "behavior", content=file.read_bytes())
    return {"video to order": _milliseconds(upload), "behavior": _milliseconds(watch)}


def _import(client: Client, rows: int) -> int:
    lines = "".join(f"p{n},Product {n},1.50,EUR\n" for n in range(rows))
    content = "sku,name,price,currency\n" + lines
    return _milliseconds(partial(client.call, "POST", "catalogue", content=content))


def _evaluation(shop: Shop, visits: int, folder: Path) -> int:
    write_visits(shop, visits, ["one"], Upload(), None, folder)
    words = [sys.executable, "-m", "cabinet", "eval", "visits", str(folder)]
    return _milliseconds(partial(subprocess.run, words, check=True, capture_output=True))


def interfaces(shop: Shop) -> Json:
    """Times, in milliseconds, photos of 1.2 and 12 MP, videos of 4 and 40 s at 720p, and so on."""
    sku, pack = next(iter(shop.packs.items()))
    film = list(shop.visit("one", 0, 720, frames=100).film.pictures())[:100]
    started, rows = time.monotonic(), []
    with TemporaryDirectory() as name, running_system(Path(name)) as system:
        ready, client, folder = time.monotonic() - started, system.client, Path(name)
        before = cpu_seconds(system.process.pid)
        time.sleep(10)
        idle = (cpu_seconds(system.process.pid) - before) / 10
        shop.stock(client, "shop")
        for times, size in zip((1, 10), PHOTO_SIZES, strict=True):
            photos = [encode_jpeg(cv2.resize(decode(one), size)) for one in product_photos(pack)]
            rows.append(
                _photo_calls(client, sku, photos)
                | _video_calls(client, film * times, folder / "video.mp4")
                | {"import 10,000 products": _import(client, 10_000 * times)}
                | {"evaluate 3 visits": _evaluation(shop, 3 * times, folder / str(times))}
            )
    calls = {call: " and ".join(str(row[call]) for row in rows) for call in rows[0]}
    return {"start_seconds": round(ready, 1), "idle_share_of_a_core": round(idle, 3), **calls}


if __name__ == "__main__":
    print(json.dumps(interfaces(Shop(10, seed=11)), indent=2))
