"""Completes a data set's labels with the teachers' proposals. The result is model-labelled."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from cabinet.services.detection.datasets.formats import blaming, read_labelled
from cabinet.services.detection.datasets.labels import (
    HAND,
    PRODUCT,
    Instance,
    LabelledImage,
    boxed,
    outlines,
    to_coco,
)
from cabinet.services.detection.training.frame_labelling import label_frames
from cabinet.services.detection.training.teachers import Found, Teachers
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.splits import part_of
from cabinet.shared.training.visits import read_visits
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import image_files, upright_size

GOOD_MASK = 0.8  # below this, SAM's masks were mostly ragged or partial on contact sheets
LARGEST_STRAY = 0.4  # of the picture
GOODS = {"bottle", "cup", "book", "bowl", "vase", "wine glass", "orange", "apple", "banana"}
# Where a product held up to the camera is likely to be: upright or leaning, near the middle.
HELD_PROMPTS = np.array(
    [
        [[0.50, 0.30], [0.50, 0.50], [0.50, 0.70]],
        [[0.38, 0.30], [0.42, 0.45], [0.46, 0.60]],
        [[0.62, 0.30], [0.60, 0.50], [0.58, 0.70]],
    ]
)


def label(source: Path, out: Path, split: str, held: bool, prompts: Path | None = None) -> int:
    """Writes `out` as COCO and returns how many images it holds."""
    out.parent.mkdir(parents=True, exist_ok=True)
    if visits := read_visits(part_of(source, split)):
        images = label_frames(visits, prompts, out.with_suffix(""))
    else:
        images = _label_photos(source, split, held)
    coco = {"info": {"description": "model-labelled"}, **to_coco(images, out.parent)}
    out.write_text(json.dumps(coco))
    return len(images)


def _label_photos(source: Path, split: str, held: bool) -> list[LabelledImage]:
    if held:
        images = [LabelledImage(path, *upright_size(path)) for path in image_files(source)]
        if not images:
            raise InputError(f"{source} holds no JPEG or PNG photos")
    else:
        images = read_labelled(source, split, clicks=True)
    teachers = Teachers()
    for image in progress(images, "Labelling"):
        pixels = image.read()
        if held:
            image.instances = _held_product(teachers, pixels, image.path.parent.name)
            image.exhaustive = False
        else:
            with blaming(image.path):
                image.instances = _completed(teachers, pixels, image.instances)
    return images


def _completed(teachers: Teachers, image: Image, given: list[Instance]) -> list[Instance]:
    """Outlines the boxes, and adds the hands and stray goods that a product set leaves out."""
    instances = [_outlined(teachers, image, instance) for instance in given]
    if any(instance.kind == HAND for instance in given):
        return instances
    found = teachers.find(image)
    covered = np.zeros(image.shape[:2], np.uint8)
    for instance in instances:
        covered |= instance.mask(*image.shape[1::-1])
    goods = [thing.box for thing in found if thing.name in GOODS]
    instances += _strays([*goods, *teachers.packs(image)], covered)
    hand = _hand(teachers, image, found, covered)
    touches = hand is not None and _touching(hand, covered)
    if hand is not None and touches and _is_bare_skin(image, hand):
        return [*instances, Instance(HAND, outlines(hand))]
    people = (thing for thing in found if thing.name == "person" and thing.score > 0.8)
    return [*instances, *(boxed(HAND, person.box, ignore=True) for person in people)]


def _strays(boxes: Iterable[Floats], covered: Mask) -> Iterator[Instance]:
    """Ignore regions, for the boxes that are neither a labelled thing nor most of the picture."""
    for box in boxes:
        x1, y1, x2, y2 = box.astype(int)
        window = covered[y1 : y2 + 1, x1 : x2 + 1]
        if 0 < window.size < LARGEST_STRAY * covered.size and window.mean() < 0.3:
            yield boxed(PRODUCT, box, ignore=True)


def _is_bare_skin(image: Image, mask: Mask) -> bool:
    """Tells a hand from a whole, clothed person, by hue alone so that every skin tone passes."""
    red, blue = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)[mask > 0][:, 1:].T
    return bool(((red > 132) & (blue < 129)).mean() > 0.7)


def _outlined(teachers: Teachers, image: Image, instance: Instance) -> Instance:
    if instance.outlined or instance.ignore:
        return instance
    if instance.clicked:
        points = np.concatenate(instance.polygons) / image.shape[1::-1]
        proposals = teachers.around_points(image, points[None])
        # One click may mean a logo, a face of the pack or the pack; the largest good mask is last.
        enough = min(GOOD_MASK, max(proposal.quality for proposal in proposals))
        mask = max((one.mask for one in proposals if one.quality >= enough), key=np.count_nonzero)
        if not outlines(mask):
            raise ValueError(f'nothing was found at the click on "{instance.name}"; draw a box')
        return Instance(instance.name, outlines(mask))
    proposal = teachers.inside_box(image, instance.box)
    polygons = outlines(proposal.mask & instance.mask(*image.shape[1::-1]))
    if proposal.quality < GOOD_MASK or not polygons:
        return instance
    return replace(instance, polygons=polygons, outlined=True)


def _hand(teachers: Teachers, image: Image, found: list[Found], products: Mask) -> Mask | None:
    """In a close-up of goods, the largest sure "person" is a hand."""
    people = [thing for thing in found if thing.name == "person" and thing.score > 0.8]
    if not people:
        return None
    largest = max(people, key=lambda person: float(np.prod(person.box[2:] - person.box[:2])))
    proposal = teachers.inside_box(image, largest.box)
    mask: Mask = proposal.mask
    if proposal.quality < GOOD_MASK or mask.mean() < 0.015 or not outlines(mask):
        return None
    return mask if (mask & products).sum() < 0.3 * mask.sum() else None


def _held_product(teachers: Teachers, image: Image, name: str) -> list[Instance]:
    hand = _hand(teachers, image, teachers.find(image), np.zeros(image.shape[:2], np.uint8))
    if hand is None:
        return []
    instances = [Instance(HAND, outlines(hand))]
    proposals = teachers.around_points(image, HELD_PROMPTS)
    packs = [
        proposal.mask & (1 - hand)
        for proposal in proposals
        if proposal.quality > GOOD_MASK and _is_whole_pack(proposal.mask, hand)
    ]
    if packs:
        instances.append(Instance(name, outlines(max(packs, key=np.count_nonzero))))
    return instances


def _is_whole_pack(mask: Mask, hand: Mask) -> bool:
    """Large, touching the hand, and convex but for what the hand covers."""
    if not 0.12 < mask.mean() < 0.6 or (mask & hand).sum() > 0.15 * hand.sum():
        return False
    hull = np.zeros_like(mask)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask)), 1)
    convex = ((mask | hand) & hull).sum() > 0.9 * hull.sum()
    return bool(convex) and _touching(mask, hand)


def _touching(one: Mask, other: Mask) -> bool:
    return bool(np.logical_and(cv2.dilate(one, np.ones((9, 9))), other).any())
