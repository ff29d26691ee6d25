"""Each SKU as a mixture of von Mises-Fisher modes on the sphere, and the choice between SKUs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from shared.arrays import Floats
from shared.messages import Candidate, Identity

MAX_MODES = 12  # a pack's sides, old and new packaging, near and far
SAME_MODE_COSINE = 0.75  # views closer than this are one side of the pack
LOOK_ALIKE_COSINE = 0.88  # where flavours of one brand lie
LEAST_RESULTANT = 0.8  # views that scatter more than this are not merely noisy
DISSENT_COSINE = 0.2  # by which one view must prefer another SKU for the track to show two things
MOST_CANDIDATES = 5
# A cabinet's own range is taken to be this much likelier than the rest of the catalogue.
STOCKED_ODDS = 20.0
# Where a cabinet sells something that has no photos, a stranger is as likely as not, and no longer
# the one in five that the calibration assumes.
UNENROLLED_ODDS = 4.0


@dataclass(frozen=True)
class Calibration:
    """Fitted on products that the model never trained on, as an operator's will be."""

    concentration: float  # kappa, shared by all modes: five photos cannot estimate their own
    unknown_cosine: float  # a match this close is as likely to be something never enrolled
    unknown_slope: float  # how fast the log-odds of that fall as the match gets closer

    def known(self, closest: Floats | float, unknown_odds: float = 1) -> Floats:
        """The chance that it is an enrolled product at all."""
        evidence = self.unknown_slope * (closest - self.unknown_cosine)
        return np.asarray(expit(evidence - np.log(unknown_odds)))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def fit_modes(vectors: Floats) -> Floats:
    """Mean directions by spherical k-means, each seed the view farthest from the seeds so far."""
    modes = vectors[[np.argmax(vectors @ vectors.mean(axis=0))]]
    while len(modes) < MAX_MODES:
        nearest = (vectors @ modes.T).max(axis=1)
        if nearest.min() > SAME_MODE_COSINE:
            break
        modes = np.vstack([modes, vectors[nearest.argmin()]])
    for _ in range(5):
        owner = (vectors @ modes.T).argmax(axis=1)
        modes = unit(np.array([vectors[owner == mode].sum(axis=0) for mode in np.unique(owner)]))
    return modes


class Gallery:
    def __init__(self, modes: Mapping[str, Floats], calibration: Calibration) -> None:
        self.skus, self._calibration = list(modes), calibration
        self._modes = np.concatenate(list(modes.values())) if modes else np.empty((0, 0))
        self._starts = np.cumsum([0, *map(len, modes.values())])[:-1]

    def cosines(self, views: Floats) -> Floats:
        """(views, SKUs): how close each view is to each SKU's nearest mode."""
        return np.maximum.reduceat(views @ self._modes.T, self._starts, axis=1)

    def ranked(self, views: Floats) -> Floats:
        """The views' indices, those most like some enrolled product first."""
        fit = self.cosines(views).max(axis=1) if self.skus else np.zeros(len(views))
        return np.argsort(-fit, kind="stable")

    def closeness(self, views: Floats) -> Floats:
        """(SKUs,): how close the views of one product are to each SKU, taken together.

        Only the better majority counts, as a track may stray onto a sleeve for a frame. Their mean
        is put back on the sphere, which removes the noise that the views do not share.
        """
        best = views[self.ranked(views)[: len(views) // 2 + 1]]
        resultant = max(float(np.linalg.norm(best.mean(axis=0))), LEAST_RESULTANT)
        return np.asarray(self.cosines(best).mean(axis=0) / resultant)

    def look_alikes(self, sku: str) -> list[str]:
        """The other SKUs that a perfect view of this one would not clearly rule out."""
        if sku not in self.skus:
            return []
        own = np.split(self._modes, self._starts[1:])[self.skus.index(sku)]
        closest = self.cosines(own).max(axis=0)
        order = np.argsort(-closest)[: MOST_CANDIDATES + 1]
        return [
            self.skus[n] for n in order if closest[n] > LOOK_ALIKE_COSINE and self.skus[n] != sku
        ]

    def identify(self, views: Floats, stocked: Collection[str] | None = None) -> Identity:
        """Which SKU the (views, dimensions) of one product show."""
        if not self.skus:
            return Identity(sku=None, confidence=0, candidates=[])
        closeness = self.closeness(views)
        logits = self._calibration.concentration * closeness
        if stocked is not None:
            logits -= np.log(STOCKED_ODDS) * np.array([sku not in stocked for sku in self.skus])
        order = np.argsort(-logits)[:MOST_CANDIDATES]
        expected = stocked is not None and not set(stocked).issubset(self.skus)
        known = self._calibration.known(closeness[order[0]], UNENROLLED_ODDS if expected else 1)
        chances = known * softmax(logits) * (0.5 if self._disputed(views, order[0]) else 1)
        best = [Candidate(sku=self.skus[n], score=round(float(chances[n]), 4)) for n in order]
        return Identity(
            sku=best[0].sku if known > 0.5 else None, confidence=best[0].score, candidates=best
        )

    def _disputed(self, views: Floats, winner: int) -> bool:
        """Whether some view plainly shows another product, as when a track jumps between two."""
        cosines = self.cosines(views)
        closest = cosines.max(axis=1)
        plain = self._calibration.known(closest) > 0.9
        return bool((plain & (closest - cosines[:, winner] > DISSENT_COSINE)).any())
