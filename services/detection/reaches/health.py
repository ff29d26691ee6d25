"""Whether a camera's footage can be trusted to have shown everything."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, groupby, pairwise

import cv2
import numpy as np

from cabinet.services.detection.reaches.camera import ScannedVideo
from cabinet.shared.domain.contract import Reason, ReasonCode
from cabinet.shared.domain.coverage import LONGEST_GAP_MS, LONGEST_UNSEEN_END_MS, Stretch
from cabinet.shared.domain.findings import Frame
from cabinet.shared.messaging.visit_state import spans
from cabinet.shared.vision.arrays import Floats

LEAST_STEP_MS = 3  # between frames, on average
LONGEST_SHUT_MS = 30_000
# A door that swings changes this share of the edge by this many grey levels, for this long.
SWING_MS, SWEPT_SHARE, SWEPT_LEVELS, LEAST_SWEEP_MS = 600, 0.15, 30, 150
GLIMPSE_MS = 500  # too short for a hand to go in and come out
LEAST_VIDEO_FRAMES, MOST_LISTED = 6, 4
# A cover is too near the lens to show detail. Levels are the spread over a stretch of the edge.
STRETCH_POINTS, FLAT_LEVELS, DETAIL_LEVELS, BLACK_LEVEL = 9, 6, 24, 16
COVERED_SHARE, CHANGED_SHARE = 0.5, 0.35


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


def missing_video(camera: str, stretches: Sequence[Stretch]) -> Reason:
    listed = ", ".join(_period(*one) for one in stretches[:MOST_LISTED])
    return Reason(
        code=ReasonCode.FRAMES_MISSING, message=f'camera "{camera}" sent no video {listed}'
    )


def video_faults(
    video: ScannedVideo,
    frames: Sequence[Frame],
    end_ms: int = 0,
    lost: Collection[int] = (),
    skew_ms: int = 0,
) -> list[Reason]:
    """Gives the first fault of each kind. `frames` are all that were sent, in order.

    The door was unlocked until `end_ms` at least. The `lost` frames were scanned, but are now gone.
    The camera's clock is ahead by `skew_ms`.
    """
    faults = {
        ReasonCode.FRAMES_MISSING: _unreadable(video, frames, lost),
        ReasonCode.CAMERA_BLINDED: _blinded(video, skew_ms),
        ReasonCode.CAMERA_FROZEN: _frozen(video),
        ReasonCode.FOOTAGE_GAP: chain(
            _gaps(frames), _unfilmed_ends(video, frames, end_ms, skew_ms)
        ),
    }
    return [
        Reason(code=code, message=f'camera "{video.name}" {fault}')
        for code, found in faults.items()
        if (fault := next(found, None))
    ]


def _unreadable(
    video: ScannedVideo, frames: Sequence[Frame], lost: Collection[int]
) -> Iterator[str]:
    if seqs := sorted(({one.seq for one in frames} - {x.seq for x in video.frames}).union(lost)):
        yield f"has frames that cannot be read, or are of another shape: seq {spans(seqs)}"


def _period(start_ms: int, end_ms: int) -> str:
    return f"from {start_ms / 1000:.1f} s to {end_ms / 1000:.1f} s"


def edge_in_view(video: ScannedVideo) -> Floats:
    """Says of each frame whether it is lit, with no more than half of the edge covered."""
    if not video.lit.any():
        return video.lit
    grey = cv2.cvtColor(video.rows.reshape(len(video.rows), -1, 3), cv2.COLOR_BGR2GRAY)
    grey = grey.reshape(video.rows.shape[:3])[:, video.edge.inner]
    window = np.ones((1, STRETCH_POINTS))
    highest = cv2.dilate(grey.max(axis=2), window)
    spread = highest - cv2.erode(grey.min(axis=2), window)
    flat = spread < FLAT_LEVELS
    black = (flat & (highest < BLACK_LEVEL)).mean(axis=1) > COVERED_SHARE
    # A cover may be there for most of the visit, so frames are compared with one of the sharpest.
    clear = np.argsort(spread.mean(axis=1))[-1 - video.lit.sum() // 10]
    changed = flat & (np.abs(highest.astype(int) - highest[clear]) >= DETAIL_LEVELS)
    detailed = spread[clear] >= DETAIL_LEVELS
    lost = flat[:, detailed].sum(axis=1) > COVERED_SHARE * detailed.sum()
    return np.asarray(video.lit & ~black & ~(lost & (changed.mean(axis=1) > CHANGED_SHARE)))


def _blinded(video: ScannedVideo, skew_ms: int) -> Iterator[str]:
    """Black, then washed out, with a glimpse between, is how a visit begins and ends."""
    times = [frame.t_ms for frame in video.frames]
    seen = edge_in_view(video)
    runs = [(lit, list(run)) for lit, run in groupby(range(len(times)), seen.__getitem__)]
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
            excused = end - skew_ms <= _dark_allowance_ms(video, steady)
        elif run[0] > steady[-1]:
            excused = times[-1] - start <= _dark_allowance_ms(video, steady[::-1])
        else:
            excused = end - start + video.frame_ms < LONGEST_GAP_MS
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
    return LONGEST_SHUT_MS if seen else LONGEST_UNSEEN_END_MS


def _frozen(video: ScannedVideo) -> Iterator[str]:
    pairs = zip(video.frames, video.scans, strict=True)
    for _, same in groupby(pairs, lambda pair: pair[1].checksum):
        run, scans = zip(*same, strict=True)
        stuck = run[-1].t_ms - run[0].t_ms > LONGEST_GAP_MS or len(run) == len(video.frames) > 1
        if stuck and scans[0].state == "clear":
            yield f"sent one and the same picture {_period(run[0].t_ms, run[-1].t_ms)}"


def _gaps(frames: Sequence[Frame]) -> Iterator[str]:
    span_ms = frames[-1].t_ms - frames[0].t_ms
    if len(frames) < LEAST_VIDEO_FRAMES or span_ms == 0:
        yield f"sent only {len(frames)} frames, {_period(frames[0].t_ms, frames[-1].t_ms)}"
    elif 0 < span_ms < LEAST_STEP_MS * len(frames):
        yield f"stamped {len(frames)} frames within {span_ms} ms; t_ms is in milliseconds"
    for before, after in pairwise(frames):
        if after.t_ms < before.t_ms:
            yield f"has a clock that ran backwards at seq {after.seq}"
        if after.seq == before.seq + 1 and after.t_ms - before.t_ms > LONGEST_GAP_MS:
            yield f"recorded nothing {_period(before.t_ms, after.t_ms)}"


def _unfilmed_ends(
    video: ScannedVideo, frames: Sequence[Frame], end_ms: int, skew_ms: int
) -> Iterator[str]:
    if frames[0].seq == 0 and frames[0].t_ms - skew_ms > LONGEST_UNSEEN_END_MS:
        yield f"recorded nothing until {frames[0].t_ms / 1000:.1f} s after unlocking"
    # Footage that ends in the dark has shown the door shut, or is a fault of another kind.
    if video.lit[-1:].any() and end_ms + skew_ms - frames[-1].t_ms > LONGEST_UNSEEN_END_MS:
        yield f"stopped early, and recorded nothing {_period(frames[-1].t_ms, end_ms)}"
