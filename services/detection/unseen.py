"""Notices a hand that crosses the shelf's edge with a product that the detector missed."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from services.detection.crossings import (
    COAST_MS,
    NEAR_MS,
    PLAIN_SCORE,
    TOGETHER_MS,
    Passage,
    crossings_of,
)
from services.detection.geometry import Region, gap
from services.detection.linking import Path, Spot, link, velocity
from services.detection.looks import Look
from shared.arrays import Image
from shared.contract import Reason, ReasonCode
from shared.messages import Crossing

FORGOTTEN_MS = 2500
HEADING_SIZES = 0.25
EDGE = 0.03  # of the frame
HEIGHT = 90  # pixels, at which frames are compared
CHANGED_LEVELS = 26
SPOTS, LEAST_SPOTS = 3, 2
REFERENCES_MS = (-1600, -900, 500, 1100)  # from the crossing; what differs from all is passing by
AROUND_SIZES, ARM_SIZES = 1.5, 0.55  # of the hand: how far to look, and the arm's half width
LEAST_SHARE = 0.55  # of the hand's own area; blur and shadow at its rim come to less
Pictures = Callable[[Look], Image | None]
HandCrossings = Sequence[tuple[Path, Crossing]]


def unseen_movements(
    looks: Sequence[Look],
    passages: Sequence[Passage],
    shelf: Region,
    camera: str,
    picture: Pictures,
) -> list[Reason]:
    """`looks` are the camera's clear ones, in order."""
    hands = [
        (path, crossing)
        for path in link(looks, "hand")
        for crossing in crossings_of(path, shelf, looks[0].t_ms, looks[-1].t_ms)
    ]
    takes = _unseen_takes(looks, hands, passages, camera, picture)
    return takes or _unseen_returns(hands, passages, shelf, camera)


def _unseen_takes(
    looks: Sequence[Look],
    hands: HandCrossings,
    passages: Sequence[Passage],
    camera: str,
    picture: Pictures,
) -> list[Reason]:
    return [
        Reason(
            code=ReasonCode.UNSEEN_ITEM,
            message=f'camera "{camera}" saw a hand leave the shelf at {t_ms / 1000:.1f} s with '
            "something in which no product could be made out",
        )
        for t_ms, share in _extras(looks, hands, passages, picture)
        if share > LEAST_SHARE
    ][:1]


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
    reaches += [path[-1].t_ms + 1 for path in out if _inwards(path, shelf) > HEADING_SIZES]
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
    return min(x1, y1, 1 - x2, 1 - y2) < EDGE or _inwards(path, shelf) < -HEADING_SIZES


def _extras(
    looks: Sequence[Look], hands: HandCrossings, passages: Sequence[Passage], picture: Pictures
) -> Iterator[tuple[int, float]]:
    """For each hand that left with no product: when, and how much else went with it."""
    for path, crossing in hands:
        after = [s for s in path if 0 <= s.t_ms - crossing.t_ms <= TOGETHER_MS]
        if crossing.type != "take" or len(after) < LEAST_SPOTS or _laden(after, passages):
            continue
        times = (crossing.t_ms + offset for offset in REFERENCES_MS)
        nearest = (min(looks, key=lambda look: abs(look.t_ms - t)) for t in times)
        others = (look for look in nearest if not after[0].t_ms <= look.t_ms <= after[-1].t_ms)
        references = [_small(one) for one in map(picture, others) if one is not None]
        shares = [_extra(after, spot, references, picture) for spot in after[:SPOTS]]
        yield crossing.t_ms, sorted(shares)[-LEAST_SPOTS]


def _laden(hand: Path, passages: Sequence[Passage]) -> bool:
    """Whether a counted product went with it."""
    places = {spot.look.seq: spot for spot in hand}
    return any(
        spot.look.seq in places and gap(spot.box, places[spot.look.seq].box) < spot.size / 2
        for passage in passages
        if any(crossing.type == "take" for crossing in passage.crossings)
        for spot in passage.near_crossings()
    )


def _small(image: Image) -> Image:
    size = round(HEIGHT * image.shape[1] / image.shape[0]), HEIGHT
    return cv2.blur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (2, 2))


def _extra(path: Path, hand: Spot, references: Sequence[Image], picture: Pictures) -> float:
    image = picture(hand.look)
    if image is None:
        return 0
    image = _small(image)
    alike = [one for one in references if one.shape == image.shape]
    if not alike:
        return 0
    gains = (np.median((image[::3, ::3] + 8.0) / (one[::3, ::3] + 8.0)) for one in alike)
    differences = [
        np.abs(image - one * gain).max(axis=2) for one, gain in zip(alike, gains, strict=True)
    ]
    hands = [one.detection().mask(*image.shape[1::-1]) for one in hand.look.hands]
    own = hand.thing.detection().mask(*image.shape[1::-1])
    # The arm leads the way out, so what lies ahead of the hand is taken to be arm.
    heading = velocity(path[:SPOTS])
    heading = heading / max(float(np.linalg.norm(heading)), 1e-9)
    offsets = (np.indices(own.shape)[::-1].transpose(1, 2, 0) / HEIGHT - hand.centre) / hand.size
    ahead, aside = offsets @ heading, np.abs(offsets @ (heading[::-1] * (1, -1)))
    watched = (np.hypot(ahead, aside) < AROUND_SIZES) & (
        (ahead < 0) | (aside > ARM_SIZES + ahead / 2)
    )
    rim = cv2.dilate(np.maximum.reduce(hands), np.ones((3, 3)))
    moving = ((np.min(differences, axis=0) > CHANGED_LEVELS) & watched & (rim == 0)).astype(
        np.uint8
    )
    _, parts = cv2.connectedComponents(cv2.morphologyEx(moving, cv2.MORPH_OPEN, np.ones((4, 4))))
    touching = np.unique(parts[cv2.dilate(own, np.ones((9, 9))) > 0])
    largest = max((np.count_nonzero(parts == part) for part in touching if part), default=0)
    return float(largest / max(own.sum(), 0.4 * (hand.size * HEIGHT) ** 2))
