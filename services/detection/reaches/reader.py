"""Reads a leg's cues as chances: that each product was carried, and that an unseen one was."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from cabinet.services.detection.reaches.cues import Cues, LegCues
from cabinet.shared.domain.contract import Value
from cabinet.shared.domain.findings import Track
from cabinet.shared.vision.arrays import Floats

PLAINLY_EMPTY = -3.0  # log-odds of a load
DOUBTFUL = 0.04  # a leg that is this likely to be miscounted gets a second look
SUREST = 1 - 1e-3  # of one look


class Reading(NamedTuple):
    """What one look at a leg says that the hand carried."""

    tracks: list[Track]
    chances: Floats  # of each track, and last of one more thing that no track shows

    @property
    def is_doubtful(self) -> bool:
        return bool(np.minimum(self.chances, 1 - self.chances).sum() > DOUBTFUL)

    @property
    def is_empty(self) -> bool:
        return bool(self.chances.sum() <= DOUBTFUL)

    def pooled_with(self, other: Reading) -> Reading:
        """Averages two looks' log-odds, rank by rank, onto the tracks of the one that saw more.

        By rank, because what is a track in one look may be an unseen thing in the other.
        """
        fuller, rest = sorted((self, other), key=lambda one: -one.chances[:-1].sum())
        ranks = np.argsort(-fuller.chances, kind="stable")
        padded = np.sort(np.r_[rest.chances, np.zeros(len(ranks))])[::-1]
        both = np.array([fuller.chances[ranks], padded[: len(ranks)]])
        # Seeing nothing does not overrule seeing a thing: it only halves that thing's chance.
        mean = np.maximum(expit(logit(both.clip(max=SUREST)).mean(axis=0)), both.mean(axis=0))
        return Reading(fuller.tracks, mean[np.argsort(ranks)])


class Scorer(Value):
    """Logistic regression on named cues."""

    weights: dict[str, float]
    bias: float

    def chances(self, rows: Sequence[Cues]) -> Floats:
        values = as_table(rows, list(self.weights))
        return np.asarray(expit(values @ list(self.weights.values()) + self.bias))


class LegReader(Value):
    carried: Scorer
    unseen: Scorer  # fitted on simulated legs, which have every way that goods can hide in a hand
    # Fitted on real legs, where the detector misses more: the chance that a hand in which nothing
    # was found held something all the same.
    missed: Scorer | None

    def read(self, leg: LegCues, streak: Cues) -> Reading:
        carried = self.carried.chances(carried_cues(leg, streak))
        cues = unseen_cues(leg, streak, carried)
        missed = cues["bare"] * self.missed.chances([cues])[0] if self.missed else 0
        return Reading(leg.tracks, np.r_[carried, max(self.unseen.chances([cues])[0], missed)])


class ReachCard(Value):
    reader: LegReader


def as_table(rows: Sequence[Cues], names: Sequence[str]) -> Floats:
    return np.array([[row[name] for name in names] for row in rows]).reshape(-1, len(names))


def carried_cues(leg: LegCues, streak: Cues) -> list[Cues]:
    """Adds the products of cues that count for more together than apart."""
    return [
        {
            **one,
            **streak,
            "crossed": one["seen"] * max(one["travel"], 0) * max(one["outside"], 0),
            "rival_holds_more": one["rival"] * one["holds_more"],
        }
        for one in leg.products
    ]


def unseen_cues(leg: LegCues, streak: Cues, carried: Floats) -> Cues:
    """An empty hand needs evidence too: that it was plainly seen, and seen to hold nothing."""
    first, second, *_ = sorted([*carried.tolist(), 0, 0], reverse=True)
    bare, hand = 1 - first, leg.hand
    found = leg.products[int(carried.argmax())] if leg.products else defaultdict[str, float](float)
    # A hand on a product that stays inside is full, and hides nothing.
    explained = max((min(3 * x["in_hand"], 1) * expit(x["third"]) for x in leg.products), default=0)
    return {
        "bare": bare,
        "hand_seen": bare * hand["seen"],
        "stock_seen": bare
        * max((x["seen"] * (1 - x["from_tip"]) for x in leg.products), default=0),
        "bare_holds": bare * (hand["holds"] + explained * (PLAINLY_EMPTY - hand["holds"])),
        **{f"bare_{name}": bare * value for name, value in streak.items()},
        "more_than_found": (first - second) * hand["holds_more"],
        "flared": (first - second) * streak["flare"],
        "found_with_more": (first - second) * found["holds_more"],
        "found_typical": (first - second) * found["typical"],
        "found_convex": (first - second) * found["convex"],
        "second_found": second,
    }
