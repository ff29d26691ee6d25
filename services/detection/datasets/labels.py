"""Labelled images, and how they are written as COCO."""

import base64
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cabinet.services.detection.inference.detector import LABELS
from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import decode

HAND, PRODUCT = LABELS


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
    path: Path  # of the picture, or of the LabelMe file that holds it
    width: int
    height: int
    instances: list[Instance] = field(default_factory=list)
    # False where the photo is full of goods that nobody outlined: only its cut-outs are of use.
    exhaustive: bool = True
    filmed: bool = False  # a frame of a real visit

    def read(self) -> Image:
        data = self.path.read_bytes()
        if self.path.suffix == ".json":
            data = base64.b64decode(json.loads(data)["imageData"])
        image = decode(data, str(self.path))
        if image.shape[1::-1] != (self.width, self.height):
            raise InputError(
                f"{self.path} is {image.shape[1]}x{image.shape[0]} as a viewer shows it, but its "
                f"labels declare {self.width}x{self.height}"
            )
        return image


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
