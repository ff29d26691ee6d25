"""Joins one camera's product detections into paths. Lengths here are in frame heights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from cabinet.services.detection.inference.geometry import area, gap, middle, overlap
from cabinet.services.detection.looks import FIRM_SCORE, Look, Thing
from cabinet.shared.domain.findings import Box
from cabinet.shared.vision.arrays import Floats

LOST_MS = 500  # a moving product unseen for longer is not expected back
VELOCITY_MS = 120  # the span that a speed is measured over; shorter, and box jitter rules it
RESTING_MS = 400
SAME_PLACE_OVERLAP = 0.55
FRAME_MS = 40  # a product moves up to its own size in this time
FARTHEST_SIZES = 2.5
TINT_LEVELS = 110  # a colour difference that costs as much as the farthest jump
TOUCH_SIZES = 0.2  # a hand this close, in product sizes, may be holding it
NO_MATCH = 1e3


def stretched(box: Box, aspect: float) -> Box:
    return box[0] * aspect, box[1], box[2] * aspect, box[3]


@dataclass(frozen=True)
class Spot:
    """One product in one frame."""

    look: Look
    thing: Thing

    @property
    def t_ms(self) -> int:
        return self.look.t_ms

    @cached_property
    def box(self) -> Box:
        return stretched(self.thing.box, self.look.aspect)

    @cached_property
    def centre(self) -> Floats:
        return np.array(middle(self.box))

    @cached_property
    def size(self) -> float:
        return math.sqrt(max(area(self.box), 1e-6))

    @cached_property
    def in_hand(self) -> bool:
        hands = (stretched(hand.box, self.look.aspect) for hand in self.look.hands)
        return any(gap(self.box, hand) <= TOUCH_SIZES * self.size for hand in hands)


Path = list[Spot]  # in time order


def velocity(path: Sequence[Spot]) -> Floats:
    """At the path's last spot, in frame heights a millisecond. Reverse it for the first spot's."""
    last = path[-1]
    earlier = next((s for s in reversed(path) if abs(last.t_ms - s.t_ms) >= VELOCITY_MS), path[0])
    return np.asarray((last.centre - earlier.centre) / max(abs(last.t_ms - earlier.t_ms), 1))


def is_resting(path: Sequence[Spot]) -> bool:
    """Whether it had been standing still when last seen."""
    last = path[-1]
    for spot in reversed(path):
        if overlap(spot.box, last.box) < SAME_PLACE_OVERLAP:
            return False
        if abs(last.t_ms - spot.t_ms) >= RESTING_MS:
            return True
    return False


def travel(path: Sequence[Spot]) -> float:
    """How far it ranged, in its own sizes."""
    span = np.ptp([spot.centre for spot in path], axis=0)
    return float(np.linalg.norm(span) / np.median([spot.size for spot in path]))


def link(looks: Sequence[Look], label: str = "product") -> list[Path]:
    paths: list[Path] = []
    live: list[Path] = []
    for look in looks:
        live = [path for path in live if look.t_ms - path[-1].t_ms <= LOST_MS or is_resting(path)]
        spots = [Spot(look, thing) for thing in look.things if thing.label == label]
        firm = [spot for spot in spots if spot.thing.score >= FIRM_SCORE]
        faint = [spot for spot in spots if spot.thing.score < FIRM_SCORE]
        fresh = [[spot] for spot in _extend(live, firm)]
        _extend([path for path in live if path[-1].look is not look], faint)
        paths += fresh
        live += fresh
    return paths


def _extend(paths: list[Path], spots: list[Spot]) -> list[Spot]:
    """Gives each path its best spot, and returns the spots that none could take."""
    if not paths or not spots:
        return spots
    costs = np.array([_costs(path, spots) for path in paths])
    # Leaving a spot unmatched must cost little more than a poor match, or a whole row of
    # look-alikes would each shift one place along to make room for it.
    rows, columns = linear_sum_assignment(np.minimum(costs, 1.5))
    taken = set()
    for row, column in zip(rows, columns, strict=True):
        if costs[row, column] < 1.5:
            paths[row].append(spots[column])
            taken.add(column)
    return [spot for column, spot in enumerate(spots) if column not in taken]


def _costs(path: Path, spots: Sequence[Spot]) -> list[float]:
    last = path[-1]
    elapsed = spots[0].t_ms - last.t_ms
    # A product that stood still and untouched can be hidden, but can turn up nowhere else.
    anchored = elapsed > LOST_MS or (
        is_resting(path) and not last.in_hand and elapsed > 3 * FRAME_MS
    )
    expected = last.centre + velocity(path) * min(elapsed, 2 * VELOCITY_MS)
    reach = min(0.5 + elapsed / FRAME_MS, FARTHEST_SIZES)
    costs = []
    for spot in spots:
        size = max(last.size, spot.size)
        miss = min(
            np.hypot(*(spot.centre - expected)), 0.3 * size + np.hypot(*(spot.centre - last.centre))
        )
        shared = overlap(spot.box, last.box)
        if shared < 0.3 if anchored else miss > reach * size:
            costs.append(NO_MATCH)
            continue
        recoloured = np.abs(np.subtract(spot.thing.tint, last.thing.tint)).mean() / TINT_LEVELS
        resized = abs(np.log(spot.size / last.size))
        stale = 0.2 * min(elapsed / LOST_MS, 1)
        costs.append(
            miss / size / FARTHEST_SIZES + recoloured + 0.5 * resized + 0.2 * (1 - shared) + stale
        )
    return costs
