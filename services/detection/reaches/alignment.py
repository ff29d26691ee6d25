"""How far each camera's clock is ahead of the others', by what both saw happen."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cabinet.services.detection.reaches.camera import ScannedVideo
from cabinet.services.detection.reaches.streaks import Streak
from cabinet.shared.vision.arrays import Floats

STEP_MS, BLUR_MS, MOST_SKEW_MS = 20, 120, 2000
# Cameras on two shelves see the door together and their reaches apart. Shifting the reaches onto
# each other then parts the door, and stays under this mean correlation.
LEAST_CORRELATION = 0.6
DOOR_LEVELS = 1.0  # grey levels a step; an arm changes the edge's mean brightness by less


def _signals(video: ScannedVideo, streaks: Sequence[Streak], grid: Floats) -> Floats:
    """Gives, over time, whether an arm is inside, and how fast the light changes."""
    times = [frame.t_ms for frame in video.frames]
    inside = np.zeros(len(times))
    for streak in streaks:
        inside[streak.first : streak.last + 1] = 1
    light = np.interp(grid, times, np.median(video.rows[:, ::4], axis=(1, 2, 3)))
    signals = np.interp(grid, times, inside, 0, 0), np.abs(np.gradient(light))
    return np.asarray(gaussian_filter1d(signals, BLUR_MS / STEP_MS))


def skews_ms(
    videos: Mapping[str, ScannedVideo], streaks: Mapping[str, Sequence[Streak]]
) -> dict[str, int]:
    """The clock that is farthest behind has 0, as has a camera that saw no arm."""
    seen = {name: (video, streaks[name]) for name, video in videos.items() if streaks[name]}
    first = next(iter(seen), "")
    shifts = {name: 0 if name == first else _shift(x, seen[first]) for name, x in seen.items()}
    return dict.fromkeys(videos, 0) | {x: ms - min(shifts.values()) for x, ms in shifts.items()}


def _shift(
    one: tuple[ScannedVideo, Sequence[Streak]], first: tuple[ScannedVideo, Sequence[Streak]]
) -> int:
    """Gives 0 unless the footage plainly agrees on another shift."""
    end = max(video.frames[-1].t_ms for video, _ in (one, first))
    grid = np.arange(-MOST_SKEW_MS, end + MOST_SKEW_MS, STEP_MS)
    ours, theirs = _signals(*one, grid), _signals(*first, grid)
    telling = [True, min(ours[1].max(), theirs[1].max()) > DOOR_LEVELS]
    ours, theirs = (
        x[telling] / np.linalg.norm(x[telling], axis=1)[:, None] for x in (ours, theirs)
    )
    lags = np.arange(-MOST_SKEW_MS // STEP_MS, MOST_SKEW_MS // STEP_MS + 1)
    likeness = [(np.roll(theirs, lag, axis=1) * ours).sum(axis=1).mean() for lag in lags]
    return int(STEP_MS * lags[np.argmax(likeness)]) if max(likeness) >= LEAST_CORRELATION else 0
