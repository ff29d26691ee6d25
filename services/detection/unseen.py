"""Notices a hand that crosses the shelf's edge with a product that the detector missed."""

from collections.abc import Sequence

from cabinet.services.detection.crossings import (
    COAST_MS,
    NEAR_MS,
    PLAIN_SCORE,
    Passage,
    crossings_of,
)
from cabinet.services.detection.inference.geometry import Region
from cabinet.services.detection.linking import Path, link, velocity
from cabinet.services.detection.loads import carries_more
from cabinet.services.detection.looks import Look
from cabinet.services.detection.scenery import Scenery
from cabinet.shared.domain.contract import Reason, ReasonCode
from cabinet.shared.domain.findings import Crossing

FORGOTTEN_MS = 2500
HEADING_SIZES = 0.25
EDGE = 0.03  # of the frame
HandCrossings = Sequence[tuple[Path, Crossing]]


def unseen_movements(
    looks: Sequence[Look],
    passages: Sequence[Passage],
    shelf: Region,
    camera: str,
    scenery: Scenery,
) -> list[Reason]:
    """`looks` are the camera's clear ones, in order."""
    hands = [
        (path, crossing)
        for path in link(looks, "hand")
        for crossing in crossings_of(path, shelf, looks[0].t_ms, looks[-1].t_ms)
    ]
    takes = _unseen_takes(hands, passages, shelf, camera, scenery)
    return takes or _unseen_returns(hands, passages, shelf, camera)


def _unseen_takes(
    hands: HandCrossings, passages: Sequence[Passage], shelf: Region, camera: str, scenery: Scenery
) -> list[Reason]:
    for path, crossing in hands:
        if crossing.type == "take" and carries_more(path, crossing.t_ms, passages, shelf, scenery):
            message = (
                f'camera "{camera}" saw a hand leave the shelf at {crossing.t_ms / 1000:.1f} s '
                "with something in which no product could be made out"
            )
            return [Reason(code=ReasonCode.UNSEEN_ITEM, message=message)]
    return []


def _unseen_returns(
    hands: HandCrossings, passages: Sequence[Passage], shelf: Region, camera: str
) -> list[Reason]:
    """A product that is lost in plain view, just before its hand goes back in, may be returned."""
    taken = [c.t_ms for one in passages for c in one.crossings if c.type == "take"]
    returned = [c.t_ms for one in passages for c in one.crossings if c.type == "return"]
    out = [
        one.path
        for one in passages
        if one.suspicion == "held" or (one.crossings and one.crossings[-1].type == "take")
        if max(spot.thing.score for spot in one.path) >= PLAIN_SCORE
    ]
    reaches = [crossing.t_ms for _, crossing in hands if crossing.type == "return"]
    # The hand may be missed too, so a product lost on its way to the shelf is a reach by itself.
    heading_in = (x for x in out if _inwards(x, shelf) > HEADING_SIZES or _is_at_shelf(x, shelf))
    reaches += [path[-1].t_ms + 1 for path in heading_in]
    for now in sorted(reaches):
        lately = [path for path in out if 0 < now - path[-1].t_ms < FORGOTTEN_MS]
        if (
            sum(t < now for t in taken) > sum(t < now for t in returned)
            and all(abs(now - t) > NEAR_MS for t in returned)
            and lately
            and not _was_leaving(max(lately, key=lambda path: path[-1].t_ms), shelf)
        ):
            message = (
                f'camera "{camera}" lost sight of a product in a hand, '
                f"which may have put it back at {now / 1000:.1f} s"
            )
            return [Reason(code=ReasonCode.UNSEEN_ITEM, message=message)]
    return []


def _inwards(path: Path, shelf: Region) -> float:
    """How far towards the shelf it was about to go, in its own sizes."""
    last = path[-1]
    ahead = last.centre + velocity(path) * COAST_MS
    return (shelf.depth(ahead) - shelf.depth(last.centre)) / last.size


def _was_leaving(path: Path, shelf: Region) -> bool:
    x1, y1, x2, y2 = path[-1].thing.box
    going = min(x1, y1, 1 - x2, 1 - y2) < EDGE or _inwards(path, shelf) < -HEADING_SIZES
    return going and not _is_at_shelf(path, shelf)


def _is_at_shelf(path: Path, shelf: Region) -> bool:
    """Whether it ends back at the edge, too faintly to have been counted as a return."""
    depths = [shelf.depth(spot.centre) / spot.size for spot in path]
    return depths[-1] > max(-HEADING_SIZES, min(depths) + 2 * HEADING_SIZES)
