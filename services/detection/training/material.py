"""Loads labelled photos as what scenes are made of: whole photos, products and hands."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import HAND, PRODUCT, Instance, LabelledImage
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import shrink
from cabinet.simulation.backdrops import read_backdrops
from cabinet.simulation.meshes import Mesh, read_meshes
from cabinet.simulation.people import Hand, photographed_hand
from cabinet.simulation.scenes import IGNORE, Material, Photo
from cabinet.simulation.sprites import Placed, Sprite, centre, cut_out, pose, trimmed

PHOTO_SIDE = 640  # pixels kept of a photo; scenes never show one much larger
MOST_OUTLINES = 100  # of a photo; a scene numbers its things in one byte
MESH_VIEWS = 30
LEAST_HAND_PIXELS = 1000
WRIST_SHARE = 0.15  # of a filmed hand's length
Amend = Callable[[LabelledImage, Image], None]  # adds to a photo's labels


def load_material(
    sources: Sequence[Path], named: bool = False, amend: Amend | None = None
) -> Material:
    """With `named`, the photos' things keep their class's name in place of their kind."""
    material = Material()
    with ThreadPoolExecutor() as pool:
        for source in sources:
            if meshes := read_meshes(source):
                material.products.append([*chain(*pool.map(_views, meshes.values()))])
                continue
            if backdrops := read_backdrops(source):
                material.backdrops += backdrops
                continue
            labelled = read_labelled(source, "train")
            loaded = pool.map(partial(_load, named=named, amend=amend), labelled)
            parts = zip(*progress(loaded, "Loading photos", len(labelled)), strict=True)
            photos, products, hands = (list[Any](chain(*part)) for part in parts)
            pictures = material.frames if labelled[0].filmed else material.photos
            pictures += [photos] if photos else []
            material.products += [products] if products else []
            material.hands += [hands] if hands else []
    return material


def read_hands(sources: Sequence[Path]) -> list[Hand]:
    return [*chain(*load_material(sources).hands)]


def _views(mesh: Mesh) -> list[Sprite]:
    rng = np.random.default_rng(0)
    return [mesh.render(rng) for _ in range(MESH_VIEWS)]


def _load(
    labelled: LabelledImage, named: bool, amend: Amend | None
) -> tuple[list[Photo], list[Sprite], list[Hand]]:
    image = labelled.read()
    if amend:
        amend(labelled, image)
    things = [instance for instance in labelled.instances if not instance.ignore]
    photos = [_photo(image, labelled, named)] if labelled.exhaustive or things else []
    if labelled.filmed:  # its goods are too small and blurred to cut out
        return photos, [], _reaching_hands(image, labelled)
    return photos, whole_products(image, things), cut_hands(image, things)


def _photo(image: Image, labelled: LabelledImage, named: bool) -> Photo:
    small = shrink(image, PHOTO_SIDE)
    scale = small.shape[1] / image.shape[1]
    owners = np.full(small.shape[:2], not labelled.exhaustive, np.uint8)
    things = [Placed(IGNORE, 0)]
    # A hand beside the only product of a photo holds it, and one with no product about is empty.
    goods = sum(one.kind == PRODUCT and not one.ignore for one in labelled.instances)
    likely_load = goods if goods == 1 or (not goods and labelled.exhaustive) else None
    # Outlines overlap where they take in hidden parts; the smaller thing is the likelier in front.
    for one in sorted(
        labelled.instances, key=lambda one: (not one.ignore, -np.prod(one.box[2:] - one.box[:2]))
    ):
        polygons = [np.round(part * scale).astype(np.int32) for part in one.polygons]
        kept = not one.ignore and len(things) <= MOST_OUTLINES
        if kept:
            name = one.name if named and one.kind == PRODUCT else one.kind
            load = likely_load if one.load is None and one.kind == HAND else one.load
            things.append(Placed(name, sum(map(cv2.contourArea, polygons)), one.outlined, load))
        for polygon in polygons:
            cv2.fillPoly(owners, [polygon], len(things) if kept else 1)
    return Photo(small, owners, things)


def whole_products(image: Image, things: Sequence[Instance]) -> list[Sprite]:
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


def cut_hands(image: Image, things: Sequence[Instance]) -> list[Hand]:
    small = shrink(image, 400)
    hands, products = list[Sprite](), list[Sprite]()
    for thing in things if any(thing.kind == HAND for thing in things) else ():
        mask = cv2.resize(thing.mask(*image.shape[1::-1]), small.shape[1::-1])
        if thing.outlined and mask.sum() > LEAST_HAND_PIXELS:
            (hands if thing.kind == HAND else products).append(cut_out(small, mask))
    held = products[0] if len(products) == len(hands) == 1 else None
    return [photographed_hand(sprite, held) for sprite in hands]


def _reaching_hands(image: Image, frame: LabelledImage) -> list[Hand]:
    """Cuts out a frame's empty hands, fingers up and flat at the wrist. They point at the shelf."""
    shelf, hands = frame.instances[0].polygons[0].mean(axis=0), []
    for one in frame.instances:
        mask = one.mask(frame.width, frame.height)
        if one.load != 0 or one.ignore or mask.sum() < LEAST_HAND_PIXELS / 2:
            continue
        points, sprite = np.argwhere(mask)[:, ::-1], trimmed(cut_out(image, mask))
        axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
        dx, dy = axis * np.sign(axis @ (shelf - points.mean(axis=0)))
        upright = pose(
            centre(sprite), (128, 128), 150 / max(sprite.shape), -np.degrees(np.arctan2(dx, -dy))
        )
        sprite = trimmed(cv2.warpAffine(sprite, upright[:2], (256, 256)))
        hands.append(photographed_hand(sprite[: round((1 - WRIST_SHARE) * len(sprite))]))
    return hands
