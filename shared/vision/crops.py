"""Cutting a product out of a picture, turned so that its long side is upright."""

from dataclasses import dataclass

import cv2
import numpy as np
from faster_coco_eval.core import mask as coco_mask

from cabinet.shared.vision.arrays import Floats, Image, Mask

CROP_SIZE = (128, 192)  # width, height; every product is stretched to it
MASK_SIZE = (32, 48)  # of the masks kept over a crop
WHOLE_PICTURE = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))


@dataclass(frozen=True)
class LabelledCrop:
    """A picture of one named product."""

    name: str
    image: Image
    corners: Floats  # (4, 2), in fractions of the image
    mask: Mask | None = None
    hands: str = ""  # as an outline has them


def enclosing_corners(points: Floats) -> Floats:
    """Finds the tightest turned rectangle round (n, 2) pixel positions."""
    return cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32)))


def standing(corners: Floats) -> Floats:
    """Orders a rectangle's pixel corners clockwise from its top left; the top is a short side."""
    across, down = corners[1] - corners[0], corners[3] - corners[0]
    if across[0] * down[1] < across[1] * down[0]:
        corners = corners[::-1]
    if np.linalg.norm(corners[1] - corners[0]) > np.linalg.norm(corners[2] - corners[1]):
        corners = np.roll(corners, 1, axis=0)
    return np.roll(corners, 2, axis=0) if corners[0, 1] > corners[3, 1] else corners


def warp(picture: Image, corners: Floats, size: tuple[int, int] = CROP_SIZE) -> Image:
    """Stretches the parallelogram with those pixel corners to `size`."""
    width, height = size
    while np.linalg.norm(corners[3] - corners[0]) > 2 * height:  # warping alone would alias
        picture, corners = cv2.pyrDown(picture), corners / 2
    target = np.array([(0, 0), (width, 0), (0, height)], np.float32)
    matrix = cv2.getAffineTransform(target, corners[[0, 1, 3]].astype(np.float32))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def crop(picture: Image, corners: object, size: tuple[int, int] = CROP_SIZE) -> Image:
    """Cuts out, upright, a rectangle whose corners are in fractions of the picture."""
    return warp(picture, standing(np.asarray(corners) * picture.shape[1::-1]), size)


def natural_size(picture: Image, corners: object, height: int = 240) -> tuple[int, int]:
    """Chooses a size for `crop` that keeps the product's proportions, for showing to people."""
    upright = standing(np.asarray(corners) * picture.shape[1::-1])
    across, down = np.linalg.norm(upright[[1, 3]] - upright[0], axis=1)
    return max(1, round(height * across / max(down, 1))), height


def encode_mask(mask: Mask) -> str:
    """Encodes the mask as COCO's compressed run-length counts."""
    return str(coco_mask.encode(np.asfortranarray(mask))["counts"].decode())


def decode_outline_mask(counts: str) -> Mask:
    if not counts:
        return np.zeros(MASK_SIZE[::-1], np.uint8)
    return np.ascontiguousarray(coco_mask.decode({"size": MASK_SIZE[::-1], "counts": counts}))
