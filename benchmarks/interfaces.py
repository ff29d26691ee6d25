"""Times what users call, on `cabinet up`, with generated inputs of two sizes."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from cabinet.child import System, running_system
from cabinet.client import Client, Json
from cabinet.simulated import CAMERA, Shop
from shared.images import decode, encode_jpeg
from shared.video import Picture
from simulation.visits import product_photos

VISITS = 6


def _cpu_seconds(system: System) -> float:
    process = psutil.Process(system.process.pid)
    return sum(sum(one.cpu_times()[:2]) for one in (process, *process.children()))


def _milliseconds(call: Callable[[], object], times: int = 7) -> int:
    def once() -> float:
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    return round(1000 * float(np.median([once() for _ in range(times)])))


def _in_real_time(client: Client, pictures: Sequence[Picture]) -> int:
    """Milliseconds from closing to the order, with each second's frames posted as it ends."""
    visit_id, started = client.open_visit("shop"), time.monotonic()
    for first in range(0, len(pictures), 25):
        second = pictures[first : first + 25]
        time.sleep(max(0, started + second[-1].t_ms / 1000 - time.monotonic()))
        client.post_frames(visit_id, CAMERA, second)
    counts = {CAMERA: len(pictures)}
    return _milliseconds(lambda: (client.close_visit(visit_id, counts), client.order(visit_id)), 1)


def _visits(system: System, shop: Shop) -> Json:
    films = [list(shop.visit("several", n, (1280, 720)).film.pictures()) for n in range(VISITS)]
    before = _cpu_seconds(system)
    waits = [_in_real_time(system.client, pictures) for pictures in films]
    frames = sum(map(len, films))
    return {
        "frames_a_visit": round(frames / VISITS),
        "cpu_seconds_for_250_frames": round((_cpu_seconds(system) - before) * 250 / frames, 2),
        "close_to_order_ms": sorted(waits),
    }


def _calls(client: Client, shop: Shop) -> Json:
    small = product_photos(shop.packs["can-3"])
    large = [encode_jpeg(cv2.resize(decode(photo), (4000, 3000))) for photo in small]
    figures = {}
    for size, photos in (("0.15 MP", small), ("12 MP", large)):
        for route in (["detect"], ["recognize"], ["shapes", "packs"]):
            figures[f"{route[0]}, {size}"] = _milliseconds(
                partial(client.call, "POST", *route, content=photos[0])
            )
        figures[f"enrol five, {size}"] = _milliseconds(
            partial(client.enrol, size, [("a.jpg", one) for one in photos]), 3
        )
    for rows in (1000, 100_000):
        text = "sku,name,price,currency\n" + "".join(
            f"p{n},Product {n},1.50,EUR\n" for n in range(rows)
        )
        figures[f"import {rows} products"] = _milliseconds(
            partial(client.call, "POST", "catalogue", content=text), 1
        )
    return figures


def main() -> None:
    shop, started = Shop(10, seed=11), time.monotonic()
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        figures: Json = {"start_seconds": round(time.monotonic() - started, 1)}
        before = _cpu_seconds(system)
        time.sleep(10)
        figures["idle_share_of_a_core"] = round((_cpu_seconds(system) - before) / 10, 3)
        shop.stock(system.client, "shop")
        figures |= _visits(system, shop)
        figures["megabytes"] = round(psutil.Process(system.process.pid).memory_info().rss / 1e6)
        figures["milliseconds"] = _calls(system.client, shop)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
