"""Picks the few frames of a path that show its product best."""

from collections.abc import Mapping

import numpy as np

from cabinet.services.detection.crossings import Passage
from cabinet.services.detection.inference.geometry import area, intersection
from cabinet.services.detection.inference.outlines import outline_of
from cabinet.services.detection.linking import Path, Spot, velocity
from cabinet.shared.domain.findings import Frame, Track, TrackPoint, View

CROSSING_VIEWS = 4
OTHER_VIEWS = 2  # from before or after, when it may have stood in full view with no hand on it
WORTHWHILE_SHARE = 0.45  # of the best view's quality; a worse one adds more noise than evidence
SHARP_SPEED = 2  # its own sizes a second; slower, and its outline is not smeared
EDGE = 0.01  # of the frame; a box this near its edge is probably cut by it
CLEAR_EDGE = 0.05  # and only one this far is surely not: boxes often stop a little short


def as_track(passage: Passage, camera: str, frames: Mapping[int, Frame]) -> Track:
    near = passage.near_crossings() or passage.path
    other = [spot for spot in passage.path if not near[0].t_ms <= spot.t_ms <= near[-1].t_ms]
    chosen = best_spots(near, CROSSING_VIEWS) + best_spots(other, OTHER_VIEWS)
    return Track(
        camera=camera,
        sightings=[TrackPoint(seq=s.look.seq, t_ms=s.t_ms, box=s.thing.box) for s in passage.path],
        crossings=passage.crossings,
        suspicion=passage.suspicion,
        views=[_view(spot, clear, frames) for spot, clear in chosen],
    )


def best_spots(path: Path, most: int) -> list[tuple[Spot, bool]]:
    """The best of each equal part of the path, and whether its outline is clear."""
    if not path:
        return []
    qualities, clear = zip(*(_quality(path, index) for index in range(len(path))), strict=True)
    parts = np.array_split(np.arange(len(path)), min(most, len(path)))
    chosen = (max(part, key=qualities.__getitem__) for part in parts)
    return [
        (path[n], clear[n]) for n in chosen if qualities[n] >= WORTHWHILE_SHARE * max(qualities)
    ]


def _quality(path: Path, index: int) -> tuple[float, bool]:
    spot, box = path[index], path[index].thing.box
    margin = min(box[0], box[1], 1 - box[2], 1 - box[3])
    cut = margin < EDGE
    covered = max((intersection(box, hand.box) for hand in spot.look.hands), default=0) / area(box)
    uncovered = (1 - 0.6 * covered) * (0.8 if covered else 1)  # fingers also cast a shadow
    speed = 1000 * np.linalg.norm(velocity(path[max(index - 1, 0) : index + 2])) / spot.size
    quality = spot.thing.score**2 * spot.size * (0.5 if cut else 1) * uncovered / (1 + speed / 15)
    return float(quality), bool(margin > CLEAR_EDGE and not covered and speed < SHARP_SPEED)


def _view(spot: Spot, clear: bool, frames: Mapping[int, Frame]) -> View:
    hands = [hand.detection() for hand in spot.look.hands]
    outline = outline_of(spot.thing.detection(), hands, spot.look.aspect)
    return View(frame=frames[spot.look.seq], outline=outline, clear=clear)
