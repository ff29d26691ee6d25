"""The choice between enrolled SKUs, and whether a product is one of them at all."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from cabinet.services.recognition.modes import Modes, compute_offsets, fit_whitening, unit
from cabinet.services.recognition.probes import PROBES
from cabinet.services.recognition.sift import PrintMatch
from cabinet.shared.domain.findings import Candidate, Identity
from cabinet.shared.vision.arrays import Floats

LOOK_ALIKE_COSINE = 0.85  # where flavours of one brand lie
LEAST_RESULTANT = 0.8  # views that scatter more than this are not merely noisy
DISSENT_COSINE = 0.2  # by which one view must prefer another SKU for the track to show two things
USUAL_FIDELITY = 0.8
# A SKU's unknown cosine moves by this share of how much nearer than usual its rival comes. It is
# set, not fitted: in a small calibration set, a sibling that is enrolled cannot be the stranger.
RIVAL_WEIGHT = 0.2
USUAL_RIVALRY, LEAST_RIVALRY = 0.45, 0.2  # strangers come this close to a SKU that is alone
# It also follows how near the SKU's own probes come, and rises with the log of its photos' number.
PROBE_WEIGHT, USUAL_PROBE_COSINE, PHOTOS_WEIGHT = 1.1, 0.78, 0.042
MOST_CANDIDATES = 5
CLOSE_CHANCE = 0.01  # a runner-up this likely is reranked
# A cabinet's own range is taken to be this much likelier than the rest of the catalogue.
STOCKED_ODDS = 20.0
# The calibration takes three in ten for strangers. Out of a cabinet, it is taken to be one in
# seven, or as likely as not if it sells something that has no photos.
ENROLLED_ODDS, UNENROLLED_ODDS = 0.4, 2.5
# A large gallery is first searched along its main axes alone, and the best modes then in full.
LARGE_GALLERY, SKETCH_AXES, SHORTLIST = 2000, 48, 200
Reranker = Callable[[Sequence[str]], PrintMatch]


class Embeddings(NamedTuple):
    """The embeddings of several views of one product."""

    directions: Floats  # (views, dimensions)
    fidelity: Floats  # the cosine that each is expected to have with a good photo of its product


class Match(NamedTuple):
    skus: Floats  # indices into the gallery's SKUs
    cosines: Floats  # (views, skus)
    closeness: Floats  # (skus,): of the views taken together
    likeness: Floats  # the same after whitening, which tells look-alikes apart better
    fidelity: float
    ranked: Floats  # the views' indices, best first


@dataclass(frozen=True)
class Calibration:
    """Turns cosines into chances. It is fitted on products that the model never trained on."""

    concentration: float  # kappa of a usual mode, for a view of the usual fidelity
    unknown_cosine: float  # a match this close is as likely to be something never enrolled
    unknown_slope: float  # how fast the log-odds of that fall as the match gets closer
    allowance: float = 0  # by how much a poorer view lowers that cosine, for each of fidelity
    softening: float = 0  # the power of the fidelity that the concentration grows with

    def enrolled_chance(
        self, closest: Floats | float, fidelity: Floats | float, odds: float = 1
    ) -> Floats:
        """Gives the chance that it is enrolled at all, if strangers are `odds` times commoner."""
        line = self.unknown_cosine + self.allowance * (fidelity - USUAL_FIDELITY)
        return np.asarray(expit(self.unknown_slope * (closest - line) - np.log(odds)))

    def kappa(self, fidelity: Floats | float) -> Floats:
        return np.asarray(self.concentration * (fidelity / USUAL_FIDELITY) ** self.softening)


class Gallery:
    def __init__(self, modes: Mapping[str, Modes], calibration: Calibration) -> None:
        self.skus, self._calibration = list(modes), calibration
        self._places = {sku: place for place, sku in enumerate(modes)}
        if not modes:
            return
        parts = map(np.concatenate, zip(*modes.values(), strict=True))
        self._modes, self._tightness, variations, self._probes = parts
        self._probed = np.repeat(np.arange(len(modes)), [len(x.probes) for x in modes.values()])
        self._shifts = dict[int, float]()
        self._whitening = fit_whitening(variations)
        self._whitened = unit(self._modes @ self._whitening)
        self._offsets = compute_offsets(self._tightness, calibration.concentration)
        self._owners = np.repeat(np.arange(len(modes)), [len(one[0]) for one in modes.values()])
        if len(self._modes) > LARGE_GALLERY:
            self._axes = np.linalg.eigh(self._modes.T @ self._modes)[1][:, -SKETCH_AXES:].copy()
            self._sketch = unit(self._modes @ self._axes)

    def __contains__(self, sku: str) -> bool:
        return sku in self._places

    def _shortlist(self, views: Floats, stocked: Collection[str]) -> Floats | slice:
        if len(self._modes) <= LARGE_GALLERY:
            return slice(None)
        rough = self._sketch @ (views.mean(axis=0) @ self._axes)
        sample = np.sort(rough[:: len(rough) // 1000])
        wanted = rough >= sample[-1 - SHORTLIST * len(sample) // len(rough)]
        if 0 < len(stocked) <= SHORTLIST:
            wanted |= np.isin(self._owners, [self._places.get(sku, -1) for sku in stocked])
        return np.flatnonzero(wanted)

    def match(self, embeddings: Embeddings, stocked: Collection[str] = ()) -> Match:
        """Scores each SKU. A view counts by its concentration, and the worst third not at all.

        A track may stray onto a sleeve for a frame. The views' mean is put back on the sphere,
        which removes the noise that they do not share.
        """
        views, rows = embeddings.directions, self._shortlist(embeddings.directions, stocked)
        skus, starts = np.unique(self._owners[rows], return_index=True)

        def best_of_each(cosines: Floats) -> Floats:
            each = cosines * self._tightness[rows] + self._offsets[rows]
            return np.asarray(np.maximum.reduceat(each, starts, axis=-1))

        cosines = best_of_each(views @ self._modes[rows].T)
        ranked = np.argsort(-cosines.max(axis=1), kind="stable")
        best = ranked[: len(views) - len(views) // 3]
        fidelity = embeddings.fidelity[best].clip(0.05, 0.9)
        weights = fidelity / (1 - fidelity**2)
        weights /= weights.sum()
        mean = (weights @ views[best]).astype(np.float32)
        resultant = max(float(np.linalg.norm(mean)), LEAST_RESULTANT)
        pooled = min(float(weights @ embeddings.fidelity[best]) / resultant, 1)
        likeness = best_of_each(self._whitened[rows] @ unit(mean @ self._whitening))
        return Match(skus, cosines, weights @ cosines[best] / resultant, likeness, pooled, ranked)

    def probes_of(self, sku: str) -> Floats:
        return np.asarray(self._probes[self._probed == self._places[sku]])

    def range_shift(self, place: int) -> float:
        """Says how much closer than usual a match to that SKU must be, in this gallery.

        The probes of its nearest rival show how close a sibling that was never enrolled may come,
        and its own how close a true view does.
        """
        if place not in self._shifts:
            counts = np.bincount(self._probed, minlength=len(self.skus))
            closest = (self._probes @ self._modes[self._owners == place].T).max(axis=1)
            means = np.bincount(self._probed, closest, len(counts)) / counts.clip(1)
            rivalry = np.delete(means, place).max(initial=LEAST_RIVALRY)
            self._shifts[place] = bool(counts[place]) * (
                RIVAL_WEIGHT * (rivalry - USUAL_RIVALRY)
                + PROBE_WEIGHT * (means[place] - USUAL_PROBE_COSINE)
                + PHOTOS_WEIGHT * np.log(max(counts[place] / len(PROBES), 1))
            )
        return self._shifts[place]

    def find_look_alikes(self, sku: str) -> list[str]:
        """Lists the other SKUs that a perfect view of this one would not clearly rule out."""
        if sku not in self._places:
            return []
        own = self._owners == self._places[sku]
        closest = np.where(own, 0, (self._modes @ self._modes[own].T).max(axis=1))
        alike = np.flatnonzero(closest > LOOK_ALIKE_COSINE)
        places = dict.fromkeys(self._owners[alike[np.argsort(-closest[alike])]])
        return [self.skus[place] for place in places][:MOST_CANDIDATES]

    def identify(
        self,
        embeddings: Embeddings,
        stocked: Collection[str] = (),
        rerank: Reranker | None = None,
    ) -> tuple[Identity, Floats]:
        """Names the SKU that the views show, and ranks the views, best first."""
        if not self.skus:
            return Identity(sku=None, confidence=0, candidates=[]), np.arange(len(embeddings[0]))
        match, calibration = self.match(embeddings, stocked), self._calibration
        names = [self.skus[place] for place in match.skus.tolist()]
        logits = calibration.kappa(match.fidelity) * match.likeness
        if stocked:
            logits -= np.log(STOCKED_ODDS) * np.array([name not in stocked for name in names])
        close = np.argsort(-logits)[:3]
        close = close[softmax(logits)[close] > CLOSE_CHANCE]
        by_print = np.zeros(len(names))
        if rerank and len(close) > 1:
            log_odds, by_print[close] = rerank([names[n] for n in close])
            logits[close] += log_odds - log_odds.min()
        order = np.argsort(-logits)[:MOST_CANDIDATES]
        odds = ENROLLED_ODDS if all(sku in self._places for sku in stocked) else UNENROLLED_ODDS
        shift = self.range_shift(int(match.skus[order[0]]))
        odds = (odds if stocked else 1) / np.exp(by_print[order[0]])
        known = calibration.enrolled_chance(match.closeness[order[0]] - shift, match.fidelity, odds)
        chances = known * softmax(logits) * (0.5 if self._is_disputed(match, order[0]) else 1)
        best = [Candidate(sku=names[n], score=round(float(chances[n]), 4)) for n in order]
        sku = best[0].sku if known > 0.5 else None
        return Identity(sku=sku, confidence=best[0].score, candidates=best), match.ranked

    def _is_disputed(self, match: Match, winner: int) -> bool:
        """Tells whether a view plainly shows another product, as when a track jumps between two."""
        closest = match.cosines.max(axis=1)
        plain = self._calibration.enrolled_chance(closest, USUAL_FIDELITY) > 0.9
        return bool((plain & (closest - match.cosines[:, winner] > DISSENT_COSINE)).any())
