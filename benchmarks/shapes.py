"""The shape figures that `cabinet eval shape` does not give."""

import json
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cabinet.services.detection.inference import detector as detection
from cabinet.services.detection.inference.outlines import main_product
from cabinet.services.inspection import inspector
from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.evaluation import read_shapes
from cabinet.services.inspection.signals import centred
from cabinet.services.inspection.silhouettes import from_picture
from cabinet.services.inspection.training.train import train
from cabinet.services.recognition import embedder as recognition
from cabinet.services.recognition.gallery import Gallery
from cabinet.services.recognition.modes import fit_enrolled
from cabinet.shared.domain.findings import Frame, Track, View
from cabinet.shared.training.splits import sorted_pictures
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import crop
from cabinet.shared.vision.images import read_image
from cabinet.shared.vision.runtime import Model
from cabinet.simulation import camera, meshes
from cabinet.simulation.packs import Pack, random_pack
from cabinet.simulation.sprites import Canvas, centre, pose

app = typer.Typer()


def _picture(mask: Mask) -> Image:
    return cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR)


@app.command()
def fourier(data: Path) -> None:
    """Scores the baseline: Fourier magnitudes of the radial profile, and an SVM tuned on train."""

    def read(split: str) -> tuple[Floats, list[str]]:
        shapes = [(name, one) for name, some in read_shapes(data, split).items() for one in some]
        profiles = np.abs([centred(one)[0] for _, one in shapes])
        return np.sqrt(np.abs(np.fft.rfft(profiles))[:, :32]), [name for name, _ in shapes]

    grid = {"svc__C": [1, 10, 100], "svc__gamma": [0.003, 0.01, 0.03]}
    best = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid).fit(*read("train"))
    print(json.dumps({"top1": round(best.score(*read("test")), 4)}))


@app.command()
def crushed(folder: Path) -> None:
    """Teaches meshes from 40 whole views each, then scores 60 whole and 60 crushed new ones.

    Every third mesh is left out, having been used to choose the deviation's settings.
    """
    rng, files = np.random.default_rng(1), sorted(folder.glob("*/textured.obj"))
    surfaces = {
        file.parent.name: meshes.read_surface(file) for n, file in enumerate(files) if n % 3
    }
    whole = {
        name: [from_picture(_picture(meshes.silhouette(rng, points))) for _ in range(40)]
        for name, points in surfaces.items()
    }
    with TemporaryDirectory() as out:
        train(whole, {}, Path(out), paper=False, seed=0)
        shapes = ShapeSet(Model(Path(out)))
    shown = [
        (points, is_crushed) for points in surfaces.values() for is_crushed in (False, True) * 60
    ]
    masks = [
        _picture(meshes.silhouette(rng, meshes.crushed(rng, p) if bad else p)) for p, bad in shown
    ]
    started = time.process_time()
    scores = [shapes.classify(from_picture(mask)).deviation.score for mask in masks]
    milliseconds = (time.process_time() - started) * 1000 / len(masks)
    auroc = roc_auc_score([is_crushed for _, is_crushed in shown], scores)
    print(
        json.dumps(
            {"meshes": len(surfaces), "auroc": round(auroc, 4), "ms": round(milliseconds, 2)}
        )
    )


@app.command()
def intact(data: Path, split: str = "test") -> None:
    """Measures how far a whole product's photo departs from five others, by detected masks."""
    detector, scores = detection.Detector(Model(detection.SHIPPED_MODEL)), []
    paths = sorted_pictures(data, split)
    for folder in sorted({path.parent for path in paths}):
        outlines = (
            main_product(detector, read_image(path)) for path in paths if path.parent == folder
        )
        found = [one for one in map(inspector.extract_silhouette, outlines) if one]
        changes = (inspector.measure_change([one, one], found[:5]) for one in found[5:])
        scores += [change.score for change in changes if change]
    flagged = round(float(np.mean(np.array(scores) > inspector.CRUSHED_DEVIATION)), 4)
    print(
        json.dumps(
            {
                "photos": len(scores),
                "flagged": flagged,
                "p50_p95_p99": np.percentile(scores, [50, 95, 99]).round(3).tolist(),
            }
        )
    )


@app.command()
def proportions(pairs: int = 12) -> None:
    """Scores tray photos of generated packs, each of which is also sold 35% taller."""
    rng, detector = np.random.default_rng(7), detection.Detector(Model(detection.SHIPPED_MODEL))
    embedder = recognition.Embedder.load(Model(recognition.SHIPPED_MODEL))
    frame = Frame(seq=0, t_ms=0, blob="", offset=0, length=0, digest="")

    def photograph(pack: Pack, tall: bool) -> tuple[Image, View]:
        canvas, sprite = Canvas(camera.backdrop(rng, 384, 384)), pack.render(rng)
        stretch = np.exp(rng.normal(0, 0.05)) / (1.35 if tall else 1)
        canvas.paste(
            sprite,
            pose(centre(sprite), (192, 192), rng.uniform(0.7, 1), rng.uniform(0, 360), stretch),
        )
        outline = main_product(detector, canvas.image)
        return crop(canvas.image, outline.corners), View(frame=frame, outline=outline, clear=True)

    packs = [random_pack(rng) for _ in range(pairs)]
    stock = {f"{n} {tall}": (pack, tall) for n, pack in enumerate(packs) for tall in (False, True)}
    photos = {sku: [photograph(*product) for _ in range(5)] for sku, product in stock.items()}
    modes = {
        sku: fit_enrolled(np.stack([embedder.embed_enrolled(c) for c, _ in some]))
        for sku, some in photos.items()
    }
    gallery, tally = Gallery(modes, embedder.calibration), Counter[str]()
    for sku in list(stock) * 10:
        picture, view = photograph(*stock[sku])
        identity, _ = gallery.identify(embedder.embed([picture]))
        track = Track(camera="", sightings=[], crossings=[], views=[view], identity=identity)
        rivals = {
            one: [view.outline for _, view in photos[one]]
            for one in inspector.find_rivals(identity)
        }
        fits = inspector.score_proportions(track, rivals)
        for way, answer in (("without", identity), ("with", identity.weighed(fits))):
            right, sure = answer.sku == sku, answer.confidence >= 0.9
            tally.update(
                {
                    f"{way}: right": right,
                    f"{way}: settled": sure,
                    f"{way}: settled wrongly": sure and not right,
                }
            )
    print(json.dumps({"trays": 10 * len(stock), **dict(sorted(tally.items()))}, indent=2))


if __name__ == "__main__":
    app()
