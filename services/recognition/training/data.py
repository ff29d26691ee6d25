"""Pairs of cabinet-like views of one product: real ones, recoloured ones and generated packs."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import IterableDataset, get_worker_info

from shared.arrays import Floats, Image
from shared.crops import Specimen, standing, warp
from simulation import camera, people
from simulation.packs import random_pack
from simulation.sprites import Canvas, Sprite, cut_out, pose, smear

Batch = tuple[torch.Tensor, torch.Tensor]  # crops, and the class of each

# Swapping a pack's colour channels makes a look-alike of it: same shape and print, new flavour.
FLAVOURS = [list(order) for order in permutations(range(3))]
GENERATED_SHARE = 0.3
IN_FLIGHT_SHARE = 0.45  # of views; the rest are like enrolled photos, or goods at rest


class Views:
    """Shows a product as a cabinet's camera and detector might."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._hands = [people.drawn_hand(rng) for _ in range(40)]
        self._backdrops = [camera.backdrop(rng, 384, 384) for _ in range(150)]

    def of_specimen(self, specimen: Specimen, flavour: list[int]) -> Image:
        image = np.ascontiguousarray(specimen.image[..., flavour])
        corners = standing(specimen.corners * image.shape[1::-1])
        if specimen.mask is not None and self._rng.random() < 0.4:
            canvas = self._backdrop(*image.shape[1::-1])
            canvas.paste(cut_out(image, specimen.mask), np.eye(3))
            image = canvas.image
        return self._seen(image, corners)

    def of_sprite(self, sprite: Sprite) -> Image:
        height, width = sprite.shape[:2]
        canvas = self._backdrop(width + 64, height + 64)
        canvas.paste(sprite, pose((0, 0), (32, 32), 1))
        corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) + 32.0
        return self._seen(canvas.image, standing(corners))

    def _backdrop(self, width: int, height: int) -> Canvas:
        backdrop = self._backdrops[self._rng.integers(len(self._backdrops))]
        return Canvas(cv2.resize(backdrop, (width, height)))

    def _seen(self, image: Image, corners: Floats) -> Image:
        rng = self._rng
        flying = rng.random() < IN_FLIGHT_SHARE
        # In flight it smears by up to half of its width, and its outline grows with the smear.
        motion = rng.normal(0, (26, 14)) if flying else rng.normal(0, 4, 2) * (rng.random() < 0.3)
        canvas = Canvas(warp(image, self._misplaced(corners, flying, abs(motion[0]) / 500)))
        if rng.random() < (0.75 if flying else 0.25):
            hand = self._hands[rng.integers(len(self._hands))]
            heading = rng.choice([0, 180, rng.uniform(0, 360)]) + rng.normal(0, 25)
            towards = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))])
            at = canvas.size * (0.5 - towards * rng.uniform(0.15, 0.5))
            fingers = heading + rng.choice([0, rng.normal(0, 70)])
            canvas.paste(hand.sprite, hand.posed(at, rng.uniform(100, 220), fingers))
        view = smear(canvas.image, motion)
        if rng.random() < 0.4:
            by = rng.uniform(0.2, 0.7)
            small = cv2.resize(view, None, fx=by, fy=by, interpolation=cv2.INTER_AREA)
            view = cv2.resize(small, view.shape[1::-1])
        return camera.degrade(rng, view, cast=0.06)

    def _misplaced(self, corners: Floats, flying: bool, slack: float) -> Floats:
        """A detector's rectangle is loose, tight or askew, and a hand may hide one end."""
        rng = self._rng
        left, top, right, bottom = rng.normal((-slack, 0, 1 + slack, 1), (0.06, 0.04, 0.06, 0.04))
        if rng.random() < (0.6 if flying else 0.15):
            lost = rng.uniform(0, 0.35)
            top, bottom = (top + lost, bottom) if rng.random() < 0.5 else (top, bottom - lost)
        shares = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
        moved = corners[0] + shares @ np.array([corners[1] - corners[0], corners[3] - corners[0]])
        middle = moved.mean(axis=0)
        tilt = pose(
            middle, middle, 1, rng.normal(0, 15 if rng.random() < 0.15 else 7 if flying else 3)
        )
        moved = cv2.transform(moved[None], tilt[:2])[0]
        sides = np.linalg.norm(moved[[1, 3]] - moved[0], axis=1)
        squarish = sides.max() < 1.35 * sides.min()
        turns = rng.integers(4) if squarish else 2 * rng.integers(2)
        return np.roll(np.asarray(moved), turns, axis=0)


class Pairs(IterableDataset[Batch]):
    def __init__(self, classes: Sequence[Sequence[Specimen]], batch_size: int, seed: int) -> None:
        self._classes, self._batch_size, self._seed = classes, batch_size, seed

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        views, named = Views(rng), len(self._classes) * len(FLAVOURS)
        while True:
            crops, labels = list[Image](), list[int]()
            # Neighbours by name are mostly flavours of one brand: the pairs worth comparing.
            index = int(rng.integers(len(self._classes)))
            while len(crops) < self._batch_size:
                if rng.random() < GENERATED_SHARE:
                    pack, label = random_pack(rng), named + len(crops)
                    crops += [views.of_sprite(pack.render(rng)) for _ in range(2)]
                else:
                    index = (index + int(rng.choice([0, 1, 1, 2, 11]))) % len(self._classes)
                    flavour = 0 if rng.random() < 0.6 else int(rng.integers(len(FLAVOURS)))
                    specimens, label = self._classes[index], index * len(FLAVOURS) + flavour
                    for chosen in rng.integers(len(specimens), size=2):
                        crops.append(views.of_specimen(specimens[chosen], FLAVOURS[flavour]))
                labels += [label, label]
            yield torch.from_numpy(np.stack(crops)), torch.tensor(labels)
