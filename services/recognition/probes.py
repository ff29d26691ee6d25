"""Synthetic views of an enrolled photo, which foretell how its product will fare in a cabinet."""

from collections.abc import Callable

import cv2
import numpy as np

from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.crops import CROP_SIZE

SKIN = (120, 150, 205)


def _far(crop: Image) -> Image:
    tiny = cv2.resize(crop, (14, 28), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.transform(tiny, np.diag([1.15, 0.9, 0.8])), CROP_SIZE)


def _top(crop: Image) -> Image:
    end = cv2.blur(cv2.resize(crop[: round(0.6 * len(crop))], CROP_SIZE), (15, 15))
    return cv2.transform(end, np.diag([0.7, 0.8, 0.9]))


def _gripped(crop: Image) -> Image:
    held = crop.copy()
    held[round(0.36 * len(crop)) : round(0.68 * len(crop))] = SKIN
    return cv2.blur(held, (9, 9))


# Each is under the photo that would most help a product that fails it.
PROBES: dict[str, Callable[[Image], Image]] = {
    "a photo by the cabinet's own camera, from a low shelf": _far,
    "a photo of its top half": _top,
    "a photo of it gripped round the middle": _gripped,
}
