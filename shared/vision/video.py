"""A video file as numbered JPEG frames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.images import JPEG_START, encode_jpeg, shrink

# Only formats that hold their own pictures: a playlist would have us fetch what it names.
FORMATS = "mov,mp4,mjpeg,mpjpeg,jpeg_pipe,avi,matroska,webm"
UNTIMED_FORMATS = {"mjpeg", "mpjpeg", "jpeg_pipe"}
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
    """Raises InputError, perhaps only at its end, if the file is not a whole video."""
    file.seek(0)
    bare = file.read(2) == JPEG_START
    file.seek(0)
    options = {"format_whitelist": FORMATS, "max_pixels": str(MAX_FRAME_PIXELS)}
    seq = -1
    try:
        with av.open(file, "r", "mjpeg" if bare else None, options) as container:
            timed = container.format.name not in UNTIMED_FORMATS
            first: float | None = None
            for seq, (time, data) in enumerate(_jpegs(container)):
                time = time if timed and time is not None else seq / fps
                first = time if first is None else first
                yield Picture(seq, start_ms + round((time - first) * 1000), data)
    except (av.FFmpegError, OSError) as error:
        raise InputError(
            f"the video is truncated, damaged, or not an MP4 or MJPEG file: {error.strerror}"
        ) from error
    if seq < 0:
        raise InputError("the video holds no frames")


def _count_frames(container: InputContainer) -> int:
    """Counts without decoding, and refuses too many: a still scene makes a huge video small."""
    stream = container.streams.video[0]
    frames = sum(packet.size > 0 for packet in container.demux(stream))
    if frames * stream.width * stream.height > MAX_DECODED_PIXELS:
        raise TooLargeError(
            f"the video has {frames:,} frames of {stream.width}x{stream.height}; the limit is "
            f"{MAX_DECODED_PIXELS:,} pixels in all. Make it smaller, or post it as frames"
        )
    container.seek(0)
    return frames


def _jpegs(container: InputContainer) -> Iterator[tuple[float | None, bytes]]:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise InputError("the file holds no video that can be decoded")
    stream = container.streams.video[0]
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        size = f"{stream.width}x{stream.height}"
        raise TooLargeError(f"the video is {size}; the limit is {MAX_FRAME_PIXELS:,} pixels")
    if stream.frames > MAX_FRAMES or (container.duration or 0) / av.time_base * 1000 > MAX_T_MS:
        minutes = MAX_T_MS // 60_000
        raise TooLargeError(
            f"the video is past the limit of {MAX_FRAMES:,} frames or {minutes} minutes"
        )
    compressed = stream.codec_context.name != "mjpeg"
    frames, packets, written = _count_frames(container) if compressed else 0, 0, 0
    for packet in container.demux(stream):
        packets += packet.size > 0
        if packet.is_corrupt:
            raise InputError(f"the video is truncated or damaged at frame {packets - 1}")
        if compressed:
            for frame in packet.decode():
                image = shrink(frame.to_ndarray(format="bgr24"), DECODED_SIDE)
                data = encode_jpeg(np.rot90(image, round(frame.rotation / 90)))
                written += len(data)
                if written / max(packets, SAMPLED_FRAMES) * frames > MAX_DECODED_BYTES:
                    raise TooLargeError(
                        f"as frames, the video would pass the limit of {MAX_DECODED_BYTES:,} bytes"
                    )
                yield frame.time, data
        elif packet.size:  # already JPEG, so nothing need be decoded or lost
            known = packet.pts is not None
            yield float((packet.pts or 0) * packet.time_base) if known else None, bytes(packet)
    if packets < stream.frames:
        raise InputError(f"the video is truncated: it holds {packets} of {stream.frames} frames")
