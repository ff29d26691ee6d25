"""Reads the pictures of undamaged products that the damage model learns from."""

from pathlib import Path

import cv2
import numpy as np

from cabinet.specimens import read_specimens
from services.behavior.damage import Shown
from services.detection.detector import Detector
from services.recognition.evaluation import by_name
from shared.crops import Specimen, crop
from shared.images import image_files, read_image


def shown(specimen: Specimen) -> Shown:
    image = specimen.image
    mask = image[..., 3] // 128 if image.shape[2] == 4 else specimen.mask
    mask = np.ones(image.shape[:2], np.uint8) if mask is None else mask
    upright = cv2.cvtColor(crop(image, specimen.corners), cv2.COLOR_BGRA2BGR)
    return Shown(upright, crop(mask, specimen.corners))


def read_normals(source: Path, detector: Detector) -> list[list[Shown]]:
    """MVTec's layout is one product on a fixed rig; anything else is read as for recognition."""
    if (source / "train/good").is_dir():
        return [[Shown.whole(read_image(path)) for path in image_files(source / "train/good")]]
    products = by_name(read_specimens(source, "train", detector))
    return [[shown(one) for one in found] for found in products.values()]
