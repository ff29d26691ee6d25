"""Where a path crosses the shelf's edge, and whether that can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from cabinet.services.detection.inference.geometry import Region, containment, gap
from cabinet.services.detection.linking import Path, Spot, is_resting, travel, velocity
from cabinet.services.detection.looks import FIRM_SCORE
from cabinet.services.detection.scenery import Scenery
from cabinet.shared.domain.contract import Reason, ReasonCode
from cabinet.shared.domain.findings import Crossing

HYSTERESIS_SIZES = 0.12  # how far past the edge a product must go to have changed sides
LEAST_SPEED = 0.001  # its own sizes a millisecond; slower, and it is heading nowhere
COAST_MS = 120  # how far a lost product is taken to have gone on
LEAST_TRAVEL = 0.3  # sizes; a box that only flickers moves less
SURE_SCORE = 0.7
PLAIN_SCORE = 0.8
CERTAIN_SCORE = 0.9
WAVER_MS = 400  # too short to put one thing down and pick up another
SURE_SPOTS = 3
PIECE_SIZES = 0.6
NEAR_MS = 1000  # what happened this close to a crossing is evidence about it
TOGETHER_MS = 500  # one hand cannot make two trips in this time


@dataclass
class Passage:
    """A stretch of a path over which it must be one and the same product."""

    path: Path
    crossings: list[Crossing] = field(default_factory=list)
    suspicion: Literal["held", "faint"] | None = None

    def near_crossings(self) -> list[Spot]:
        times = [crossing.t_ms for crossing in self.crossings]
        return [spot for spot in self.path if any(abs(spot.t_ms - t) <= NEAR_MS for t in times)]


def crossings_of(path: Path, shelf: Region, first_ms: int, last_ms: int) -> list[Crossing]:
    """`first_ms` and `last_ms` bound what the camera saw; a path that reaches one was not lost."""
    sure = [spot for spot in path if spot.thing.score >= SURE_SCORE]
    path = sure if len(sure) >= SURE_SPOTS else path  # a faint box strays onto the hand or a shadow
    if len(path) < 2 or travel(path) < LEAST_TRAVEL:
        return []
    sides = [(path[0].t_ms, shelf.depth(path[0].centre) >= 0)]
    for spot in path:
        depth = shelf.depth(spot.centre)
        if abs(depth) > HYSTERESIS_SIZES * spot.size:
            sides.append((spot.t_ms, depth > 0))
    if path[0].t_ms > first_ms and (came_from := _beyond(path[::-1], shelf)) is not None:
        sides.insert(0, (path[0].t_ms, came_from))
    if path[-1].t_ms < last_ms and (went_to := _beyond(path, shelf)) is not None:
        sides.append((path[-1].t_ms, went_to))
    crossings = list[Crossing]()
    for (_, was_inside), (t_ms, inside) in pairwise(sides):
        if was_inside and not inside and crossings and t_ms - crossings[-1].t_ms <= WAVER_MS:
            crossings.pop()
        elif inside != was_inside:
            crossings.append(Crossing(type="return" if inside else "take", t_ms=t_ms))
    return crossings


def _beyond(path: Sequence[Spot], shelf: Region) -> bool | None:
    """Whether a product lost on the move went on into the shelf. None if it was not moving.

    Products are lost just where it matters: blurred, cut by the frame's edge, or with the shelf
    out of view altogether.
    """
    last, heading = path[-1], velocity(path)
    speed = float(np.linalg.norm(heading))
    if speed < LEAST_SPEED * last.size:
        return None
    direction = heading / speed
    extent = np.abs(direction) @ np.subtract(last.box[2:], last.box[:2])
    ahead = last.centre + direction * max(speed * COAST_MS, 0.6 * extent)
    # A shelf drawn only up to the frame's edge goes on beyond it.
    in_view = np.clip(ahead, 1e-3, (last.look.aspect - 1e-3, 1 - 1e-3))
    return max(shelf.depth(ahead), shelf.depth(in_view)) >= 0


def split_at_turns(path: Path, crossings: Sequence[Crossing]) -> list[Passage]:
    """A hand may turn back with another thing than it came with, so each way is judged apart."""
    passages = [Passage(path)]
    for crossing in crossings:
        current = passages[-1]
        if current.crossings:
            turn = (current.crossings[-1].t_ms + crossing.t_ms) / 2
            before = [spot for spot in current.path if spot.t_ms <= turn]
            after = current.path[len(before) :]
            if before and after:
                current.path = before
                passages.append(Passage(after))
        passages[-1].crossings.append(crossing)
    return passages


def judge(
    paths: Sequence[Path], shelf: Region, span: tuple[int, int], camera: str, scenery: Scenery
) -> tuple[list[Passage], list[Reason]]:
    """The passages worth recognising, and the movements that need a person."""
    crossed, loose = list[Passage](), list[Path]()
    for path in paths:
        crossings = crossings_of(path, shelf, *span)
        if not crossings and not _is_held_outside(path, shelf):
            continue
        spots = Passage(path, crossings).near_crossings() or path
        if not _is_plain(spots, CERTAIN_SCORE) and scenery.includes(path, spots):
            continue
        if crossings:
            crossed += split_at_turns(path, crossings)
        else:
            loose.append(path)
    counted, suspects, unclear = list[Passage](), list[Passage](), list[int]()
    for passage in sorted(
        crossed, key=lambda one: -sum(s.thing.score for s in one.near_crossings())
    ):
        rivals = [other for other in counted if _together(passage, other)]
        echo = any(not _times_beside(passage, rival) for rival in rivals)
        if echo or _is_piece(passage.path, counted):
            continue
        spots = passage.near_crossings()
        sharp, carried = _is_sharp(spots), _is_carried(spots)
        best = max((spot.thing.score for spot in spots), default=0)
        lasting = sum(spot.thing.score >= FIRM_SCORE for spot in spots) >= SURE_SPOTS
        taken = any(crossing.type == "take" for crossing in passage.crossings)
        lone = (taken or best >= SURE_SCORE) and not rivals
        # One frame of two boxes may be one product changing tracks; more, and there are two.
        beside = [_times_beside(passage, rival) >= 2 for rival in rivals]
        doubtful = (sharp and best >= PLAIN_SCORE) or (
            carried and (sharp or lasting or lone or any(beside))
        )
        if sharp and carried and best >= PLAIN_SCORE and all(beside):
            counted.append(passage)
        elif doubtful and _may_cost(passage, crossed):
            unclear.append(passage.crossings[0].t_ms)
            if carried and all(beside):  # likelier than not, so the reviewer starts with it
                counted.append(passage)
        elif (sharp or carried) and _may_cost(passage, crossed):
            suspects.append(Passage(passage.path, suspicion="faint"))
    times = [crossing.t_ms for passage in counted for crossing in passage.crossings]
    for path in loose:
        if _is_piece(path, counted) or _is_first_reach(path, shelf, crossed):
            continue
        suspects.append(Passage(path, suspicion="held"))
        for end in (path[0], path[-1]):
            at_edge = shelf.depth(end.centre) > -end.size
            if at_edge and _is_sharp(path) and all(abs(end.t_ms - t) > NEAR_MS for t in times):
                unclear.append(end.t_ms)
    reasons = [
        Reason(
            code=ReasonCode.UNCLEAR_MOVEMENT,
            message=f'camera "{camera}" saw something at the edge of the shelf at '
            f"{t_ms / 1000:.1f} s, but not well enough to count it",
        )
        for t_ms in sorted(unclear)[:1]
    ]
    return counted + suspects, reasons


def _may_cost(passage: Passage, crossed: Sequence[Passage]) -> bool:
    """What goes in before anything has come out cannot change the bill."""
    last_ms = passage.crossings[-1].t_ms
    return any(c.type == "take" and c.t_ms <= last_ms for one in crossed for c in one.crossings)


def _is_first_reach(path: Path, shelf: Region, crossed: Sequence[Passage]) -> bool:
    """What only comes nearer, before anything has come out, is a cuff or the shopper's own."""
    nearer = shelf.depth(path[-1].centre) - shelf.depth(path[0].centre)
    arrival = Passage(path, [Crossing(type="return", t_ms=path[-1].t_ms)])
    return nearer > 0 and not _is_plain(path) and not _may_cost(arrival, crossed)


def _is_piece(path: Path, counted: Sequence[Passage]) -> bool:
    """Fingers cut a cap or a corner off from its product, and it is then found by itself."""
    wholes = [spot for passage in counted for spot in passage.path]
    beside = sum(
        any(
            whole.look is spot.look
            and spot.size < PIECE_SIZES * whole.size
            and gap(spot.box, whole.box) < spot.size / 4
            for whole in wholes
        )
        for spot in path
    )
    return beside >= 0.7 * len(path) and not _is_plain(path)


def _is_sharp(spots: Sequence[Spot]) -> bool:
    return len(spots) >= SURE_SPOTS and sum(s.thing.score >= SURE_SCORE for s in spots) >= 2


def _is_plain(spots: Sequence[Spot], score: float = PLAIN_SCORE) -> bool:
    """Too clearly a product to be a reflection, so it is the hand that was missed."""
    return sum(spot.thing.score >= score for spot in spots) >= SURE_SPOTS


def _is_carried(spots: Sequence[Spot]) -> bool:
    """Stock mirrored in the swinging door moves too, but no hand goes with it."""
    return sum(spot.in_hand for spot in spots) >= 2


def _is_held_outside(path: Path, shelf: Region) -> bool:
    outside = [spot for spot in path if shelf.depth(spot.centre) < 0]
    moved = travel(path) >= LEAST_TRAVEL or not is_resting(path)
    held = _is_carried(outside) or any(s.in_hand and s.thing.score >= SURE_SCORE for s in outside)
    return len(outside) > len(path) / 2 and held and moved


def _together(one: Passage, other: Passage) -> bool:
    """Whether all of one's crossings go the same way as the other's, at one time and place."""

    def spot_at(passage: Passage, t_ms: int) -> Spot:
        return min(passage.path, key=lambda spot: abs(spot.t_ms - t_ms))

    def matches(mine: Crossing, theirs: Crossing) -> bool:
        if mine.type != theirs.type or abs(mine.t_ms - theirs.t_ms) > TOGETHER_MS:
            return False
        here, there = spot_at(one, mine.t_ms), spot_at(other, mine.t_ms)
        return gap(here.box, there.box) <= max(here.size, there.size)

    return all(any(matches(mine, theirs) for theirs in other.crossings) for mine in one.crossings)


def _times_beside(one: Passage, other: Passage) -> int:
    """Two products in one hand are seen side by side. If these never are, they are one."""
    theirs = {spot.look.seq: spot for spot in other.path}
    pairs = [(spot, theirs[spot.look.seq]) for spot in one.path if spot.look.seq in theirs]
    return sum(containment(mine.box, their.box) <= 0.8 for mine, their in pairs)
