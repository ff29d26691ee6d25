"""Whether a camera's footage can be trusted to have shown everything."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from cabinet.services.detection.looks import Look
from cabinet.shared.domain.contract import Reason, ReasonCode
from cabinet.shared.domain.findings import Frame
from cabinet.shared.messaging.visit_state import spans

LONGEST_GAP_MS = 450  # a product is in view for about this long
LONGEST_DARK_END_MS = 4000  # the door's swing and the exposure's settling, with room to spare
GLIMPSE_MS = 500  # too short for a hand to go in and come out
LONGEST_FREEZE_MS = 2000  # a live sensor's noise never repeats; a video codec's may, briefly
LEAST_VIDEO_FRAMES = 6


def missing_frames(
    camera: str, count: int | None, frames: Mapping[int, Frame], looks: Sequence[Look]
) -> Iterator[Reason]:
    """`count` is what the camera declared, if the visit was closed."""
    if not frames and not count:
        yield Reason(code=ReasonCode.CAMERA_SILENT, message=f'camera "{camera}" sent no frames')
    if missing := sorted(set(range(count or 0)) - frames.keys()):
        message = (
            f'camera "{camera}" sent {len(frames)} of {count} frames; resend seq {spans(missing)}'
        )
        yield Reason(code=ReasonCode.FRAMES_MISSING, message=message)
    if count is not None and max(frames, default=-1) >= count:
        message = f'camera "{camera}" sent more than the {count} frames that were declared'
        yield Reason(code=ReasonCode.FRAMES_MISSING, message=message)
    if unreadable := [look.seq for look in looks if look.state == "unreadable"]:
        message = f'camera "{camera}" has frames that cannot be read: seq {spans(unreadable)}'
        yield Reason(code=ReasonCode.FRAMES_MISSING, message=message)


def video_faults(camera: str, frames: Sequence[Frame], looks: Sequence[Look]) -> list[Reason]:
    """The first fault of each kind. Frames and looks are in order."""
    faults = {
        ReasonCode.CAMERA_BLINDED: _blinded(looks),
        ReasonCode.CAMERA_FROZEN: _frozen(frames, looks),
        ReasonCode.FOOTAGE_GAP: _gaps(frames),
    }
    return [
        Reason(code=code, message=f'camera "{camera}" {fault}')
        for code, found in faults.items()
        if (fault := next(found, None))
    ]


def _period(start_ms: int, end_ms: int) -> str:
    return f"from {start_ms / 1000:.1f} s to {end_ms / 1000:.1f} s"


def _blinded(looks: Sequence[Look]) -> Iterator[str]:
    """Black, then washed out, with a glimpse between, is how a visit begins and ends."""
    runs = [(blind, list(run)) for blind, run in groupby(looks, lambda look: look.state == "blind")]
    lasting = [run[-1].t_ms - run[0].t_ms for _, run in runs]
    steady = [n for n, (blind, _) in enumerate(runs) if not blind and lasting[n] >= GLIMPSE_MS]
    start, end = looks[0].t_ms, looks[-1].t_ms
    for index, (blind, run) in enumerate(runs):
        opening = steady and index < steady[0] and run[-1].t_ms - start <= LONGEST_DARK_END_MS
        closing = steady and index > steady[-1] and end - run[0].t_ms <= LONGEST_DARK_END_MS
        brief = steady and lasting[index] <= LONGEST_GAP_MS / 2
        if blind and not (opening or closing or brief):
            yield f"was covered, dark or washed out {_period(run[0].t_ms, run[-1].t_ms)}"


def _frozen(frames: Sequence[Frame], looks: Sequence[Look]) -> Iterator[str]:
    blind = {look.seq for look in looks if look.state == "blind"}
    for _, same in groupby(frames, lambda frame: frame.digest):
        run = list(same)
        stuck = run[-1].t_ms - run[0].t_ms > LONGEST_FREEZE_MS or len(run) == len(frames) > 1
        if stuck and blind.isdisjoint(frame.seq for frame in run):
            yield f"sent one and the same picture {_period(run[0].t_ms, run[-1].t_ms)}"


def _gaps(frames: Sequence[Frame]) -> Iterator[str]:
    if len(frames) < LEAST_VIDEO_FRAMES or frames[0].t_ms == frames[-1].t_ms:
        yield f"sent only {len(frames)} frames, {_period(frames[0].t_ms, frames[-1].t_ms)}"
    for before, after in pairwise(frames):
        if after.t_ms < before.t_ms:
            yield f"has a clock that ran backwards at seq {after.seq}"
        if after.seq == before.seq + 1 and after.t_ms - before.t_ms > LONGEST_GAP_MS:
            yield f"recorded nothing {_period(before.t_ms, after.t_ms)}"
