"""Turns upright crops into points on the unit sphere, seeing past the hand where it can."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field

from cabinet.services.recognition.gallery import Calibration, Embeddings
from cabinet.services.recognition.general import PROJECTION_FILE, pooled_features, project
from cabinet.services.recognition.modes import unit
from cabinet.services.recognition.probes import PROBES
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE, MASK_SIZE
from cabinet.shared.vision.images import GREY
from cabinet.shared.vision.patches import SHIPPED_FEATURES
from cabinet.shared.vision.runtime import Model, file_hash

SHIPPED_MODEL = Path(__file__).parent / "model"
RESTORER = "restorer"  # its folder, inside the recogniser's
BATCH = 8  # beyond this the activations fall out of the CPU's cache
BEST_VIEWS = 2
GRIPPED_SHARE = 0.2  # of a product's length
FLIGHT_BLUR = (21, 7)  # pixels of a crop, across and along it
Treatment = Literal["none", "masked", "restored"]


class RecognitionCard(BaseModel):
    """What calibration adds to a recogniser's card. The restorer's card has no such fields."""

    # Each treatment of the hand, after the occlusion from which it was found to be the best.
    treatments: list[tuple[float, Treatment]]
    calibration: Calibration
    general_share: float = Field(0, ge=0, lt=1)  # of a cosine, that the general features make up


def upscale_hand_mask(hands: Mask) -> Mask:
    """Turns an outline's coarse hand mask into the pixels of the crop that are to be hidden."""
    return np.asarray(cv2.resize(hands * 255, CROP_SIZE) > 40, np.uint8)


def grey_out(crop: Image, cover: Mask) -> Image:
    return cv2.copyTo(np.full_like(crop, GREY), cover, crop.copy())


class Embedder:
    def __init__(self, model: Model, card: RecognitionCard) -> None:
        self.model, self._treatments, self.calibration = model, card.treatments, card.calibration
        self._share, self.key = card.general_share, f"{model.hash} {card.general_share}"
        if self._share:
            file = model.folder / PROJECTION_FILE
            self._backbone = model.beside(SHIPPED_FEATURES)
            self._projection = np.load(file).astype(np.float32)
            self.key += f" {file_hash(file)[:12]}"
        blank = np.zeros((*CROP_SIZE[::-1], 3), np.uint8)
        self.dimensions = self.embed([blank]).directions.shape[1]
        if any(name == "restored" for _, name in self._treatments):
            self.restore(blank, np.ones(MASK_SIZE[::-1], np.uint8))  # or a visit would wait for it

    @classmethod
    def load(cls, model: Model, card: RecognitionCard | None = None) -> Embedder:
        """Reads the model's card. Training gives a `card` until the model's own is complete."""
        return cls(model, card or model.read_card(RecognitionCard))

    @cached_property
    def _restorer(self) -> Model:
        return self.model.beside(RESTORER)

    def restore(self, crop: Image, hands: Mask) -> Image:
        inputs = {"crops": crop[None], "covers": upscale_hand_mask(hands)[None]}
        return np.asarray(self._restorer.run(inputs)[0][0])

    def treat_hand(self, crop: Image, hands: Mask, treatment: Treatment | None = None) -> Image:
        """Leaves the hand in the crop, greys it out or paints it over, by how much it hides."""
        occlusion = hands.mean()
        due = (name for least, name in reversed(self._treatments) if occlusion >= least)
        treatment = treatment or next(due, "none")
        if treatment == "none" or not occlusion:
            return crop
        if treatment == "masked":
            return grey_out(crop, upscale_hand_mask(hands))
        return self.restore(crop, hands)

    def embed(self, crops: Sequence[Image], of_one_product: bool = False) -> Embeddings:
        """Joins our embedding to the general features.

        Those cost twice as much, so views `of_one_product` all take the mean of their best few.
        """
        batches = (np.stack(crops[start : start + BATCH]) for start in range(0, len(crops), BATCH))
        outputs = zip(*(self.model.run({"crops": batch}) for batch in batches), strict=True)
        ours, fidelity = map(np.concatenate, outputs)
        if not self._share:
            return Embeddings(ours, fidelity)
        shown = [crops[n] for n in np.argsort(-fidelity)[:BEST_VIEWS]] if of_one_product else crops
        general = project(pooled_features(self._backbone, shown), self._projection)
        if of_one_product:
            general = np.tile(unit(general.mean(axis=0)), (len(crops), 1))
        joined = np.hstack([(1 - self._share) ** 0.5 * ours, self._share**0.5 * general])
        return Embeddings(joined, fidelity)

    def embed_enrolled(self, crop: Image) -> Floats:
        """Embeds a photo whole, and in flight and gripped at an end, and last as each probe."""
        gripped = round(GRIPPED_SHARE * len(crop))
        ends = crop[gripped:], crop[:-gripped][::-1, ::-1]
        flying = [cv2.blur(cv2.resize(end, CROP_SIZE), FLIGHT_BLUR) for end in ends]
        probes = [spoil(crop) for spoil in PROBES.values()]
        return self.embed([crop, crop[::-1, ::-1], *flying, *probes]).directions
