"""Turns labelled photos into an endless supply of training batches."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import find_objects

from cabinet.services.detection.inference.detector import input_size, input_sizes
from cabinet.services.detection.training.augmentation import augment
from cabinet.services.detection.training.losses import IGNORED, Batch
from cabinet.services.detection.training.presets import Preset
from cabinet.shared.vision.images import GREY
from cabinet.simulation.scenes import IGNORE, Composer, Material, Photo, pick
from cabinet.simulation.sprites import Canvas, centre, pose
from cabinet.simulation.stills import stills

SMALLEST_SIDE = 5  # pixels; below this nothing can be told from a smudge
LEAST_VISIBLE = 0.12  # of a thing's area; low, because goods cross the line at the frame's edge
MOST_THINGS = 40
PHOTO_SHARE = 0.3  # of the batches of scenes; they are half as many pictures, at the photos' size


def scenes(
    material: Material, classes: Sequence[str], preset: Preset, size: int, rng: Generator
) -> Iterator[Batch]:
    """For hands and products of any kind."""
    composer = Composer(material, rng)
    frames, photos = (input_sizes(preset.sides[use]) for use in ("frames", "photos"))
    filmed = stills(rng, composer, material.rooms, *frames[0])
    while True:
        if rng.random() < PHOTO_SHARE:
            made = [composer.scene(*photos[1]) for _ in range(size // 2)]
        else:
            made = [next(filmed) if n % 2 else composer.scene(*frames[0]) for n in range(size)]
        yield _batch([_augmented(rng, canvas, 0.04) for canvas in made], classes)


def photos(
    material: Material, classes: Sequence[str], preset: Preset, size: int, change: bool
) -> Callable[[Generator], Iterator[Batch]]:
    """The labelled photos themselves: as they are, or changed as in the paper."""

    def batches(rng: Generator) -> Iterator[Batch]:
        while True:
            chosen = [pick(rng, material.photos) for _ in range(size)]
            shape = input_size(chosen[0].image, preset.sides["photos"])
            yield _batch([_framed(rng, photo, shape, change) for photo in chosen], classes)

    return batches


def _framed(rng: Generator, photo: Photo, shape: tuple[int, int], change: bool) -> Canvas:
    canvas = Canvas(np.full((*shape[::-1], 3), GREY, np.uint8))
    scale = float(min(canvas.size / photo.image.shape[1::-1]))
    if not change:
        photo.paste(canvas, pose((0, 0), (0, 0), scale))
        return canvas
    turn = rng.choice([0, 0, 180, rng.uniform(0, 360)]) + rng.normal(0, 8)
    at = canvas.size * rng.normal(0.5, 0.08, 2)
    photo.paste(canvas, pose(centre(photo.image), at, scale * rng.uniform(0.75, 1.3), turn))
    return _augmented(rng, canvas, 0.25)


def _augmented(rng: Generator, canvas: Canvas, chance: float) -> Canvas:
    canvas.image = augment(rng, canvas.image, chance)
    return canvas


def _batch(canvases: Sequence[Canvas], classes: Sequence[str]) -> Batch:
    owners = np.empty((len(canvases), *canvases[0].owners.shape), np.uint8)
    rows = np.zeros((len(canvases), MOST_THINGS, 6), np.float32)
    for canvas, owned, things in zip(canvases, owners, rows, strict=True):
        numbers, count = np.full(256, IGNORED, np.uint8), 0
        numbers[0] = 0
        for index, window in enumerate(find_objects(canvas.owners)):
            placed = canvas.placed[index]
            if window is None or placed.label == IGNORE or count == MOST_THINGS:
                continue
            visible = np.count_nonzero(canvas.owners[window] == index + 1) / max(placed.area, 1)
            (y1, y2), (x1, x2) = ((span.start, span.stop) for span in window)
            if min(x2 - x1, y2 - y1) >= SMALLEST_SIDE and visible >= LEAST_VISIBLE:
                things[count] = x1, y1, x2, y2, classes.index(placed.label) + 1, placed.outlined
                numbers[index + 1] = count = count + 1
        owned[:] = cv2.LUT(canvas.owners, numbers)
    table = torch.from_numpy(rows[:, : max(1, int(rows[..., 4].astype(bool).sum(1).max()))])
    return Batch(
        torch.from_numpy(np.stack([canvas.image for canvas in canvases])),
        torch.from_numpy(owners),
        table[..., :4].contiguous(),
        table[..., 4].long(),
        table[..., 5].bool(),
    )
