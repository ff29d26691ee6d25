"""What a track's outline says: its form, which look-alike it fits, and whether it was crushed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.deviation import Deviation, deviation
from cabinet.services.inspection.signals import centred
from cabinet.services.inspection.silhouettes import Silhouette, from_mask, resampled
from cabinet.shared.domain.findings import Outline, Track, View
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.crops import decode_outline_mask

LEAST_FILL = 0.4  # of its rectangle; a mask that fills less has fallen apart
CLEAR_OCCLUSION = 0.01
PROPORTION_SPREAD = 0.12  # of the log of length over width, between two views of one pack
# Of views, which are foreshortened and say nothing of proportions. At this share, proportions
# alone can tip an even call but not settle it.
TILTED_SHARE = 0.17
CRUSHED_DEVIATION = (
    0.16  # radii; about twice what the detector's masks of whole cartons usually differ by
)
LEAST_VIEWS = 2
TRACED_WIDTH, FINGER_REACH = 96, 15  # pixels; a hand's mask may fall short of its fingertips
LEAST_FREE = 0.45  # of an outline
LEAST_AREA = 0.01  # of the frame, for a gripped product's rectangle
WAY_OUT_SHARE = 0.5
# What a hand over the whole of one end adds to the log of length over width, and to its spread.
HIDDEN_LENGTH, HIDDEN_SPREAD = 0.2, 0.15


def extract_silhouette(outline: Outline) -> Silhouette | None:
    """Traces the mask at its true proportions. None where a hand or a poor mask spoils it."""
    if not outline.product_mask or outline.occlusion > CLEAR_OCCLUSION:
        return None
    mask = decode_outline_mask(outline.product_mask)
    if mask.mean() < LEAST_FILL:
        return None
    smooth = cv2.resize(
        mask * 255, (TRACED_WIDTH, round(TRACED_WIDTH * min(outline.elongation, 8)))
    )
    return from_mask((cv2.blur(smooth, (5, 5)) > 127).astype(np.uint8))


def extract_clear_silhouettes(track: Track) -> list[Silhouette]:
    found = (extract_silhouette(view.outline) for view in track.views if view.clear)
    return [silhouette for silhouette in found if silhouette]


def classify_form(shapes: ShapeSet, silhouettes: Sequence[Silhouette]) -> str | None:
    """Names the form (bottle, can, box or bag), if most views agree."""
    names = [shapes.classify(silhouette).name for silhouette in silhouettes]
    return next((name for name in names if 2 * names.count(name) > len(names)), None)


class Traced(NamedTuple):
    """An outline as `centred` gives it, and which of its points no hand touches."""

    points: Floats
    free: Floats


def trace(outline: Outline) -> Traced | None:
    """Traces a product that may be gripped. None where too little of it is free."""
    mask, hands = map(decode_outline_mask, (outline.product_mask, outline.hand_mask))
    if mask.mean() < LEAST_FILL:
        return None
    size = TRACED_WIDTH, round(TRACED_WIDTH * min(outline.elongation, 8))
    product, hands = (cv2.blur(cv2.resize(one * 255, size), (5, 5)) for one in (mask, hands))
    product = np.asarray(product > 127, np.uint8)
    hands = cv2.dilate(np.asarray(hands > 60, np.uint8), np.ones((FINGER_REACH, FINGER_REACH)))
    hull = cv2.fillConvexPoly(np.zeros_like(product), cv2.convexHull(cv2.findNonZero(product)), 1)
    silhouette = from_mask(product | (hull & hands))  # a finger is no dent
    points = centred(silhouette)[0]
    at = resampled(silhouette.outer, len(points))
    x, y = np.array([at.real, at.imag]).round().astype(int).clip(0, np.subtract(size, 1)[:, None])
    free = hands[y, x] == 0
    return Traced(points, free) if free.mean() >= LEAST_FREE else None


def usable_views(track: Track, gripped: bool = True) -> list[View]:
    """Lists those that are whole, and large enough for a mask to hold their shape."""
    return [
        view
        for view in track.views
        if view.clear
        or (
            gripped
            and view.whole
            and cv2.contourArea(np.array(view.outline.corners, "f")) >= LEAST_AREA
        )
    ]


def _hidden_end(outline: Outline) -> float:
    """Says how much of one end of the product lies against a hand, from 0 to 1."""
    hands = cv2.dilate(decode_outline_mask(outline.hand_mask), np.ones((5, 3)))
    return float(max(hands[:3].mean(), hands[-3:].mean()))


def score_proportions(track: Track, enrolled: Mapping[str, Sequence[Outline]]) -> dict[str, float]:
    """Scores how well its length over width fits each of those SKUs, up to 1. Empty to abstain.

    A product with a hand on its end is longer than it looks, by an amount that is less sure.
    """
    seen = [view.outline for view in usable_views(track)]
    known = {
        sku: np.log([one.elongation for one in outlines if extract_silhouette(one)])
        for sku, outlines in enrolled.items()
    }
    if not seen or not all(map(len, known.values())):
        return {}
    hidden = np.array(list(map(_hidden_end, seen)))
    lengths = np.log([one.elongation for one in seen]) + HIDDEN_LENGTH * hidden
    spreads = np.hypot(PROPORTION_SPREAD, HIDDEN_SPREAD * hidden)
    length, spread = np.average(lengths, weights=spreads**-2), spreads.min()
    misses = {sku: np.abs(length - its).min() / spread for sku, its in known.items()}
    return {
        sku: round(TILTED_SHARE + (1 - TILTED_SHARE) * float(np.exp(-(miss**2) / 2)), 3)
        for sku, miss in misses.items()
    }


class Change(NamedTuple):
    score: float  # in radii, pooled over the views
    typical: Deviation  # of the view that departs least


def measure_change(
    returned: Sequence[Outline], photos: Sequence[Outline], way_out: Sequence[Outline] = ()
) -> Change | None:
    """Measures how far a returned product's free outline departs from how it should look.

    As much as it departed from its photos when it left is put down to the camera.
    """
    views, before, known = ([*filter(None, map(trace, x))] for x in (returned, way_out, photos))
    if len(views) < LEAST_VIEWS or not (known or before):
        return None

    def departures(some: Sequence[Traced], others: Sequence[Traced]) -> list[Deviation]:
        intact = np.array([one.points for one in others])
        return [deviation(one.points, intact, one.free) for one in some]

    found = sorted(departures(views, known + before), key=lambda one: one.score)
    usual = np.median([x.score for x in departures(before, known)]) if before and known else 0
    # One bad mask must not accuse a shopper, so the worst view counts as the next worst.
    scores = np.minimum([one.score for one in found], found[-2].score)
    return Change(float(scores.mean() - WAY_OUT_SHARE * usual), found[0])
