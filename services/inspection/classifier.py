"""A taught set of shapes: which class an outline is, and how far it departs from that class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cabinet.services.inspection.deviation import Deviation, deviation
from cabinet.services.inspection.signals import POINTS, centred, describe
from cabinet.services.inspection.silhouettes import Silhouette
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
SHIPPED_SET = "packs"
LEAST_CONFIDENCE = 0.5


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
        self.classes: list[str] = list(model.card["classes"])
        self._limits = [float(one["limit"]) for one in model.card["classes"].values()]
        self._outlines = [
            np.array(one["outlines"].split(), float).reshape(-1, POINTS, 2)
            @ np.array([1, 1j])
            / 1000
            for one in model.card["classes"].values()
        ]

    def classify(self, silhouette: Silhouette) -> Verdict:
        chances = self.model.run({"features": features(silhouette)[None]})[0][0]
        order = np.argsort(-chances)
        ranked = {self.classes[n]: round(float(chances[n]), 4) for n in order[:5]}
        departure = deviation(centred(silhouette)[0], self._outlines[order[0]])
        return Verdict(ranked, departure, self._limits[order[0]])
