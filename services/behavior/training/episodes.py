"""What the damage model learns from: a few normal pictures of a product, and more to judge."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cabinet.services.behavior.damage import MaskedCrop
from cabinet.shared.vision.arrays import Mask
from cabinet.shared.vision.images import smear
from cabinet.simulation import camera, people
from cabinet.simulation.damage import blemish
from cabinet.simulation.sprites import one_of, pose
from cabinet.simulation.views import gripped

Normals = Sequence[Sequence[MaskedCrop]]  # each product's pictures
REMEMBERED, JUDGED = 4, 6
STILL_SHARE = 0.25  # of a held product's episodes: one picture of it, as if from a fixed rig


class Episodes(NamedTuple):
    remembered: Tensor  # (products, REMEMBERED, height, width, 3)
    judged: Tensor  # (products x JUDGED, height, width, 3)
    intact: Tensor  # the same before they were damaged
    damaged: Tensor  # where
    regions: Tensor


class Augmenter:
    """Varies a normal picture as its camera would, and may damage it."""

    def __init__(self, normals: Normals, rng: Generator) -> None:
        self._normals, self._rng = normals, rng
        # Pictures with nothing masked come from a fixed rig; the others, from a hand.
        self._held = not all(one.region.all() for found in normals for one in found)
        self._hands = [people.drawn_hand(rng) for _ in range(12)]

    def augment(self, masked_crop: MaskedCrop, still: bool = False) -> MaskedCrop:
        rng, size = self._rng, masked_crop.image.shape[1::-1]
        held = self._held and not still
        strength = 1 if held else 0.3
        middle = np.divide(size, 2)
        scale, turn, stretch = rng.normal((1, 0, 1), np.multiply((0.07, 4, 0.07), strength))
        moved = pose(middle, middle + rng.normal(0, 6 * strength, 2), scale, turn, stretch)[:2]
        image = cv2.warpAffine(masked_crop.image, moved, size, borderMode=cv2.BORDER_REPLICATE)
        edge = cv2.BORDER_CONSTANT if self._held else cv2.BORDER_REPLICATE
        region = cv2.warpAffine(masked_crop.region, moved, size, borderMode=edge)
        return MaskedCrop(camera.relight(rng, image, 0.04) if held else image, region)

    def make_query(
        self, masked_crop: MaskedCrop, harm: bool, still: bool = False
    ) -> tuple[MaskedCrop, MaskedCrop, Mask]:
        """Returns the picture to be judged, the same before the harm, and where the harm is."""
        rng, masked_crop = self._rng, self.augment(masked_crop, still)
        held = self._held and not still
        region, image, where = (
            masked_crop.region,
            masked_crop.image,
            np.zeros_like(masked_crop.region),
        )
        if held and rng.random() < 0.35:
            hand = one_of(rng, self._hands)
            region = region & (1 - gripped(rng, image, hand, rng.uniform(0.05, 0.3))[1])
        if harm:
            others = one_of(rng, self._normals)
            other = cv2.flip(one_of(rng, others).image, -1)
            image, where = blemish(rng, image, region, other)
        both, motion = [image, masked_crop.image], np.zeros(2)
        if held and rng.random() < 0.4:
            motion, soft = rng.normal(0, rng.choice([3, 13]), 2), rng.uniform(0.7, 3)
            both = [smear(cv2.GaussianBlur(one, (0, 0), soft), motion) for one in both]
        return (
            MaskedCrop(both[0], region, (motion[0], motion[1])),
            MaskedCrop(both[1], region),
            where,
        )


def generate_episodes(normals: Normals, size: int, rng: Generator) -> Iterator[Episodes]:
    augmenter, weights = Augmenter(normals, rng), np.sqrt([len(found) for found in normals])
    while True:
        remembered, judged = [], []
        for index in rng.choice(
            len(normals), max(1, size // JUDGED), p=weights / weights.sum()
        ).tolist():
            found = [normals[index][n] for n in rng.permutation(len(normals[index])).tolist()]
            if still := len(normals) > 1 and rng.random() < STILL_SHARE:
                found = found[:1]
            known = (found * REMEMBERED)[:REMEMBERED]
            remembered.append([augmenter.augment(one, still).masked for one in known])
            for _ in range(JUDGED):
                # A returned product was mostly seen from the same side on its way out.
                pool = known if rng.random() < 0.35 else found[REMEMBERED:] or known
                harmed, intact, where = augmenter.make_query(
                    one_of(rng, pool), rng.random() < 0.6, still
                )
                judged.append((harmed.masked, intact.masked, where, harmed.region))
        parts = remembered, *zip(*judged, strict=True)
        yield Episodes(*(torch.from_numpy(np.array(part)) for part in parts))
