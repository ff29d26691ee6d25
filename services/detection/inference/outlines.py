"""From a detection to the turned rectangle and masks that later stages work on."""

from collections.abc import Sequence

import cv2
import numpy as np

from cabinet.services.detection.inference.detector import Detection, Detector
from cabinet.services.detection.inference.geometry import area, middle
from cabinet.shared.domain.findings import Outline
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.crops import (
    MASK_SIZE,
    WHOLE_PICTURE,
    crop,
    enclosing_corners,
    encode_mask,
)
from cabinet.shared.vision.images import shrink

MASK_SIDE = 192  # pixels along the picture's longer side; the network's masks hold no more
PHOTO_LEAST_SCORE = 0.3  # a photo is known to show a product, so a fainter find will do
SURE_SCORE = 0.7
LEAST_FAINT_SHARE = 0.05  # of the picture; nobody photographs a product as a faint speck
MARGIN = 0.3  # of a photo's size, added on each side so that a tight crop looks like a thing
CROP_ASPECT = 2.3  # no camera takes a picture this narrow, so someone has cropped it
WHOLE_SHARE = 0.65  # a product that fills this much of the picture is already a crop


def corners_of(detection: Detection, aspect: float) -> Floats:
    """(4, 2) in fractions of a picture that is `aspect` times as wide as it is high."""
    side = 2 * len(detection.soft_mask)
    cells = cv2.findNonZero((cv2.resize(detection.soft_mask, (side, side)) > 0.5).astype(np.uint8))
    shares = np.array(WHOLE_PICTURE)
    if cells is not None and len(cells) > 0.15 * side**2:
        shares = cv2.convexHull(cells).reshape(-1, 2) / (side - 1)
    points = detection.box[:2] + shares * (detection.box[2:] - detection.box[:2])
    return enclosing_corners(points * (aspect, 1)) / (aspect, 1)


def outline_of(product: Detection, others: Sequence[Detection], aspect: float) -> Outline:
    size = round(MASK_SIDE * min(aspect, 1)) or 1, round(MASK_SIDE / max(aspect, 1)) or 1
    corners, covered = corners_of(product, aspect), np.zeros(size[::-1], np.uint8)
    for other in others:
        if other.label == "hand":
            covered |= other.mask(*size)
    hands = crop(covered, corners, MASK_SIZE)
    sides = np.linalg.norm((corners[[1, 3]] - corners[0]) * (aspect, 1), axis=1)
    return Outline.model_validate(
        {
            "corners": corners.round(4).tolist(),
            "elongation": round(float(sides.max() / max(sides.min(), 1e-3)), 3),
            "occlusion": round(float(hands.mean()), 3),
            "product_mask": encode_mask(crop(product.mask(*size), corners, MASK_SIZE)),
            "hand_mask": encode_mask(hands),
        }
    )


def main_product(detector: Detector, photo: Image) -> Outline:
    """The product that a photo is of: sure, large and central. Failing that, the whole picture."""
    if filling := _filling_product(detector, photo):
        return filling
    found = detector.detect(photo, PHOTO_LEAST_SCORE)
    plausible = (x for x in found if x.score >= SURE_SCORE or area(x.box) >= LEAST_FAINT_SHARE)
    products = [one for one in plausible if one.label == "product"]
    if not products or max(photo.shape[:2]) > CROP_ASPECT * min(photo.shape[:2]):
        return Outline(corners=WHOLE_PICTURE)
    return outline_of(max(products, key=_prominence), found, photo.shape[1] / photo.shape[0])


def _prominence(product: Detection) -> float:
    off_centre = np.linalg.norm(np.subtract(middle(product.box), 0.5))
    return float(product.score**2 * area(product.box) ** 0.5 * (1 - off_centre))


def _filling_product(detector: Detector, photo: Image) -> Outline | None:
    """In a tight crop the detector finds the pictures on the pack; with a margin, the pack."""
    small = shrink(photo, detector.longest_side("frames"))
    down, across = (round(MARGIN * side) for side in small.shape[:2])
    ground = np.median(small[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0).tolist()
    framed = cv2.copyMakeBorder(
        small, down, down, across, across, cv2.BORDER_CONSTANT, None, ground
    )
    found, growth = detector.detect(framed), 1 + 2 * MARGIN
    for one in found:
        if one.label == "product" and area(one.box) * growth**2 > WHOLE_SHARE:
            outline = outline_of(one, found, photo.shape[1] / photo.shape[0])
            corners = (np.array(outline.corners) * growth - MARGIN).round(4).tolist()
            return Outline.model_validate(outline.model_dump() | {"corners": corners})
    return None
