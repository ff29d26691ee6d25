"""Checks what a camera sends, and stores it: numbered pictures, or a segment of video."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

from cabinet.shared.domain.findings import Frame
from cabinet.shared.errors import ConflictError, TooLargeError
from cabinet.shared.storage.files import digest, pack_frames, visit_folder
from cabinet.shared.vision.images import check
from cabinet.shared.vision.segments import locate_frames
from cabinet.shared.vision.video import (
    MAX_FRAME_PIXELS,
    MAX_FRAMES,
    MAX_T_MS,
    Picture,
    video_pictures,
)

FRAMES_A_BATCH = 25  # of a long upload: one stored object, and one short job for detection
Packed = tuple[list[Frame], bytes]  # one object for the file store, and the frames in it


def packed_pictures(
    visit_id: str, camera: str, pictures: Sequence[Picture], count: int | None = None
) -> Packed:
    """`count` is what the camera declared, if the visit is closed."""
    for picture in pictures:
        name = _check_numbers(picture.seq, picture.t_ms, camera, count)
        check(picture.data, name, MAX_FRAME_PIXELS)
    return pack_frames(f"{visit_folder(visit_id)}/frames", pictures)


def packed_video(
    visit_id: str, camera: str, file: IO[bytes], start_ms: int, fps: float
) -> Iterator[Packed]:
    """Packs the video as it came. Frames from before unlocking only help to decode the rest."""
    places = locate_frames(file, fps)
    if places is None:
        pictures = (one for one in video_pictures(file, start_ms, fps) if one.t_ms >= 0)
        while batch := list(islice(pictures, FRAMES_A_BATCH)):
            yield packed_pictures(visit_id, camera, batch)
        return
    _check_numbers(len(places) - 1, start_ms + places[-1].t_ms, camera, None)
    file.seek(0)
    data = file.read()
    name = digest(data)
    whole = {"blob": f"{visit_folder(visit_id)}/video/{name}", "length": len(data), "digest": name}
    frames = [
        Frame(seq=seq, t_ms=start_ms + t_ms, offset=0, packets=(start, packet), **whole)
        for seq, (t_ms, start, packet) in enumerate(places)
        if start_ms + t_ms >= 0
    ]
    if frames:
        yield frames, data


def _check_numbers(seq: int, t_ms: int, camera: str, count: int | None) -> str:
    """Returns the frame's name, for messages."""
    name = f'frame {seq} of camera "{camera}"'
    if seq >= MAX_FRAMES:
        raise TooLargeError(f"{name} is past the limit of {MAX_FRAMES:,} frames; seq counts from 0")
    if t_ms > MAX_T_MS:
        raise TooLargeError(
            f"{name} has t_ms {t_ms}, past the limit of {MAX_T_MS:,}; count from unlocking"
        )
    if count and seq >= count:
        raise ConflictError(f"{name} is past the {count} frames that the camera declared")
    return name
