"""Turns labelled photos into an endless supply of training batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import find_objects

from cabinet.services.detection.inference.detector import input_size, input_sizes
from cabinet.services.detection.training.augmentation import augment
from cabinet.services.detection.training.features import PatchFeatures, rounding_to_int8
from cabinet.services.detection.training.losses import IGNORED, Batch
from cabinet.services.detection.training.presets import Preset
from cabinet.shared.training.loop import device
from cabinet.shared.vision.images import GREY
from cabinet.shared.vision.patches import patch_features
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.scenes import IGNORE, Composer, Material, Photo, pick
from cabinet.simulation.sprites import ARM, Canvas, centre, pose
from cabinet.simulation.stills import Stills

SMALLEST_SIDE = 5  # pixels; below this nothing can be told from a smudge
LEAST_VISIBLE = 0.12  # of a thing's area; low, because goods cross the line at the frame's edge
MOST_THINGS = 120
FILMED_SHARE = 0.3  # of close-ups: those cut from simulated visits
Supply = Callable[[Generator], Iterator[Batch]]
# Photos are trained on in pieces, since attention costs as the square of a picture's area.
PIECE_SHARE = 0.75  # of a photo's side


def scenes(
    material: Material, classes: Sequence[str], preset: Preset, size: int, rng: Generator
) -> Iterator[Batch]:
    """Composes batches of close-ups, frames or photos, for hands and products of any kind."""
    composer = Composer(material, rng)
    side, frame = preset.sides["crops"], input_sizes(preset.sides["frames"])[0]
    piece = input_sizes(round(PIECE_SHARE * preset.sides["photos"]))[2]
    filmed = Stills(rng, composer, material)
    while True:
        kind = rng.choice(["crops", "frames", "photos"], p=material.shares)
        if kind == "crops":
            makers = composer.close_up, filmed.close_up
            made = [makers[rng.random() < FILMED_SHARE](side) for _ in range(size)]
        elif kind == "frames":
            made = [(composer.scene, filmed.frame)[n % 2](*frame) for n in range(max(size // 2, 2))]
        else:
            made = [composer.photo(*piece, PIECE_SHARE) for _ in range(max(size // 4, 2))]
        yield _batch([_augmented(rng, canvas, 0.03) for canvas in made], classes)


def with_features(supply: Supply, folder: Path, rng: Generator) -> Iterator[Batch]:
    """Adds a frozen backbone's features from its served graph, so that the heads fit int8."""
    backbone = Model(folder)
    for batch in supply(rng):
        features = patch_features(backbone, batch.images.numpy())
        yield batch._replace(features=torch.from_numpy(features).half())


def with_gpu_features(batches: Iterable[Batch], backbone: PatchFeatures) -> Iterator[Batch]:
    """Adds the features on the batches' device, by turns as a CPU and as a GPU serve them."""
    rounding = rounding_to_int8(backbone).to(device())
    for batch, network in zip(batches, cycle([rounding, rounding, backbone.to(device())])):
        with torch.autocast(device().type, torch.float16):
            features = network(batch.images)
        yield batch._replace(features=features.half())


def photos(
    material: Material, classes: Sequence[str], preset: Preset, size: int, change: bool
) -> Supply:
    """Supplies the labelled photos themselves: as they are, or changed as in the paper."""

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
    rows = np.zeros((len(canvases), MOST_THINGS, 7), np.float32)
    for canvas, owned, things in zip(canvases, owners, rows, strict=True):
        numbers, count = np.full(256, IGNORED, np.uint8), 0
        numbers[0] = 0
        for index, window in enumerate(find_objects(canvas.owners)):
            placed = canvas.placed[index]
            if window is None or placed.label == IGNORE or count == MOST_THINGS:
                continue
            if placed.label == ARM:
                numbers[index + 1] = 0
                continue
            visible = np.count_nonzero(canvas.owners[window] == index + 1) / max(placed.area, 1)
            (y1, y2), (x1, x2) = ((span.start, span.stop) for span in window)
            if min(x2 - x1, y2 - y1) >= SMALLEST_SIDE and visible >= LEAST_VISIBLE:
                label, load = classes.index(placed.label) + 1, placed.load
                things[count] = x1, y1, x2, y2, label, placed.outlined, -1 if load is None else load
                numbers[index + 1] = count = count + 1
        owned[:] = cv2.LUT(canvas.owners, numbers)
    table = torch.from_numpy(rows[:, : max(1, int(rows[..., 4].astype(bool).sum(1).max()))])
    return Batch(
        torch.from_numpy(np.stack([canvas.image for canvas in canvases])),
        torch.from_numpy(owners),
        table[..., :4].contiguous(),
        table[..., 4].long(),
        table[..., 5].bool(),
        table[..., 6].long(),
        torch.empty(0),
    )
