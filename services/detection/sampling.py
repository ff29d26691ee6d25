"""Which frames to look at: every fourth, and those between wherever something is going on.

Any six frames in a row hold a fourth one that is neither their first nor their last, in which a
product may be only a sliver at the frame's edge or a speck in the distance.

The choice depends only on the frames' content, so the order in which they came does not matter.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from services.detection.geometry import overlap
from services.detection.looks import FAINT_SCORE, FIRM_SCORE, Look, Thing
from shared.footage import STRIDE

HAND_STRIDE = 2  # a product may show well in only half of its frames, but its hand warns of it
LONGEST_UNSEEN_MS = 200  # above four frames at 25 fps; slower cameras are looked at more often
STILL_OVERLAP = 0.6  # a frame between two this alike adds nothing to a path


def wanted(seqs: Sequence[int], looks: Mapping[int, Look]) -> set[int]:
    """The frames of a run to look at next, given the looks so far. Ask until it is empty."""
    anchors = sorted({*range(0, len(seqs), STRIDE), len(seqs) - 1}) if seqs else []
    unseen = {seqs[index] for index in anchors} - looks.keys()
    if unseen:
        return unseen
    return {seq for a, b in pairwise(anchors) for seq in _between(seqs[a : b + 1], looks)}


def whole_runs(arrived: Sequence[int]) -> list[range]:
    """The runs from one fourth frame to the next that these frames belong to."""
    starts = {max(seq - back, 0) // STRIDE * STRIDE for seq in arrived for back in (0, 1)}
    return [range(start, start + STRIDE + 1) for start in sorted(starts)]


def _between(run: Sequence[int], looks: Mapping[int, Look]) -> Iterator[int]:
    if len(run) > 2 and _eventful(looks[run[0]], looks[run[-1]]):
        half = len(run) // 2
        if run[half] not in looks:
            yield run[half]
        else:
            yield from _between(run[: half + 1], looks)
            yield from _between(run[half:], looks)


def _eventful(first: Look, last: Look) -> bool:
    if first.state != last.state or last.t_ms - first.t_ms > LONGEST_UNSEEN_MS:
        return True
    wide = last.seq - first.seq > HAND_STRIDE
    least_score = FAINT_SCORE if first.hands or last.hands else FIRM_SCORE
    return any(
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
