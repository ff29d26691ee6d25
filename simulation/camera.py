"""What a room, a glass door and a cheap camera add to a picture."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import encode_jpeg, shrink, smear
from cabinet.simulation.artwork import colour
from cabinet.simulation.sprites import Canvas, Sprite, centre, noise, pose


def backdrop(rng: Generator, width: int, height: int) -> Image:
    """An empty place: walls, floor, tiles, rails and shadows, with nothing to buy."""
    size = np.array([width, height])
    image = np.empty((height, width, 3), np.uint8)
    image[:] = colour(rng, rng.choice([0.1, 0.25, 0.6]))
    for _ in range(rng.integers(1, 5)):
        angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]) + rng.normal(0, 0.05)
        along = np.array([np.cos(angle), np.sin(angle)]) * 2 * width
        across = along[::-1] * (-1, 1) * rng.choice([0.005, 0.02, 0.08, 0.5]) * rng.uniform(0.5, 1)
        start, ink = rng.random(2) * size, colour(rng, rng.choice([0.1, 0.3, 0.8])).tolist()
        repeats = rng.integers(3, 12) if np.linalg.norm(across) < 0.03 * width else 1
        pitch = rng.uniform(3, 12)
        for repeat in range(repeats):
            at = start + across * pitch * repeat
            band = np.array([at - along, at + along, at + along + across, at - along + across])
            cv2.fillConvexPoly(image, band.astype(np.int32), ink, cv2.LINE_AA)
    shade = 1 + rng.uniform(0.05, 0.3) * noise(rng, (height, width), 2, 3)
    shade += rng.choice([0, 0.02, 0.1]) * noise(rng, (height, width), *rng.integers(8, 90, 2))
    return cv2.multiply(image, cv2.merge([shade] * 3), dtype=cv2.CV_8U)


def glass(rng: Generator, stock: Sequence[Sprite]) -> Sprite:
    """What a door's pane reflects: up to three rows, each of one product."""
    pane = Canvas(np.full((180, 200, 3), rng.uniform(10, 120), np.uint8))
    for y, sprite in zip((30, 90, 150), stock, strict=False):
        scale = 52 / sprite.shape[0]
        for x in np.arange(0, 200, max(sprite.shape[1] * scale, 16) * rng.uniform(1, 1.3)):
            pane.paste(sprite, pose(centre(sprite), (x, y), scale))
        pane.image[y + 26 : y + 30] = 220
    return cv2.cvtColor(smear(pane.image, rng.normal(0, 2, 2)), cv2.COLOR_BGR2BGRA)


@cache
def lens(width: int, height: int, bulge: float) -> tuple[Floats, Floats]:
    """Where each pixel of a wide-angle picture lies in a straight one, for `cv2.remap`."""
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - side / 2 for side in (width, height)))
    reach = (x**2 + y**2) / ((width**2 + height**2) / 4)
    scale = (1 + bulge * reach) / (1 + bulge)
    return x * scale + width / 2, y * scale + height / 2


def bent(picture: Image, bulge: float, interpolation: int) -> Image:
    """Bends straight lines as a wide-angle lens does: the middle swells and the rim shrinks."""
    return cv2.remap(picture, *lens(picture.shape[1], picture.shape[0], bulge), interpolation)


def vignette(width: int, height: int, radius: float) -> Image:
    """Gives the light that a fisheye passes, whose circle reaches `radius` of the width."""
    x, y = np.meshgrid(*(np.arange(side) - side / 2 for side in (width, height)))
    passed = np.interp(np.hypot(x, y) / width, (radius - 0.08, radius), (255, 15))
    return np.dstack([passed.astype(np.uint8)] * 3)


def widen(canvas: Canvas, bulge: float) -> None:
    padded = cv2.cvtColor(canvas.image, cv2.COLOR_BGR2BGRA)  # four channels bend twice as fast
    canvas.image = cv2.cvtColor(bent(padded, bulge, cv2.INTER_LINEAR), cv2.COLOR_BGRA2BGR)
    canvas.owners = bent(canvas.owners, bulge, cv2.INTER_NEAREST)


def stamp_clock(image: Image, seconds: int) -> None:
    text = f"2027-01-01 {seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    scale = image.shape[1] / 1100
    origin = int(14 * scale), int(36 * scale)
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1)


def relight(rng: Generator, image: Image, cast: float, extreme: bool = False) -> Image:
    """Random exposure and colour. `cast` is how far the colour may drift."""
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    gain = np.exp(rng.normal(0, 0.2) + rng.normal(0, cast, 3))
    haze = rng.uniform(0, 0.35) if extreme and rng.random() < 0.15 else 0
    if extreme and rng.random() < 0.07:
        gain *= rng.choice([0.4, 1.7])
    table = (255 * (levels * gain * (1 - haze) + haze * rng.uniform(0.3, 1))).clip(0, 255)
    image = cv2.LUT(image, table.astype(np.uint8)[None])
    if rng.random() < 0.4:
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        vivid = rng.uniform(0.55, 1.25)
        image = cv2.addWeighted(image, vivid, grey, 1 - vivid, 0)
    return image


def degrade(rng: Generator, image: Image, cast: float = 0.08) -> Image:
    """Random light, focus, shake, noise and compression."""
    image = relight(rng, image, cast, extreme=True)
    if rng.random() < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.3))
    if rng.random() < 0.15:
        image = smear(image, rng.normal(0, 4, 2))
    if rng.random() < 0.3:
        strength = int(rng.integers(2, 12))
        grain = rng.integers(0, 2 * strength, image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, grain, 1, -strength)
    if rng.random() < 0.4:
        image = compressed(image, int(rng.integers(35, 90)))
    return image


def compressed(image: Image, quality: int) -> Image:
    packed = np.frombuffer(encode_jpeg(image, quality), np.uint8)
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))


def coarsen(rng: Generator, image: Image, chance: float) -> Image:
    """Makes a crop look enlarged from as few as 52 compressed pixels, with that chance."""
    if rng.random() >= chance:
        return image
    small = shrink(image, round(52 * (len(image) / 52) ** rng.random()))
    return cv2.resize(compressed(small, int(rng.integers(60, 95))), image.shape[1::-1])
