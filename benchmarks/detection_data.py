"""Cuts the training sets that the detector's figures need: `DATA LABELS`.

LABELS holds what `cabinet label` wrote, and takes the new files.
"""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from cabinet.services.detection.datasets.labels import (
    PRODUCT,
    LabelledImage,
    read_labelled,
    to_coco,
)

BLOCK, BLOCKS = 8, 7  # one run of eight frames in seven is kept for validation


def every_third(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=str.lower)[2::3]


def kinds(image: LabelledImage) -> set[str]:
    return {one.name for one in image.instances if one.kind == PRODUCT and not one.ignore}


def unseen_kinds(data: Path) -> list[str]:
    return every_third(
        name for one in read_labelled(data / "groceries", "train") for name in kinds(one)
    )


def _write(images: Sequence[LabelledImage], file: Path) -> None:
    file.write_text(json.dumps(to_coco(images, file.parent)))


def main(data: Path, labels: Path) -> None:
    unseen, groceries = unseen_kinds(data), read_labelled(labels / "groceries.json", "train")
    _write([one for one in groceries if kinds(one).isdisjoint(unseen)], labels / "seen.json")
    snacks = read_labelled(data / "snacks", "train")
    for name, wanted in (("snacks-fit", False), ("snacks-validation", True)):
        chosen = [one for n, one in enumerate(snacks) if (n // BLOCK % BLOCKS == 3) == wanted]
        _write(chosen, labels / f"{name}.json")
    meshes = [file.parent.name for file in data.glob("meshes/*/*.obj")]
    for name in meshes:
        part = "meshes-test" if name in every_third(meshes) else "meshes"
        shutil.copytree(data / "meshes" / name, labels / part / name, dirs_exist_ok=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
