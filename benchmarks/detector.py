"""The detector's cost beside the paper's preset, and how it does on what it never trained on."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from numpy.random import Generator

from benchmarks.detection_data import kinds, unseen_kinds
from cabinet.cli.model_options import served_detector
from cabinet.datasets.simulated import Shop
from cabinet.services.detection.datasets.evaluation import evaluate_detector
from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import HAND, PRODUCT, LabelledImage
from cabinet.services.detection.inference.card import Design
from cabinet.services.detection.inference.detector import LABELS, Detector
from cabinet.services.detection.inference.geometry import iou
from cabinet.services.detection.training.network import Network
from cabinet.services.detection.training.train import export_detector
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import decode, encode_jpeg, smear
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.sprites import centre, pose

app = typer.Typer()
ROUNDS = 3


def _milliseconds(detect: Callable[[Image], object], frames: Sequence[Image]) -> float:
    started = time.process_time()
    for frame in frames:
        detect(frame)
    return (time.process_time() - started) * 1000 / len(frames)


def frame_costs() -> dict[str, float]:
    """CPU milliseconds. The ResNet is untrained, and outlines only its best guess."""
    cv2.setNumThreads(0)
    frames = [decode(one.data) for one in Shop(5, 9).visit("swap").film.pictures()]
    served, design = (
        served_detector(),
        Design(preset="resnet101", wavelet="ll", classes=list(LABELS), frozen=False),
    )
    with TemporaryDirectory() as folder:
        export_detector(Network(design, False), design, {}, Path(folder))
        paper = partial(Detector(Model(Path(folder))).detect, least_score=1)
    for detect in (served.detect, paper):
        detect(frames[0])
    rounds = [
        (_milliseconds(served.detect, frames), _milliseconds(paper, frames[40 + n : 41 + n]))
        for n in range(ROUNDS)
    ]
    ours, theirs = np.median(rounds, axis=0).tolist()
    return {"served_ms": round(ours, 1), "paper_ms": round(theirs), "ratio": round(theirs / ours)}


@app.command()
def cost() -> None:
    print(json.dumps(frame_costs()))


def _as_in_a_cabinet(rng: Generator, labelled: LabelledImage, path: Path) -> LabelledImage:
    """Turned by any angle, smeared by up to 3% of its width, and from dim to washed out."""
    image, turn = labelled.read(), rng.uniform(0, 360)
    side = round(max(image.shape[:2]) * (abs(np.cos(np.radians(2 * turn))) * -0.2 + 1.2))
    where = pose(centre(image), (side / 2, side / 2), 1, turn)[:2]
    turned = cv2.warpAffine(image, where, (side, side), borderValue=(114, 114, 114))
    angle, length = rng.uniform(0, np.pi), side * rng.uniform(0.01, 0.03)
    blurred = smear(turned, length * np.array([np.cos(angle), np.sin(angle)]))
    path.write_bytes(encode_jpeg(cv2.convertScaleAbs(blurred, alpha=2 ** rng.uniform(-1.3, 0.9))))
    instances = [
        replace(
            one, polygons=[cv2.transform(p[None], where)[0].clip(0, side) for p in one.polygons]
        )
        for one in labelled.instances
    ]
    return LabelledImage(path, side, side, instances)


@app.command()
def unseen(data: Path, labels: Path, model: Path) -> None:
    """MODEL trained on LABELS/seen.json. The other kinds in a photo are ignored."""
    names, detector, rng = set(unseen_kinds(data)), served_detector(model), np.random.default_rng(0)
    photos = [
        replace(
            photo,
            instances=[
                replace(one, ignore=one.ignore or one.name not in names) for one in photo.instances
            ],
        )
        for photo in read_labelled(labels / "groceries-test.json", "test")
        if kinds(photo) & names
    ]
    with TemporaryDirectory() as folder:
        spoilt = [_as_in_a_cabinet(rng, x, Path(folder, f"{n}.jpg")) for n, x in enumerate(photos)]
        for name, shown in (("as photographed", photos), ("as in a cabinet", spoilt)):
            print(name, json.dumps(evaluate_detector(detector, shown)))


@app.command()
def held(labels: Path) -> None:
    """Of the photos in which the teachers outlined both a carton and a hand."""
    detector, found = served_detector(), []
    for photo in read_labelled(labels / "cartons-test.json", "test"):
        if {one.kind for one in photo.instances} == {HAND, PRODUCT}:
            seen = detector.detect(photo.read(), use="photos")
            size = np.tile((photo.width, photo.height), 2)
            hits = {
                one.kind
                for one in photo.instances
                if any(x.label == one.kind and iou(x.box * size, one.box) > 0.5 for x in seen)
            }
            found.append((HAND in hits, PRODUCT in hits, len(hits) == 2))
    shares = dict(zip(("hand", "carton", "both"), np.mean(found, axis=0).round(4), strict=True))
    print(json.dumps({"photos": len(found), **shares}))


if __name__ == "__main__":
    app()
