"""A taught set of shapes: which class an outline is, and how far it departs from that class."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, field_validator

from cabinet.services.inspection.deviation import Deviation, deviation
from cabinet.services.inspection.signals import POINTS, centred, describe
from cabinet.services.inspection.silhouettes import Silhouette
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
SHIPPED_SET = "packs"
LEAST_CONFIDENCE = 0.5
# A card holds these as one string, or each number would take a line of its own.
Numbers = Annotated[list[float], BeforeValidator(lambda text: str(text).split())]


class ShapeClass(BaseModel):
    limit: float  # the deviation, in radii, beyond which an outline is not of this class
    outlines: Numbers  # known ones, each as `pack_outline` writes it
    ideal: Numbers  # the class's mean features, which stage 1 learns to give

    @field_validator("outlines")
    @classmethod
    def _check_outlines(cls, numbers: list[float]) -> list[float]:
        if not numbers or len(numbers) % (2 * POINTS):
            raise ValueError(f"must be one or more outlines of {POINTS} points")
        return numbers


class ShapeCard(BaseModel):
    classes: dict[str, ShapeClass]  # in the order of the network's outputs


@dataclass(frozen=True)
class Verdict:
    chances: dict[str, float]  # best first
    deviation: Deviation
    limit: float  # the deviation beyond which it is not of the likeliest class after all

    @property
    def likeliest(self) -> str:
        return next(iter(self.chances))

    @property
    def name(self) -> str | None:
        sure = self.chances[self.likeliest] >= LEAST_CONFIDENCE
        return self.likeliest if sure and self.deviation.score <= self.limit else None


def features(silhouette: Silhouette) -> Floats:
    return np.concatenate(list(describe(silhouette).values())).astype(np.float32)


def pack_outline(outline: Floats) -> list[int]:
    """Flattens an outline for a card: in thousandths of the radius, x and y in turn."""
    return list(np.round(np.c_[outline.real, outline.imag].ravel() * 1000).astype(int).tolist())


class ShapeSet:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.card = model.read_card(ShapeCard)
        self.classes = list(self.card.classes)
        self._limits = [one.limit for one in self.card.classes.values()]
        self._outlines = [
            np.reshape(one.outlines, (-1, POINTS, 2)) @ np.array([1, 1j]) / 1000
            for one in self.card.classes.values()
        ]

    def classify(self, silhouette: Silhouette) -> Verdict:
        chances = self.model.run({"features": features(silhouette)[None]})[0][0]
        order = np.argsort(-chances)
        ranked = {self.classes[n]: round(float(chances[n]), 4) for n in order[:5]}
        departure = deviation(centred(silhouette)[0], self._outlines[order[0]])
        return Verdict(ranked, departure, self._limits[order[0]])
