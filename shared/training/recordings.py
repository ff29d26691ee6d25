"""A recording on disk as frames, and the JSON files that label it."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cabinet.shared.errors import InputError, explain
from cabinet.shared.vision.images import check, image_files
from cabinet.shared.vision.video import Picture, numbering, video_pictures


def read_recording(source: Path, fps: float) -> Iterator[Picture]:
    """Reads a video, or a folder of pictures named `{seq}_{t_ms}.jpg` or else in name order."""
    if source.is_file():
        with source.open("rb") as file:
            yield from video_pictures(file, fps=fps)
        return
    files = image_files(source)
    paths = {path.name: path for path in files}
    if not paths:
        raise InputError(f"{source} holds no JPEG or PNG frames")
    if len({path.parent for path in files}) > 1:
        raise InputError(f"{source} holds pictures in several folders; name the one to play")
    for name, seq, t_ms in numbering(list(paths), fps):
        data = paths[name].read_bytes()
        check(data, str(paths[name]))
        yield Picture(seq, t_ms, data)


def read_label[T](file: Path, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(file.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise InputError(f"{file}: {explain(error.errors())}") from error
