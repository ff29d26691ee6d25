"""From where the edge scan shows an arm, to reaches and the tips at which their legs are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import cv2
import numpy as np
from scipy import ndimage

from cabinet.services.detection.reaches.edge import SPACING, Edge
from cabinet.shared.domain.contract import Direction
from cabinet.shared.vision.arrays import Floats, Image

ARM_CHANCE = 0.4  # of a cell
SURE_CHANCE, SURE_MS = 0.9, 500
LEAST_STRENGTH = 0.6
LEAST_CELLS = 6
SLACK_ROWS, SLACK_SHARE = 4, 0.3  # by which a shadow may outlast its arm
SWING_POINTS = 3
BRANCH_MS = 350  # a fork that is shorter than this is a thumb and fingers, not a second arm
TIP_MS = 200
COVERED_LEVELS = 30
STILL_MS, STILL_LEVELS = 800, 14  # a live arm changes some slope by this much in this time
# A leg's first crop, in shorter sides of the frame: this many times the arm's width or the tip's.
ARM_WIDTHS, TIP_WIDTHS = 4.2, 2.2
SIDES = 0.27 * 1.3 ** np.arange(6)  # few, so that a leg read early is known again at the end


@dataclass(frozen=True)
class Tip:
    """Where and when a streak begins or ends."""

    type: Direction  # "return" where the hand goes in, and "take" where it comes out
    row: int
    point: tuple[float, float]
    side: float  # of the square to crop
    heading: tuple[float, float]  # from the edge towards where the hand is in view
    on_border: bool
    flare: float  # the tip's width over the arm's; goods make it wide


@dataclass(frozen=True)
class Streak:
    first: int  # rows
    last: int
    strength: float  # the chance of an arm, in its surest cells
    area: int  # cells
    tips: list[Tip]

    def goes_with(self, other: Streak) -> bool:
        """Says whether it lasts only while a larger one does, as a reflection or a shadow would."""
        slack = max(SLACK_ROWS, SLACK_SHARE * (self.last - self.first))
        inside = other.first - slack <= self.first and self.last <= other.last + slack
        return inside and self.area < other.area


def without_still(chances: Floats, scan: Image, usual: Floats, frame_ms: float) -> list[Floats]:
    """Clears the stretches in which nothing stirs: stock on the edge, or the place that it left.

    Joined to a reach, such a stretch would move a tip to where no hand is. An arm may keep as
    still, but it also covers the scan's outermost line, on its way to the shoulder. It takes and
    gives the chances of each network.
    """
    rows = 2 * max(round(STILL_MS / frame_ms / 2), 1) + 1
    # Slopes along the edge, because a shadow or a change of light is smooth.
    slopes = np.roll(scan[:, :, :2], 1, axis=1).astype(np.int16) - np.roll(
        scan[:, :, :2], -1, axis=1
    )
    window = np.ones((rows, 1))
    swing = cv2.morphologyEx(slopes.reshape(len(scan), -1), cv2.MORPH_GRADIENT, window)
    # The least of any window round it.
    swing = cv2.erode(swing, window).reshape(*scan.shape[:2], -1)
    outer, empty = scan[:, :, -1].astype(np.int16), usual[None, :, -1].astype(np.int16)
    # An emptied place has its sides in the background, and an arm has them in the frame.
    ours, theirs = (
        _most(np.abs(np.roll(x, 1, axis=1) - np.roll(x, -1, axis=1))) for x in (outer, empty)
    )
    signs = (
        covered_outside(scan, usual),
        ours - theirs >= STILL_LEVELS,
        _most(swing) >= STILL_LEVELS,
    )

    def stirring(marks: Floats) -> Floats:
        wide = cv2.dilate(np.asarray(marks > ARM_CHANCE, np.uint8), np.ones((1, 3)))
        runs, count = ndimage.label(wide, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
        covered, sharp, swings = (np.bincount(runs[x], minlength=count + 1) > 0 for x in signs)
        return np.asarray(marks * (covered & sharp | swings)[runs])

    return list(map(stirring, chances))


def covered_outside(scan: Image, usual: Floats) -> Floats:
    """Marks where the outermost line differs from the background. Stock does not reach so far."""
    return _most(np.abs(scan[:, :, -1] - usual[:, -1].astype(np.int16))) >= COVERED_LEVELS


def _most(values: Floats) -> Floats:
    """Gives the maximum along a short last axis, on which `max` is slow."""
    return reduce(np.maximum, np.moveaxis(values, -1, 0))


def _patches(marked: Floats) -> tuple[Floats, int]:
    """Numbers the groups of marked cells that one arm may have left, with the cells round them."""
    near = cv2.dilate(np.asarray(marked, np.uint8), np.ones((3, 2 * SWING_POINTS + 1)))
    patches, count = ndimage.label(near, np.ones((3, 3)))
    return patches, count


def without_doors(chances: Floats, doorless: Floats) -> Floats:
    """Clears each patch in no part of which the network that knows doors sees an arm."""
    marked = chances > ARM_CHANCE
    patches, count = _patches(marked)
    agreed = np.bincount(patches[marked & (doorless > ARM_CHANCE)], minlength=count + 1)
    return np.asarray(chances * (agreed >= LEAST_CELLS)[patches])


def bridged(chances: Floats, other: Floats) -> Floats:
    """Fills the gaps in a streak through which the other network goes on seeing the arm.

    The streak's ends stay where they were.
    """
    either, filled = np.maximum(chances, other), chances.copy()
    patches, _ = _patches(either > ARM_CHANCE)
    for number, box in enumerate(ndimage.find_objects(patches), 1):
        patch = patches[box] == number
        seen = (patch & (chances[box] > ARM_CHANCE)).any(axis=1)
        between = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
        lost = patch & ndimage.binary_dilation(between & ~seen)[:, None]
        filled[box][lost] = either[box][lost]
    return filled


def surely_seen(chances: Floats, covered: Floats, frame_ms: float) -> Floats:
    """Keeps the patches that are sure for some time, in `covered` cells: not an emptied place."""
    patches, count = _patches(chances > ARM_CHANCE)
    rows, points = np.nonzero((chances > SURE_CHANCE) & covered)
    sure_rows = np.unique(np.c_[patches[rows, points], rows], axis=0)
    lasting = np.bincount(sure_rows[:, 0], minlength=count + 1) * frame_ms >= SURE_MS
    return np.asarray(chances * lasting[patches])


def find_streaks(chances: Floats, edge: Edge, frame_ms: float) -> list[Streak]:
    """Takes the (rows, points) chances of an arm, and gives the streaks in order."""
    # The outline is closed, so it is cut where least happens.
    order = np.roll(
        np.arange(len(edge.points)),
        -ndimage.uniform_filter1d(chances.sum(0), 9, mode="wrap").argmin(),
    )
    chances = chances[:, order]
    edge = Edge(edge.points[order], edge.normals[order], edge.on_border[order], edge.size)
    arms: Floats = np.pad(chances > ARM_CHANCE, 2).astype(np.uint8)
    arms = cv2.morphologyEx(arms, cv2.MORPH_CLOSE, np.ones((3, 3)))[2:-2, 2:-2]
    inner = list(_streaks(arms * ~edge.on_border, chances, edge, frame_ms))
    # At the frame's border, it is the same arm going deeper, unless none has crossed the edge.
    strays = [
        one
        for one in _streaks(arms * edge.on_border, chances, edge, frame_ms)
        if not any(x.first <= one.last and one.first <= x.last for x in inner)
    ]
    return sorted(inner + strays, key=lambda one: one.first)


def _streaks(arms: Floats, chances: Floats, edge: Edge, frame_ms: float) -> Iterator[Streak]:
    # An arm that swings sideways may not overlap itself from one frame to the next.
    labels, _ = ndimage.label(cv2.dilate(arms, np.ones((1, 2 * SWING_POINTS + 1))), np.ones((3, 3)))
    for number, (rows, _) in enumerate(ndimage.find_objects(labels), 1):
        mask = (labels[rows] == number) & (arms[rows] > 0)
        if mask.sum() < LEAST_CELLS:
            continue
        entries = _tips(mask, "return", range(rows.start, rows.stop), edge, frame_ms)
        exits = _tips(mask[::-1], "take", range(rows.start, rows.stop)[::-1], edge, frame_ms)
        strength = float(np.sort(chances[rows][mask])[-LEAST_CELLS:].mean())
        if strength >= LEAST_STRENGTH:
            yield Streak(rows.start, rows.stop - 1, strength, int(mask.sum()), entries + exits)


def _tips(
    mask: Floats, type_: Direction, rows: Sequence[int], edge: Edge, frame_ms: float
) -> list[Tip]:
    """Finds where a streak's branches begin. Two arms that touch make one streak with two."""
    branch, span = max(round(BRANCH_MS / frame_ms), 3), max(round(TIP_MS / frame_ms), 2)
    arm = np.median(mask.sum(axis=1)) * SPACING
    covered, mask = mask, ndimage.binary_dilation(mask, np.ones((1, 2 * SWING_POINTS + 1)))
    reached = ndimage.binary_dilation(np.r_[mask[:1] & False, mask[:-1]], np.ones((1, 3)))
    # From the whole streak, since a tip may lie round a corner of the region.
    heading = covered.sum(axis=0) @ (edge.normals * np.where(edge.on_border, -1, 1)[:, None])
    dx, dy = np.round(heading / max(np.abs(heading).max(), 1e-9)).tolist()
    tips = list[Tip]()
    for row in np.flatnonzero((mask & ~reached).any(axis=1)).tolist():
        runs, count = ndimage.label(mask[row])
        for run in (runs == n for n in range(1, count + 1)):
            if (run & reached[row]).any():
                continue
            since = max(row - 1, 0)
            parts, _ = ndimage.label(mask[since : row + branch], np.ones((3, 3)))
            own = parts == parts[row - since][run][0]
            if row and own[0].any():  # it soon joins an older branch
                continue
            columns = np.flatnonzero(
                (own & covered[since : row + branch])[: row - since + span].any(axis=0)
            )
            tips.append(_tip(type_, rows[row], columns, float(arm), (dx, dy), edge))
    return _merged(tips, branch)


def _tip(
    type_: Direction,
    row: int,
    columns: Floats,
    arm: float,
    heading: tuple[float, float],
    edge: Edge,
) -> Tip:
    middle, width = (
        columns[len(columns) // 2],
        float(np.linalg.norm(np.ptp(edge.points[columns], axis=0))),
    )
    side = SIDES[np.abs(np.log(SIDES / max(ARM_WIDTHS * arm, TIP_WIDTHS * width, 1e-3))).argmin()]
    grain = side / 6
    x, y = (np.round(edge.points[middle] / grain) * grain).round(3).tolist()
    return Tip(
        type_,
        row,
        (x, y),
        round(float(side), 3),
        heading,
        bool(edge.on_border[middle]),
        (width + SPACING) / (arm + SPACING),
    )


def _merged(tips: Sequence[Tip], rows: int) -> list[Tip]:
    """Joins the tips that one crop would show together."""
    kept = list[Tip]()
    for tip in tips:
        for index, other in enumerate(kept):
            apart = float(np.linalg.norm(np.subtract(tip.point, other.point)))
            if abs(tip.row - other.row) <= rows and apart <= other.side / 3:
                x, y = np.mean([tip.point, other.point], axis=0).round(3).tolist()
                kept[index] = replace(other, point=(x, y), side=max(tip.side, other.side))
                break
        else:
            kept.append(tip)
    return kept
