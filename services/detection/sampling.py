"""Which frames to look at: every eighth, and those between wherever something is going on.

Every fourth frame is at least glanced at, to see if it shows something that its neighbours lack.
Any six frames in a row hold a fourth one that is neither their first nor their last, in which a
product may be only a sliver at the frame's edge or a speck in the distance.

The choice depends only on the frames' content, so the order in which they came does not matter.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import cv2
import numpy as np

from cabinet.services.detection.inference.geometry import overlap
from cabinet.services.detection.looks import FAINT_SCORE, FIRM_SCORE, Look, Thing
from cabinet.shared.domain.findings import Frame
from cabinet.shared.messaging.visit_state import RUN_FRAMES
from cabinet.shared.vision.arrays import Image

HAND_STRIDE = 2  # a product may show well in only half of its frames, but its hand warns of it
LONGEST_UNSEEN_MS = 200  # above four frames at 25 fps; slower cameras are looked at more often
STILL_OVERLAP = 0.6  # a frame between two this alike adds nothing to a path
STRAYED_LEVELS = 8
LEAST_STRAYED = 6  # cells of a thumbnail, thin lines aside; a hand in passing changes 12 or more


def wanted(seqs: Sequence[int], looks: Mapping[int, Look]) -> set[int]:
    """The frames of a run to look at next, given the looks so far. Ask until it is empty."""
    anchors = sorted({*range(0, len(seqs), RUN_FRAMES), len(seqs) - 1}) if seqs else []
    unseen = {seqs[index] for index in anchors} - looks.keys()
    if unseen:
        return unseen
    return {seq for a, b in pairwise(anchors) for seq in _between(seqs[a : b + 1], looks)}


def whole_runs(arrived: Sequence[int]) -> list[range]:
    """The runs from one eighth frame to the next that these frames belong to."""
    starts = {max(seq - back, 0) // RUN_FRAMES * RUN_FRAMES for seq in arrived for back in (0, 1)}
    return [range(start, start + RUN_FRAMES + 1) for start in sorted(starts)]


def _between(run: Sequence[int], looks: Mapping[int, Look]) -> Iterator[int]:
    half = len(run) // 2
    if half > HAND_STRIDE or (len(run) > 2 and _eventful(looks[run[0]], looks[run[-1]])):
        if run[half] not in looks:
            yield run[half]
        elif looks[run[half]].state != "glanced":
            yield from _between(run[: half + 1], looks)
            yield from _between(run[half:], looks)


def needs_only_a_glance(frame: Frame, thumbnail: Image, looks: Mapping[int, Look]) -> bool:
    """Whether it is the middle of a quiet run, and its colours lie between those of the ends.

    A shopper who sways and an exposure that drifts keep them there. A hand that darts by does not.
    """
    first, last = (looks.get(frame.seq + way * RUN_FRAMES // 2) for way in (-1, 1))
    if not (first and last and first.thumbnail and last.thumbnail):
        return False
    unseen_ms = max(frame.t_ms - first.t_ms, last.t_ms - frame.t_ms)
    if unseen_ms > LONGEST_UNSEEN_MS or _differ(first, last):
        return False
    ends = np.frombuffer(first.thumbnail + last.thumbnail, np.uint8).reshape(2, *thumbnail.shape)
    strayed = cv2.absdiff(thumbnail, thumbnail.clip(ends.min(axis=0), ends.max(axis=0)))
    cells = np.asarray((strayed > STRAYED_LEVELS).any(axis=2), np.uint8)
    return bool(cv2.morphologyEx(cells, cv2.MORPH_OPEN, np.ones((2, 2))).sum() < LEAST_STRAYED)


def _eventful(first: Look, last: Look) -> bool:
    return last.t_ms - first.t_ms > LONGEST_UNSEEN_MS or _differ(first, last)


def _differ(first: Look, last: Look) -> bool:
    wide = last.seq - first.seq > HAND_STRIDE
    least_score = FAINT_SCORE if first.hands or last.hands else FIRM_SCORE
    return (wide and first.state != last.state) or any(
        _moved(before.products, after.products, least_score)
        or (wide and _moved(before.hands, after.hands, FAINT_SCORE))
        for before, after in ((first, last), (last, first))
    )


def _moved(before: Sequence[Thing], after: Sequence[Thing], least_score: float) -> bool:
    return any(
        all(overlap(thing.box, other.box) < STILL_OVERLAP for other in after)
        for thing in before
        if thing.score >= least_score
    )
