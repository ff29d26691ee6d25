"""From a mask, or a photo on a plain ground, to an outline with its holes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import shrink

WORKING_SIDE = 512  # pixels; finer detail is below what 128 points round an outline can hold
LEAST_CONTRAST = 20  # levels between the object and its ground
LEAST_AREA = 40  # pixels
SPECK_SHARE = 0.002  # of the object's area; a smaller hole is noise


@dataclass(frozen=True)
class Silhouette:
    outer: Floats  # (points, 2), in pixels
    holes: Sequence[Floats] = ()

    @cached_property
    def moments(self) -> dict[str, float]:
        return cv2.moments(self.outer.astype(np.float32))

    @property
    def centroid(self) -> Floats:
        """The centroid is of all that the outline encloses, so a missed hole does not move it."""
        return np.array([self.moments[axis] / self.moments["m00"] for axis in ("m10", "m01")])


def resampled(contour: Floats, points: int) -> Floats:
    """Spaces complex points evenly along a closed contour, always running one way round."""
    closed = np.append(contour, contour[:1], axis=0) @ np.array([1, 1j])
    if (closed[:-1].conj() * closed[1:]).imag.sum() < 0:
        closed = closed[::-1]
    lengths = np.append(0, np.abs(np.diff(closed)).cumsum())
    return np.asarray(np.interp(np.arange(points) * lengths[-1] / points, lengths, closed))


def from_mask(mask: Mask, name: str = "the image") -> Silhouette:
    """Traces the largest object in the mask."""
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_TC89_L1)
    areas = [cv2.contourArea(contour) for contour in contours]
    if max(areas, default=0) < LEAST_AREA:
        raise InputError(f"{name} is empty: it shows no object that stands out from its ground")
    largest = int(np.argmax(areas))
    parents = hierarchy.reshape(-1, 4)[:, 3]
    least = max(SPECK_SHARE * areas[largest], LEAST_AREA / 4)
    holes = [
        c
        for c, area, parent in zip(contours, areas, parents, strict=True)
        if parent == largest and area > least
    ]
    outer, *inner = (
        contour.reshape(-1, 2).astype(float) for contour in (contours[largest], *holes)
    )
    return Silhouette(outer, inner)


def from_picture(image: Image, name: str = "the image") -> Silhouette:
    """Traces an object, light or dark, against whatever ground fills the picture's rim."""
    image = cv2.blur(shrink(image, WORKING_SIDE), (3, 3))
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(len(image) // 2 + 1, axis=0)
    rim = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1], corners])
    ground = np.sort(rim, axis=0)[len(rim) // 2]
    blue, green, red = cv2.split(cv2.absdiff(image, np.array([*ground, 0], float)))
    difference = cv2.max(cv2.max(blue, green), red)
    level, _ = cv2.threshold(difference, 0, 1, cv2.THRESH_OTSU)
    return from_mask(
        cv2.threshold(difference, max(level, LEAST_CONTRAST), 1, cv2.THRESH_BINARY)[1], name
    )
