"""Random printed designs for generated packs."""

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image

CONSONANTS, VOWELS = "bcdfghklmnprstvz", "aeiou"
FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_COMPLEX)


def colour(rng: Generator, saturation: float = 1) -> Floats:
    """A BGR colour; one in four is near white or black, as on real packs."""
    hsv = [rng.uniform(0, 180), rng.uniform(110, 255) * saturation, rng.uniform(90, 255)]
    if rng.random() < 0.25:
        hsv[1:] = rng.uniform(0, 30), float(rng.choice([25, 225, 245]))
    return np.array(cv2.cvtColor(np.array([[hsv]], np.uint8), cv2.COLOR_HSV2BGR)[0, 0], np.float32)


def word(rng: Generator) -> str:
    letters = [rng.choice(list(VOWELS if n % 2 else CONSONANTS)) for n in range(rng.integers(3, 8))]
    return "".join(letters).upper() if rng.random() < 0.5 else "".join(letters).title()


def artwork(rng: Generator, height: int, width: int) -> Image:
    """A face of a pack: a ground, bands and emblems, a name and small print."""
    palette = [colour(rng) for _ in range(4)]
    fade = np.linspace(0, rng.choice([0, 0.4, 1]), height)[:, None, None]
    art = np.repeat(palette[0] * (1 - fade) + palette[1] * fade, width, axis=1).astype(np.uint8)
    for _ in range(rng.integers(2, 7)):
        _emblem(rng, art, palette[rng.integers(4)].tolist())
    for line in range(rng.integers(2, 6)):
        text, font = word(rng), FONTS[rng.integers(len(FONTS))]
        share = rng.uniform(0.6, 0.9) if line == 0 else rng.uniform(0.2, 0.5)
        scale = share * width / cv2.getTextSize(text, font, 1, 2)[0][0]
        x, y = int(width * (1 - share) / 2), int(height * rng.uniform(0.25, 0.9))
        ground = art[y - 3, width // 2].mean()
        ink = palette[3] * 0.25 + (0 if ground > 128 else 190)
        cv2.putText(art, text, (x, y), font, scale, ink.tolist(), 1 + (line == 0), cv2.LINE_AA)
    return np.asarray(art)


def _emblem(rng: Generator, art: Image, ink: list[float]) -> None:
    height, width = art.shape[:2]
    x, y = rng.uniform(0.15, 0.85) * width, rng.uniform(0, 1) * height
    radius = rng.uniform(0.1, 0.45) * min(width, height)
    match rng.integers(4):
        case 0:
            across = np.linspace(0, width, 24)
            wave = y + np.sin(across / width * rng.uniform(2, 9)) * radius * rng.choice([0, 0.4])
            upper, lower = np.c_[across, wave], np.c_[across, wave + radius * rng.uniform(0.2, 2)]
            cv2.fillPoly(art, [np.r_[upper, lower[::-1]].astype(np.int32)], ink, cv2.LINE_AA)
        case 1:
            axes = int(radius), int(radius * rng.uniform(0.5, 1))
            cv2.ellipse(art, (int(x), int(y)), axes, rng.uniform(0, 180), 0, 360, ink, -1)
        case 2:
            points = rng.normal((x, y), radius, (rng.integers(3, 6), 2))
            cv2.fillPoly(art, [points.astype(np.int32)], ink, cv2.LINE_AA)
        case _:
            for spot in rng.normal((x, y), radius * 0.6, (rng.integers(4, 16), 2)):
                shade = (np.array(ink) * rng.uniform(0.6, 1.2)).tolist()
                cv2.circle(art, spot.astype(int).tolist(), int(radius * 0.3), shade, -1)
