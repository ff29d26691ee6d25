"""Reads YOLO, COCO and LabelMe data as labelling tools write them."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml
from faster_coco_eval.core import mask as coco_mask

from cabinet.services.detection.datasets.labels import Instance, LabelledImage, boxed, outlines
from cabinet.shared.errors import InputError
from cabinet.shared.training.splits import part_of
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.images import files_under, image_files, upright_size

log = logging.getLogger(__name__)

# Labelling tools let a vertex stray a little past the picture; pixels for fractions stray far.
YOLO_RANGE = (-0.1, 1.1)


def read_labelled(source: Path, split: str, clicks: bool = False) -> list[LabelledImage]:
    """A COCO file, a YOLO folder's `split`, or a folder of LabelMe files."""
    if source.suffix in (".yaml", ".yml"):
        images = _read_yolo(source, split)
    elif source.is_file():
        images = _read_coco(source)
    elif (source / "data.yaml").is_file():
        images = _read_yolo(source / "data.yaml", split)
    elif (source.parent / "data.yaml").is_file():
        images = _read_yolo(source.parent / "data.yaml", source.name)
    else:
        files = [file for file in files_under(part_of(source, split)) if file.suffix == ".json"]
        is_coco = len(files) == 1 and b'"annotations"' in files[0].read_bytes()
        images = _read_coco(files[0]) if is_coco else [_read_labelme(x, clicks) for x in files]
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


def _written(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/"))


def _find(written: str, roots: Sequence[Path]) -> Path:
    """Finds a path that was written from another folder, by the longest end of it that exists."""
    parts = _written(written).parts
    places = (root.joinpath(*parts[n:]) for n in range(len(parts)) for root in roots)
    return next(filter(Path.exists, places), roots[0].joinpath(*parts))


def _read_yolo(file: Path, split: str) -> list[LabelledImage]:
    with blaming(file):
        config = yaml.safe_load(file.read_bytes())
        names = config["names"]
        names = dict(enumerate(names)) if isinstance(names, list) else dict(names)
        roots = [file.parent / _written(config.get("path") or ""), file.parent]
        listed = config.get(split) or f"{split}/images"
        # Roboflow writes "../train/images" for a folder that lies beside data.yaml.
        written = [x.removeprefix("../") for x in ([listed] if isinstance(listed, str) else listed)]
        folders = [_beneath(one, roots) for one in written]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        cause = f"no folder {missing[0]}" if config.get(split) else "none is named in it"
        raise InputError(f'{file} has no "{split}" part: {cause}')
    return [image for folder in folders for image in _read_yolo_folder(folder, names)]


def _beneath(written: str, roots: Sequence[Path]) -> Path:
    """Finds a part's folder. Its last two names say which part it is, so both must be there."""
    found = _find(written, roots)
    return found if found.match(str(Path(*_written(written).parts[-2:]))) else roots[0] / written


def _read_yolo_folder(folder: Path, names: dict[int, str]) -> Iterator[LabelledImage]:
    """Reads each picture's labels from the matching folder "labels", or else from beside it."""
    before, found, after = f"{folder.resolve()}/".rpartition("/images/")
    label_folders = [Path(before, "labels", after), folder] if found else [folder]
    unread = {file for one in label_folders for file in files_under(one)}
    if not any(file.suffix == ".txt" for file in unread):
        raise InputError(f"{folder} has no .txt labels, beside it or in {label_folders[0]}")
    for path in image_files(folder):
        image = LabelledImage(path, *upright_size(path))
        files = (one / path.relative_to(folder).with_suffix(".txt") for one in label_folders)
        for file in [*filter(Path.exists, files)][:1]:
            with blaming(file):
                lines = file.read_text("utf-8-sig").splitlines()
            for number, line in enumerate(lines, 1):
                if line.strip():
                    with blaming(f"{file}, line {number}"):
                        image.instances.append(_yolo_instance(line, names, image))
            unread.discard(file)
        unread.discard(path)
        yield image
    for file in sorted(unread):
        log.warning("%s is left out: it is neither a picture nor the labels of one", file)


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
    # CVAT and COCO itself keep annotations/instances_PART.json beside the pictures' folders.
    part, above = file.stem.removeprefix("instances_"), file.resolve().parent.parent
    roots = [file.parent, file.parent / "images", above / "images" / part, above / part]
    with blaming(file):
        data = json.loads(file.read_bytes())
        names = {category["id"]: category["name"] for category in data["categories"]}
        images = {
            entry["id"]: LabelledImage(
                _find(entry["file_name"], roots),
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
    crowds = [entry for entry in annotations if entry.get("iscrowd")]
    cure = 'CVAT marks every mask so; set "iscrowd" to 0 for each that shows one thing'
    if crowds and len(crowds) == len(annotations):
        raise InputError(f'{file}: every label is "iscrowd", a region to ignore. {cure}')
    if masks := sum(isinstance(entry.get("segmentation"), dict) for entry in crowds):
        log.warning('%s: %d masks are "iscrowd", and so are left out. %s', file, masks, cure)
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
        path = _find(data["imagePath"], [file.parent])
        path = file if data.get("imageData") and not path.exists() else path
        image = LabelledImage(path, data["imageWidth"], data["imageHeight"])
        groups = defaultdict[tuple[str, object, str], list[Floats]](list)
        for number, shape in enumerate(data["shapes"]):
            kind, points = shape.get("shape_type") or "polygon", shape["points"]
            group = f"alone {number}" if shape.get("group_id") is None else shape["group_id"]
            if kind not in ("rectangle", "polygon", *(["point"] if clicks else [])):
                cure = "run `cabinet label`" if kind == "point" else "draw a polygon or a rectangle"
                raise ValueError(f'"{shape["label"]}" is a {kind}; {cure}')
            part = _polygon(points) if kind == "polygon" else np.array(points, np.float32)
            groups[shape["label"], group, kind].append(part)
        # The shapes of one group are one thing, such as a bottle on both sides of a hand.
        for (name, group, kind), parts in groups.items():
            if kind != "rectangle":
                clicked = kind == "point"
                image.instances.append(Instance(name, parts, not clicked, clicked=clicked))
            elif (name, group, "polygon") not in groups:
                corners = np.concatenate(parts)
                image.instances.append(boxed(name, [*corners.min(0), *corners.max(0)]))
    return image
