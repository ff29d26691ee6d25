"""Training batches: pairs of views for the embedding, and crops with hand masks to restore."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cabinet.services.recognition.embedder import grey_out, upscale_hand_mask
from cabinet.shared.vision.arrays import Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE, MASK_SIZE, LabelledCrop, crop
from cabinet.simulation.flavours import SWAPS, new_flavour, swapped
from cabinet.simulation.packs import random_pack
from cabinet.simulation.people import Hand
from cabinet.simulation.sprites import one_of
from cabinet.simulation.views import Retouch, Views, crop_of_sprite, gripped

Classes = Sequence[Sequence[LabelledCrop]]
GENERATED_SHARE, UNNAMED_SHARE = 0.25, 0.3
MASKED_SHARE = 0.25  # of views with a hand, so that greying it out stays a choice


class PairBatch(NamedTuple):
    crops: Tensor  # an enrolled photo, then a view of the same product in a visit, and so on
    classes: Tensor  # a class past the named ones is one that will not recur


class InpaintingBatch(NamedTuple):
    crops: Tensor
    covers: Tensor


def coarsen_mask(rng: Generator, hidden: Mask) -> Mask:
    """Makes a hand's mask as coarse and as far off as the detector's."""
    coarse = cv2.resize(hidden, MASK_SIZE, interpolation=cv2.INTER_NEAREST)
    shift = np.c_[np.eye(2), rng.normal(0, 0.8, 2)]
    return cv2.warpAffine(coarse, shift, MASK_SIZE, borderMode=cv2.BORDER_REPLICATE)


def generate_pairs(
    classes: Classes,
    unnamed: Sequence[LabelledCrop],
    hands: Sequence[Hand],
    size: int,
    rng: Generator,
) -> Iterator[PairBatch]:
    """Each of the `unnamed` products is a class of its own, with that one photo."""
    views, named = Views(rng, hands), len(classes) * len(SWAPS)
    crops, labels = list[Image](), list[int]()

    def add(both: Sequence[LabelledCrop], retouch: Retouch | None, label: int | None) -> None:
        for index, sample in enumerate(both):
            if index == 0 and rng.random() < 0.85:
                crops.append(views.photographed(sample, retouch))
                continue
            view, hidden = views.seen(sample, retouch)
            hide = hidden.any() and rng.random() < MASKED_SHARE
            crops.append(
                grey_out(view, upscale_hand_mask(coarsen_mask(rng, hidden))) if hide else view
            )
        labels.extend([named + len(crops) if label is None else label] * 2)

    # Neighbours by name are mostly flavours of one brand: the pairs worth comparing.
    index = int(rng.integers(len(classes)))
    while True:
        if rng.random() < GENERATED_SHARE:
            pack = random_pack(rng)
            both = [crop_of_sprite("", pack.render(rng)) for _ in range(2)]
            add(both, None, None)
            flavours = int(rng.integers(3))
        elif unnamed and rng.random() < UNNAMED_SHARE:
            both, flavours = [one_of(rng, unnamed)] * 2, int(rng.random() < 0.3)
            add(both, None, None)
        else:
            index = (index + int(rng.choice([0, 1, 1, 2, 11]))) % len(classes)
            swap = 0 if rng.random() < 0.6 else int(rng.integers(len(SWAPS)))
            both = [classes[index][n] for n in rng.integers(len(classes[index]), size=2).tolist()]
            add(both, swapped(swap), index * len(SWAPS) + swap)
            # Two photos of a product may show different sides, and a changed panel is on one.
            both, flavours = both[:1] * 2, int(not swap and rng.random() < 0.6)
        for _ in range(flavours):
            add(
                both,
                new_flavour(rng, crop(both[0].image, both[0].corners, (48, 64))[..., :3]),
                None,
            )
        if len(crops) >= size:
            even = size // 2 * 2
            yield PairBatch(torch.from_numpy(np.stack(crops[:even])), torch.tensor(labels[:even]))
            crops.clear()
            labels.clear()


def generate_inpainting_batches(
    classes: Classes, hands: Sequence[Hand], size: int, rng: Generator
) -> Iterator[InpaintingBatch]:
    views, blank = Views(rng, hands), np.zeros((*CROP_SIZE[::-1], 3), np.uint8)
    shapes = (gripped(rng, blank, views.hand(), rng.uniform(0.1, 0.6))[1] for _ in range(10 * size))
    covers = np.stack([upscale_hand_mask(coarsen_mask(rng, shape)) for shape in shapes])
    while True:
        crops = []
        for index in rng.integers(len(classes), size=size).tolist():
            sample = one_of(rng, classes[index])
            swap = 0 if rng.random() < 0.6 else int(rng.integers(len(SWAPS)))
            crops.append(views.photographed(sample, swapped(swap)))
        chosen = covers[rng.integers(len(covers), size=size), :: rng.choice([-1, 1])]
        yield InpaintingBatch(torch.from_numpy(np.stack(crops)), torch.from_numpy(chosen.copy()))
