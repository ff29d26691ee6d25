"""Cuts the training sets that the detector's figures need: `DATA LABELS`.

LABELS holds what `cabinet label` wrote, and takes the new files.
"""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import PRODUCT, LabelledImage, to_coco
from cabinet.services.detection.inference.geometry import iou

LEAST_BOX_FIT = 0.78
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


def _well_boxed(data: Path, labels: Path) -> list[LabelledImage]:
    """Drops the held goods whose box was published turned or flipped: no outline fills those."""
    outlined = read_labelled(labels / "held-goods-all.json", "train")
    return [
        ours
        for ours, theirs in zip(outlined, read_labelled(data / "held-goods", "train"), strict=True)
        if ours.instances[0].outlined
        and iou(ours.instances[0].box, theirs.instances[0].box) > LEAST_BOX_FIT
    ]


def main(data: Path, labels: Path) -> None:
    unseen, groceries = unseen_kinds(data), read_labelled(labels / "groceries.json", "train")
    _write([one for one in groceries if kinds(one).isdisjoint(unseen)], labels / "seen.json")
    _write(_well_boxed(data, labels), labels / "held-goods.json")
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
