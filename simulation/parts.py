"""Flat machine parts with holes: six groups of four that differ in one small detail."""

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Mask
from cabinet.simulation.sprites import pose

SIDE = 256
GROUPS = ("plate", "gear", "bracket", "flange", "wrench", "cam")
CHANGES = ("plain", "notched", "wider hole", "moved hole")


def _ring(x: float, y: float, radius: Floats | float) -> Floats:
    turn = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    return np.column_stack([x + radius * np.cos(turn), y + radius * np.sin(turn)])


def _design(group: str) -> tuple[Floats, list[tuple[float, float, float]], tuple[float, float]]:
    """Within the unit circle: the outline, each hole's place and radius, and a notch's place."""
    turn = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    match group:
        case "plate":
            outline = [(-0.8, -0.5), (0.8, -0.5), (0.8, 0.3), (0.6, 0.5), (-0.8, 0.5)]
            return np.array(outline), [(-0.45, 0, 0.13), (0.4, -0.1, 0.13)], (0, 0.5)
        case "gear":
            teeth = 0.82 + 0.1 * np.tanh(4 * np.sin(8 * turn))
            return _ring(0, 0, teeth), [(0.4, 0, 0.1), (0, 0, 0.17)], (0.66, 0.28)
        case "bracket":
            outline = [
                (-0.6, -0.7),
                (-0.1, -0.7),
                (-0.1, 0.15),
                (0.75, 0.15),
                (0.75, 0.6),
                (-0.6, 0.6),
            ]
            return np.array(outline), [(-0.35, -0.4, 0.1), (0.45, 0.37, 0.1)], (-0.6, 0.1)
        case "flange":
            holes = [(0.55, 0.0, 0.1), (-0.55, 0, 0.1), (0, 0, 0.25)]
            return _ring(0, 0, 0.72 + 0.2 * np.cos(2 * turn)), holes, (0, 0.52)
        case "wrench":
            outline = [
                (-0.9, -0.22),
                (0.3, -0.18),
                (0.5, -0.42),
                (0.88, -0.3),
                (0.6, -0.12),
                (0.6, 0.12),
            ]
            outline += [(0.88, 0.3), (0.5, 0.42), (0.3, 0.18), (-0.9, 0.22)]
            return np.array(outline), [(-0.62, 0, 0.09)], (-0.1, 0.2)
        case _:
            lobe = 0.62 + 0.2 * np.cos(turn) + 0.08 * np.sin(2 * turn)
            return _ring(0, 0, lobe), [(0.4, 0.15, 0.1), (-0.05, 0, 0.16)], (0, -0.62)


def draw_part(rng: Generator, group: str, change: str, noise_db: float | None = None) -> Mask:
    """In 256 grey levels, at any turn, size and place, with Gaussian noise at that ratio."""
    outline, holes, edge = _design(group)
    x, y, radius = holes[0]
    holes[0] = (
        x + 0.08 * (change == "moved hole"),
        y,
        radius * (1.3 if change == "wider hole" else 1),
    )
    cuts = [*holes, *([(*edge, 0.09)] if change == "notched" else [])]
    size = rng.uniform(0.55, 0.95) * SIDE / 2
    at = SIDE / 2 + rng.uniform(-1, 1, 2) * (SIDE / 2 - size)
    where = pose((0, 0), at, size, rng.uniform(0, 360))[:2]
    image = np.full((SIDE, SIDE), 30, np.uint8)
    for polygon, level in ((outline, 220), *((_ring(*cut), 30) for cut in cuts)):
        fine = cv2.transform(polygon[None].astype(float), where) * 16
        cv2.fillPoly(image, [fine.astype(np.int32)], level, cv2.LINE_AA, 4)
    if noise_db is None:
        return image
    strength = np.sqrt(np.mean(image.astype(float) ** 2)) / 10 ** (noise_db / 20)
    return (image + rng.normal(0, strength, image.shape)).clip(0, 255).astype(np.uint8)
