"""The hands and the product that they hold, in whole frames, for the behaviour model."""

from collections.abc import Mapping, Sequence

import numpy as np

from cabinet.services.detection.inference.detector import Detection, Detector
from cabinet.services.detection.inference.geometry import area, gap, iou
from cabinet.shared.domain.findings import Box, Frame, Glimpse, Track
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.subsampling import spread

LEAST_SCORE = 0.12  # two hands may hide most of what they open
HAND_SCORE = 0.3
UNHELD_SCORE = 0.8  # for a product with no hand seen on it
LEAST_OUT_MS = 1500  # nobody opens a pack and puts it back in less
STEP_MS, FRAMES_A_RETURN, MOST_FRAMES = 120, 30, 120


def while_out(tracks: Sequence[Track], frames: Sequence[Frame]) -> list[Frame]:
    """Picks frames from the first take to the last return, if there was time to open anything."""
    crossings = [crossing for track in tracks for crossing in track.crossings]
    takes, returns = ([x.t_ms for x in crossings if x.type == way] for way in ("take", "return"))
    if not takes or not returns or (out_ms := max(returns) - min(takes)) < LEAST_OUT_MS:
        return []
    between = [frame for frame in frames if min(takes) <= frame.t_ms <= max(returns)]
    return spread(between, min(out_ms // STEP_MS, FRAMES_A_RETURN * len(returns), MOST_FRAMES))


def follow(detector: Detector, shown: Mapping[Frame, Image]) -> list[Glimpse]:
    found = detector.detect_all(list(shown.values()), LEAST_SCORE)
    products = [[one for one in each if one.label == "product"] for each in found]

    def stays_put(product: Detection) -> bool:
        """Stock and furniture do, whatever passes over them."""
        seen = sum(any(iou(product.box, x.box) > 0.7 for x in each) for each in products)
        return seen > 0.9 * len(products)

    glimpses = []
    for frame, each, goods in zip(shown, found, products, strict=True):
        hands = [one for one in each if one.label == "hand" and one.score >= HAND_SCORE][:2]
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
