"""The paper's seven changes to a picture's pixels."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Image


def sharpen(rng: Generator, image: Image) -> Image:
    strength = rng.uniform(0.3, 1.5)
    return cv2.addWeighted(image, 1 + strength, cv2.blur(image, (3, 3)), -strength, 0)


def blur(rng: Generator, image: Image) -> Image:
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.5))


def add(rng: Generator, image: Image) -> Image:
    return cv2.addWeighted(image, 1, image, 0, rng.uniform(-30, 30))


def multiply(rng: Generator, image: Image) -> Image:
    return cv2.addWeighted(image, rng.uniform(0.7, 1.3), image, 0, 0)


def contrast(rng: Generator, image: Image) -> Image:
    slope = rng.uniform(0.6, 1.4)
    return cv2.addWeighted(image, slope, image, 0, 128 * (1 - slope))


def cutout(rng: Generator, image: Image) -> Image:
    side = int(min(image.shape[:2]) * rng.uniform(0.05, 0.15))
    y, x = rng.integers(image.shape[:2])
    image = image.copy()
    image[y : y + side, x : x + side] = rng.integers(256)
    return image


def coarse_dropout(rng: Generator, image: Image) -> Image:
    cell = int(rng.integers(4, 12))
    kept = rng.random((image.shape[0] // cell, image.shape[1] // cell)) > rng.uniform(0.01, 0.05)
    mask = cv2.resize(kept.astype(np.uint8), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.bitwise_and(image, image, mask=mask)


CHANGES: tuple[Callable[[Generator, Image], Image], ...] = (
    *(sharpen, blur, add, multiply),
    *(contrast, cutout, coarse_dropout),
)


def augment(rng: Generator, image: Image, chance: float) -> Image:
    """Makes each change with that chance."""
    for change in CHANGES:
        if rng.random() < chance:
            image = change(rng, image)
    return image
