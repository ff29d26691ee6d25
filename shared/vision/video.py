"""Opening and checking a video file, and reading it as numbered JPEG frames."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import JPEG_START, encode_jpeg, shrink

# Only formats that hold their own pictures: a playlist would have us fetch what it names.
FORMATS = "mov,mp4,mjpeg,mpjpeg,jpeg_pipe,avi,matroska,webm,mpegts,h264,hevc"
SUFFIXES = {".mp4", ".mov", ".m4v", ".webm", ".mkv", ".avi"}  # that phones and editors write
UNTIMED_FORMATS = {"mjpeg", "mpjpeg", "jpeg_pipe"}
BARE_FORMATS = {"h264", "hevc"}  # no times either, but they may state a frame rate
SLACK_SECONDS = 0.1  # by which a whole video may fall short of its declared duration
MAX_FRAME_PIXELS = 20_000_000  # above 4K video, and a 16-megapixel shelf camera
MAX_FRAMES = 45_000  # from one camera: half an hour at 25 fps, for a slow restock
MAX_T_MS = 3_600_000
# Of a compressed video: its pixels, its size as JPEGs, and the longer side that is kept.
MAX_DECODED_PIXELS, MAX_DECODED_BYTES, DECODED_SIDE = 4_000_000_000, 600_000_000, 1920
SAMPLED_FRAMES = 25  # from which its whole size is foretold
FRAME_NAME = re.compile(r"(?:.*[/\\])?([0-9]{1,9})_([0-9]{1,12})\.(?:jpe?g|png)", re.IGNORECASE)


@dataclass(frozen=True)
class Picture:
    seq: int
    t_ms: int
    data: bytes


def numbering(names: Sequence[str], fps: float) -> list[tuple[str, int, int]]:
    """Gives each frame's name, seq and t_ms: from `{seq}_{t_ms}.jpg`, or by the names' order."""
    names = sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))
    numbers = [(int(one[1]), int(one[2])) for one in map(FRAME_NAME.fullmatch, names) if one]
    # A date and a time joined by an underscore fit the pattern too, but do not count from zero.
    if len({seq for seq, _ in numbers}) < len(names) or numbers[0][0] != 0:
        numbers = [(seq, round(seq * 1000 / fps)) for seq in range(len(names))]
    return [(name, *number) for name, number in zip(names, numbers, strict=True)]


def video_pictures(file: IO[bytes], start_ms: int = 0, fps: float = 25) -> Iterator[Picture]:
    """Raises InputError, perhaps only at its end, if the file is not a whole video.

    `fps` is for a file that says nothing of its times.
    """
    seq = -1
    with read_as_video():
        with open_video(file) as container:
            times = survey(container)
        with open_video(file) as container:
            stream, kind = container.streams.video[0], container.format.name
            rate = stream.codec_context.framerate if kind in BARE_FORMATS else None
            first: float | None = None
            for seq, (time, data) in enumerate(_jpegs(container, len(times))):
                if kind in UNTIMED_FORMATS | BARE_FORMATS or time is None:
                    time = seq / float(rate or fps)
                elif kind == "avi":  # it stores frames in the order of decoding, with no other
                    time = times[min(seq, len(times) - 1)]
                first = time if first is None else first
                yield Picture(seq, start_ms + round((time - first) * 1000), data)
    if seq < 0:
        raise InputError("the video holds no frames")


@contextmanager
def read_as_video() -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            "the video is truncated, damaged, or not an MP4 or MJPEG file, nor Matroska, AVI, "
            f"MPEG-TS, H.264 or H.265: {error.strerror}"
        ) from error


def open_video(file: IO[bytes]) -> InputContainer:
    file.seek(0)
    head = file.read(8)
    file.seek(0)
    if head[4:] in (b"styp", b"sidx", b"moof"):
        raise InputError("this MP4 fragment has no header; put the init segment before each one")
    bare = head.startswith(JPEG_START)
    options = {"format_whitelist": FORMATS, "max_pixels": str(MAX_FRAME_PIXELS)}
    # Probing would otherwise decode seconds of it, which costs more than all else that we do.
    return av.open(file, "r", "mjpeg" if bare else None, options | {"skip_frame": "all"})


def survey(container: InputContainer) -> list[float]:
    """Checks, without decoding, that the video is whole and not too large. Gives its times."""
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError("the file holds no video that can be decoded")
    stream, times, span = container.streams.video[0], list[float](), list[float]()
    codec = stream.codec_context
    size = f"{codec.width}x{codec.height}"
    if codec.width * codec.height > MAX_FRAME_PIXELS:
        raise TooLargeError(f"the video is {size}; the limit is {MAX_FRAME_PIXELS:,} pixels")
    declared = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # its duration is worked out from what is left of it
        declared = float(stream.frames * (stream.time_base or 0))
    for packet in container.demux():
        if packet.size and not packet.is_discard:
            ticks = packet.dts if packet.pts is None else packet.pts
            start = float((ticks or 0) * packet.time_base)
            end = start + float((packet.duration or 0) * packet.time_base)
            span = [min([start, *span]), max([end, *span])]
            if packet.stream is stream:
                if packet.is_corrupt:
                    raise InputError(f"the video is truncated or damaged at frame {len(times)}")
                times.append(start)
        if len(times) > MAX_FRAMES or declared * 1000 > MAX_T_MS:
            raise TooLargeError(
                f"the video is past the limit of {MAX_FRAMES:,} frames or "
                f"{MAX_T_MS // 60_000} minutes"
            )
    times.sort()
    # A still scene makes a huge video small.
    pixels = len(times) * codec.width * codec.height
    if codec.name != "mjpeg" and pixels > MAX_DECODED_PIXELS:
        raise TooLargeError(
            f"the video has {len(times):,} frames of {size}; the limit is "
            f"{MAX_DECODED_PIXELS:,} pixels in all. Make it smaller, or post it as frames"
        )
    # The header's count of frames includes those that an edit hides, or that a camera dropped.
    # Some formats count their duration from zero, and others from the first frame.
    held = max(span[1], span[1] - span[0]) if span else 0
    slack = max(SLACK_SECONDS, 2 * float(np.median(np.diff(times))) if times[1:] else 0)
    if container.format.name not in UNTIMED_FORMATS | BARE_FORMATS and held < declared - slack:
        raise InputError(f"the video is truncated: it holds {held:.1f} of its {declared:.1f} s")
    return times


def _jpegs(container: InputContainer, frames: int) -> Iterator[tuple[float | None, bytes]]:
    """Yields each frame's time and picture, as a player shows it."""
    stream, written = container.streams.video[0], 0
    as_stored: bool | None = None if stream.codec_context.name == "mjpeg" else False
    for number, packet in enumerate(container.demux(stream)):
        decoded = [] if as_stored else packet.decode()
        if as_stored is None and decoded:
            as_stored = bool((display_matrix(decoded[0]) == np.eye(2)).all())
        if as_stored:  # already JPEG, so nothing need be lost
            # A camera's HTTP stream has headers between its frames, and after the last.
            _, start, rest = bytes(packet).partition(JPEG_START)
            if start and not packet.is_discard:
                time = None if packet.pts is None else float(packet.pts * packet.time_base)
                yield time, start + rest
            continue
        for frame in decoded:
            image = shrink(frame.to_ndarray(format="bgr24"), DECODED_SIDE)
            data = encode_jpeg(as_shown(image, display_matrix(frame)))
            written += len(data)
            if written / max(number, SAMPLED_FRAMES) * frames > MAX_DECODED_BYTES:
                raise TooLargeError(
                    f"as frames, the video would pass the limit of {MAX_DECODED_BYTES:,} bytes"
                )
            yield frame.time, data


def display_matrix(frame: av.VideoFrame) -> Floats:
    """Gives the quarter turns and mirroring that take a stored (x, y) row to the shown one."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2)
    matrix = np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]
    return np.asarray(np.sign(matrix) * (np.abs(matrix) == np.abs(matrix).max(axis=0)))


def as_shown(image: Image, matrix: Floats) -> Image:
    across, down = np.where(matrix.sum(axis=0) < 0, -1, 1)
    return (image if matrix[0, 0] else image.swapaxes(0, 1))[::down, ::across]
