"""Whether a camera's footage can be trusted to have shown everything."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np

from cabinet.services.detection.reaches.camera import ScannedVideo
from cabinet.shared.domain.contract import Reason, ReasonCode
from cabinet.shared.domain.findings import Frame
from cabinet.shared.messaging.visit_state import spans

LONGEST_GAP_MS = 450  # a product is in view for about this long
LONGEST_DARK_END_MS = 4000  # the door's swing and the exposure's settling, with room to spare
LONGEST_SHUT_MS = 30_000
# A door that swings changes this share of the edge by this many grey levels, for this long.
SWING_MS, SWEPT_SHARE, SWEPT_LEVELS, LEAST_SWEEP_MS = 2000, 0.15, 30, 150
GLIMPSE_MS = 500  # too short for a hand to go in and come out
LONGEST_FREEZE_MS = 2000  # a live sensor's noise never repeats; a video codec's may, briefly
LEAST_VIDEO_FRAMES = 6


def missing_frames(camera: str, count: int | None, frames: Mapping[int, Frame]) -> Iterator[Reason]:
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


def video_faults(video: ScannedVideo, frames: Sequence[Frame]) -> list[Reason]:
    """Gives the first fault of each kind. `frames` are all that were sent, in order."""
    faults = {
        ReasonCode.FRAMES_MISSING: _unreadable(video, frames),
        ReasonCode.CAMERA_BLINDED: _blinded(video),
        ReasonCode.CAMERA_FROZEN: _frozen(video),
        ReasonCode.FOOTAGE_GAP: _gaps(frames),
    }
    return [
        Reason(code=code, message=f'camera "{video.name}" {fault}')
        for code, found in faults.items()
        if (fault := next(found, None))
    ]


def _unreadable(video: ScannedVideo, frames: Sequence[Frame]) -> Iterator[str]:
    if lost := sorted({one.seq for one in frames} - {one.seq for one in video.frames}):
        yield f"has frames that cannot be read, or are of another shape: seq {spans(lost)}"


def _period(start_ms: int, end_ms: int) -> str:
    return f"from {start_ms / 1000:.1f} s to {end_ms / 1000:.1f} s"


def _blinded(video: ScannedVideo) -> Iterator[str]:
    """Black, then washed out, with a glimpse between, is how a visit begins and ends."""
    times = [frame.t_ms for frame in video.frames]
    runs = [(lit, list(run)) for lit, run in groupby(range(len(times)), video.lit.__getitem__)]
    steady = [
        row
        for lit, run in runs
        if lit and times[run[-1]] - times[run[0]] >= GLIMPSE_MS
        for row in run
    ]
    for run in (run for lit, run in runs if not lit):
        start, end = times[run[0]], times[run[-1]]
        if not steady:
            excused = False
        elif run[-1] < steady[0]:
            excused = end - times[0] <= _dark_allowance_ms(video, steady)
        elif run[0] > steady[-1]:
            excused = times[-1] - start <= _dark_allowance_ms(video, steady[::-1])
        else:
            excused = end - start <= LONGEST_GAP_MS / 2
        if not excused:
            yield f"was covered, dark or washed out {_period(start, end)}"


def _dark_allowance_ms(video: ScannedVideo, steady: Sequence[int]) -> int:
    """A shut door may stay dark for longer, if it was seen to sweep the edge next to the darkness.

    `steady` lists the lit rows, from the dark end.
    """
    rows = steady[: round(SWING_MS / video.frame_ms)]
    swing = (video.rows[rows] - video.usual)[:, :, -1]
    swept = (np.abs(swing).max(axis=2) > SWEPT_LEVELS).mean(axis=1) > SWEPT_SHARE
    seen = swept.sum() * video.frame_ms >= LEAST_SWEEP_MS
    return LONGEST_SHUT_MS if seen else LONGEST_DARK_END_MS


def _frozen(video: ScannedVideo) -> Iterator[str]:
    for _, same in groupby(zip(video.frames, video.lit, strict=True), lambda pair: pair[0].digest):
        run, lit = zip(*same, strict=True)
        stuck = run[-1].t_ms - run[0].t_ms > LONGEST_FREEZE_MS or len(run) == len(video.frames) > 1
        if stuck and all(lit):
            yield f"sent one and the same picture {_period(run[0].t_ms, run[-1].t_ms)}"


def _gaps(frames: Sequence[Frame]) -> Iterator[str]:
    if len(frames) < LEAST_VIDEO_FRAMES or frames[0].t_ms == frames[-1].t_ms:
        yield f"sent only {len(frames)} frames, {_period(frames[0].t_ms, frames[-1].t_ms)}"
    for before, after in pairwise(frames):
        if after.t_ms < before.t_ms:
            yield f"has a clock that ran backwards at seq {after.seq}"
        if after.seq == before.seq + 1 and after.t_ms - before.t_ms > LONGEST_GAP_MS:
            yield f"recorded nothing {_period(before.t_ms, after.t_ms)}"
