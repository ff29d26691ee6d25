"""Finds hands and products of any SKU in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from cabinet.services.detection.inference.card import FEATURES, DetectionCard, Use
from cabinet.services.detection.inference.geometry import containment
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import GREY
from cabinet.shared.vision.patches import SHIPPED_FEATURES, patch_features
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parents[1] / "model"
LABELS = ("hand", "product")
# Few shapes, so that the runtime can reuse its plans.
ASPECTS = (12 / 7, 4 / 3, 1, 3 / 4, 7 / 12, 3, 1 / 3)
PADDING_GREY = (GREY,) * 3
SAME_THING_SHARE = 0.65  # of the smaller mask, lying inside the larger


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Floats  # x1, y1, x2, y2 in fractions of the picture
    soft_mask: Floats  # a small square of probabilities, stretched over the box
    name: str | None = None  # its SKU, from a model that was trained on them
    load: tuple[float, float] = (0, 0)  # of a hand: the chances that it holds one thing, and more

    def mask(self, width: int, height: int) -> Mask:
        x1, y1, x2, y2 = np.round(self.box * (width, height, width, height)).astype(int)
        mask = np.zeros((height, width), np.uint8)
        if x2 > x1 and y2 > y1:
            mask[y1:y2, x1:x2] = cv2.resize(self.soft_mask, (x2 - x1, y2 - y1)) > 0.5
        return mask


@cache
def input_sizes(side: int) -> tuple[tuple[int, int], ...]:
    """(width, height) for each aspect: about that square's area, with sides that 32 divides."""
    return tuple(
        (32 * round(side * aspect**0.5 / 32), 32 * round(side / aspect**0.5 / 32))
        for aspect in ASPECTS
    )


def input_size(image: Image, side: int) -> tuple[int, int]:
    height, width = image.shape[:2]
    return max(input_sizes(side), key=lambda size: min(size[0] / width, size[1] / height))


def fit_input(image: Image, side: int) -> tuple[Image, tuple[int, int]]:
    """The picture scaled and padded to the nearest input size, and the part that it fills."""
    height, width = image.shape[:2]
    size = input_size(image, side)
    scale = min(size[0] / width, size[1] / height)
    filled = max(1, round(width * scale)), max(1, round(height * scale))
    while min(image.shape[1] / filled[0], image.shape[0] / filled[1]) >= 2:
        # Halving by area has a fast path; area scaling by any other factor costs 2 ms more.
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    scaled = cv2.resize(image, filled)
    right, bottom = size[0] - filled[0], size[1] - filled[1]
    padded = cv2.copyMakeBorder(
        scaled, 0, bottom, 0, right, cv2.BORDER_CONSTANT, None, PADDING_GREY
    )
    return padded, filled


class Detector:
    def __init__(self, model: Model, backbone: Model | None = None) -> None:
        """Takes a `backbone` that is loaded already, if it is the one that the model learnt on."""
        card = model.read_card(DetectionCard)
        self.model, self.design, self.sides = model, card.design, card.sides
        own = card.design.wavelet != "none" or (model.folder / FEATURES).is_dir()
        features = FEATURES if own else SHIPPED_FEATURES
        self.backbone = (backbone or model.beside(features)) if card.design.frozen else None
        self.classes = card.design.classes

    def longest_side(self, use: Use) -> int:
        """A picture need not be decoded any larger."""
        return input_sizes(self.sides[use])[0][0]

    def detect(
        self, image: Image, least_score: float = 0.5, use: Use = "frames"
    ) -> list[Detection]:
        """Finds the hands and products in one picture, best first."""
        return self.detect_all([image], least_score, use)[0]

    def detect_all(
        self, images: Sequence[Image], least_score: float, use: Use = "frames"
    ) -> list[list[Detection]]:
        fitted = [fit_input(image, self.sides[use]) for image in images]
        found: list[list[Detection]] = [[] for _ in images]
        # On a CPU a batch saves no time, and the runtime would keep its memory for good.
        most = 1 if self.model.device == "cpu" else len(images)
        for _, alike in groupby(range(len(images)), lambda n: (fitted[n][0].shape, n // most)):
            indices = list(alike)
            inputs = {
                "images": np.stack([fitted[index][0] for index in indices]),
                "least_score": np.array(least_score, np.float32),
            }
            if self.backbone:
                inputs["features"] = patch_features(self.backbone, inputs["images"])
            outputs = self.model.run(inputs)
            for row in np.argsort(-outputs[3], kind="stable"):
                frame, box, label, score, mask, load = (output[row] for output in outputs)
                filled, kept = fitted[indices[frame]][1], found[indices[frame]]
                box = (box / (*filled, *filled)).clip(0, 1)
                if score >= least_score and (box[2:] > box[:2]).all():
                    name = self.classes[label]
                    kind, sku = (name, None) if name in LABELS else (LABELS[1], name)
                    detection = Detection(
                        kind, float(score), box, mask, sku, tuple(load[1:].tolist())
                    )
                    if not any(_same_thing(detection, better, filled) for better in kept):
                        kept.append(detection)
        return found


def _same_thing(one: Detection, other: Detection, size: tuple[int, int]) -> bool:
    """Box suppression keeps a cap beside its bottle, or a fist as a product too; the masks tell."""
    if containment(one.box, other.box) < SAME_THING_SHARE:
        return False
    first, second = one.mask(*size), other.mask(*size)
    least = min(map(np.count_nonzero, (first, second) if one.label == other.label else (first,)))
    return bool(np.count_nonzero(first & second) >= SAME_THING_SHARE * least)
