"""Finds the products in a recognition data set. Only here do the two services' models meet."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import PRODUCT
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.inference.outlines import main_product
from cabinet.shared.domain.findings import Outline
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.splits import sorted_pictures
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import (
    MASK_SIZE,
    LabelledCrop,
    decode_outline_mask,
    enclosing_corners,
    standing,
)
from cabinet.shared.vision.images import read_image, shrink
from cabinet.simulation.meshes import read_meshes
from cabinet.simulation.views import crop_of_sprite

SMALLEST_SIDE = 32  # pixels; a smaller outline shows no print
MOST_A_PHOTO = 4  # of one class: a shelf of fifty alike would swamp it
MESH_VIEWS = 16  # all from about one side; another side may have nothing in common with it
KEPT_SIDE = 384  # pixels kept of a product and its surroundings


def read_labelled_crops(source: Path, split: str, detector: Detector) -> list[LabelledCrop]:
    """Reads a folder for each product, labelled outlines or meshes, and sorts the crops by name."""
    labelled = source.is_file() or (source / "data.yaml").is_file()
    found = _read_outlines(source, split) if labelled else _read_photos(source, split, detector)
    if meshes := read_meshes(source):
        rng = np.random.default_rng(0)
        found = (
            crop_of_sprite(name, mesh.render(rng, turn))
            for name, mesh in meshes.items()
            for turn in rng.normal(0, 30, MESH_VIEWS)
        )
    samples = sorted(found, key=lambda sample: sample.name)
    if not samples:
        raise InputError(f"{source} has no outlined product of {SMALLEST_SIDE} pixels or more")
    return samples


def read_enrolled_and_queries(
    source: Path, split: str, detector: Detector
) -> tuple[list[LabelledCrop], list[LabelledCrop]]:
    """Reads the train part to enrol and the named part to query. They must be different photos."""
    root = source
    if not (source / "train").is_dir() and (source.parent / "train").is_dir():
        root, split = source.parent, source.name
    has_parts = (root / "train").is_dir() and (root / split).is_dir()
    if split == "train" or not (has_parts or (root / "data.yaml").is_file()):
        raise InputError(f'{source} must hold "train", to enrol from, and another part "{split}"')
    return read_labelled_crops(root, "train", detector), read_labelled_crops(root, split, detector)


def _read_photos(source: Path, split: str, detector: Detector) -> Iterator[LabelledCrop]:
    for path in progress(sorted_pictures(source, split), "Finding products"):
        image = read_image(path, 2 * KEPT_SIDE)
        outline = main_product(detector, image)
        corners = np.array(outline.corners) * image.shape[1::-1]
        mask = paste_mask(outline, image) if outline.product_mask else None
        yield replace(_cut_out(path.parent.name, image, corners, mask), hands=outline.hand_mask)


def paste_mask(outline: Outline, image: Image) -> Mask:
    """Lays an outline's product mask back over the whole picture."""
    size, upright = image.shape[1::-1], decode_outline_mask(outline.product_mask) * 255
    corners = standing(np.array(outline.corners) * size)[[0, 1, 3]].astype(np.float32)
    origin = np.array([(0, 0), (MASK_SIZE[0], 0), (0, MASK_SIZE[1])], np.float32) - 0.5
    return np.asarray(cv2.warpAffine(upright, cv2.getAffineTransform(origin, corners), size) // 128)


def _read_outlines(source: Path, split: str) -> Iterator[LabelledCrop]:
    for labelled in progress(read_labelled(source, split), "Cutting out products"):
        image = labelled.read()
        products = [one for one in labelled.instances if one.kind == PRODUCT and not one.ignore]
        products.sort(key=lambda one: -np.prod(one.box[2:] - one.box[:2]))
        for index, one in enumerate(products):
            alike = sum(other.name == one.name for other in products[:index])
            if alike < MOST_A_PHOTO and min(one.box[2:] - one.box[:2]) >= SMALLEST_SIDE:
                mask = one.mask(labelled.width, labelled.height) if one.outlined else None
                yield _cut_out(
                    one.name, image, enclosing_corners(np.concatenate(one.polygons)), mask
                )


def _cut_out(name: str, image: Image, corners: Floats, mask: Mask | None) -> LabelledCrop:
    margin = 0.15 * np.ptp(corners, axis=0)
    x1, y1 = np.maximum(corners.min(axis=0) - margin, 0).astype(int)
    x2, y2 = np.ceil(corners.max(axis=0) + margin).astype(int)
    window = image[y1:y2, x1:x2]
    kept = shrink(window, KEPT_SIDE).copy()
    mask = None if mask is None else cv2.resize(mask[y1:y2, x1:x2], kept.shape[1::-1])
    return LabelledCrop(name, kept, (corners - (x1, y1)) / window.shape[1::-1], mask)
