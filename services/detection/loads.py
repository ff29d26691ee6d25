"""Whether a hand that leaves the shelf has more in it than the products that were counted."""

from collections.abc import Sequence

import cv2
import numpy as np

from cabinet.services.detection.crossings import TOGETHER_MS, Passage
from cabinet.services.detection.inference.geometry import Region, gap
from cabinet.services.detection.linking import Path, Spot
from cabinet.services.detection.looks import FIRM_SCORE
from cabinet.services.detection.scenery import CHANGED_LEVELS, HEIGHT, Scenery, hands_in
from cabinet.shared.vision.arrays import Floats

SPOTS, LEAST_SPOTS = 3, 2
REFERENCES_MS = (-1600, -900, 500, 1100)  # from the crossing
AROUND_SIZES = 2  # of the hand: how far to look
ARM_COSINE = -0.2  # at least, between the way out of the shelf and the way that an arm lies
SAME_WAY_COSINE = 0.7
# Of the hand's own area. Blur at its rim comes to less, and so does what a product's mask misses.
LEAST_LOAD, LEAST_SECOND_LOAD = 0.35, 0.8
KERNEL = np.ones((3, 3))


def carries_more(
    hand: Path, left_ms: int, passages: Sequence[Passage], shelf: Region, scenery: Scenery
) -> bool:
    after = [spot for spot in hand if 0 <= spot.t_ms - left_ms <= TOGETHER_MS]
    if len(after) < LEAST_SPOTS:
        return False
    held = [passage.path for passage in passages if _went_with(passage, after)]
    if not held and _glimpsed(after, scenery):
        return True
    references = scenery.apart_from(after, (left_ms + offset for offset in REFERENCES_MS))
    loads = list[float]()
    for spot in after[: SPOTS + len(held)]:
        products = [one for path in held for one in path if one.look is spot.look]
        if len(products) == len(held) and len(loads) < SPOTS:
            change = scenery.change(spot.look, references)
            loads.append(0 if change is None else _load(spot, products, shelf, change))
    return sum(load > (LEAST_SECOND_LOAD if held else LEAST_LOAD) for load in loads) >= LEAST_SPOTS


def _went_with(passage: Passage, hand: Path) -> bool:
    places = {spot.look.seq: spot for spot in hand}
    return any(crossing.type == "take" for crossing in passage.crossings) and any(
        spot.look.seq in places and gap(spot.box, places[spot.look.seq].box) < spot.size / 2
        for spot in passage.near_crossings()
    )


def _glimpsed(hand: Path, scenery: Scenery) -> bool:
    """Whether a product showed in it, though too seldom or too far apart to make a path."""
    found = ((Spot(spot.look, thing), spot) for spot in hand for thing in spot.look.products)
    held = [one for one, at in found if one.thing.score >= FIRM_SCORE and not gap(one.box, at.box)]
    return len({one.look.seq for one in held}) >= LEAST_SPOTS and not scenery.includes(held, held)


def _load(hand: Spot, products: Sequence[Spot], shelf: Region, change: Floats) -> float:
    """The largest thing that moves with the hand and is neither its arm nor one of the products."""
    size = change.shape[::-1]
    known = [hands_in(hand.look, size), *(one.thing.detection().mask(*size) for one in products)]
    offsets = np.indices(change.shape)[::-1].transpose(1, 2, 0) / HEIGHT - hand.centre
    near = np.hypot(offsets[..., 0], offsets[..., 1]) < AROUND_SIZES * hand.size
    moving = (change > CHANGED_LEVELS) & near & (cv2.dilate(np.maximum.reduce(known), KERNEL) == 0)
    opened = cv2.morphologyEx(moving.astype(np.uint8), cv2.MORPH_OPEN, KERNEL)
    _, parts, measures, middles = cv2.connectedComponentsWithStats(opened)
    own = hand.thing.detection().mask(*size)
    touching = np.setdiff1d(parts[cv2.dilate(own, KERNEL, iterations=4) > 0], [0])
    ways = middles[touching] / HEIGHT - hand.centre
    # The arm leads the way out, and a product's mask often stops short of its end.
    ahead = _cosines(ways, shelf.outwards(hand.centre))
    other = ahead < np.clip(ahead.max(initial=0), ARM_COSINE, SAME_WAY_COSINE)
    for product in products:
        other &= _cosines(ways, product.centre - hand.centre) < SAME_WAY_COSINE
    largest = measures[touching[other], cv2.CC_STAT_AREA].max(initial=0)
    return float(largest / max(own.sum(), 0.4 * (hand.size * HEIGHT) ** 2))


def _cosines(ways: Floats, way: Floats) -> Floats:
    return np.asarray(ways @ way / (np.linalg.norm(ways, axis=1) * np.linalg.norm(way) + 1e-12))
