"""Makes the props of simulated visits from the real data sets: `DATA LABELS OUT`.

OUT/scenery has real cabinets, hands and rooms from the train parts. OUT/goods adds real goods.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import PRODUCT, Instance
from cabinet.services.detection.training.material import load_material, read_hands, whole_products
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.crops import crop, enclosing_corners, natural_size
from cabinet.shared.vision.images import encode_jpeg, encode_png, image_files
from cabinet.shared.vision.subsampling import spread
from cabinet.simulation.sprites import Sprite, trimmed

PHOTOS = 8  # enrolled for each product
LEAST_CUTOUTS, MOST_CUTOUTS = 3, 20


def _upright(sprite: Sprite) -> Sprite:
    framed = cv2.copyMakeBorder(sprite, 2, 2, 2, 2, cv2.BORDER_CONSTANT)
    corners = enclosing_corners(cv2.findNonZero(framed[..., 3])) / framed.shape[1::-1]
    return trimmed(crop(framed, corners, natural_size(framed, corners)))


def _alone(image: Image, product: Instance) -> bytes:
    """The part of a photo round one of its products."""
    margin = 0.2 * (product.box[2:] - product.box[:2])
    x1, y1, x2, y2 = (product.box + np.r_[-margin, margin]).clip(0).astype(int)
    return encode_jpeg(image[y1:y2, x1:x2])


def cropped_products(source: Path) -> dict[str, list[bytes]]:
    """A photo of each whole product that is outlined in the train part, by name."""
    photos = defaultdict[str, list[bytes]](list)
    for labelled in read_labelled(source, "train"):
        image = labelled.read()
        for one in labelled.instances:
            photos[one.name] += [_alone(image, one)] * len(whole_products(image, [one]))
    return photos


def _save(folder: Path, suffix: str, pictures: list[bytes]) -> None:
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures):
        (folder / f"{number}.{suffix}").write_bytes(picture)


def _write_goods(data: Path, labels: Path, out: Path) -> None:
    photos, cutouts = defaultdict[str, list[bytes]](list), defaultdict[str, list[bytes]](list)
    for path in image_files(data / "cartons/train"):
        photos[path.parent.name].append(path.read_bytes())
    photos |= cropped_products(data / "snacks")
    shown = read_labelled(labels / "cartons.json", "train") + read_labelled(data / "snacks", "test")
    for labelled in shown:
        image = labelled.read()
        for one in (one for one in labelled.instances if one.kind == PRODUCT):
            cutouts[one.name] += [encode_png(_upright(x)) for x in whole_products(image, [one])]
    for name, found in cutouts.items():
        if len(found) >= LEAST_CUTOUTS:
            _save(out / "goods" / name / "cutouts", "png", spread(found, MOST_CUTOUTS))
            _save(out / "goods" / name / "photos", "jpg", spread(photos[name], PHOTOS))
    shutil.copytree(labels / "meshes-test", out / "meshes")


def main(data: Path, labels: Path, out: Path) -> None:
    scenery = out / "scenery"
    hands = read_hands([labels / "hands.json", labels / "visits.json"])
    _save(scenery / "hands", "png", [encode_png(trimmed(one.sprite)) for one in hands])
    rooms = load_material([labels / "groceries.json", labels / "held-goods.json"]).rooms
    _save(scenery / "rooms", "jpg", list(map(encode_jpeg, rooms)))
    (scenery / "visits").symlink_to((data / "cabinet-visits/train/visits").resolve())
    _write_goods(data, labels, shutil.copytree(scenery, out / "goods", symlinks=True))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
