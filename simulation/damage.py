"""Damage painted onto a product. Models learn from blemishes, and are tested on tears and caps."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.simulation.artwork import colour
from cabinet.simulation.sprites import noise

Layer = tuple[Image, Mask]  # paint, and where it goes
INSIDES = (
    (105, 140, 175),
    (205, 210, 215),
    (150, 150, 150),
    (35, 45, 60),
)  # card, paper, foil, dark


def painted(picture: Image, paint: Image, where: Mask, opacity: float = 1) -> Image:
    """Keeps the picture's transparency, if it has any."""
    weight = cv2.blur(where.astype(np.float32), (2, 2)) * opacity
    result = picture.copy()
    result[..., :3] = cv2.blendLinear(
        paint, np.ascontiguousarray(picture[..., :3]), weight, 1 - weight
    )
    return result


def _point_in(rng: Generator, region: Mask) -> Floats:
    points = np.argwhere(region[::4, ::4])
    return np.asarray(4 * points[rng.integers(len(points))][::-1] if len(points) else (0, 0))


def blemish(rng: Generator, picture: Image, region: Mask, other: Image) -> tuple[Image, Mask]:
    """A blot, chip or scar in the region: of plain colour, its own print moved, or `other`'s."""
    shape, size = picture.shape[:2], np.sqrt(region.sum()) * np.exp(rng.uniform(-2.7, -1.2))
    at, where = _point_in(rng, region), np.zeros(shape, np.uint8)
    match rng.integers(4):
        case 0:
            path = at + np.cumsum(rng.normal(0, size, (4, 2)), axis=0) - rng.normal(0, size, 2)
            cv2.polylines(where, [path.astype(np.int32)], False, 1, int(rng.integers(2, 9)))
        case 1:
            cv2.fillPoly(where, [rng.normal(at, size, (rng.integers(3, 8), 2)).astype(np.int32)], 1)
        case _:
            axes = (size * rng.uniform(0.5, 1.4, 2)).astype(int).tolist()
            cv2.ellipse(where, at.tolist(), axes, rng.uniform(0, 180), 0, 360, 1, -1)
            soft = cv2.blur(where.astype(np.float32), (int(size) + 1,) * 2)
            where = (soft + rng.uniform(0, 0.4) * noise(rng, shape, 20, 20) > 0.5).astype(np.uint8)
    match rng.integers(5):
        case 0:
            paint = np.roll(
                picture, (rng.integers(15, 60, 2) * rng.choice([-1, 1], 2)).tolist(), (0, 1)
            )
        case 1:
            paint = cv2.resize(other, shape[::-1])
        case 2:
            paint = cv2.convertScaleAbs(
                picture, alpha=rng.choice([0.25, 1]), beta=rng.uniform(0, 110)
            )
        case _:
            grain = rng.uniform(0, 0.4) * noise(rng, shape, *rng.integers(4, 60, 2))
            ink = colour(rng, rng.choice([0.1, 0.4, 1])) * rng.uniform(0.3, 1)
            paint = (ink * (1 + grain[..., None])).clip(0, 255).astype(np.uint8)
    where &= region
    changed = painted(picture, paint, where, min(1, rng.uniform(0.6, 1.6)))
    # Paint of the colour that was there already has done no damage.
    visible = where.any() and cv2.absdiff(changed, picture)[where > 0].mean() > 10
    return (changed, where) if visible else (picture, where * 0)


def _light(picture: Image) -> float:
    return float(np.clip(np.quantile(picture[::4, ::4, :3], 0.9) / 235, 0.3, 1))


def tear(rng: Generator, picture: Image, region: Mask) -> Layer:
    """A strip ripped in from an edge: ragged, with a pale rim of fibres and a shaded inside."""
    shape, (x, y, width, height) = picture.shape[:2], cv2.boundingRect(region)
    start = np.array(
        [x + width * rng.choice([0, 1, rng.random()]), y + height * rng.uniform(0, 0.5)]
    )
    end = np.array([x + width * rng.uniform(0.3, 0.7), y + height * rng.uniform(0.25, 0.7)])
    end = start + (end - start) * max(1, 0.4 * height / np.linalg.norm(end - start))
    along = np.linspace(0, 1, 22)[:, None]
    across = (end - start)[::-1] * (-1, 1) / np.linalg.norm(end - start)
    spine = start + (end - start) * along + across * np.sin(along * 4) * rng.normal(0, width / 14)
    half = np.sqrt(width * height) * rng.uniform(0.08, 0.17) * (1 - 0.8 * along)
    edges = [spine + side * across * half * rng.uniform(0.7, 1.3, (22, 1)) for side in (-1, 1)]
    where = np.zeros(shape, np.uint8)
    cv2.fillPoly(where, [np.r_[edges[0], edges[1][::-1]].astype(np.int32)], 1)
    depth = cv2.distanceTransform(where, cv2.DIST_L2, 3) / max(height / 70, 1)
    shade = 0.55 + 0.4 * (depth / 4).clip(0, 1) + 0.15 * noise(rng, shape, 25, 25)
    inside = shade[..., None] * INSIDES[rng.integers(len(INSIDES))]
    paint = np.where(depth[..., None] < 1.1, 235, inside) * _light(picture)
    return paint.clip(0, 255).astype(np.uint8), where & region


def open_cap(rng: Generator, picture: Image, region: Mask) -> Layer:
    """The dark mouth and pale thread of a spout, near the top."""
    x, y, width, height = cv2.boundingRect(region)
    radius = np.sqrt(width * height) * rng.uniform(0.1, 0.15)
    at = int(x + width * rng.uniform(0.35, 0.65)), int(y + radius * rng.uniform(0.7, 1.4))
    paint, where, tilt = (
        np.zeros((*region.shape, 3), np.uint8),
        np.zeros_like(region),
        rng.uniform(0.5, 0.8),
    )
    for share, level in ((1.1, 90), (1, 225), (0.78, 60), (0.6, rng.uniform(10, 40))):
        axes = int(radius * share), int(radius * share * tilt)
        cv2.ellipse(paint, at, axes, 0, 0, 360, (level * _light(picture),) * 3, -1, cv2.LINE_AA)
        cv2.ellipse(where, at, axes, 0, 0, 360, 1, -1)
    return paint, where & region


HARMS: dict[str, Callable[[Generator, Image, Mask], Layer]] = {"tear": tear, "drink": open_cap}
