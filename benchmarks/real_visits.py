"""Real visits over HTTP, as filmed and changed in several ways: `VISITS [WAY...]`."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cabinet.client import Client
from cabinet.evaluation.scoring import Outcome, count, score_reaches
from cabinet.evaluation.trial import play_all, read_shop, stocked_system
from cabinet.shared.domain.contract import Camera
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import decode, encode_jpeg, shrink
from cabinet.shared.vision.video import Picture

Played = tuple[LabelledVisit, list[Picture]]
OUT_MS = 1200  # a product that is put back stays out for twice this: long enough to be watched


def _with_shelf(visit: LabelledVisit, move: Callable[[Floats], Floats]) -> LabelledVisit:
    shelf = move(np.array(visit.truth.cameras[visit.camera].shelf)).tolist()
    cameras = {visit.camera: Camera(shelf=shelf)}
    return replace(visit, truth=visit.truth.model_copy(update={"cameras": cameras}))


def _redrawn(
    change: Callable[[Image], Image], flips: tuple[bool, bool], quality: int, visit: LabelledVisit
) -> Played:
    pictures = [
        replace(one, data=encode_jpeg(change(decode(one.data)), quality))
        for one in visit.pictures(visit.camera)
    ]
    return _with_shelf(visit, lambda shelf: np.where(flips, 1 - shelf, shelf)), pictures


def _halved(image: Image) -> Image:
    return shrink(image, max(image.shape) // 2)


def _shifted(down: float, visit: LabelledVisit) -> Played:
    """Moves the region. In these visits the shelves are at the top of the frame."""
    return _with_shelf(visit, lambda shelf: shelf + (0, down)), visit.pictures(visit.camera)


def _half_rate(visit: LabelledVisit) -> Played:
    reaches = [
        one.model_copy(update={"enters": one.enters // 2, "leaves": one.leaves // 2})
        for one in visit.reaches or ()
    ]
    pictures = [replace(one, seq=one.seq // 2) for one in visit.pictures(visit.camera)[::2]]
    return replace(visit, reaches=reaches), pictures


def _rewound(put_back: bool, visit: LabelledVisit) -> Played:
    """Plays the footage into the first reach, or past the first take, and then backwards."""
    pictures, reaches = visit.pictures(visit.camera), visit.reaches or []
    step = (pictures[-1].t_ms - pictures[0].t_ms) / (len(pictures) - 1)
    turn = reaches[0].enters + (reaches[0].leaves - reaches[0].enters) // 3
    if put_back:
        turn = next(one.leaves for one in reaches if one.took) + round(OUT_MS / step)
    shown = pictures[:turn] + pictures[turn::-1]
    empty = replace(visit, truth=visit.truth.model_copy(update={"basket": {}}), reaches=None)
    return empty, [Picture(n, round(n * step), one.data) for n, one in enumerate(shown)]


WAYS: dict[str, Callable[[LabelledVisit], Played]] = {
    "as-filmed": lambda visit: (visit, visit.pictures(visit.camera)),
    "mirrored": partial(_redrawn, lambda image: image[:, ::-1], (True, False), 90),
    "upside-down": partial(_redrawn, lambda image: image[::-1, ::-1], (True, True), 90),
    "quality-60": partial(_redrawn, lambda image: image, (False, False), 60),
    "turns-back-empty": partial(_rewound, False),
    "puts-it-back": partial(_rewound, True),
    "half-size": partial(_redrawn, _halved, (False, False), 90),
    "half-rate": _half_rate,
    "edge-deeper": partial(_shifted, -0.05),
    "edge-farther-out": partial(_shifted, 0.05),
}


def play_way(
    client: Client, skus: Sequence[str], visits: Sequence[LabelledVisit], way: str
) -> list[Outcome]:
    played = list(map(WAYS[way], visits))
    footage = {visit.folder: {visit.camera: pictures} for visit, pictures in played}
    return play_all(
        client, skus, [visit for visit, _ in played], read=lambda one: footage[one.folder]
    )


def tally(outcomes: Sequence[Outcome]) -> dict[str, object]:
    return count(outcomes).model_dump() | score_reaches(outcomes)


def main(folder: Path, ways: Sequence[str]) -> None:
    visits, prices = read_shop(folder)
    with stocked_system(folder) as client:
        for way in ways:
            print(way, json.dumps(tally(play_way(client, list(prices), visits, way))), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(WAYS))
