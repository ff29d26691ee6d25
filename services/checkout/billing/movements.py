"""From every camera's legs to the things that may have crossed the shelf's edge, each once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, zip_longest

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, logit

from cabinet.shared.domain.contract import Direction
from cabinet.shared.domain.findings import Leg, Track

# Two cameras see one leg this far apart: their shelf edges differ, and their clocks still may.
SAME_MOMENT_MS = 800
SUREST = 1 - 1e-4  # of any one reading
LISTED_CHANCE = 0.1
POOR_VIEW_SHARE = 0.3  # of one camera's "unknown", taken to be a poor view of what another names


@dataclass(frozen=True)
class Movement:
    """One thing that may have crossed on one leg."""

    type: Direction
    t_ms: int
    camera: str
    chance: float
    skus: (
        dict[str, float] | None
    )  # the rest of 1 is a product never enrolled; None if it was not seen
    disputed: bool = False  # between cameras
    surer_sku: str | None = None  # that of a surer track on its leg, which it may be a piece of
    skew_ms: int = 0  # of its camera's clock

    @property
    def stranger(self) -> float:
        return max(1 - sum((self.skus or {}).values()), 1 - SUREST)


@dataclass(frozen=True)
class FilmedReach:
    """One reach, as all the cameras that saw it tell it."""

    cameras: tuple[str, ...]
    enters_ms: int
    leaves_ms: int
    movements: list[Movement]
    hand_seen: bool
    skew_ms: int

    @property
    def times(self) -> tuple[int, int]:
        """Gives its two ends, on the clock that all cameras share."""
        return self.enters_ms - self.skew_ms, self.leaves_ms - self.skew_ms

    @property
    def is_plausible(self) -> bool:
        """False for a reflection or a shadow. It then lowers the confidence, but is not listed."""
        return self.hand_seen or any(one.chance >= LISTED_CHANCE for one in self.movements)


def movements_of(leg: Leg, tracks: Sequence[Track]) -> list[Movement]:
    """Lists a leg's tracks, and last whatever it carried unseen."""
    own, on_leg = (
        [tracks[n] for n in leg.tracks],
        partial(Movement, leg.type, leg.t_ms, leg.camera, skew_ms=leg.skew_ms),
    )
    surest = max(own, key=lambda one: one.chance, default=None)
    named = surest.identity.sku if surest and surest.identity else None
    seen = (
        on_leg(
            one.chance,
            {x.sku: x.score for x in one.identity.candidates} if one.identity else {},
            surer_sku=None if one is surest else named,
        )
        for one in own
    )
    return [*seen, on_leg(leg.unseen, None)]


def filmed_reaches(legs: Sequence[Leg], tracks: Sequence[Track]) -> list[FilmedReach]:
    """Gives the reaches in order, joining those that several cameras saw."""
    reaches = list[FilmedReach]()
    filmed = sorted((x for x in legs if x.reach is not None), key=lambda x: (x.camera, x.reach))
    for camera, its_legs in groupby(filmed, lambda leg: leg.camera):
        own = []
        for _, group in groupby(its_legs, lambda leg: leg.reach):
            its = list(group)
            movements = [one for leg in its for one in movements_of(leg, tracks)]
            times = [one.t_ms for one in movements]
            own.append(
                FilmedReach(
                    (camera,),
                    min(times),
                    max(times),
                    movements,
                    any(x.hand_seen for x in its),
                    its[0].skew_ms,
                )
            )
        reaches = _joined(reaches, own)
    return sorted(reaches, key=lambda reach: reach.times[0])


def _joined(known: Sequence[FilmedReach], new: Sequence[FilmedReach]) -> list[FilmedReach]:
    apart = np.array(
        [[np.abs(np.subtract(a.times, b.times)).max() for b in new] for a in known]
    ).reshape(len(known), len(new))
    # Both hands may reach at once, and then only their goods tell which is which.
    alike = [
        [sum(_agreement(x, y) for x in a.movements for y in b.movements) for b in new]
        for a in known
    ]
    costs = np.where(
        apart > SAME_MOMENT_MS, 2, apart / SAME_MOMENT_MS - np.reshape(alike, apart.shape)
    )
    pairs = {a: b for a, b in zip(*linear_sum_assignment(costs), strict=True) if costs[a, b] < 2}
    return [
        *(_both(one, new[pairs[n]]) if n in pairs else one for n, one in enumerate(known)),
        *(one for n, one in enumerate(new) if n not in pairs.values()),
    ]


def _agreement(one: Movement, other: Movement) -> float:
    """Gives the chance that both crossed the same way, and are the same SKU."""
    same = sum(score * (other.skus or {}).get(sku, 0) for sku, score in (one.skus or {}).items())
    return (one.type == other.type) * one.chance * other.chance * same


def _both(one: FilmedReach, other: FilmedReach) -> FilmedReach:
    movements = [
        movement
        for way in ("return", "take")
        for movement in _paired(
            *([x for x in view.movements if x.type == way] for view in (one, other))
        )
    ]
    return replace(
        one,
        cameras=one.cameras + other.cameras,
        movements=movements,
        hand_seen=one.hand_seen or other.hand_seen,
    )


def _paired(ours: Sequence[Movement], theirs: Sequence[Movement]) -> Iterator[Movement]:
    """Pairs two cameras' tracks. What one lacks, it can only have carried past unseen."""
    if not ours or not theirs:
        yield from (*ours, *theirs)
        return
    seen = [[x for x in side if x.skus is not None] for side in (ours, theirs)]
    unseen = [
        max((x for x in side if x.skus is None), key=lambda x: x.chance) for side in (ours, theirs)
    ]
    merits = [[_agreement(x, y) + x.chance * y.chance for y in seen[1]] for x in seen[0]]
    matched = linear_sum_assignment(np.reshape(merits, tuple(map(len, seen))), maximize=True)
    ordered = [
        [side[n] for n in (*paired, *sorted(set(range(len(side))) - set(paired)))]
        for side, paired in zip(seen, matched, strict=True)
    ]
    for mine, yours in (*zip_longest(*ordered), unseen):
        yield _fused(mine or unseen[0], yours or unseen[1])


def _fused(one: Movement, other: Movement) -> Movement:
    """Multiplies two cameras' odds, as of independent witnesses."""
    chance = float(expit(logit(np.clip([one.chance, other.chance], 1 - SUREST, SUREST)).sum()))
    disputed = one.disputed or (one.chance >= 0.5) != (other.chance >= 0.5)
    one, other = sorted((one, other), key=lambda x: (x.skus is None, x.stranger))
    skus = one.skus
    if one.skus is not None and other.skus is not None:
        spares = [POOR_VIEW_SHARE * x.stranger for x in (one, other)]
        skus = {
            sku: (one.skus.get(sku, 0) + spares[0]) * (other.skus.get(sku, 0) + spares[1])
            for sku in {**one.skus, **other.skus}
        }
        # A faint track says little of which product the other camera saw.
        trust = min(one.chance, other.chance) / max(one.chance, other.chance)
        surer = max(one, other, key=lambda x: x.chance).skus or {}
        total = sum(skus.values()) + one.stranger * other.stranger
        skus = {sku: trust * x / total + (1 - trust) * surer.get(sku, 0) for sku, x in skus.items()}
        disputed = disputed or _agreement(one, other) < one.stranger * other.stranger + 0.1
    return replace(one, chance=chance, skus=skus, disputed=disputed)
