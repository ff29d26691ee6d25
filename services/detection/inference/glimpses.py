"""The hands and the product that they hold, while it is out, for the behaviour model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cabinet.services.detection.inference.detector import Detection, Detector
from cabinet.services.detection.inference.geometry import area, gap, iou
from cabinet.services.detection.inference.window import Window
from cabinet.shared.domain.findings import Box, Frame, Glimpse, Track
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.subsampling import spread

LEAST_SCORE = 0.12  # two hands may hide most of what they open
HAND_SCORE = 0.3
UNHELD_SCORE = 0.8  # for a product with no hand seen on it
LEAST_OUT_MS = 1500  # nobody opens a pack and puts it back in less
# Of a crop, in the frame's shorter side: the room left for a hand to move, and its own side.
ROOM, LEAST_SIDE, MOST_SIDE = 0.15, 0.8, 1.25
STEP_MS, FRAMES_A_RETURN, MOST_FRAMES = 80, 30, 120


def while_out(tracks: Sequence[Track], frames: Sequence[Frame]) -> tuple[list[Frame], int]:
    """Lists the frames from the first take to the last return, and says how many to look at.

    There are none unless there was time to open anything.
    """
    crossings = [crossing for track in tracks for crossing in track.crossings]
    takes, returns = ([x.t_ms for x in crossings if x.type == way] for way in ("take", "return"))
    if not takes or not returns or (out_ms := max(returns) - min(takes)) < LEAST_OUT_MS:
        return [], 0
    between = [frame for frame in frames if min(takes) <= frame.t_ms <= max(returns)]
    return between, min(out_ms // STEP_MS, FRAMES_A_RETURN * len(returns), MOST_FRAMES)


def follow(
    detector: Detector,
    frames: Sequence[Frame],
    load: Callable[[Frame], Image | None],
    count: int = FRAMES_A_RETURN,
) -> list[Glimpse]:
    """Looks at `count` frames, and then between those where both hands are on the product.

    A pull that tears a pack is over in the time from one of the first to the next.
    """
    found = dict[Frame, list[Detection]]()

    def look(frame: Frame, before: Sequence[Detection]) -> None:
        if (image := load(frame)) is not None:
            found[frame] = _detect_near(detector, image, before)

    for frame in spread(frames, count):
        look(frame, next(reversed(found.values()), []))
    pulled = {one.frame for one in _glimpses(found) if one.two_handed}
    places = [n for n, one in enumerate(frames) if one in found]
    gaps = [(a, b) for a, b in pairwise(places) if b - a > 1 and pulled & {frames[a], frames[b]}]
    for a, b in spread(gaps, count // 2):
        look(frames[(a + b) // 2], found[frames[a]])
    return sorted(_glimpses(found), key=lambda one: one.frame.t_ms)


def _detect_near(detector: Detector, image: Image, before: Sequence[Detection]) -> list[Detection]:
    """Looks only round the hands that held something a moment before, if they fit in a crop."""
    hands = _hands(before)
    held = [one for one in before if one.label == "product" and _is_held(one, hands)]
    if held:
        size = np.divide(image.shape[1::-1], min(image.shape[:2]))
        corners = np.reshape([one.box for one in (held[0], *hands)], (-1, 2)) * size
        low, high = corners.min(axis=0), corners.max(axis=0)
        if (side := max((high - low).max() + 2 * ROOM, LEAST_SIDE)) <= MOST_SIDE:
            window = Window((low + high) / 2, side).within(size)
            crop = window.cut(image, detector.sides["crops"])
            return [
                replace(one, box=(window.place(one.box) / size).ravel().clip(0, 1))
                for one in detector.detect(crop, LEAST_SCORE, "crops")
            ]
    return detector.detect(image, LEAST_SCORE)


def _hands(found: Sequence[Detection]) -> list[Detection]:
    return [one for one in found if one.label == "hand" and one.score >= HAND_SCORE][:2]


def _glimpses(found: Mapping[Frame, Sequence[Detection]]) -> list[Glimpse]:
    products = [[one for one in each if one.label == "product"] for each in found.values()]

    def stays_put(product: Detection) -> bool:
        """Stock and furniture do, whatever passes over them."""
        seen = sum(any(iou(product.box, x.box) > 0.7 for x in each) for each in products)
        return seen > 0.9 * len(products)

    glimpses = []
    for (frame, each), goods in zip(found.items(), products, strict=True):
        hands = _hands(each)
        merits = [one.score + _is_held(one, hands) for one in goods]
        ranked = (goods[n] for n in np.argsort(merits)[::-1] if merits[n] >= UNHELD_SCORE)
        best = next((one for one in ranked if not stays_put(one)), None)
        if best or hands:
            glimpses.append(
                Glimpse(frame=frame, hands=list(map(_box, hands)), product=best and _box(best))
            )
    return glimpses


def _is_held(product: Detection, hands: Sequence[Detection]) -> bool:
    return any(gap(product.box, hand.box) <= 0.2 * area(product.box) ** 0.5 for hand in hands)


def _box(detection: Detection) -> Box:
    x1, y1, x2, y2 = detection.box.astype(float).round(4).tolist()
    return x1, y1, x2, y2
