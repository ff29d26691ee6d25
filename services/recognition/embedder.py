"""Turns upright crops into points on the unit sphere."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from services.recognition.gallery import Calibration
from shared.arrays import Floats, Image
from shared.crops import CROP_SIZE
from shared.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
BATCH = 8  # beyond this the activations fall out of the CPU's cache
GRIPPED_SHARE = 0.2  # of a product's length
FLIGHT_BLUR = (21, 7)  # pixels of a crop, across and along it


class Embedder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.dimensions = self.embed([np.zeros((*CROP_SIZE[::-1], 3), np.uint8)]).shape[1]

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.model.card["calibration"])

    def embed(self, crops: Sequence[Image]) -> Floats:
        """(crops, dimensions), each row of length 1."""
        batches = (np.stack(crops[start : start + BATCH]) for start in range(0, len(crops), BATCH))
        return np.concatenate([self.model.run({"crops": batch})[0] for batch in batches])

    def embed_enrolled(self, crop: Image) -> Floats:
        """The ways that a cabinet may see one photo: whole, or in flight and gripped at an end."""
        gripped = round(GRIPPED_SHARE * len(crop))
        ends = crop[gripped:], crop[:-gripped][::-1, ::-1]
        flying = [cv2.blur(cv2.resize(end, CROP_SIZE), FLIGHT_BLUR) for end in ends]
        return self.embed([crop, crop[::-1, ::-1], *flying])
