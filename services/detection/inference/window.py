"""A square of a frame, for the detector to see close up."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import GREY


@dataclass(frozen=True)
class Window:
    """Lengths are in the frame's shorter side."""

    centre: Floats
    side: float

    def place(self, shares: Floats) -> Floats:
        """Maps (n, 2) fractions of the window into the frame."""
        return np.asarray(self.centre + (np.reshape(shares, (-1, 2)) - 0.5) * self.side)

    def within(self, size: Floats) -> Window:
        """Moves the window as little as it takes to show the most of the frame."""
        half = np.minimum(self.side, size) / 2
        return replace(self, centre=self.centre.clip(half, size - half))

    def cut(self, image: Image, pixels: int) -> Image:
        while self.side * min(image.shape[:2]) > 2 * pixels:  # warping alone would alias
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        unit = min(image.shape[:2])
        scale = self.side * unit / pixels
        matrix = np.c_[np.eye(2) * scale, (self.centre - self.side / 2) * unit + (scale - 1) / 2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (pixels, pixels), flags=flags, borderValue=(GREY,) * 3)
