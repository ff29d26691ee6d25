"""Keeps each camera running, on one clock, and cuts a visit's footage into segments."""

import logging
import time
from collections.abc import Callable
from itertools import pairwise
from threading import Condition, Thread

import av

from cabinet.agent.config import CameraConfig
from cabinet.agent.video import Coded, as_mpegts, cause_of, open_feed

log = logging.getLogger(__name__)

Keep = Callable[[int, int, bytes], None]  # takes a segment, after its first and last t_ms
SEGMENT_SECONDS = 0.9  # at least; it runs on to the next key frame
BEFORE_SECONDS = 0.5  # of footage from before unlocking
DEAD_SECONDS, RETRY_SECONDS = 3, 1
FINISH_SECONDS = 1.5  # that the frames up to the locking may take to come
MOST_HELD = 1000  # frames; a camera with fewer key frames than this cannot be used
DRIFT = 0.001  # by which a camera's clock may run slow


class Camera:
    """Between visits it holds the last moment, from the key frame before it."""

    def __init__(self, name: str, config: CameraConfig) -> None:
        self.name, self._config, self._changed = name, config, Condition()
        self._held, self._codec = list[Coded](), ""
        self._keep: Keep | None = None
        self._zero = self._latest = float("-inf")

    def start(self) -> None:
        Thread(target=self._run, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return bool(self._held) and time.monotonic() - self._latest < DEAD_SECONDS

    def record(self, zero: float, keep: Keep) -> None:
        """`zero` is the visit's t_ms 0, by `time.monotonic`."""
        with self._changed:
            self._zero, self._keep = zero, keep

    def finish(self, locked: float) -> float:
        """Waits for the footage up to `locked`, keeps it, and returns when it ought to end."""
        with self._changed:
            patience = locked + FINISH_SECONDS - time.monotonic()
            self._changed.wait_for(lambda: self._latest >= locked, patience)
            self._cut(self._held)
            self._keep = None
        return locked

    def _run(self) -> None:
        fault = ""
        while True:
            try:
                self._read()
                cause = "its stream ended"
            except (av.FFmpegError, OSError) as error:
                cause = cause_of(error)
            if fault != cause or self._held:
                log.warning('camera "%s": %s', self.name, fault := cause)
            with self._changed:
                self._cut(self._held)
                self._held = []
            time.sleep(RETRY_SECONDS)

    def _read(self) -> None:
        """The frame that was delayed least tells best how the camera's clock lies to ours."""
        with open_feed(self._config) as feed:
            self._codec, least, offset, before = feed.codec, float("inf"), 0.0, 0.0
            for frame in feed:
                now = time.monotonic()
                least, before = min(least + DRIFT * (now - before), now - frame.seconds), now
                if now - frame.seconds - least > DEAD_SECONDS + FINISH_SECONDS:
                    raise OSError(0, "its clock has jumped, or its frames come late")
                with self._changed:
                    # Within a visit the offset stands, or two segments could overlap.
                    if not self._keep or not self._held:
                        shift, offset = least - offset, least
                        if abs(shift) > 0.001:
                            self._held = [x._replace(seconds=x.seconds + shift) for x in self._held]
                    self._take(frame._replace(seconds=frame.seconds + offset))
                    self._changed.notify_all()

    def _take(self, frame: Coded) -> None:
        held, self._latest = self._held, max(self._latest, frame.seconds)
        if frame.is_key and held and not self._keep:
            past = (n for n, x in enumerate(held) if x.is_key and x.seconds < frame.seconds - 1)
            del held[: max(past, default=0)]
        elif frame.is_key and held and frame.seconds - held[0].seconds >= SEGMENT_SECONDS:
            self._cut(held)
            held.clear()
        if len(held) >= MOST_HELD:
            raise OSError(0, "it sends too few key frames; set one every second or two")
        if held or frame.is_key:
            held.append(frame)

    def _cut(self, frames: list[Coded]) -> None:
        if self._keep and frames and (last := max(x.seconds for x in frames)) >= self._zero:
            keys = [n for n, one in enumerate(frames) if one.is_key]
            start = next((a for a, b in pairwise(keys) if frames[b].seconds > self._zero), keys[-1])
            first = min(one.seconds for one in frames[start:])
            first_ms, last_ms = (round(1000 * (one - self._zero)) for one in (first, last))
            self._keep(first_ms, last_ms, as_mpegts(self._codec, frames[start:]))


class FileCamera(Camera):
    """A recording that stands for a camera, to try things out: each visit is the whole of it."""

    def start(self) -> None:
        pass

    @property
    def is_alive(self) -> bool:
        return True

    def record(self, zero: float, keep: Keep) -> None:
        super().record(zero, keep)
        self._held, self._latest, start = [], zero, None
        try:
            with open_feed(self._config) as feed:
                self._codec = feed.codec
                for frame in feed:
                    start = frame.seconds if start is None else start
                    self._take(frame._replace(seconds=zero + frame.seconds - start))
        except (av.FFmpegError, OSError) as error:
            log.warning('camera "%s": %s', self.name, cause_of(error))
        self._cut(self._held)

    def finish(self, locked: float) -> float:
        return self._latest


def camera_for(name: str, config: CameraConfig) -> Camera:
    return (FileCamera if config.is_file else Camera)(name, config)
