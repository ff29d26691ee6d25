"""Silhouettes of scanned packs, whole or crushed."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from shared.arrays import Floats, Mask

SIDE = 256
SURFACE_POINTS = 60_000  # enough to leave no gaps at that size


def read_surface(file: Path) -> Floats:
    """Points spread over an OBJ mesh, centred and within the unit sphere. Up is z."""
    rows = [line.split() for line in file.read_text().splitlines()]
    vertices = np.array([row[1:4] for row in rows if row[:1] == ["v"]], float)
    faces = [[int(word.split("/")[0]) - 1 for word in row[1:4]] for row in rows if row[:1] == ["f"]]
    corners, rng = vertices[np.array(faces)], np.random.default_rng(0)
    areas = np.linalg.norm(
        np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1
    )
    chosen = corners[rng.choice(len(corners), SURFACE_POINTS, p=areas / areas.sum())]
    points = (chosen * rng.dirichlet(np.ones(3), SURFACE_POINTS)[..., None]).sum(axis=1)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(points / np.linalg.norm(points, axis=1).max(), np.float32)


def crushed(rng: Generator, points: Floats) -> Floats:
    """Squeezed round its waist, or with an edge knocked in, by a fifth to a half of its width."""
    depth = rng.uniform(0.2, 0.5)
    if rng.random() < 0.5:
        height = points[:, 2].max()
        band = np.exp(-(((points[:, 2] - rng.uniform(-0.5, 0.5) * height) / (0.35 * height)) ** 2))
        return np.asarray(points * np.c_[1 - depth * band, 1 - depth * band, np.ones(len(band))])
    struck = points[np.argmax(points @ rng.normal(size=3))]
    width = np.median(np.ptp(points, axis=0))
    near = np.exp(-((points - struck) ** 2).sum(axis=1) / (0.6 * width) ** 2)
    return np.asarray(points - near[:, None] * depth * width * struck / np.linalg.norm(struck))


def silhouette(rng: Generator, points: Floats) -> Mask:
    """From any side, up to 35 degrees above or below, at any roll, and at arm's length."""
    angles = rng.uniform(0, 360), 90 + rng.uniform(-35, 35), rng.uniform(0, 360)
    turned = points @ Rotation.from_euler("zxz", angles, degrees=True).as_matrix().T
    flat = turned[:, :2] * (6 / (6 + turned[:, 2:]))
    columns, rows = (flat * 0.42 * SIDE + SIDE / 2).clip(0, SIDE - 1).astype(int).T
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[rows, columns] = 255
    return cv2.medianBlur(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5))), 5)
