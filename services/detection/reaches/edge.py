"""The shelf's edge as a line of points, and the pixels that a frame has along it.

Stacked in time, those pixels are the edge scan: a picture in which each reach is a streak.
Lengths are in units of the frame's shorter side.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from cabinet.shared.domain.findings import Point
from cabinet.shared.vision.arrays import Floats, Image

SCANNED_SIDE = 240  # pixels of the shorter side; an arm on the lowest shelf is then six wide
SPACING = 1 / 160
BORDER_SPARSENESS = 3  # an arm at the frame's border is near the lens, and so is wide
# Outwards from the edge. The outer line sees an arm that a shelf hides just short of the edge.
LINES = (-0.02, 0.01, 0.04)
INSET = 0.025  # where the region reaches the frame's border, the edge runs this far inside it
GRID = 480  # cells of the shorter side, for tracing the outline


@dataclass(frozen=True)
class Edge:
    """The closed outline of the part of a shelf region that is in view."""

    points: Floats  # (n, 2)
    normals: Floats  # (n, 2), pointing out of the region
    on_border: Floats  # (n,) bool: there the region goes on past the frame
    size: Floats  # the frame's width and height

    @property
    def inner(self) -> Floats:
        """Marks the edge proper. The frame's border counts only where there is no other edge."""
        return self.on_border if self.on_border.all() else ~self.on_border

    def scan(self, image: Image, lines: Sequence[float] = LINES) -> Image:
        """Gives (points, lines, channels) pixels of a frame."""
        scale = SCANNED_SIDE / min(image.shape[:2])
        if scale < 0.6:  # sampling alone would alias
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        places = self.points[:, None] + self.normals[:, None] * np.array(lines)[:, None]
        pixels = (places * min(image.shape[:2]) - 0.5).astype(np.float32)
        return cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def signed_distance(self, point: Floats) -> float:
        """Says how far past the nearest edge a point lies; negative inside the region."""
        offsets = point - self.points[self.inner]
        nearest = np.square(offsets).sum(axis=1).argmin()
        return float(offsets[nearest] @ self.normals[self.inner][nearest])


def shelf_edge(shelf: Sequence[Point], aspect: float) -> Edge:
    """Traces a region, given in fractions of a frame that is `aspect` times as wide as high."""
    return _shelf_edge(tuple((x, y) for x, y in shelf), aspect)


@lru_cache(256)
def _shelf_edge(shelf: tuple[Point, ...], aspect: float) -> Edge:
    size = np.array([max(aspect, 1), max(1 / aspect, 1)])
    corners = np.array([*shelf, shelf[0]]) * size
    dense = np.linspace(corners[:-1], corners[1:], 200, axis=1).reshape(-1, 2)
    # Clamped, a region that lies wholly out of view becomes a sliver along the nearest border.
    cells = np.round(dense.clip(INSET, size - INSET) * GRID).astype(np.int32)
    region: Floats = np.zeros(np.ceil(size[::-1] * GRID).astype(int).tolist(), np.uint8)
    cv2.fillPoly(region, [cells], 1)
    opened = cv2.morphologyEx(region, cv2.MORPH_OPEN, np.ones((3, 3)))  # of clamping's whiskers
    region = opened if opened.any() else cv2.dilate(region, np.ones((5, 5)))
    contours, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = np.concatenate([one[:, 0] for one in contours]) / GRID
    along = gaussian_filter1d(outline, 5, axis=0, order=1, mode="wrap")
    normals = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True).clip(1e-9)
    beyond = outline + normals * 3 / GRID
    on_border = ((beyond < INSET) | (beyond > size - INSET)).any(axis=1)
    steps = np.linalg.norm(outline - np.roll(outline, 1, axis=0), axis=1).clip(max=2 / GRID)
    walked = np.cumsum(steps / np.where(on_border, BORDER_SPARSENESS, 1))
    chosen = np.searchsorted(
        walked, np.linspace(0, walked[-1], max(round(walked[-1] / SPACING), 16), False)
    )
    return Edge(outline[chosen], normals[chosen], on_border[chosen], size)
