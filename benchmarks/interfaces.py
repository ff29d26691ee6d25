"""Times each thing that users call, on a small input and on one ten times larger."""

import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.footage import Film, Firmware
from benchmarks.processes import cpu_seconds
from cabinet.client import Client, Json
from cabinet.datasets.simulated import CAMERA, Shop, Upload, write_visits
from cabinet.local.backup import DATABASE
from cabinet.local.child import running_system
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.subsampling import spread
from cabinet.shared.vision.video import Picture
from cabinet.simulation.goods import product_photos
from cabinet.simulation.scripts import Script, Trip
from cabinet.simulation.sprites import Canvas, centre, pose

PHOTO_SIZES = ((1265, 949), (4000, 3000))  # 1.2 and 12 megapixels
LOOP_MS, LOOP_FRAMES = 600, 12  # as in the console's player
RESTOCK_REACHES = 12  # about half a minute's
COPY_PHOTOS = """INSERT INTO photos (id, sku, outline, added_at)
    SELECT id || :n, sku || :n, outline, added_at FROM photos WHERE sku = :sku"""
COPY_EMBEDDINGS = """INSERT INTO embeddings (photo_id, model, vectors)
    SELECT id || :n, model, vectors FROM embeddings JOIN photos ON id = photo_id WHERE sku = :sku"""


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
    return figures | {"enrol five photos": _milliseconds(enrol)}  # a repeat does nothing


def _video_calls(client: Client, pictures: Sequence[Picture], file: Path) -> dict[str, int]:
    write_video(file, ((40 * n, decode(one.data)) for n, one in enumerate(pictures)))

    def upload() -> None:
        visit_id, query = client.open_visit("shop"), {"camera": CAMERA}
        client.call("POST", "visits", visit_id, "video", params=query, content=file.read_bytes())
        client.close_visit(visit_id, {})
        client.order(visit_id)

    watch = partial(client.call, "POST", "behavior", content=file.read_bytes())
    return {"video to order": _milliseconds(upload), "behavior": _milliseconds(watch)}


def _review_loop(client: Client, shop: Shop, frames: int) -> int:
    """Fetches a leg's frames as the review page does, from H.264."""
    visit = shop.visit("one", 0, 720, frames=frames)
    film = Film("", visit.cameras, list(visit.film.pictures()))
    firmware = Firmware(client, f"reviewed-{frames}", list(shop.packs), film)
    firmware.post("segments")
    order = "orders", firmware.order["visit_id"]
    seen = client.call("GET", *order, "evidence")
    near = [n for n, t in seen["frames"][CAMERA] if abs(t - seen["legs"][0]["t_ms"]) <= LOOP_MS]
    paths = [f"/v1/{'/'.join(order)}/frames/{CAMERA}/{n}" for n in spread(near, LOOP_FRAMES)]
    with ThreadPoolExecutor(6) as browser:
        return _milliseconds(
            lambda: [x.raise_for_status() for x in browser.map(client.http.get, paths)]
        )


def _restock(client: Client, shop: Shop, reaches: int) -> dict[str, int]:
    """Posts it as fast as it is taken."""
    trips = [Trip(brings=(sku,)) for sku in islice(cycle(shop.packs), reaches)]
    pictures = list(shop.visit(Script(trips, kind="restock")).film.pictures())
    took = _milliseconds(partial(client.play, "shop", {CAMERA: pictures}, kind="restock"))
    return {"a restock's seconds": pictures[-1].t_ms // 1000, "restock to order": took}


def _tray(client: Client, shop: Shop, goods: int) -> int:
    rng, canvas = np.random.default_rng(0), Canvas(np.full((1200, 1600, 3), 200, np.uint8))
    columns = round((goods * 5 / 3) ** 0.5)
    for number, pack in enumerate(islice(cycle(shop.packs.values()), goods)):
        sprite, (row, column) = pack.render(rng), divmod(number, columns)
        at, scale = np.multiply((column + 0.5, 1.25 * row + 0.6), 1600 / columns), 1600 / columns
        canvas.paste(sprite, pose(centre(sprite), at, 0.95 * scale / max(sprite.shape)))
    photo = Picture(0, 0, encode_jpeg(canvas.image))
    return _milliseconds(partial(client.play, "shop", {CAMERA: [photo]}, kind="tray"))


def _import(client: Client, rows: int) -> int:
    lines = "".join(f"p{n},Product {n},1.50,EUR\n" for n in range(rows))
    content = "sku,name,price,currency\n" + lines
    return _milliseconds(partial(client.call, "POST", "catalogue", content=content))


def _evaluation(shop: Shop, visits: int, folder: Path) -> int:
    write_visits(shop, visits, ["one"], Upload(), None, folder)
    words = [sys.executable, "-m", "cabinet", "eval", "visits", str(folder)]
    return _milliseconds(partial(subprocess.run, words, check=True, capture_output=True))


def _start(folder: Path, sku: str, copies: range) -> int:
    """Times a start, after copying one SKU's photos and their embeddings to many others."""
    with closing(sqlite3.connect(folder / "data" / DATABASE)) as database, database:
        rows = [{"n": f"-{n}", "sku": sku} for n in copies]
        database.executemany(COPY_PHOTOS, rows)
        database.executemany(COPY_EMBEDDINGS, rows)
    started = time.monotonic()
    with running_system(folder):
        return round(1000 * (time.monotonic() - started))


def interfaces(shop: Shop) -> Json:
    """Times, in milliseconds, photos of 1.2 and 12 MP, videos of 4 and 40 s at 720p, and so on."""
    sku, pack = next(iter(shop.packs.items()))
    film = list(shop.visit("one", 0, 720, frames=100).film.pictures())[:100]
    started, rows = time.monotonic(), []
    with TemporaryDirectory() as name, ExitStack() as running:
        system = running.enter_context(running_system(Path(name)))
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
                | {"a review loop": _review_loop(client, shop, 100 * times)}
                | _restock(client, shop, RESTOCK_REACHES * times)
                | {"tray of 6": _tray(client, shop, 6 * times)}
                | {"import 10,000 products": _import(client, 10_000 * times)}
                | {"evaluate 3 visits": _evaluation(shop, 3 * times, folder / str(times))}
            )
        running.close()
        for row, copies in zip(rows, (range(200), range(200, 2000)), strict=True):
            row["start with 200 SKUs"] = _start(folder, sku, copies)
    calls = {call: " and ".join(str(row[call]) for row in rows) for call in rows[0]}
    return {"start_seconds": round(ready, 1), "idle_share_of_a_core": round(idle, 3), **calls}


if __name__ == "__main__":
    print(json.dumps(interfaces(Shop(10, seed=11)), indent=2))
