"""Real footage of an open cabinet that nobody is reaching into, for simulated arms to work in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import decode

APPROACH_MS = 700  # before it enters, a hand is already on its way
OPENING_MS = 1700  # the door's swing
LONGEST_MS = 20_000


@dataclass(frozen=True)
class Backdrop:
    """From unlocking until the first reach, turned so that the shelf lies at the bottom."""

    frames: Sequence[Image]
    frame_ms: float
    shelf: Floats

    def at(self, t_ms: float) -> Image:
        """Gives the door's swing once, and then the rest forwards and backwards by turns."""
        last, index = len(self.frames) - 1, t_ms / self.frame_ms
        opened = min(OPENING_MS / self.frame_ms, last - 2)
        if index > last:
            span = last - opened
            index = opened + abs((index - last) % (2 * span) - span)
        before, share = min(int(index), last - 1), index - min(int(index), last - 1)
        return cv2.addWeighted(self.frames[before], 1 - share, self.frames[before + 1], share, 0)


def turned(polygon: Floats, quarter_turns: int) -> Floats:
    """Moves a polygon, in fractions of the frame, with footage turned anticlockwise."""
    for _ in range(quarter_turns % 4):
        polygon = np.c_[polygon[:, 1], 1 - polygon[:, 0]]
    return polygon


def read_backdrops(source: Path) -> list[Backdrop]:
    """Cuts one from each visit whose reaches are labelled, if its first comes late enough."""
    return [one for visit in read_visits(source) if (one := _backdrop(visit))]


def _backdrop(visit: LabelledVisit) -> Backdrop | None:
    if not visit.reaches:
        return None
    pictures = visit.pictures(visit.camera)
    until = min(pictures[visit.reaches[0].enters].t_ms - APPROACH_MS, LONGEST_MS)
    if until < OPENING_MS:
        return None
    shelf = np.array(visit.truth.cameras[visit.camera].shelf)
    turns = max(range(4), key=lambda turns: turned(shelf, turns)[:, 1].mean())
    frames = [np.rot90(decode(x.data), turns).copy() for x in pictures if x.t_ms <= until]
    return Backdrop(frames, until / (len(frames) - 1), turned(shelf, turns))
