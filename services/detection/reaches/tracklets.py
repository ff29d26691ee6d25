"""Joins a leg's detections into tracklets, and picks the views that show each product best."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from scipy.optimize import linear_sum_assignment

from cabinet.services.detection.inference.geometry import area, gap, intersection
from cabinet.services.detection.inference.outlines import outline_of
from cabinet.services.detection.reaches.following import LegPoint
from cabinet.shared.domain.findings import Track, TrackPoint, View
from cabinet.shared.vision.arrays import Floats

# Each of these differences between two detections costs as much as leaving them unjoined.
FARTHEST_SIZES, COLOUR_LEVELS, SIZE_RATIO, MOTION_RATIO = 4.0, 130, 12, 30
MOST_VIEWS = 5
STANDING_SCORE, STANDING_SIZE_RATIO = 0.9, 1.35
WORTHWHILE_SHARE = 0.4  # of the best view's quality; a worse one adds more noise than evidence
SHARP_SPEED = 2  # its own sizes a second; slower, and its outline is not smeared

Tracklet = list[LegPoint]  # from the innermost to the outermost


def link(points: Sequence[LegPoint]) -> list[Tracklet]:
    """Joins detections of one label, step by step, by the Hungarian method."""
    tracklets = list[Tracklet]()
    for _, group in groupby(sorted(points, key=lambda one: one.step), lambda one: one.step):
        found = list(group)
        costs = np.array([[_cost(old, new) for new in found] for old in tracklets])
        costs = costs.reshape(-1, len(found))
        joined = set()
        for row, column in zip(*linear_sum_assignment(costs.clip(max=1)), strict=True):
            if costs[row, column] < 1:
                tracklets[row].append(found[column])
                joined.add(column)
        tracklets += [[one] for column, one in enumerate(found) if column not in joined]
    return tracklets


def _cost(tracklet: Tracklet, new: LegPoint) -> float:
    last, before = tracklet[-1], tracklet[max(len(tracklet) - 2, 0)]
    frames, earlier = abs(new.frame.seq - last.frame.seq), abs(last.frame.seq - before.frame.seq)
    ahead = last.centre + (last.centre - before.centre) * frames / max(earlier, 1)
    miss = min(np.linalg.norm(new.centre - place) for place in (last.centre, ahead))
    return float(
        miss / max(last.size, new.size) / FARTHEST_SIZES
        + np.abs(new.colour - last.colour).mean() / COLOUR_LEVELS
        + abs(np.log(new.size / last.size)) / np.log(SIZE_RATIO)
        + abs(np.log((new.motion + 4) / (last.motion + 4))) / np.log(MOTION_RATIO)
        + 0.15 * (2 - new.score - max(one.score for one in tracklet))
    )


def as_track(
    tracklet: Tracklet,
    hands: Sequence[LegPoint],
    resting: Sequence[LegPoint],
    camera: str,
    size: Floats,
) -> Track:
    """Makes a track with no crossing yet. `size` is the frame's, in its shorter side."""
    path = sorted(tracklet, key=lambda one: one.frame.t_ms)
    rated = [(*_quality(path, index, hands, size), one) for index, one in enumerate(path)]
    rated.sort(key=lambda entry: -entry[0])
    return Track(
        camera=camera,
        sightings=[
            TrackPoint.model_validate(
                {
                    "seq": x.frame.seq,
                    "t_ms": x.frame.t_ms,
                    "box": (x.box / np.tile(size, 2)).round(4).tolist(),
                }
            )
            for x in path
        ],
        crossings=[],
        views=[
            _view(one, clear, hands, size)
            for quality, clear, one in rated[:MOST_VIEWS]
            if quality >= WORTHWHILE_SHARE * rated[0][0]
        ]
        + [_view(one, True, [], size) for one in resting if _stands(one, tracklet, resting, size)],
    )


def _stands(point: LegPoint, tracklet: Tracklet, others: Sequence[LegPoint], size: Floats) -> bool:
    """Says whether this is the same product on the shelf: whole, alike, and not there before."""
    near, largest = tracklet[0], max(one.size for one in tracklet)
    touched = any(
        x.detection.label == "hand" and x.step == point.step and not gap(x.box, point.box)
        for x in others
    )
    return (
        point.detection.label == "product"
        and point.score >= STANDING_SCORE
        and point.is_followed
        and not (touched or point.is_cut(size))
        and gap(point.box, near.box) < near.size
        and point.size * STANDING_SIZE_RATIO > largest
        and (point.size < STANDING_SIZE_RATIO * largest or near.is_cut(size))
        and bool(np.abs(point.colour - near.colour).mean() < COLOUR_LEVELS / 2)
    )


def _quality(
    path: Tracklet, index: int, hands: Sequence[LegPoint], size: Floats
) -> tuple[float, bool]:
    """Rates a view, and says whether no hand, blur or border spoils its outline."""
    point, first, last = path[index], path[max(index - 1, 0)], path[min(index + 1, len(path) - 1)]
    cut = point.is_cut(size)
    overlaps = (intersection(point.box, x.box) for x in hands if x.step == point.step)
    covered = max(overlaps, default=0) / area(point.box)
    seconds = max(last.frame.t_ms - first.frame.t_ms, 1) / 1000
    speed = float(np.linalg.norm(last.centre - first.centre)) / seconds / point.size
    quality = point.score**2 * point.size**0.5 * (0.5 if cut else 1) * (1 - 0.4 * covered)
    return quality / (1 + speed / 15), not cut and not covered and speed < SHARP_SPEED


def _view(point: LegPoint, clear: bool, hands: Sequence[LegPoint], size: Floats) -> View:
    near = [one.detection for one in hands if one.step == point.step]
    outline = outline_of(point.detection, near, 1)
    corners = (point.window.place(np.array(outline.corners)) / size).round(4).tolist()
    outline = outline.model_validate(outline.model_dump() | {"corners": corners})
    return View(frame=point.frame, outline=outline, clear=clear, whole=not point.is_cut(size))
