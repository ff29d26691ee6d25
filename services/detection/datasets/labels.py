"""Labelled images, read from YOLO, COCO or LabelMe data and written as COCO."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from faster_coco_eval.core import mask as coco_mask

from cabinet.services.detection.inference.detector import LABELS
from cabinet.shared.errors import InputError
from cabinet.shared.training.splits import part_of
from cabinet.shared.vision.arrays import Floats, Mask
from cabinet.shared.vision.images import image_files, upright_size

HAND, PRODUCT = LABELS
# Labelling tools let a vertex stray a little past the picture; pixels for fractions stray far.
YOLO_RANGE = (-0.1, 1.1)


@dataclass(frozen=True)
class Instance:
    name: str
    polygons: Sequence[Floats]  # each (points, 2), in pixels
    outlined: bool = True  # False where only a box was drawn
    ignore: bool = False  # a region that is neither a right answer nor a wrong one
    clicked: bool = False  # True where the "polygons" are only points on it
    load: int | None = None  # how many things a hand holds, if that is known

    @property
    def kind(self) -> str:
        return HAND if self.name.lower() == HAND else PRODUCT

    @property
    def box(self) -> Floats:
        points = np.concatenate(self.polygons)
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    def mask(self, width: int, height: int) -> Mask:
        canvas = np.zeros((height, width), np.uint8)
        for polygon in self.polygons:
            cv2.fillPoly(canvas, [np.round(polygon).astype(np.int32)], 1)
        return canvas


@dataclass
class LabelledImage:
    path: Path
    width: int
    height: int
    instances: list[Instance] = field(default_factory=list)
    # False where the photo is full of goods that nobody outlined: only its cut-outs are of use.
    exhaustive: bool = True
    filmed: bool = False  # a frame of a real visit


def boxed(name: str, box: Sequence[float] | Floats, ignore: bool = False) -> Instance:
    x1, y1, x2, y2 = box
    corners = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], np.float32)
    return Instance(name, [corners], outlined=False, ignore=ignore)


def outlines(mask: Mask) -> list[Floats]:
    """The outer outline of each part of a mask, specks left out."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    least = max(4.0, 0.02 * float(mask.sum()))
    parts = (cv2.approxPolyDP(c, 0.8, True) for c in contours if cv2.contourArea(c) >= least)
    return [part[:, 0].astype(np.float32) for part in parts if len(part) >= 3]


def read_labelled(source: Path, split: str, clicks: bool = False) -> list[LabelledImage]:
    """A COCO file, a YOLO folder's `split`, or a folder of LabelMe files."""
    if source.is_file():
        images = _read_coco(source)
    elif (source / "data.yaml").is_file():
        images = _read_yolo(source, split)
    elif (source.parent / "data.yaml").is_file():
        images = _read_yolo(source.parent, source.name)
    else:
        images = [
            _read_labelme(file, clicks)
            for file in sorted(part_of(source, split).rglob("*.json"))
            if not file.name.startswith(".")
        ]
    if not images:
        raise InputError(
            f"{source}: no labelled images; give a COCO .json file, a YOLO folder with data.yaml, "
            "or a folder of LabelMe files"
        )
    return images


@contextmanager
def blaming(place: object) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing or not defined") from error
    except (ValueError, TypeError, AttributeError, OSError, yaml.YAMLError) as error:
        raise InputError(f"{place}: {error}") from error


def _polygon(numbers: Any) -> Floats:
    points = np.asarray(numbers, np.float32).ravel()
    if points.size < 6 or points.size % 2 or not np.isfinite(points).all():
        raise ValueError(f"a polygon needs three or more x, y pairs, not {points.size} numbers")
    return points.reshape(-1, 2)


def _read_yolo(root: Path, split: str) -> list[LabelledImage]:
    with blaming(root / "data.yaml"):
        config = yaml.safe_load((root / "data.yaml").read_bytes())
        names = config["names"]
        names = dict(enumerate(names)) if isinstance(names, list) else dict(names)
        # Roboflow writes "../train/images" for a folder that lies beside data.yaml.
        folder = root / config.get(split, f"{split}/images").removeprefix("../")
    parts = folder.relative_to(root).parts if folder.is_relative_to(root) else folder.parts
    label_folder = root.joinpath(*("labels" if part == "images" else part for part in parts))
    if not label_folder.is_dir():
        raise InputError(f'{root}: the split "{split}" has no folder {label_folder}')
    images = []
    for path in image_files(folder):
        image = LabelledImage(path, *upright_size(path))
        file = label_folder / path.relative_to(folder).with_suffix(".txt")
        with blaming(file):
            lines = file.read_text("utf-8-sig").splitlines() if file.exists() else []
        for number, line in enumerate(lines, 1):
            if line.strip():
                with blaming(f"{file}, line {number}"):
                    image.instances.append(_yolo_instance(line, names, image))
        images.append(image)
    return images


def _yolo_instance(line: str, names: dict[int, str], image: LabelledImage) -> Instance:
    index, *rest = line.split()
    if int(index) not in names:
        raise ValueError(f"class {index} is not among the names in data.yaml")
    name, numbers = str(names[int(index)]), np.array(rest, np.float32)
    if not ((numbers >= YOLO_RANGE[0]) & (numbers <= YOLO_RANGE[1])).all():
        raise ValueError("coordinates must be fractions of the picture, from 0 to 1")
    size = np.array([image.width, image.height], np.float32)
    if len(numbers) == 4:
        centre, extent = numbers[:2] * size, numbers[2:] * size
        return boxed(name, [*(centre - extent / 2), *(centre + extent / 2)])
    points = _polygon(numbers) * size
    # Roboflow exports a box as its corners, with the first one repeated.
    if len(points) == 5 and all(len(set(axis.tolist())) <= 2 for axis in points.T):
        return boxed(name, [*points.min(axis=0), *points.max(axis=0)])
    return Instance(name, [points])


def _read_coco(file: Path) -> list[LabelledImage]:
    with blaming(file):
        data = json.loads(file.read_bytes())
        names = {category["id"]: category["name"] for category in data["categories"]}
        images = {
            entry["id"]: LabelledImage(
                file.parent / entry["file_name"],
                entry["width"],
                entry["height"],
                exhaustive=entry.get("exhaustive", True),
                filmed=entry.get("filmed", False),
            )
            for entry in data["images"]
        }
        annotations = data["annotations"]
    for number, entry in enumerate(annotations, 1):
        with blaming(f"{file}, annotation {number}"):
            instance = _coco_instance(entry, names[entry["category_id"]])
            images[entry["image_id"]].instances.append(instance)
    return list(images.values())


def _coco_instance(entry: dict[str, Any], name: str) -> Instance:
    shape, ignore = entry.get("segmentation"), bool(entry.get("iscrowd"))
    if isinstance(shape, dict):
        if isinstance(shape["counts"], list):
            shape = coco_mask.frPyObjects(shape, *shape["size"])
        shape = outlines(np.ascontiguousarray(coco_mask.decode(shape)))
    if shape:
        return Instance(
            name, [_polygon(part) for part in shape], ignore=ignore, load=entry.get("load")
        )
    x, y, width, height = entry["bbox"]
    return boxed(name, [x, y, x + width, y + height], ignore)


def _read_labelme(file: Path, clicks: bool) -> LabelledImage:
    with blaming(file):
        data = json.loads(file.read_bytes())
        path = file.parent / data["imagePath"].replace("\\", "/")
        image = LabelledImage(path, data["imageWidth"], data["imageHeight"])
        clicked = defaultdict[tuple[str, object], list[Floats]](list)
        for number, shape in enumerate(data["shapes"]):
            kind = shape.get("shape_type") or "polygon"
            if kind == "rectangle":
                points = np.array(shape["points"], np.float32)
                image.instances.append(boxed(shape["label"], [*points.min(0), *points.max(0)]))
            elif kind == "polygon":
                image.instances.append(Instance(shape["label"], [_polygon(shape["points"])]))
            elif kind == "point" and clicks:
                group = f"alone {number}" if shape.get("group_id") is None else shape["group_id"]
                clicked[shape["label"], group].append(np.array(shape["points"], np.float32))
            else:
                cure = "run `cabinet label`" if kind == "point" else "draw a polygon or a rectangle"
                raise ValueError(f'"{shape["label"]}" is a {kind}; {cure}')
        for (name, _), spots in clicked.items():
            image.instances.append(Instance(name, spots, outlined=False, clicked=True))
    return image


def to_coco(images: Sequence[LabelledImage], folder: Path) -> dict[str, Any]:
    """COCO data whose file names are relative to `folder`."""
    names = sorted({instance.name for image in images for instance in image.instances})
    entries, annotations = [], list[dict[str, Any]]()
    for image_id, image in enumerate(images, 1):
        entries.append(
            {
                "id": image_id,
                "file_name": os.path.relpath(image.path, folder),
                "width": image.width,
                "height": image.height,
                "exhaustive": image.exhaustive,
                "filmed": image.filmed,
            }
        )
        for instance in image.instances:
            x1, y1, x2, y2 = instance.box.tolist()
            shape = [np.round(part.astype(float), 1).ravel().tolist() for part in instance.polygons]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": names.index(instance.name) + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "segmentation": shape if instance.outlined else [],
                    "iscrowd": int(instance.ignore),
                    "load": instance.load,
                }
            )
    categories = [{"id": index, "name": name} for index, name in enumerate(names, 1)]
    return {"images": entries, "annotations": annotations, "categories": categories}
