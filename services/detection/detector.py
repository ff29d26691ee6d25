"""Finds hands and products of any SKU in one picture."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from services.detection.geometry import containment
from shared.arrays import Floats, Image, Mask
from shared.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
LABELS = ("hand", "product")
# (width, height), all of about one area. Few shapes, so that the runtime can reuse its plans.
INPUT_SIZES = ((384, 224), (320, 256), (288, 288), (256, 320), (224, 384))
LONGEST_SIDE = 384
PADDING_GREY = (114, 114, 114)
SAME_THING_SHARE = 0.65  # of the smaller mask, lying inside the larger


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: Floats  # x1, y1, x2, y2 in fractions of the picture
    soft_mask: Floats  # a small square of probabilities, stretched over the box

    def mask(self, width: int, height: int) -> Mask:
        x1, y1, x2, y2 = np.round(self.box * (width, height, width, height)).astype(int)
        mask = np.zeros((height, width), np.uint8)
        if x2 > x1 and y2 > y1:
            mask[y1:y2, x1:x2] = cv2.resize(self.soft_mask, (x2 - x1, y2 - y1)) > 0.5
        return mask


def fit_input(image: Image) -> tuple[Image, tuple[int, int]]:
    """The picture scaled and padded to the nearest input size, and the part that it fills."""
    height, width = image.shape[:2]
    size = max(INPUT_SIZES, key=lambda size: min(size[0] / width, size[1] / height))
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
    def __init__(self, model: Model) -> None:
        self.model = model

    def detect(self, image: Image, least_score: float = 0.5) -> list[Detection]:
        """Best first."""
        pixels, filled = fit_input(image)
        boxes, labels, scores, masks = self.model.run({"image": pixels})
        boxes = (boxes / np.tile(filled, 2)).clip(0, 1)
        found = [
            Detection(LABELS[label - 1], float(score), box, mask)
            for box, label, score, mask in zip(boxes, labels, scores, masks, strict=True)
            if score >= least_score and (box[2:] > box[:2]).all()
        ]
        kept: list[Detection] = []
        for detection in found:
            if not any(_same_thing(detection, better, filled) for better in kept):
                kept.append(detection)
        return kept


def _same_thing(one: Detection, other: Detection, size: tuple[int, int]) -> bool:
    """Box suppression keeps a label or a cap beside its bottle; the masks show them to be one."""
    if one.label != other.label or containment(one.box, other.box) < SAME_THING_SHARE:
        return False
    first, second = one.mask(*size), other.mask(*size)
    least = min(np.count_nonzero(first), np.count_nonzero(second))
    return bool(np.count_nonzero(first & second) >= SAME_THING_SHARE * least)
