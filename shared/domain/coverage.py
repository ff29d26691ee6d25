"""Which stretches of a visit a camera's video segments leave out."""

from collections.abc import Sequence
from typing import NamedTuple

LONGEST_GAP_MS = 300  # a hand crosses the edge and turns back in little more
# From unlocking, or until locking. A door does not open far enough for an arm in less.
LONGEST_UNSEEN_END_MS = 1500
Stretch = tuple[int, int]  # from and to, in t_ms


class Span(NamedTuple):
    """One segment's first and last t_ms, and its number of frames."""

    first: int
    last: int
    frames: int


def missing_stretches(spans: Sequence[Span], locked_ms: int | None) -> list[Stretch]:
    """Takes the spans in order. A video in one piece has the slack at its ends that frames have."""
    slack = LONGEST_GAP_MS if spans[1:] else LONGEST_UNSEEN_END_MS
    ends = 0, *(one.last for one in spans)
    starts = *(one.first for one in spans), locked_ms or 0
    return [(end, start) for end, start in zip(ends, starts, strict=True) if start - end > slack]
