"""Snaps a detector's mask to the picture's own edges. The mask alone is too coarse for a dent."""

import cv2
import numpy as np

from cabinet.shared.domain.findings import Outline
from cabinet.shared.vision.arrays import Image, Mask
from cabinet.shared.vision.crops import (
    MASK_SIZE,
    decode_outline_mask,
    enclosing_corners,
    encode_mask,
    standing,
    warp,
)

SIZE, MARGINS = (64, 96), (19, 29)  # pixels of the rectangle, and round it
CORE, ROUNDS = 7, 2  # what survives eroding by this is held to be product, a deep dent included
# Colours cannot tell a clear bottle from what is behind it. The cut then strays, and is dropped.
LEAST_OVERLAP = 0.7


def _cut(picture: Image, product: Mask, hands: Mask) -> Mask:
    """Runs GrabCut, and keeps the parts that touch the mask."""
    labels = np.where(product, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[cv2.erode(product * (1 - hands), np.ones((CORE, CORE))) > 0] = cv2.GC_FGD
    labels[cv2.erode(hands * (1 - product), np.ones((3, 3))) > 0] = cv2.GC_BGD
    labels[[0, -1]] = labels[:, [0, -1]] = cv2.GC_BGD
    cv2.setRNGSeed(0)  # every replica must come to the same outline
    ground, thing = np.zeros((2, 1, 65))  # room for the two colour models
    cv2.grabCut(picture, labels, (0, 0, 0, 0), ground, thing, ROUNDS, cv2.GC_INIT_WITH_MASK)
    cut = cv2.morphologyEx(labels & 1, cv2.MORPH_OPEN, np.ones((3, 3)))
    parts = cv2.connectedComponents(cut)[1]
    return np.isin(parts, parts[(product & cut) > 0]).astype(np.uint8)


def refined(picture: Image, outline: Outline) -> Outline:
    """Gives the outline back as it was if the picture does not bear it out."""
    product, hands = (
        np.pad(cv2.resize(255 * decode_outline_mask(x), SIZE) // 128, [[x] for x in MARGINS[::-1]])
        for x in (outline.product_mask, outline.hand_mask)
    )
    if not product.any():
        return outline
    size, padded = np.array(picture.shape[1::-1]), product.shape[::-1]
    corners = standing(np.array(outline.corners) * size)
    # A pixel's step across, and down.
    axes = (corners[[1, 3]] - corners[0]) / np.array(SIZE)[:, None]
    origin = corners[0] - MARGINS @ axes
    around = origin + padded * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) @ axes
    cut = _cut(warp(picture, around, padded), product, hands)
    if (cut & product).sum() < LEAST_OVERLAP * (cut | product).sum():
        return outline
    corners = standing(enclosing_corners(origin + cv2.findNonZero(cut).reshape(-1, 2) @ axes))
    inside = (corners - origin) @ np.linalg.inv(axes)
    across, down = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    changed = {
        "corners": (corners / size).round(4).tolist(),
        "elongation": round(float(down / across), 3),
        "product_mask": encode_mask(warp(cut, inside, MASK_SIZE)),
        "hand_mask": encode_mask(warp(hands, inside, MASK_SIZE)),
    }
    return Outline.model_validate(outline.model_dump() | changed)
