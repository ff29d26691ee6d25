"""Reads the pictures of undamaged products that the damage model learns from."""

from pathlib import Path

import cv2
import numpy as np

from cabinet.datasets.labelled_crops import read_labelled_crops
from cabinet.services.behavior.damage import HELD_SIZE, MaskedCrop
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.recognition.evaluation import group_by_name
from cabinet.shared.vision.crops import LabelledCrop, crop
from cabinet.shared.vision.images import image_files, read_image


def to_masked_crop(sample: LabelledCrop) -> MaskedCrop:
    image = sample.image
    mask = image[..., 3] // 128 if image.shape[2] == 4 else sample.mask
    mask = np.ones(image.shape[:2], np.uint8) if mask is None else mask
    upright = cv2.cvtColor(crop(image, sample.corners, HELD_SIZE), cv2.COLOR_BGRA2BGR)
    return MaskedCrop(upright, crop(mask, sample.corners, HELD_SIZE))


def read_normals(source: Path, detector: Detector) -> list[list[MaskedCrop]]:
    """MVTec's layout is one product on a fixed rig; anything else is read as for recognition."""
    if (source / "train/good").is_dir():
        return [[MaskedCrop.whole(read_image(path)) for path in image_files(source / "train/good")]]
    products = group_by_name(read_labelled_crops(source, "train", detector))
    return [[to_masked_crop(one) for one in found] for found in products.values()]
