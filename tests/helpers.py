import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.traffic import basket as basket
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation import camera
from cabinet.simulation.sprites import Canvas, centre, pose


def eventually(check, seconds=30):
    """The first true value that `check` gives."""
    until = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.05)
    return value


def quiet(codec):
    return {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}


def data_folder(system):
    return Path(system.process.args[-1].removeprefix("--data-dir="))


def codes(order):
    return {reason["code"] for reason in order["reasons"]}


def problem(response, status):
    """The cause that an error names."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def command(*words, system=None, settings=None, **options):
    reach = {"CABINET_URL": system.client.url, "CABINET_OPERATOR_KEY": system.key} if system else {}
    return subprocess.run(
        [sys.executable, "-m", "cabinet", *map(str, words)],
        env={**os.environ, **reach, **(settings or {})},
        capture_output=True,
        text=True,
        **options,
    )


def shelf_photo(shop, seq, places):
    canvas = Canvas(camera.backdrop(np.random.default_rng(3), 640, 360))
    for x, sku in places.items():
        sprite = shop.packs[sku].render(np.random.default_rng(0))
        canvas.paste(sprite, pose(centre(sprite), (x, 190), 0.6))
    camera.stamp_clock(canvas.image[:20, :200], seq * 8)  # no two live photos are the same
    return Picture(seq, seq * 8000, encode_jpeg(canvas.image))
