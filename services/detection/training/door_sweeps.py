"""Draws a swinging door into a piece of an edge scan.

Its frame crosses the edge as an arm does. But it is rigid and hinged, so it lies nearly along the
edge as it shuts, and the place where it crosses races from one end to the other.
"""

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.services.detection.reaches.edge import LINES, SPACING
from cabinet.shared.vision.arrays import Floats
from cabinet.simulation.artwork import colour
from cabinet.simulation.sprites import noise

CELLS = 64, 128  # of a door's picture: along it from the hinge, and across it
EXTENT = 1.6, 0.4  # of that picture, in the frame's shorter side
SHUTTER = (-0.25, 0, 0.25)  # rows; moments that one frame blurs together


def _door(rng: Generator) -> Floats:
    """Draws rails, handles and stickers, beside a pane or the dark underside of the frame."""
    door, at = np.zeros((*CELLS, 4), np.float32), 2
    tone = colour(rng, rng.choice([0.1, 0.6]))
    for _ in range(rng.integers(1, 5)):
        width = round(np.exp(rng.uniform(0.7, 3)))
        door[:, at : at + width] = *tone * rng.choice([0.1, 0.3, 0.6, 1, 1.6]), 1
        at += width + int(rng.choice([0, 0, 2, 8]))
    opaque = rng.random() < 0.4
    door[:, at:] = *tone * rng.uniform(0, 0.4 if opaque else 1), opaque or rng.uniform(0, 0.5)
    for _ in range(rng.integers(4)):
        row, column = rng.integers((4, 2), CELLS)
        door[row : row + rng.integers(2, 9), column : column + rng.integers(5, 30)] = (
            *colour(rng),
            1,
        )
    door[..., :3] *= 1 + rng.uniform(0, 0.5) * noise(rng, CELLS, 6, 12)[..., None]
    door[:2] = door[round(CELLS[0] * rng.uniform(0.4, 1.5)) :] = 0
    door[..., :3] *= door[..., 3:]
    return cv2.GaussianBlur(door, (0, 0), rng.uniform(0.3, 2), sigmaY=0.3)


def add_door(rng: Generator, scan: Floats, empty: Floats) -> Floats:
    """Swings a door over a scan, and opens it in `empty`. Gives the cells that it hides."""
    (rows, points), door = scan.shape[:2], _door(rng)
    along = (np.arange(points) - points * rng.uniform(-0.8, 0.8)) * SPACING
    along = (along * np.exp(rng.uniform(-0.3, 0.7)))[:: rng.choice([-1, 1]), None]
    hinge, drift, bend = rng.uniform(-0.15, 0.08), rng.uniform(-0.15, 0.03), rng.normal(0, 0.3)
    shut, ajar = np.radians([rng.uniform(-20, 8), rng.uniform(30, 110)])
    start, span = rows * rng.uniform(0.1, 0.9), np.exp(rng.uniform(1.8, 4)) * rng.choice([-1, 1])
    rebound, side = rng.random() < 0.25, rng.choice([1, 1, -1])

    def drawn(opened: Floats) -> Floats:
        opened = opened[:, None, None]
        angle, out = shut + (ajar - shut) * opened, LINES - (hinge + drift * (1 - opened))
        length = along * np.cos(angle) + out * np.sin(angle)
        across = side * (out * np.cos(angle) - along * np.sin(angle) + bend * length**2)
        y, x = (
            (place / extent * cells).reshape(len(opened), -1).astype(np.float32)
            for place, extent, cells in zip((length, across), EXTENT, CELLS, strict=True)
        )
        layer = cv2.remap(door, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return layer.reshape(len(opened), points, len(LINES), 4)

    times = ((np.arange(rows) + moment - start) / span for moment in SHUTTER)
    swings = ((np.abs(t) if rebound else t).clip(0, 1) for t in times)
    moving = np.mean([drawn(1 - (1 - one) ** 2) for one in swings], axis=0)
    for pixels, layer in ((scan, moving), (empty, drawn(np.ones(1)))):
        pixels[:] = pixels * (1 - layer[..., 3:]) + layer[..., :3]
    return np.asarray(moving[..., 3].max(axis=2) > 0.6)
