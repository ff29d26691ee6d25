"""Picks the few frames of a path that show its product best."""

from collections.abc import Mapping

import numpy as np

from services.detection.crossings import Passage
from services.detection.geometry import area, intersection
from services.detection.linking import Path, Spot, velocity
from services.detection.outlines import outline_of
from shared.messages import Frame, Sighting, Track, View

MOST_VIEWS = 4
WORTHWHILE_SHARE = 0.45  # of the best view's quality; a worse one adds more noise than evidence
EDGE = 0.01  # of the frame; a box this near its edge is probably cut by it


def as_track(passage: Passage, camera: str, frames: Mapping[int, Frame]) -> Track:
    return Track(
        camera=camera,
        sightings=[Sighting(seq=s.look.seq, t_ms=s.t_ms, box=s.thing.box) for s in passage.path],
        crossings=passage.crossings,
        suspicion=passage.suspicion,
        views=[
            _view(spot, frames) for spot in best_spots(passage.near_crossings() or passage.path)
        ],
    )


def best_spots(path: Path) -> list[Spot]:
    """The best of each quarter of the path, so that no one moment decides."""
    qualities = np.array([_quality(path, index) for index in range(len(path))])
    parts = np.array_split(np.arange(len(path)), min(MOST_VIEWS, len(path)))
    chosen = [part[qualities[part].argmax()] for part in parts]
    return [path[n] for n in chosen if qualities[n] >= WORTHWHILE_SHARE * qualities.max()]


def _quality(path: Path, index: int) -> float:
    spot = path[index]
    box = spot.thing.box
    cut = min(box[0], box[1], 1 - box[2], 1 - box[3]) < EDGE
    covered = max((intersection(box, hand.box) for hand in spot.look.hands), default=0) / area(box)
    sizes_a_second = (
        1000 * np.linalg.norm(velocity(path[max(index - 1, 0) : index + 2])) / spot.size
    )
    steady = 1 / (1 + sizes_a_second / 15)
    return float(spot.thing.score * spot.size * (0.5 if cut else 1) * (1 - 0.6 * covered) * steady)


def _view(spot: Spot, frames: Mapping[int, Frame]) -> View:
    hands = [hand.detection() for hand in spot.look.hands]
    outline = outline_of(spot.thing.detection(), hands, spot.look.aspect)
    return View(frame=frames[spot.look.seq], outline=outline)
