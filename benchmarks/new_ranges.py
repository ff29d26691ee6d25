"""A new range: how well pack shots serve, what a hand costs, and how long onboarding takes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import typer

from benchmarks.recognition import covered, top1
from cabinet.cli.model_options import served_detector, served_embedder
from cabinet.datasets.labelled_crops import read_enrolled_and_queries, read_labelled_crops
from cabinet.datasets.simulated import Shop
from cabinet.local.child import System, running_system
from cabinet.services.detection.training.material import read_hands
from cabinet.services.recognition.evaluation import enrol, evaluate_recogniser, group_by_name
from cabinet.services.recognition.gallery import Gallery
from cabinet.services.recognition.training.calibration import TREATMENTS
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.simulation.goods import product_photos

app = typer.Typer()
PACK_SHOT_SIDE = 1500


@app.command()
def cartons(folder: Path, hands: Path) -> None:
    """Scores the test photos from pack shots, from all photos, and 40% hidden by HANDS."""
    detector, embedder = served_detector(), served_embedder()
    enrolled, queries = read_enrolled_and_queries(folder, "test", detector)
    shots = read_labelled_crops(folder, "packshots", detector)
    unseen = [one for one in queries if one.name in embedder.model.card["classes_held_out"]]
    for name, photos, asked in (
        ("pack shots", shots, queries),
        ("pack shots, held-out classes", shots, unseen),
        ("all photos", enrolled, queries),
    ):
        print(name, json.dumps(evaluate_recogniser(embedder, photos, asked, None, 0.9)), flush=True)
    gallery = Gallery(enrol(embedder, group_by_name(enrolled, 10)), embedder.calibration)
    rows = covered(queries, read_hands([hands]), 0.4)
    print("40% hidden", json.dumps({x: top1(embedder, gallery, rows, x) for x in TREATMENTS}))


@app.command()
def onboarding(products: int = 200) -> None:
    """Times `cabinet onboard` on generated pack shots: from nothing, again, and then a restart."""
    shop = Shop(products, seed=11)
    with TemporaryDirectory() as name:
        with running_system(Path(name)) as system:
            _onboard(system, shop, Path(name))
        started = time.monotonic()
        with running_system(Path(name)):
            print("restart", round(time.monotonic() - started, 1), "s")


def _onboard(system: System, shop: Shop, folder: Path) -> None:
    (shots := folder / "shots").mkdir()
    for sku, pack in shop.packs.items():
        image = decode(product_photos(pack, 1)[0])
        by = PACK_SHOT_SIDE / max(image.shape)
        (shots / f"{sku}.jpg").write_bytes(encode_jpeg(cv2.resize(image, None, fx=by, fy=by)))
    rows = "".join(f"{sku},{sku},{price},EUR\n" for sku, price in shop.prices.items())
    (sheet := folder / "prices.csv").write_text(f"sku,name,price,currency\n{rows}")
    system.client.put_cabinet("new", [], {"top": {"shelf": [(0, 0), (1, 0), (1, 1)]}})
    reach = {"CABINET_URL": system.client.url, "CABINET_OPERATOR_KEY": system.key}
    command = sys.executable, "-m", "cabinet", "onboard", sheet, shots, "--cabinet=new"
    for run in ("first", "again"):
        started = time.monotonic()
        subprocess.run(command, env=os.environ | reach, check=True, capture_output=True)
        print(run, round(time.monotonic() - started, 1), "s")
    print(json.dumps(system.client.call("POST", "cabinets", "new", "heartbeat")))


if __name__ == "__main__":
    app()
