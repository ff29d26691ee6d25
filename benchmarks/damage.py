"""The damage model: its parts, its cost, five photos, and real cartons with painted damage."""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer

from benchmarks.peers import PEER
from cabinet.cli.model_options import served_detector
from cabinet.datasets.normals import read_normals
from cabinet.local.child import running_system
from cabinet.services.behavior.damage import (
    SHIPPED_MODEL,
    DamageModel,
    Fusion,
    MaskedCrop,
    fuse_maps,
)
from cabinet.services.behavior.evaluation import GOOD, auroc, damage_figures, read_defects
from cabinet.services.behavior.training.damage import (
    Trial,
    fit_fusion,
    run_validation,
    served_fusion,
    split,
)
from cabinet.services.detection.inference.outlines import main_product
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.images import image_files, read_image
from cabinet.shared.vision.runtime import Model
from cabinet.shared.vision.subsampling import subsample
from cabinet.simulation.damage import HARMS, painted

app = typer.Typer()
PHOTOS = 5


def _of(*terms: str) -> Callable[[Sequence[Trial]], Fusion]:
    return partial(fit_fusion, terms=terms)


# Each has how its fusion is fitted, and whether the confidence branch guides the decoder.
WAYS = {
    "shallow": (_of("shallow"), False),
    "shallow, confidence": (_of("shallow"), True),
    "deep": (_of("deep"), False),
    "deep, confidence": (_of("deep"), True),
    "both": (_of("shallow", "deep"), False),
    "both, confidence": (_of("shallow", "deep"), True),
    "memory alone, no autoencoder": (_of("memory"), False),
    "served": (served_fusion, True),
}


@app.command()
def parts(data: Path, model: Path) -> None:
    """Each way's fusion is fitted on blemishes painted onto DATA/train."""
    served, (normal, tests) = DamageModel(Model(model)), read_defects(data)
    memory, pictures = served.remember(normal).codes, split(read_normals(data, served_detector()))
    for guided in (False, True):
        tried = run_validation(served, *pictures, guided)
        maps = [served.compute_maps(masked_crop, memory, guided) for masked_crop, *_ in tests]
        for name in (name for name, way in WAYS.items() if way[1] == guided):
            fusion = WAYS[name][0](tried)
            pairs = zip(maps, tests, strict=True)
            results = (
                (fuse_maps(x, masked_crop, fusion), bad, mask)
                for x, (masked_crop, bad, mask) in pairs
            )
            print(name, json.dumps(damage_figures(results)))


@app.command()
def cost(data: Path, model: Path) -> None:
    """Prints CPU milliseconds an image, beside anomalib's PatchCore."""
    cv2.setNumThreads(0)
    served, (normal, tests) = DamageModel(Model(model)), read_defects(data)
    memory, started = served.remember(normal), time.process_time()
    for masked_crop, *_ in tests:
        served.judge(masked_crop, memory)
    ours = (time.process_time() - started) * 1000 / len(tests)
    theirs = subprocess.check_output([*PEER, "patchcore", str(len(normal))]).splitlines()[-1]
    print(json.dumps({"ours": round(ours, 1), "patchcore": json.loads(theirs)}))


@app.command()
def enrolled(data: Path) -> None:
    """Enrols five normal photos and judges each test picture over HTTP, with the shipped model."""
    normal, tests = image_files(data / "train" / GOOD), image_files(data / "test")
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        client = system.client
        client.enrol("x", [(one.name, one.read_bytes()) for one in subsample(normal, PHOTOS)])
        answers = [client.call("POST", "damage", "x", content=one.read_bytes()) for one in tests]
    scores, flags = (np.array([one[key] for one in answers]) for key in ("score", "damaged"))
    bad = np.array([one.parent.name != GOOD for one in tests])
    print(json.dumps(_figures(scores, flags, bad)))


def _figures(scores: Floats, flagged: Floats, damaged: Floats) -> dict[str, object]:
    return {
        "image_auroc": auroc(scores, damaged),
        "intact_flagged": round(flagged[~damaged].mean(), 4),
        "damaged_flagged": round(flagged[damaged].mean(), 4),
    }


@app.command()
def cartons(data: Path, part: str = "test") -> None:
    """Judges each photo twice: torn or opened, and with its own pixels laid on by the same mask."""
    served, detector = DamageModel(Model(SHIPPED_MODEL)), served_detector()
    rng, scores, flags = np.random.default_rng(0), [], []

    def read_crop(path: Path) -> MaskedCrop:
        image = read_image(path)
        return MaskedCrop.outlined(image, main_product(detector, image))

    for folder in progress(sorted((data / part).glob("*/")), "Judging"):
        photos = image_files(data / "train" / folder.name)
        chosen = subsample(photos, PHOTOS)
        memory = served.remember_held(list(map(read_crop, chosen)))
        assert memory is not None
        for one in map(read_crop, image_files(folder)):
            paint, where = HARMS[str(rng.choice(list(HARMS)))](rng, one.image, one.region)
            both = (
                MaskedCrop(painted(one.image, x, where), one.region) for x in (one.image, paint)
            )
            verdicts = [served.judge(picture, memory) for picture in both]
            scores += [verdict.score for verdict in verdicts]
            flags += [verdict.damaged for verdict in verdicts]
    print(json.dumps(_figures(np.array(scores), np.array(flags), np.arange(len(flags)) % 2 > 0)))


if __name__ == "__main__":
    app()
