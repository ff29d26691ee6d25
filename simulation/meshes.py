"""Scanned packs: coloured views from any side, and silhouettes whole or crushed."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import image_files, read_image
from cabinet.simulation.sprites import Sprite, trimmed

SIDE = 256
SURFACE_POINTS = 60_000  # enough to leave no gaps in a silhouette of that size
COLOURED_POINTS = 250_000  # and none that the far side would show through


@dataclass(frozen=True)
class Mesh:
    points: Floats
    normals: Floats
    colours: Image  # (points, 3)

    def render(self, view: Generator, turn: float | None = None) -> Sprite:
        """Upright, from any side or from `turn` degrees round, and a little above or below."""
        angles = view.uniform(0, 360) if turn is None else turn, 90 + view.uniform(-25, 25)
        rotation = Rotation.from_euler("zx", angles, degrees=True).as_matrix().astype(np.float32)
        points, normals = self.points @ rotation.T, self.normals @ rotation.T
        near = np.flatnonzero(normals[:, 2] < 0.1)
        near = near[np.argsort(-points[near, 2])]  # nearer points are drawn over farther ones
        light = np.r_[view.normal(0, 0.4, 2), -1]
        shade = 0.8 + 0.35 * (normals[near] @ light / np.linalg.norm(light)).clip(0)
        sprite = np.zeros((SIDE, SIDE, 4), np.uint8)
        lit = (self.colours[near] * shade[:, None]).clip(0, 255)
        sprite[_projected(points[near])] = np.c_[lit, np.full(len(lit), 255)]
        filled = cv2.morphologyEx(sprite, cv2.MORPH_CLOSE, np.ones((3, 3)))
        return trimmed(np.where(sprite[..., 3:] > 0, sprite, filled))


def _projected(points: Floats) -> tuple[Floats, Floats]:
    """Rows and columns, at arm's length."""
    flat = points[:, :2] * (6 / (6 + points[:, 2:]))
    columns, rows = (flat * 0.42 * SIDE + SIDE / 2).clip(0, SIDE - 1).astype(int).T
    return rows, columns


def _sampled(file: Path, count: int) -> tuple[Floats, Floats, Floats]:
    """Points spread over an OBJ mesh, their normals and their places in its texture."""
    rows = [line.split() for line in file.read_text().splitlines()]
    vertices = np.array([row[1:4] for row in rows if row[:1] == ["v"]], float)
    places = np.array([row[1:3] for row in rows if row[:1] == ["vt"]] or [["0", "0"]], float)
    words = [[f"{word}//".split("/") for word in row[1:4]] for row in rows if row[:1] == ["f"]]
    faces = np.array([[(int(word[0]), int(word[1] or 1)) for word in face] for face in words]) - 1
    corners, rng = vertices[faces[..., 0]], np.random.default_rng(0)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.linalg.norm(normals, axis=1)
    chosen = rng.choice(len(corners), count, p=areas / areas.sum())
    mix = rng.dirichlet(np.ones(3), count)[..., None]
    points = (corners[chosen] * mix).sum(axis=1)
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return (
        np.asarray(points / np.linalg.norm(points, axis=1).max(), np.float32),
        np.asarray(normals[chosen] / areas[chosen, None], np.float32),
        (places[faces[chosen, :, 1]] * mix).sum(axis=1),
    )


def read_surface(file: Path) -> Floats:
    """Points spread over an OBJ mesh, centred and within the unit sphere. Up is z."""
    return _sampled(file, SURFACE_POINTS)[0]


def read_meshes(folder: Path) -> dict[str, Mesh]:
    """From a folder for each product, holding an OBJ file and its one texture picture."""
    meshes = {}
    for file in sorted(folder.glob("*/*.obj")):
        if len(pictures := image_files(file.parent)) != 1:
            raise InputError(f"{file.parent} must hold one texture picture, not {len(pictures)}")
        texture = read_image(pictures[0])[::-1]
        points, normals, places = _sampled(file, COLOURED_POINTS)
        columns, rows = (places % 1 * texture.shape[1::-1]).astype(int).T
        meshes[file.parent.name] = Mesh(points, normals, texture[rows, columns])
    return meshes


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
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[_projected(turned)] = 255
    return cv2.medianBlur(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5))), 5)
