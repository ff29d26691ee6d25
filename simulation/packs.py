"""Generated products. A seed fixes the design; the side shown and the light vary by view."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.simulation.artwork import artwork, colour
from cabinet.simulation.sprites import Sprite, noise, to_sprite, trimmed

HEIGHT = 256  # pixels; a little above the largest that a pack is drawn


@dataclass(frozen=True)
class Pack:
    seed: int
    form: str  # one of FORMS

    def render(self, view: Generator) -> Sprite:
        return trimmed(FORMS[self.form](np.random.default_rng(self.seed), view))


def random_pack(rng: Generator) -> Pack:
    return Pack(int(rng.integers(2**31)), str(rng.choice(list(FORMS))))


def _around(radius: Floats) -> tuple[Floats, Floats]:
    """For a turned shape: each pixel's place across it (-1 to 1), and its coverage."""
    half = int(radius.max()) + 2
    x = np.arange(-half, half + 1, dtype=np.float32)[None]
    radius = radius[:, None].astype(np.float32)
    return (x / np.maximum(radius, 1)).clip(-1, 1), (radius - np.abs(x)).clip(0, 1)


def _wrapped(art: Image, across: Floats, view: Generator) -> Floats:
    turn = (np.arcsin(across) + view.normal(0, 0.45)) / 2.4 + 0.5
    columns = (turn * art.shape[1]).astype(int) % art.shape[1]
    rows = np.linspace(0, art.shape[0] - 1, len(across)).astype(int)[:, None]
    return np.asarray(art[rows, columns], np.float32)


def _lit(surface: Floats, alpha: Floats, across: Floats, view: Generator) -> Sprite:
    """Shades a turned shape and lays glints along it, which are opaque even on clear plastic."""
    light = view.uniform(-0.6, 0.6)
    shade = 1 - view.uniform(0.05, 0.35) * (across - light) ** 2
    broken = noise(view, across.shape, int(view.integers(3, 14)), 2).clip(0, 1)
    glint = np.zeros_like(across)
    for place in view.uniform(-0.8, 0.8, view.integers(1, 4)):
        glint += np.exp(-(((across - place) / view.uniform(0.03, 0.14)) ** 2))
    glint = (glint * broken * view.uniform(0.1, 1.1)).clip(0, 1)
    lit = surface * shade[..., None]
    lit += (255 - lit) * glint[..., None]
    return to_sprite(lit, np.maximum(alpha, glint * (alpha > 0.1)))


def _bottle_radius(design: Generator) -> tuple[Floats, float]:
    """The radius at each row, and the share of the height that is cap."""
    body = design.uniform(0.115, 0.2)
    neck, cap = body * design.uniform(0.3, 0.55), design.uniform(0.05, 0.11)
    throat = cap + design.choice([0.02, 0.03, 0.04, 0.15])
    shoulder = throat + design.uniform(0.1, 0.34)
    y = np.linspace(0, 1, HEIGHT)
    swell = np.sin(((y - throat) / (shoulder - throat)).clip(0, 1) * np.pi / 2)
    radius = neck * 0.88 + (body - neck * 0.88) * swell ** design.uniform(0.7, 1.8)
    waist = np.exp(-(((y - design.uniform(0.45, 0.8)) / design.uniform(0.06, 0.18)) ** 2))
    radius *= 1 - design.uniform(0, 0.16) * waist
    radius *= 1 + design.choice([0, 0, 0.025]) * np.sin(y * design.uniform(60, 130)) * swell
    radius *= 1 - 0.3 * ((y - 0.94) / 0.06).clip(0, 1) ** 2
    radius[y < cap] = neck
    return radius * HEIGHT, cap


def _bottle(design: Generator, view: Generator, clear: bool = False) -> Sprite:
    radius, cap = _bottle_radius(design)
    across, cover = _around(radius)
    y = np.linspace(0, 1, HEIGHT, dtype=np.float32)[:, None]
    tint = colour(design, design.choice([0.15, 0.35, 0.6, 1]) if clear else 1)
    surface = np.ones((*across.shape, 3), np.float32) * tint
    alpha = np.ones_like(across)
    if clear:
        # Clear plastic shows mostly at its rim, its moulded foot, and where it bends the room.
        rim = np.abs(across) ** design.uniform(4, 14) * design.uniform(0.2, 0.8)
        bent = noise(view, across.shape, int(view.integers(3, 12)), int(view.integers(4, 12)))
        foot = noise(view, across.shape, 40, 9).clip(0, 1) * ((y - 0.88) / 0.06).clip(0, 1)
        filled = (y > design.uniform(0.12, 0.4)) * design.uniform(0, 0.35)
        alpha = design.uniform(0.15, 0.45) + filled + 0.6 * rim + 0.08 * bent + foot
        tone = 1 - 0.8 * rim + view.uniform(0.05, 0.3) * bent - view.uniform(0.3, 1) * foot
        surface *= tone.clip(0.1)[..., None]
    if design.random() < (0.55 if clear else 0.95):
        top = int(HEIGHT * design.uniform(0.33, 0.55))
        band = slice(top, top + int(HEIGHT * design.uniform(0.16, 0.42)))
        surface[band] = _wrapped(artwork(design, 110, 120), across[band], view)
        alpha[band] = 1
    lid = slice(0, int(cap * HEIGHT) + 1)
    surface[lid], alpha[lid] = colour(design), 1
    surface[int(cap * HEIGHT * 0.75)] *= 0.6
    return _lit(surface, alpha.clip(0.14, 1) * cover, across, view)


def _can(design: Generator, view: Generator) -> Sprite:
    y = np.linspace(0, 1, HEIGHT)
    ends = (np.abs(y - 0.5) - 0.43).clip(0) / 0.07
    radius = HEIGHT * design.uniform(0.18, 0.36) * (1 - design.choice([0.02, 0.17]) * ends)
    across, cover = _around(radius)
    surface = _wrapped(artwork(design, 200, 150), across, view)
    metal = design.uniform(140, 220)
    surface[:7] = surface[-6:] = metal
    sprite = _lit(surface, cover, across, view)
    depth = int(radius[0] * view.uniform(0.05, 0.5)) + 1  # of the lid, seen from a little above
    sprite = cv2.copyMakeBorder(sprite, depth, 0, 0, 0, cv2.BORDER_CONSTANT)
    for share, tone in ((1, 1), (0.85, 0.75), (0.3, 0.5)):
        axes = int(radius[0] * share), int(depth * share)
        ink = (metal * tone,) * 3 + (255,)
        cv2.ellipse(sprite, (sprite.shape[1] // 2, depth), axes, 0, 0, 360, ink, -1, cv2.LINE_AA)
    return sprite


def _box(design: Generator, view: Generator) -> Sprite:
    width = int(HEIGHT * design.uniform(0.28, 0.8))
    front, side = artwork(design, 220, width), artwork(design, 220, 70)
    side = cv2.addWeighted(side, 0.5, cv2.resize(front, (70, 220)), 0.5, 0)
    dx, dy = view.uniform(2, 45), view.uniform(2, 32)
    sprite = np.zeros((HEIGHT, width + 48, 4), np.uint8)
    faces = (
        (side, [(width, dy), (width + dx, 0), (width, dy + 220)], view.uniform(0.5, 0.9)),
        (side, [(dx, 0), (width + dx, 0), (0, dy)], view.uniform(0.8, 1.2)),
        (front, [(0, dy), (width, dy), (0, dy + 220)], 1),
    )
    for art, corners, tone in faces:
        rows, columns = art.shape[:2]
        source = np.array([(0, 0), (columns - 1, 0), (0, rows - 1)], np.float32)
        matrix = cv2.getAffineTransform(source, np.array(corners, np.float32))
        shade = tone + 0.08 * noise(view, (rows, columns), 1, 1)
        face = to_sprite(art * shade[..., None], np.ones((rows, columns)))
        cv2.warpAffine(face, matrix, sprite.shape[1::-1], sprite, 1, cv2.BORDER_TRANSPARENT)
    return sprite


def _bag(design: Generator, view: Generator) -> Sprite:
    y = np.linspace(0, 1, HEIGHT)
    slack = (
        1 - view.uniform(0, 0.14) * np.sin(y * np.pi) + 0.03 * noise(view, (HEIGHT, 1), 8, 1).T[0]
    )
    across, cover = _around(HEIGHT * design.choice([0.14, 0.3, 0.34, 0.4]) * slack)
    surface = cv2.resize(artwork(design, 220, 170), across.shape[::-1]).astype(np.float32)
    creases = np.abs(noise(view, across.shape, 7, 5))
    seals = (np.abs(y - 0.5) > 0.44)[:, None] * np.sin(np.arange(HEIGHT) * 1.6)[:, None]
    surface *= (0.85 + 0.25 * creases + 0.12 * seals)[..., None]
    surface += (creases < 0.04)[..., None] * view.uniform(0, 50)
    return _lit(surface, cover, across, view)


FORMS: dict[str, Callable[[Generator, Generator], Sprite]] = {
    "clear bottle": lambda design, view: _bottle(design, view, clear=True),
    "bottle": _bottle,
    "can": _can,
    "box": _box,
    "bag": _bag,
}
