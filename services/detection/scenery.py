"""A cabinet's camera is fixed, so what differs from the frames before and after is passing by."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np

from cabinet.services.detection.linking import Path, Spot
from cabinet.services.detection.looks import Look
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.subsampling import subsample

HEIGHT = 90  # pixels, at which frames are compared
LONGEST_SIDE = 160  # a frame need not be decoded any larger for that
BEFORE_MS, AFTER_MS = (-900, -300), (300, 900)  # from a path's ends
SPOTS = 4
CHANGED_LEVELS = 14  # few, since a clear bottle changes little of what is behind it
LEAST_CHANGED = 0.3  # of a product's pixels; nearly all of a real one's change
Pictures = Callable[[Look], Image | None]


def hands_in(look: Look, size: Sequence[int]) -> Mask:
    masks = (hand.detection().mask(*size) for hand in look.hands)
    return np.asarray(np.maximum.reduce([np.zeros(size[::-1], np.uint8), *masks]))


class Scenery:
    def __init__(self, looks: Sequence[Look], picture: Pictures) -> None:
        """`looks` are the camera's clear ones, in order."""
        self._looks, self._picture, self._small = looks, picture, dict[int, Image | None]()

    def apart_from(self, path: Path, times: Iterable[int]) -> list[Look]:
        """The looks nearest to those times that are before the path or after it."""
        nearest = (min(self._looks, key=lambda look: abs(look.t_ms - t)) for t in times)
        return [look for look in nearest if not path[0].t_ms <= look.t_ms <= path[-1].t_ms]

    def change(self, look: Look, references: Sequence[Look]) -> Floats | None:
        """By how many levels each pixel differs from all of the references, exposure aside."""
        image = self._shrunk(look)
        if image is None:
            return None
        others = (self._shrunk(one) for one in references)
        alike = [one for one in others if one is not None and one.shape == image.shape]
        gains = (np.median((image[::3, ::3] + 8.0) / (one[::3, ::3] + 8.0)) for one in alike)
        differences = [
            np.maximum.reduce(cv2.split(cv2.absdiff(image, cv2.convertScaleAbs(one, alpha=gain))))
            for one, gain in zip(alike, map(float, gains), strict=True)
        ]
        return np.min(differences, axis=0) if alike else None

    def includes(self, path: Path, spots: Sequence[Spot]) -> bool:
        """Whether it is part of the room: a chair's arm becomes a product as a hand passes it."""
        times = [path[0].t_ms + t for t in BEFORE_MS] + [path[-1].t_ms + t for t in AFTER_MS]
        references, shares = self.apart_from(path, times), []
        for spot in subsample(spots, SPOTS):
            if (change := self.change(spot.look, references)) is None:
                return False
            size = change.shape[::-1]
            own = spot.thing.detection().mask(*size) > hands_in(spot.look, size)
            shares.append((change[own] > CHANGED_LEVELS).mean() if own.any() else 0)
        return bool(sorted(shares)[len(shares) // 2] < LEAST_CHANGED)

    def _shrunk(self, look: Look) -> Image | None:
        if look.seq not in self._small:
            if (image := self._picture(look)) is not None:
                size = round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT
                image = cv2.blur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (2, 2))
            self._small[look.seq] = image
        return self._small[look.seq]
