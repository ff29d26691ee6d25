"""Compressed video that is kept as it came: where its frames lie, and decoding one on demand.

A frame is known by the number of its packet, since not every format has times.
"""

import io
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock, local
from typing import IO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.video import (
    BARE_FORMATS,
    DECODED_SIDE,
    as_shown,
    display_matrix,
    open_video,
    read_as_video,
    survey,
)

SHORT_SECONDS = 4.5  # a longer video is decoded as it comes, so that damage is told at once
CACHED_BYTES = 130_000_000  # of decoded frames: a reach and a half, at 720p
CURSORS = 6


class Place(NamedTuple):
    t_ms: int  # from the video's first frame
    start: int  # the packet to decode from
    packet: int


def _decoded(container: InputContainer, start: int = 0) -> Iterator[av.VideoFrame]:
    """Yields the frames as they are shown. Each one's `pts` is the number of its packet."""
    stream = container.streams.video[0]
    stream.codec_context.thread_count = 1  # the parallel work is across visits
    packets = (packet for packet in container.demux(stream) if packet.size)
    for number, packet in enumerate(packets):
        if number >= start:
            packet.pts = number
            yield from packet.decode()
    yield from stream.decode(None)


def _played(video: bytes, start: int) -> Iterator[av.VideoFrame]:
    """Closes the decoder once this is dropped. Its megabytes would otherwise wait for the GC."""
    with open_video(io.BytesIO(video)) as container:
        yield from _decoded(container, start)


def locate_frames(file: IO[bytes], fps: float) -> list[Place] | None:
    """Checks the video, and lists its frames. None if they are JPEGs.

    `fps` is for a file that says nothing of its times.
    """
    with read_as_video():
        with open_video(file) as container:
            sorted_times = survey(container)
            if container.streams.video[0].codec_context.name == "mjpeg":
                return None
        with open_video(file) as container:
            stream, kind = container.streams.video[0], container.format.name
            packets = [
                (one.pts, one.is_keyframe, one.is_discard)
                for one in container.demux(stream)
                if one.size
            ]
            tick, rate = float(stream.time_base or 0), stream.codec_context.framerate
        timed = kind not in (*BARE_FORMATS, "avi") and all(x is not None for x, _, _ in packets)
        order = sorted(range(len(packets)), key=lambda n: (packets[n][0] or 0) if timed else n)
        plain = timed and order[:1] == [0] and packets[0][1] and not any(x for *_, x in packets)
        with open_video(file) as container:
            frames = _decoded(container)
            if not plain or sorted_times[-1] - sorted_times[0] > SHORT_SECONDS:
                order = [frame.pts or 0 for frame in frames]
            elif next(frames, None) is None:
                order = []
    if not order:
        raise InputError("the video holds no frames; a segment must start with a key frame")
    if timed:
        times = [(packets[number][0] or 0) * tick for number in order]
    elif kind == "avi":  # it stores frames in the order of decoding, with no other
        times = [sorted_times[min(n, len(sorted_times) - 1)] for n in range(len(order))]
    else:
        times = [n / float(rate or fps) for n in range(len(order))]
    # A frame that is shown before a key frame may need the one before that.
    starts = np.maximum.accumulate([number * packets[number][1] for number in order]).tolist()
    return [
        Place(round((time - times[0]) * 1000), start, number)
        for time, start, number in zip(times, starts, order, strict=True)
    ]


@dataclass
class _Cursor:
    video: str
    start: int
    frames: Iterator[av.VideoFrame]
    given: set[int] = field(default_factory=set)  # packets

    def leads_to(self, video: str, start: int, packet: int) -> bool:
        """Says whether going on from here is quicker than starting at the frame's key frame."""
        ahead = self.start <= start <= max(self.given) + 1 and packet not in self.given
        return video == self.video and ahead


class SegmentDecoder:
    """Keeps the latest frames and some open decoders: frames are asked for near each other."""

    def __init__(self) -> None:
        self._frames = OrderedDict[tuple[str, int], av.VideoFrame]()
        self._cursors, self._bytes = list[_Cursor](), 0
        self._lock, self._own = Lock(), local()

    def picture(
        self, video: str, read: Callable[[], bytes], start: int, packet: int, side: int | None
    ) -> Image:
        """`video` names what `read` gives. The picture may be shrunk, but not below `side`."""
        frame = self._frame(video, read, start, packet)
        longest = max(frame.width, frame.height)
        by = next((by for by in (8, 4, 2) if side and longest // by >= side), 1)
        scale = min(1 / by, DECODED_SIDE / longest)
        width, height = (max(round(scale * length), 1) for length in (frame.width, frame.height))
        # Setting a scaler up takes as long as using it.
        scaler = vars(self._own).setdefault(str(by), VideoReformatter())
        scaled = scaler.reformat(frame, width, height, "bgr24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(as_shown(scaled.to_ndarray(), display_matrix(frame)))

    def _frame(
        self, video: str, read: Callable[[], bytes], start: int, packet: int
    ) -> av.VideoFrame:
        with self._lock:
            if frame := self._frames.get((video, packet)):
                return frame
            near = (one for one in self._cursors if one.leads_to(video, start, packet))
            if cursor := max(near, key=lambda one: max(one.given), default=None):
                self._cursors.remove(cursor)
        # A stream that refreshes a strip at a time marks frames as key that are not whole.
        for first in (start, 0) if start else (0,):
            with suppress(av.FFmpegError):
                if cursor is None:
                    cursor = _Cursor(video, first, _played(read(), first))
                for frame in cursor.frames:
                    self._keep(cursor, frame, frame.pts == packet)
                    if frame.pts == packet:
                        return frame
            cursor = None
        raise InputError("the video is damaged, and a frame of it cannot be decoded")

    def _keep(self, cursor: _Cursor, frame: av.VideoFrame, resting: bool) -> None:
        key = cursor.video, frame.pts or 0
        cursor.given.add(key[1])
        with self._lock:
            self._bytes += _size(frame) * (key not in self._frames)
            self._frames[key] = frame
            while self._bytes > CACHED_BYTES:
                self._bytes -= _size(self._frames.popitem(last=False)[1])
            if resting:
                self._cursors = [*self._cursors[1 - CURSORS :], cursor]


def _size(frame: av.VideoFrame) -> int:
    return frame.width * frame.height * 3 // 2
