"""The recogniser on `cartons/test`: under a hand, part by part, on new SKUs, and its cost.

`DATA LABELS MODELS PICTURE`, where MODELS is what `benchmarks.recognition_models` wrote.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.neural_network import MLPRegressor

from benchmarks.recognition_models import DESIGNS, RESTORERS, unseen_cartons
from cabinet.cli.model_options import served_detector
from cabinet.datasets.labelled_crops import read_enrolled_and_queries
from cabinet.services.detection.training.material import read_hands
from cabinet.services.recognition.embedder import (
    SHIPPED_MODEL,
    Embedder,
    Treatment,
    grey_out,
    upscale_hand_mask,
)
from cabinet.services.recognition.evaluation import enrol, group_by_name, make_reranker, served_crop
from cabinet.services.recognition.gallery import Embeddings, Gallery
from cabinet.services.recognition.modes import MAX_MODES, Modes, unit
from cabinet.services.recognition.training.calibration import NEUTRAL, UNCALIBRATED
from cabinet.services.recognition.training.data import coarsen_mask
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import LabelledCrop, crop
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.people import Hand
from cabinet.simulation.sprites import one_of
from cabinet.simulation.views import gripped

POOLED = 5
SPREAD = 16  # gives a unit vector's 256 numbers a deviation of 1


class Covered(NamedTuple):
    name: str
    whole: Image
    crop: Image
    hand: Mask  # as coarse and as far off as the detector's


def covered(queries: Sequence[LabelledCrop], hands: Sequence[Hand], share: float) -> list[Covered]:
    rng, rows = np.random.default_rng(0), []
    for one in queries:
        whole = crop(one.image, one.corners)
        view, hidden = gripped(rng, whole, one_of(rng, hands), share)
        view, hidden = (view, hidden) if share else (whole, hidden * 0)
        rows.append(Covered(one.name, whole, view, coarsen_mask(rng, hidden)))
    return rows


def top1(
    embedder: Embedder, gallery: Gallery, rows: Sequence[Covered], way: Treatment | None = None
) -> list[float]:
    return _top1(_embed_rows(embedder, rows, way), gallery, rows)


def _embed_rows(embedder: Embedder, rows: Sequence[Covered], way: Treatment | None) -> Embeddings:
    return embedder.embed([embedder.treat_hand(one.crop, one.hand, way) for one in rows])


def _top1(embeddings: Embeddings, gallery: Gallery, rows: Sequence[Covered]) -> list[float]:
    """Scores top-1 from one photo, and from each photo with the next four of its product."""
    places, right = defaultdict[str, list[int]](list), []
    for index, one in enumerate(rows):
        places[one.name].append(index)
    for name, indices in places.items():
        for start in range(len(indices)):
            tracks = (np.roll(indices, -start)[:count] for count in (1, POOLED))
            answers = (gallery.identify(Embeddings(*(x[n] for x in embeddings)))[0] for n in tracks)
            right.append([answer.candidates[0].sku == name for answer in answers])
    return list(np.mean(right, axis=0).round(4).tolist())


def restored_features(
    embedder: Embedder, gallery: Gallery, taught: Sequence[Covered], rows: Sequence[Covered]
) -> list[float]:
    """A perceptron moves a masked crop's embedding towards the whole crop's."""

    def inputs(embeddings: Embeddings, some: Sequence[Covered]) -> Floats:
        cells = [cv2.resize(x.hand * 1.0, (4, 6), interpolation=cv2.INTER_AREA) for x in some]
        return np.hstack([SPREAD * embeddings.directions, np.reshape(cells, (len(some), -1))])

    known, embeddings = (_embed_rows(embedder, some, "masked") for some in (taught, rows))
    lost = embedder.embed([one.whole for one in taught]).directions - known.directions
    mender = MLPRegressor(hidden_layer_sizes=256, alpha=1, early_stopping=True, random_state=0)
    mender.fit(inputs(known, taught), SPREAD * lost)
    mended = unit(embeddings.directions + mender.predict(inputs(embeddings, rows)) / SPREAD)
    return _top1(Embeddings(mended, embeddings.fidelity), gallery, rows)


def ablation(
    models: Path, photos: Mapping[str, Sequence[LabelledCrop]], rows: Sequence[Covered]
) -> dict[str, list[float]]:
    """Without vMF, a network has a plain softmax and a SKU is one mean."""
    figures = {}
    for name in DESIGNS:
        embedder = Embedder.load(Model(models / name), None if name == "full" else UNCALIBRATED)
        gallery = Gallery(enrol(embedder, photos, MAX_MODES if name == "full" else 1), NEUTRAL)
        for way in ("none", "masked", "restored"):
            figures[f"{name}, {way}"] = top1(embedder, gallery, rows, way)
    return figures


def new_products(
    embedder: Embedder,
    enrolled: Sequence[LabelledCrop],
    queries: Sequence[LabelledCrop],
    new: list[str],
) -> dict[str, float]:
    photos = group_by_name(enrolled, 5)
    modes, rerank = enrol(embedder, photos), make_reranker(photos)
    everything = Gallery(modes, embedder.calibration)
    rest = Gallery({sku: modes[sku] for sku in modes if sku not in new}, embedder.calibration)
    rows = []
    for one in queries:
        view, reranker = embedder.embed([served_crop(embedder, one)]), partial(rerank, one)
        first, final = (everything.identify(view, rerank=x)[0] for x in (None, reranker))
        left_out = rest.identify(view, rerank=reranker)[0]
        rights = (answer.candidates[0].sku == one.name for answer in (first, final))
        rows.append((*rights, left_out.enrolled_chance, left_out.confidence))
    first_right, right, known, sure = np.array(rows, float).T
    fresh = np.isin([one.name for one in queries], new)
    return {
        "photos": int(fresh.sum()),
        "top1_at_first_look": first_right[fresh].mean(),
        "top1": right[fresh].mean(),
        "unknown_when_90_of_known_accepted": (
            known[fresh] < np.quantile(known[~fresh], 0.1)
        ).mean(),
        "unknown_as_served": (known[fresh] <= 0.5).mean(),
        "refused_at_0.9": (sure[fresh] < 0.9).mean(),
        "known_accepted_at_0.9": (sure[~fresh] >= 0.9).mean(),
    }


def _ssim(one: Image, other: Image) -> float:
    a, b = one.astype(np.float32), other.astype(np.float32)
    ma, mb, aa, bb, ab = (cv2.GaussianBlur(x, (11, 11), 1.5) for x in (a, b, a * a, b * b, a * b))
    level = (2 * ma * mb + 6.5025) / (ma**2 + mb**2 + 6.5025)
    return float(
        (level * (2 * (ab - ma * mb) + 58.5225) / (aa - ma**2 + bb - mb**2 + 58.5225)).mean()
    )


def restoration(models: Path, rows: Sequence[Covered], picture: Path) -> dict[str, list[float]]:
    """Scores PSNR and SSIM of the whole crop, and draws a row for each way, under the hand's."""

    def painter(folder: Path) -> Callable[[Image, Mask], Image]:
        model = Model(folder)
        return lambda view, cover: model.run({"crops": view[None], "covers": cover[None]})[0][0]

    ways: dict[str, Callable[[Image, Mask], Image]] = {
        "masked": grey_out,
        "OpenCV": lambda view, cover: cv2.inpaint(view, cover, 3, cv2.INPAINT_TELEA),
        **{name: painter(models / name) for name in reversed(RESTORERS)},
        "shipped": painter(SHIPPED_MODEL / "restorer"),
    }
    mended = {
        name: [way(x.crop, upscale_hand_mask(x.hand)) for x in rows] for name, way in ways.items()
    }
    strips = [[x.crop for x in rows], mended["OpenCV"], mended["shipped"], [x.whole for x in rows]]
    sheet = np.vstack([np.hstack(strip[:: len(rows) // 8][:8]) for strip in strips])
    picture.write_bytes(encode_jpeg(cv2.resize(sheet, None, fx=0.75, fy=0.75), 80))
    figures = {}
    for name, pictures in mended.items():
        pairs = [(one, row.whole) for one, row in zip(pictures, rows, strict=True)]
        scores = [(cv2.PSNR(*pair), _ssim(*pair)) for pair in pairs]
        figures[name] = np.mean(scores, axis=0).round(3).tolist()
    return figures


def costs(embedder: Embedder, modes: Mapping[str, Modes], rows: Sequence[Covered]) -> object:
    """Times crop to SKU in CPU milliseconds. The large gallery is the real one, plus noise."""
    rng, real, crowd = np.random.default_rng(0), list(modes.values()), {}
    for number in range(10_000):
        one = real[number % len(real)]
        shaken = unit(one.directions + rng.normal(0, 0.06, embedder.dimensions))
        crowd[str(number)] = one._replace(directions=shaken.astype(np.float32))
    few, many = Gallery(modes, NEUTRAL), Gallery({**crowd, **modes}, NEUTRAL)

    def each(gallery: Gallery, way: Treatment) -> float:
        started = time.process_time()
        for one in rows:
            gallery.identify(embedder.embed([embedder.treat_hand(one.crop, one.hand, way)]))
        return round((time.process_time() - started) * 1000 / len(rows), 2)

    return {
        "plain": each(few, "masked"),
        "restored": each(few, "restored"),
        "plain, 10,000 SKUs": each(many, "masked"),
        "top1, 10,000 SKUs": top1(embedder, many, rows),
    }


def main(data: Path, labels: Path, models: Path, picture: Path) -> None:
    cv2.setNumThreads(0)
    enrolled, queries = read_enrolled_and_queries(data / "cartons", "test", served_detector())
    hands = read_hands([labels / "cartons-test.json", labels / "hands-test.json"])
    shipped, five = Embedder.load(Model(SHIPPED_MODEL)), group_by_name(enrolled, 5)
    gallery = Gallery(enrol(shipped, group_by_name(enrolled)), shipped.calibration)
    rows, unseen = covered(queries, hands, 0.4), Embedder.load(Model(models / "full"))
    taught = covered(enrolled * 2, read_hands([labels / "hands.json"]), 0.4)
    figures = {
        "curve": {
            n: top1(shipped, gallery, covered(queries, hands, n / 100)) for n in range(0, 70, 10)
        },
        "shipped": {
            way: top1(shipped, gallery, rows, way) for way in ("none", "masked", "restored")
        },
        "restored features": restored_features(shipped, gallery, taught, rows),
        "ablation": ablation(models, five, rows),
        "new products": new_products(unseen, enrolled, queries, unseen_cartons(data)),
        "restoration": restoration(models, rows, picture),
        "milliseconds": costs(shipped, enrol(shipped, five), rows),
    }
    for name, figure in figures.items():
        print(name, json.dumps(figure))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
