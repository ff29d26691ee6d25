"""Basket errors of ByteTrack and a line at the shelf's edge, beside ours: `VISITS COUNT`.

It gets our detector's boxes for every frame of the first camera, and our recogniser's names.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.peers import byte_tracks
from cabinet.cli.model_options import served_detector
from cabinet.evaluation.trial import PRODUCTS, play_all, read_footage, read_visits, stocked_system
from cabinet.services.detection.crossings import Passage
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.inference.geometry import Region
from cabinet.services.detection.inference.outlines import main_product
from cabinet.services.detection.linking import Spot
from cabinet.services.detection.looks import FAINT_SCORE, Look, look_at
from cabinet.services.detection.views import as_track
from cabinet.services.recognition.embedder import SHIPPED_MODEL, Embedder
from cabinet.services.recognition.evaluation import enrol, served_crop
from cabinet.services.recognition.gallery import Gallery
from cabinet.shared.domain.findings import Outline
from cabinet.shared.storage.evidence import Truth
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.crops import LabelledCrop
from cabinet.shared.vision.images import decode, image_files, read_image
from cabinet.shared.vision.runtime import Model
from cabinet.shared.vision.video import Picture


def _specimen(image: Image, outline: Outline) -> LabelledCrop:
    return LabelledCrop("", image, np.array(outline.corners), hands=outline.hand_mask)


def _first_camera(folder: Path, truth: Truth) -> Sequence[Picture]:
    return next(iter(read_footage(folder, truth).values()))


def _looks(detector: Detector, pictures: Sequence[Picture]) -> list[Look]:
    side, frames = detector.longest_side("frames"), pack_frames("", pictures)[0]
    shown = {
        x: decode(one.data, longest_side=side) for x, one in zip(frames, pictures, strict=True)
    }
    return look_at(lambda images: [detector.detect(x, FAINT_SCORE) for x in images], shown, ())


def main(visits: Path, count: int) -> None:
    labelled, prices = read_visits(visits)
    some = dict(list(labelled.items())[:count])
    detector, embedder = served_detector(), Embedder.load(Model(SHIPPED_MODEL))
    photos = {
        folder.name: [
            _specimen(image, main_product(detector, image))
            for image in map(read_image, image_files(folder))
        ]
        for folder in visits.glob(PRODUCTS)
    }
    gallery = Gallery(enrol(embedder, photos), embedder.calibration)
    seen = [_looks(detector, _first_camera(*one)) for one in progress(some.items(), "Detecting")]
    boxes = (
        [[[*(1000 * np.array(Spot(x, one).box)), one.score] for one in x.products] for x in looks]
        for looks in seen
    )
    errors, numbered = 0, byte_tracks([(25, frames) for frames in boxes])
    for (folder, truth), looks, numbers in zip(some.items(), seen, numbered, strict=True):
        paths, basket = defaultdict[int, list[Spot]](list), Counter[str]()
        for look, ids in zip(looks, numbers, strict=True):
            for thing, number in zip(look.products, ids, strict=True):
                paths[number].append(Spot(look, thing))
        pictures = _first_camera(folder, truth)
        frames = dict(enumerate(pack_frames("", pictures)[0]))
        shelf = Region(next(iter(truth.cameras.values())).shelf, looks[0].aspect)
        for path in (path for number, path in paths.items() if number >= 0):
            if taken := (shelf.depth(path[0].centre) > 0) - (shelf.depth(path[-1].centre) > 0):
                views = as_track(Passage(path), "", frames).views
                shown = (_specimen(decode(pictures[x.frame.seq].data), x.outline) for x in views)
                identity, _ = gallery.identify(
                    embedder.embed([served_crop(embedder, x) for x in shown])
                )
                basket[identity.candidates[0].sku] += taken
        errors += +basket != Counter(truth.basket)
    with stocked_system(visits) as client:
        ours = sum(not one.exact for one in play_all(client, list(prices), some))
    print(json.dumps({"visits": len(some), "line counter": errors, "ours": ours}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
