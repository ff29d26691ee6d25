"""Turns upright crops into points on the unit sphere, seeing past the hand where it can."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from cabinet.services.recognition.gallery import Calibration, Embeddings
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE
from cabinet.shared.vision.images import GREY
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
RESTORER = "restorer"  # its folder, inside the recogniser's
BATCH = 8  # beyond this the activations fall out of the CPU's cache
GRIPPED_SHARE = 0.2  # of a product's length
FLIGHT_BLUR = (21, 7)  # pixels of a crop, across and along it
Treatment = Literal["none", "masked", "restored"]


class RecognitionCard(BaseModel):
    """What calibration adds to a recogniser's card. The restorer's card has no such fields."""

    # Each treatment of the hand, after the occlusion from which it was found to be the best.
    treatments: list[tuple[float, Treatment]]
    calibration: Calibration


def upscale_hand_mask(hands: Mask) -> Mask:
    """Turns an outline's coarse hand mask into the pixels of the crop that are to be hidden."""
    return np.asarray(cv2.resize(hands * 255, CROP_SIZE) > 40, np.uint8)


def grey_out(crop: Image, cover: Mask) -> Image:
    return cv2.copyTo(np.full_like(crop, GREY), cover, crop.copy())


class Embedder:
    def __init__(self, model: Model, restorer: Model, card: RecognitionCard) -> None:
        self.model, self._restorer = model, restorer
        self._treatments, self.calibration = card.treatments, card.calibration
        blank = np.zeros((*CROP_SIZE[::-1], 3), np.uint8)
        self.dimensions = self.embed([blank]).directions.shape[1]

    @classmethod
    def load(cls, model: Model, card: RecognitionCard | None = None) -> "Embedder":
        """Loads the restorer too. Training gives a `card` until the model's own is complete."""
        card = card or model.read_card(RecognitionCard)
        return cls(model, model.beside(RESTORER), card)

    def treat_hand(self, crop: Image, hands: Mask, treatment: Treatment | None = None) -> Image:
        """Leaves the hand in the crop, greys it out or paints it over, by how much it hides."""
        occlusion = hands.mean()
        due = (name for least, name in reversed(self._treatments) if occlusion >= least)
        treatment = treatment or next(due, "none")
        if treatment == "none" or not occlusion:
            return crop
        cover = upscale_hand_mask(hands)
        if treatment == "masked":
            return grey_out(crop, cover)
        return np.asarray(self._restorer.run({"crops": crop[None], "covers": cover[None]})[0][0])

    def embed(self, crops: Sequence[Image]) -> Embeddings:
        batches = (np.stack(crops[start : start + BATCH]) for start in range(0, len(crops), BATCH))
        outputs = zip(*(self.model.run({"crops": batch}) for batch in batches), strict=True)
        return Embeddings(*map(np.concatenate, outputs))

    def embed_enrolled(self, crop: Image) -> Floats:
        """Embeds a photo as a cabinet may see it: whole, or in flight and gripped at an end."""
        gripped = round(GRIPPED_SHARE * len(crop))
        ends = crop[gripped:], crop[:-gripped][::-1, ::-1]
        flying = [cv2.blur(cv2.resize(end, CROP_SIZE), FLIGHT_BLUR) for end in ends]
        return self.embed([crop, crop[::-1, ::-1], *flying]).directions
