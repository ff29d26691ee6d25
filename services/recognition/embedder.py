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
        """The ways that a cabinet may see one photo: either end up, and sharp or small and soft."""
        soft = cv2.resize(cv2.pyrDown(cv2.pyrDown(crop)), CROP_SIZE)
        return self.embed([crop, crop[::-1, ::-1], soft, soft[::-1, ::-1]])
