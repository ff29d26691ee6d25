"""Picks the few frames of a path that show its product best."""

from collections.abc import Mapping

import numpy as np

from services.detection.crossings import Passage
from services.detection.geometry import area, intersection
from services.detection.linking import Path, Spot, velocity
from services.detection.outlines import outline_of
from shared.messages import Frame, Sighting, Track, View

CROSSING_VIEWS = 4
OTHER_VIEWS = 2  # from before or after, when it may have stood in full view with no hand on it
WORTHWHILE_SHARE = 0.45  # of the best view's quality; a worse one adds more noise than evidence
EDGE = 0.01  # of the frame; a box this near its edge is probably cut by it


def as_track(passage: Passage, camera: str, frames: Mapping[int, Frame]) -> Track:
    near = passage.near_crossings() or passage.path
    other = [spot for spot in passage.path if not near[0].t_ms <= spot.t_ms <= near[-1].t_ms]
    chosen = best_spots(near, CROSSING_VIEWS) + best_spots(other, OTHER_VIEWS)
    return Track(
        camera=camera,
        sightings=[Sighting(seq=s.look.seq, t_ms=s.t_ms, box=s.thing.box) for s in passage.path],
        crossings=passage.crossings,
        suspicion=passage.suspicion,
        views=[_view(spot, frames) for spot in chosen],
    )


def best_spots(path: Path, most: int) -> list[Spot]:
    """The best of each equal part of the path, so that no one moment decides."""
    if not path:
        return []
    qualities = np.array([_quality(path, index) for index in range(len(path))])
    parts = np.array_split(np.arange(len(path)), min(most, len(path)))
    chosen = [part[qualities[part].argmax()] for part in parts]
    return [path[n] for n in chosen if qualities[n] >= WORTHWHILE_SHARE * qualities.max()]


def _quality(path: Path, index: int) -> float:
    spot = path[index]
    box = spot.thing.box
    cut = min(box[0], box[1], 1 - box[2], 1 - box[3]) < EDGE
    covered = max((intersection(box, hand.box) for hand in spot.look.hands), default=0) / area(box)
    clear = (1 - 0.6 * covered) * (0.8 if covered else 1)  # fingers hide the cap, and cast a shadow
    sizes_a_second = (
        1000 * np.linalg.norm(velocity(path[max(index - 1, 0) : index + 2])) / spot.size
    )
    steady = 1 / (1 + sizes_a_second / 15)
    return float(spot.thing.score**2 * spot.size * (0.5 if cut else 1) * clear * steady)


def _view(spot: Spot, frames: Mapping[int, Frame]) -> View:
    hands = [hand.detection() for hand in spot.look.hands]
    outline = outline_of(spot.thing.detection(), hands, spot.look.aspect)
    return View(frame=frames[spot.look.seq], outline=outline)
