"""The shape figures that `cabinet eval shape` does not give."""

import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import typer
from numpy.random import Generator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cabinet.datasets.simulated import Shop, Upload, write_visits
from cabinet.evaluation.scoring import count
from cabinet.evaluation.trial import play_shop
from cabinet.services.detection.inference import detector as detection
from cabinet.services.detection.inference.outlines import main_product, outline_of
from cabinet.services.inspection import inspector
from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.evaluation import read_shapes
from cabinet.services.inspection.refinement import refined
from cabinet.services.inspection.signals import centred
from cabinet.services.inspection.silhouettes import from_picture
from cabinet.services.inspection.training.train import train
from cabinet.services.recognition import embedder as recognition
from cabinet.services.recognition.gallery import Gallery
from cabinet.services.recognition.modes import fit_enrolled
from cabinet.shared.domain.findings import Frame, Outline, Track, View
from cabinet.shared.training.splits import sorted_pictures
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import crop
from cabinet.shared.vision.images import decode, read_image
from cabinet.shared.vision.runtime import Model
from cabinet.simulation import camera, meshes, people
from cabinet.simulation.goods import Props, generated_range, product_photos
from cabinet.simulation.packs import Pack, random_pack
from cabinet.simulation.sprites import HAND, PRODUCT, Canvas, Sprite, centre, pose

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


def _gripped(rng: Generator, detector: detection.Detector, sprite: Sprite) -> Outline | None:
    """Outlines a product as the detector finds it with a hand over a third of it."""
    hand, canvas = people.drawn_hand(rng), Canvas(camera.backdrop(rng, 256, 256))
    scale, turn = rng.uniform(130, 170) / max(sprite.shape), rng.uniform(0, 360)
    canvas.paste(sprite, pose(centre(sprite), (128, 128), scale, turn), PRODUCT)
    heading, whole = rng.uniform(0, 360), canvas.mask(0).sum()
    towards = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))])
    for depth in range(-120, 120, 4):
        held = canvas.copy()
        held.paste(hand.sprite, hand.posed(128 + depth * towards, 120, heading), HAND)
        if held.mask(0).sum() <= whole * 2 / 3:
            break
    image = camera.compressed(held.image, 85)
    found = detector.detect(image, 0.15, "crops")
    outlines = (outline_of(one, found, 1) for one in found if one.label == PRODUCT)
    return next((refined(image, one) for one in outlines), None)


@app.command()
def gripped(folder: Path, trials: int = 20, every_third: bool = False) -> None:
    """Scores three gripped views of each whole or crushed pack, beside its photos and way out.

    Every third mesh was used to choose the settings, and so is left out unless asked for.
    """
    rng, detector = np.random.default_rng(1), detection.Detector(Model(detection.SHIPPED_MODEL))
    scores = list[tuple[bool, float]]()
    for number, mesh in enumerate(meshes.read_meshes(folder).values()):
        if (number % 3 == 0) != every_third:
            continue
        photos = [main_product(detector, decode(photo)) for photo in product_photos(mesh)]
        for is_crushed in (False, True) * trials:
            back = replace(mesh, points=meshes.crushed(rng, mesh.points)) if is_crushed else mesh
            way_out, returned = (
                [x for _ in range(3) if (x := _gripped(rng, detector, one.render(rng)))]
                for one in (mesh, back)
            )
            change = inspector.measure_change(returned, photos, way_out)
            scores.append((is_crushed, change.score if change else 0))
    truth, values = map(np.array, zip(*scores, strict=True))
    flagged = values > inspector.CRUSHED_DEVIATION
    figures = {
        "auroc": roc_auc_score(truth, values),
        "crushed_flagged": flagged[truth].mean(),
        "whole_flagged": flagged[~truth].mean(),
    }
    print(json.dumps({"packs": len(scores), **{k: round(x, 3) for k, x in figures.items()}}))


@dataclass(frozen=True)
class Taller:
    """The same print on a pack that is 35% taller."""

    pack: Pack

    def render(self, view: Generator) -> Sprite:
        return cv2.resize(self.pack.render(view), None, fx=1 / 1.35, fy=1)


@app.command()
def sizes(visits: int = 80, seed: int = 7) -> None:
    """Posts takes, filmed by a door camera, of packs that are each sold in two heights."""
    packs = generated_range(5, seed)
    shop = Shop(0, seed, Props({**packs, **{f"{sku}-tall": Taller(x) for sku, x in packs.items()}}))
    with TemporaryDirectory() as folder:
        write_visits(shop, visits, ["one"], Upload(), "door", Path(folder))
        print(count(play_shop(Path(folder))[0]).model_dump_json())


@app.command()
def intact(data: Path, split: str = "test") -> None:
    """Measures how far a whole product's photo departs from five others, by detected masks."""
    detector, scores = detection.Detector(Model(detection.SHIPPED_MODEL)), []
    paths = sorted_pictures(data, split)
    for folder in sorted({path.parent for path in paths}):
        outlines = (
            main_product(detector, read_image(path)) for path in paths if path.parent == folder
        )
        found = [one for one in outlines if inspector.extract_silhouette(one)]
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
        rivals = {one: [view.outline for _, view in photos[one]] for one in identity.rivals}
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
