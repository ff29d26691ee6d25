"""Look-alikes of any product: the same shape and most of the print, with one thing changed."""

from itertools import permutations

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Image
from cabinet.simulation.artwork import artwork
from cabinet.simulation.views import Retouch

SWAPS = [list(order) for order in permutations(range(3))]


def swapped(number: int) -> Retouch | None:
    """The colour channels in another order. Number 0 leaves them."""
    return (lambda face: face[..., SWAPS[number]]) if number else None


def new_flavour(rng: Generator, face: Image) -> Retouch:
    """One of the face's inks changed, or a panel of it printed anew."""
    hsv = cv2.cvtColor(cv2.resize(face, (24, 32)), cv2.COLOR_BGR2HSV).reshape(-1, 3)
    inks = hsv[(hsv[:, 1] > 90) & (hsv[:, 2] > 70), 0]
    if len(inks) > 0.2 * len(hsv) and rng.random() < 0.55:
        hues, table = np.arange(256), np.tile(np.arange(256, dtype=np.uint8)[:, None], 3)
        near = np.abs((hues - int(rng.choice(inks)) + 90) % 180 - 90) < 14
        table[near, 0] = (hues[near] + rng.choice([-1, 1]) * rng.integers(15, 90)) % 180

        def reinked(image: Image) -> Image:
            changed = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV), table[None])
            return cv2.cvtColor(changed, cv2.COLOR_HSV2BGR)

        return reinked
    extent = rng.uniform((0.2, 0.55), (0.4, 0.95))
    start, art = (1 - extent) * (rng.uniform(0.25, 0.8), 0.5), artwork(rng, 60, 80)
    edge = cv2.blur(cv2.copyMakeBorder(np.ones((12, 12), np.float32), 1, 1, 1, 1, 0), (2, 2))

    def reprinted(image: Image) -> Image:
        (y1, x1), (y2, x2) = (np.array([start, start + extent]) * image.shape[:2]).astype(int)
        image, size = image.copy(), (x2 - x1, y2 - y1)
        weight = cv2.resize(edge, size) * 0.85
        image[y1:y2, x1:x2] = cv2.blendLinear(
            cv2.resize(art, size), image[y1:y2, x1:x2], weight, 1 - weight
        )
        return image

    return reprinted
