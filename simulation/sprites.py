"""Pictures with transparency, and a canvas that tracks what stays visible as they pile up."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import smear

type Sprite = Image  # (height, width, 4) uint8, BGRA
type Pose = Floats  # (3, 3): from a sprite's pixels to the canvas's
SOLID_ALPHA = 24  # of 255; even the clearest plastic is drawn denser than this
HAND, PRODUCT = "hand", "product"  # labels
ARM = "arm"  # a sleeve, a phone or a cloth: it goes with a hand, but the detector passes it over


def one_of[T](rng: Generator, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def cut_out(image: Image, mask: Mask) -> Sprite:
    """The masked part of a photo, at the photo's size, with a soft edge."""
    alpha = cv2.GaussianBlur(cv2.erode(mask * 255, np.ones((2, 2))), (3, 3), 0)
    return np.dstack([image, alpha])


def trimmed(sprite: Sprite) -> Sprite:
    x, y, width, height = cv2.boundingRect(sprite[..., 3])
    return sprite[y : y + height, x : x + width].copy()


def to_sprite(colour: Floats, alpha: Floats) -> Sprite:
    """`colour` is (height, width, 3) from 0 to 255, and `alpha` (height, width) from 0 to 1."""
    return np.dstack([colour, alpha * 255]).clip(0, 255).astype(np.uint8)


def pose(
    anchor: ArrayLike, at: ArrayLike, scale: float, degrees: float = 0, stretch: float = 1
) -> Pose:
    """Puts a sprite's `anchor` on `at`, turned clockwise. A negative `stretch` mirrors it."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = np.eye(3)
    matrix[:2, :2] = np.array([[cos, -sin], [sin, cos]]) @ np.diag([scale * stretch, scale])
    matrix[:2, 2] = np.asarray(at) - matrix[:2, :2] @ np.asarray(anchor)
    return matrix


def centre(picture: Image) -> Floats:
    return np.array([picture.shape[1] / 2, picture.shape[0] / 2])


def noise(rng: Generator, shape: tuple[int, ...], rows: int, columns: int) -> Floats:
    """Smooth noise, roughly from -1 to 1, with that many bumps down and across."""
    coarse = rng.uniform(-1, 1, (rows + 1, columns + 1)).astype(np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


@dataclass(frozen=True)
class Placed:
    label: str
    area: float  # in pixels, were it uncovered and wholly in view
    outlined: bool = True  # False where only its box is known
    load: int | None = None  # how many things a hand holds, if that is known
    moving: bool = False  # part of a filmed arm, or held by one


class Canvas:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.placed: list[Placed] = []
        self.owners: Mask = np.zeros(image.shape[:2], np.uint8)  # what shows where, from 1

    def copy(self) -> Canvas:
        twin = Canvas(self.image.copy())
        twin.placed, twin.owners = list(self.placed), self.owners.copy()
        return twin

    def mask(self, index: int) -> Mask:
        """What is still visible of one of the placed things."""
        return np.asarray(self.owners == index + 1, np.uint8)

    @property
    def size(self) -> Floats:
        return np.array(self.image.shape[1::-1])

    def paste(
        self,
        sprite: Sprite,
        where: Pose,
        label: str | None = None,
        motion: ArrayLike = (0, 0),
        opacity: float = 1,
        load: int | None = None,
        moving: bool = False,
    ) -> None:
        """Draws a sprite. One at less than full opacity, such as a shadow, hides nothing."""
        height, width = sprite.shape[:2]
        corners = where[:2] @ np.array([[0, width, width, 0], [0, 0, height, height], [1] * 4])
        margin = np.abs(np.asarray(motion)) / 2 + 1
        x1, y1 = np.maximum(corners.min(axis=1) - margin, 0).astype(int)
        x2, y2 = np.minimum(corners.max(axis=1) + margin, self.size).astype(int)
        if x2 <= x1 or y2 <= y1:
            return
        scale = np.sqrt(abs(np.linalg.det(where)))
        area = np.count_nonzero(sprite[::2, ::2, 3] > SOLID_ALPHA) * 4 * scale**2
        while scale < 0.5:  # warping alone would alias
            sprite, where, scale = cv2.pyrDown(sprite), where @ np.diag([2, 2, 1]), scale * 2
        local = where[:2] - np.array([[0, 0, x1], [0, 0, y1]])
        weighted = cv2.cvtColor(sprite, cv2.COLOR_RGBA2mRGBA)
        patch = cv2.warpAffine(weighted, local, (x2 - x1, y2 - y1))
        solid = patch[..., 3] > SOLID_ALPHA
        patch = cv2.convertScaleAbs(smear(patch, motion), alpha=opacity)
        window = self.image[y1:y2, x1:x2]
        showing = cv2.cvtColor(255 - patch[..., 3], cv2.COLOR_GRAY2BGR)
        behind = cv2.multiply(window, showing, scale=1 / 255)
        window[:] = cv2.add(behind, cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR))
        if opacity < 1:
            return
        if label:
            self.placed.append(Placed(label, area, load=load, moving=moving))
        if self.placed:
            self.owners[y1:y2, x1:x2][solid] = len(self.placed) if label else 0

    def shadow(self, sprite: Sprite, where: Pose, offset: ArrayLike, opacity: float) -> None:
        shape = np.zeros((48, 48, 4), np.uint8)
        shape[8:40, 8:40, 3] = cv2.resize(sprite[..., 3], (32, 32), interpolation=cv2.INTER_AREA)
        height, width = sprite.shape[:2]
        grown = pose((8, 8), (0, 0), height / 32, stretch=width / height)
        shifted = pose((0, 0), offset, 1) @ where @ grown
        self.paste(cv2.GaussianBlur(shape, (0, 0), 1.5), shifted, opacity=opacity)
