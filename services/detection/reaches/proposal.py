"""Proposes a shelf region from footage of a test reach.

The shopper, the door and the arm stir one side of the picture. The shelf's front hides the arm,
and so the stirring stops there.
"""

from collections.abc import Iterable
from itertools import pairwise

import cv2
import numpy as np

from cabinet.services.detection.reaches.scans import is_blind
from cabinet.shared.domain.contract import Polygon
from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Floats, Image

SIDE = 100  # cells each way
STIRRED_LEVELS = 25
MOST_STIRRED, LEAST_STIRRED = 0.12, 0.002  # of a frame: more is the light, and less is noise
LEAST_FRAMES = 5
WINDOW, SHORT_OF = 7, 2  # cells: over which a fall is measured, and by which the edge precedes it
FLOOR = 0.2  # of the profile's peak, added so that a fall from little to nothing counts for little
DEPTHS = 15, 85  # cells from the shopper's side, between which the edge may lie
BEYOND = 0.08  # of the frame, that the region runs past it


def _stirring(images: Iterable[Image]) -> Floats:
    """Gives the share of frames in which each cell changes."""
    lit = (
        cv2.resize(x, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for x in images if not is_blind(x)
    )
    changes = (cv2.absdiff(*pair).max(axis=2) > STIRRED_LEVELS for pair in pairwise(lit))
    kept = [one for one in changes if LEAST_STIRRED < one.mean() < MOST_STIRRED]
    if len(kept) < LEAST_FRAMES:
        raise InputError("nothing moves in the video; film a reach or two, with the door open")
    return np.asarray(np.mean(kept, axis=0))


def propose_shelf(images: Iterable[Image]) -> Polygon:
    stirring = _stirring(images)
    # Each profile runs from one side of the frame to the other.
    sides = [(axis, way) for axis in (0, 1) for way in (1, -1)]
    profiles = [np.sqrt(stirring).mean(axis=axis)[::way] for axis, way in sides]
    best = int(np.argmax([one @ np.linspace(1, -1, SIDE) for one in profiles]))
    (axis, way), profile = sides[best], profiles[best]

    def fall(depth: int) -> float:
        before, after = profile[depth - WINDOW : depth].mean(), profile[depth:][:WINDOW].mean()
        return float((before - after) / (before + FLOOR * profile.max()))

    depth = (max(range(*DEPTHS), key=fall) - SHORT_OF) / SIDE
    edge, back = (round(x if way == 1 else 1 - x, 2) for x in (depth, 1 + BEYOND))
    corners = (edge, -BEYOND), (back, -BEYOND), (back, 1 + BEYOND), (edge, 1 + BEYOND)
    return [(y, x) if axis else (x, y) for x, y in corners]
