"""Finds the train and test parts of a data set on disk."""

from pathlib import Path

from cabinet.shared.errors import InputError
from cabinet.shared.vision.images import image_files


def part_of(source: Path, split: str) -> Path:
    """A data set's part of that name, or all of it if it has no such part."""
    return source / split if (source / split).is_dir() else source


def sorted_pictures(source: Path, split: str) -> list[Path]:
    """The pictures of a data set that has a folder for each class, in its part `split` if any."""
    folder = part_of(source, split)
    paths = image_files(folder)
    if not paths or any(path.parent.parent != folder for path in paths):
        raise InputError(f"{folder} must hold a folder of pictures for each class")
    return paths
