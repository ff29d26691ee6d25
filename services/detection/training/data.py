"""Turns labelled photos into an endless supply of training batches."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch.utils.data import IterableDataset, get_worker_info

from services.detection.detector import INPUT_SIZES, LABELS
from services.detection.labels import HAND, PRODUCT, Instance, LabelledImage
from shared.arrays import Image
from shared.images import read_image, shrink
from shared.progress import progress
from simulation.people import Hand, photographed_hand
from simulation.scenes import Composer, Material, Photo
from simulation.sprites import Canvas, Sprite, cut_out, trimmed

Target = dict[str, torch.Tensor]
Batch = tuple[torch.Tensor, list[Target]]  # images are (batch, height, width, 3) uint8

PHOTO_SIDE = 640  # pixels kept of a photo; scenes never show one larger
SMALLEST_SIDE = 5  # pixels; below this nothing can be told from a smudge
LEAST_VISIBLE = 0.12  # of a thing's area; low, because goods cross the line at the frame's edge


def load_material(datasets: Sequence[Sequence[LabelledImage]]) -> Material:
    material = Material()
    for dataset in datasets:
        photos, products, hands = list[Photo](), list[Sprite](), list[Hand]()
        for labelled in progress(dataset, "Loading photos"):
            image = read_image(labelled.path)
            things = [instance for instance in labelled.instances if not instance.ignore]
            kinds = {instance.kind for instance in things}
            # A held-product photo is true enough as a scene once both main things are outlined.
            if labelled.exhaustive or kinds == {HAND, PRODUCT}:
                photos.append(_photo(image, labelled.instances))
            products += _whole_products(image, things)
            hands += _hands(image, things)
        material.photos += [photos] if photos else []
        material.products += [products] if products else []
        material.hands += [hands] if hands else []
    return material


def _photo(image: Image, instances: Sequence[Instance]) -> Photo:
    """Paints out the ignore regions, so that they teach nothing either way."""
    height, width = image.shape[:2]
    known = [instance for instance in instances if not instance.ignore]
    hidden = np.zeros((height, width), np.uint8)
    for instance in sorted(instances, key=lambda instance: not instance.ignore):
        hidden[instance.mask(width, height) > 0] = instance.ignore
    painted = np.where(hidden[..., None] > 0, image.mean(axis=(0, 1)).astype(np.uint8), image)
    small = shrink(painted, PHOTO_SIDE)
    scale = small.shape[1] / width
    return Photo(small, [(one.kind, [part * scale for part in one.polygons]) for one in known])


def _whole_products(image: Image, things: Sequence[Instance]) -> list[Sprite]:
    """Cut-outs of the largest products that are neither dim, hidden nor cut by the edge."""
    height, width = image.shape[:2]
    sprites = []
    for thing in things:
        x1, y1, x2, y2 = thing.box
        in_view = min(x1, y1, width - x2, height - y2) > 1 and min(x2 - x1, y2 - y1) > 36
        if thing.kind == PRODUCT and thing.outlined and in_view:
            mask = thing.mask(width, height)
            hull = cv2.contourArea(cv2.convexHull(np.concatenate(thing.polygons)))
            if mask.sum() > 0.85 * hull and image[mask > 0].mean() > 45:
                sprites.append(shrink(trimmed(cut_out(image, mask)), 256))
    return sorted(sprites, key=lambda sprite: -sprite.size)[:3]


def _hands(image: Image, things: Sequence[Instance]) -> list[Hand]:
    small = shrink(image, 400)
    hands, products = list[Sprite](), list[Sprite]()
    for thing in things if any(thing.kind == HAND for thing in things) else ():
        mask = cv2.resize(thing.mask(*image.shape[1::-1]), small.shape[1::-1])
        if thing.outlined and mask.sum() > 1500:
            (hands if thing.kind == HAND else products).append(cut_out(small, mask))
    held = products[0] if len(products) == len(hands) == 1 else None
    return [photographed_hand(sprite, held) for sprite in hands]


def target(canvas: Canvas) -> Target:
    boxes, labels, masks = [], [], []
    for placed in canvas.placed:
        x, y, width, height = cv2.boundingRect(placed.mask)
        visible = cv2.countNonZero(placed.mask) / max(placed.area, 1)
        if min(width, height) >= SMALLEST_SIDE and visible >= LEAST_VISIBLE:
            boxes.append([x, y, x + width, y + height])
            labels.append(LABELS.index(placed.label) + 1)
            masks.append(placed.mask)
    stacked = np.array(masks, np.uint8).reshape(-1, *canvas.image.shape[:2])
    return {
        "boxes": torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        "labels": torch.tensor(labels, dtype=torch.int64),
        "masks": torch.from_numpy(stacked),
    }


class Scenes(IterableDataset[Batch]):
    def __init__(self, material: Material, batch_size: int, seed: int) -> None:
        self._material, self._batch_size, self._seed = material, batch_size, seed

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        composer = Composer(self._material, rng)
        while True:
            scenes = [composer.scene(*INPUT_SIZES[0]) for _ in range(self._batch_size)]
            images = torch.from_numpy(np.stack([scene.image for scene in scenes]))
            yield images, [target(scene) for scene in scenes]
