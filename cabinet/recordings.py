"""A recording on disk as frames."""

import re
from collections.abc import Iterator
from pathlib import Path

from shared.errors import InputError
from shared.images import check, image_files
from shared.video import FRAME_NAME, Picture, video_pictures


def read_recording(source: Path, fps: float) -> Iterator[Picture]:
    """A video file, or a folder of pictures: named `{seq}_{t_ms}.jpg`, or else in name order."""
    if source.is_file():
        with source.open("rb") as file:
            yield from video_pictures(file, fps=fps)
        return
    paths = sorted(image_files(source), key=_natural_order)
    if not paths:
        raise InputError(f"{source} holds no JPEG or PNG frames")
    if len({path.parent for path in paths}) > 1:
        raise InputError(f"{source} holds pictures in several folders; name the one to play")
    names = [FRAME_NAME.fullmatch(path.name) for path in paths]
    numbers = [(int(name[1]), int(name[2])) for name in names if name]
    # A date and a time joined by an underscore fit the pattern too, but do not count from zero.
    if len({seq for seq, _ in numbers}) < len(paths) or numbers[0][0] != 0:
        numbers = [(seq, round(seq * 1000 / fps)) for seq in range(len(paths))]
    for path, (seq, t_ms) in zip(paths, numbers, strict=True):
        data = path.read_bytes()
        check(data, str(path))
        yield Picture(seq, t_ms, data)


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]
