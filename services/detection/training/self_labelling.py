"""Outlines a site's frames with no boxes drawn, from how many things each leg is known to carry.

The detector's own finds are the labels. The count says which of them to believe, however faint,
and which to unlearn, however sure.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cabinet.services.detection.datasets.labels import (
    HAND,
    PRODUCT,
    Instance,
    LabelledImage,
    boxed,
    outlines,
)
from cabinet.services.detection.reaches.cues import rank_products
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import (
    FOLLOWED_LEVELS,
    RESTING_STEP,
    CropDetector,
    LegPoint,
    follow_leg,
)
from cabinet.services.detection.training.counted_legs import count_legs
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.images import upright_size

LEAST_SIGHTINGS = 3  # of a product that is believed
SURE_HAND = 0.5
STEPS = range(-1, 4)  # farther in, stock crowds the hand; farther out, the crop may have lost it


def label_own_frames(
    visit: LabelledVisit, detector: CropDetector, finder: ArmFinder, folder: Path
) -> list[LabelledImage]:
    """Writes the labelled frames into `folder`."""
    pictures, images = {one.seq: one for one in visit.pictures(visit.camera)}, []
    video, load, counted = count_legs(visit, list(pictures.values()), finder)
    legs = (leg for streak in counted for leg in zip(streak.plans, streak.counts, strict=True))
    for plan, count in ((plan, count) for plan, count in legs if count is not None):
        found = follow_leg(plan, load, detector, video.camera.ignore)
        found = [one for one in found if one.step > RESTING_STEP]
        believed = [x for x in rank_products(found, plan)[:count] if len(x) >= LEAST_SIGHTINGS]
        for step in STEPS:
            here = [one for one in found if one.step == step]
            goods = [one for tracklet in believed for one in tracklet if one.step == step]
            # A frame in which a carried product was missed would teach that it is background.
            if here and len(goods) == count:
                path = folder / f"{visit.folder.name}-{here[0].frame.seq}.jpg"
                path.write_bytes(pictures[here[0].frame.seq].data)
                size = np.array(upright_size(path))
                shelf = Instance(PRODUCT, [np.clip(video.camera.shelf, 0, 1) * size], ignore=True)
                instances = [shelf, *_unseen(here[0], size), *_things(here, goods, min(size))]
                images.append(
                    LabelledImage(path, int(size[0]), int(size[1]), instances, filmed=True)
                )
    return [one for one in images if not all(thing.ignore for thing in one.instances)]


def _unseen(point: LegPoint, size: Floats) -> Iterator[Instance]:
    """Marks all that lies outside the crop as neither right nor wrong."""
    x1, y1, x2, y2 = point.window.place(np.array([0, 0, 1, 1])).ravel() * min(size)
    width, height = size
    for box in ((0, 0, x1, height), (x2, 0, width, height), (0, 0, width, y1), (0, y2, *size)):
        if box[2] > box[0] and box[3] > box[1]:
            yield boxed(PRODUCT, box, ignore=True)


def _things(found: Sequence[LegPoint], goods: Sequence[LegPoint], unit: int) -> Iterator[Instance]:
    hands = [x for x in found if x.detection.label == HAND and x.score >= SURE_HAND]
    for one in found:
        believed = any(one is other for other in (*goods, *hands))
        is_hand, side = one.detection.label == HAND, round(one.window.side * unit)
        # What moves and was not carried is a sleeve or a piece, and so gets no label at all.
        if (believed or is_hand or one.motion < FOLLOWED_LEVELS or len(hands) > 1) and (
            parts := outlines(one.detection.mask(side, side))
        ):
            yield Instance(
                one.detection.label,
                [one.window.place(part / side) * unit for part in parts],
                ignore=not believed,
                load=len(goods) if is_hand and len(hands) == 1 else None,
            )
