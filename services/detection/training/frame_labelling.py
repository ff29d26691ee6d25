"""Outlines the hands and products in real visits' frames, from a few boxes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np

from cabinet.services.detection.datasets.labels import (
    HAND,
    PRODUCT,
    Instance,
    LabelledImage,
    outlines,
)
from cabinet.services.detection.training.teachers import MaskTracker
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.recordings import read_label
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.images import decode

# A frame, what is in the box, and its pixel corners. "ignore" suits the hand that is not reaching.
Prompt = tuple[int, Literal["hand", "product", "ignore"], float, float, float, float]
INWARDS, OUTWARDS = 3, 6  # frames of a leg, counted from its prompt
ZOOM = 3.5  # SAM sees this many times the prompts' extent, or small goods would be lost on it
LEAST_PIXELS = 30
LARGEST_GROWTH = (
    4  # of a mask's area since its prompt; past that it has spread to an arm or a shelf
)


def label_frames(
    visits: Sequence[LabelledVisit], prompts_file: Path | None, folder: Path
) -> list[LabelledImage]:
    """Writes the labelled frames into `folder`."""
    if prompts_file is None:
        raise InputError("visits need --prompts: a hand's and a product's box in each leg")
    prompts, tracker = read_label(prompts_file, dict[str, list[Prompt]]), MaskTracker()
    folder.mkdir(exist_ok=True)
    return [
        image
        for visit in progress(visits, "Labelling")
        for image in _label_visit(tracker, visit, prompts.get(visit.folder.name, []), folder)
    ]


def _label_visit(
    tracker: MaskTracker, visit: LabelledVisit, prompts: Sequence[Prompt], folder: Path
) -> Iterator[LabelledImage]:
    pictures, shelf = visit.pictures(visit.camera), visit.truth.cameras[visit.camera].shelf
    legs = [
        leg
        for x in visit.reaches or ()
        for leg in ((x.enters, -1, x.brought), (x.leaves, 1, x.took))
    ]
    if prompts and not legs:
        raise InputError(f"{visit.folder} has prompts, but no reaches in a reaches.json")
    for key, group in groupby(sorted(prompts), lambda prompt: prompt[0]):
        _, kinds, *corners = zip(*group, strict=True)
        _, outwards, load = min(legs, key=lambda leg: abs(leg[0] - key))
        first, last = sorted((key - outwards * INWARDS, key + outwards * OUTWARDS))
        first, boxes = max(first, 0), np.array(corners, float).T
        frames = [decode(one.data) for one in pictures[first : last + 1]]
        size = np.array(frames[0].shape[1::-1])
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        extent = np.minimum(ZOOM * (high - low).max(), size).astype(int)
        x, y = origin = np.clip((low + high - extent) / 2, 0, size - extent).astype(int)
        clip = [frame[y : y + extent[1], x : x + extent[0]] for frame in frames]
        logits = tracker.track(clip, key - first, boxes - np.tile(origin, 2))
        prompted = (logits[key - first] > 0).sum(axis=(1, 2))
        for index, maps in sorted(logits.items()):
            # Stock is not outlined, so the shelf is neither a right answer nor a wrong one.
            instances = [Instance(PRODUCT, [np.clip(shelf, 0, 1) * size], ignore=True)]
            for number, kind in enumerate(kinds):
                mask = np.asarray((maps[number] > 0) & (maps.argmax(axis=0) == number), np.uint8)
                if mask.sum() >= LEAST_PIXELS and (parts := outlines(mask)):
                    ignore = kind == "ignore" or mask.sum() > LARGEST_GROWTH * prompted[number]
                    name, held = (HAND, load) if kind == HAND else (PRODUCT, None)
                    placed = [part + origin for part in parts]
                    instances.append(Instance(name, placed, ignore=bool(ignore), load=held))
            if (PRODUCT if load else HAND) in {one.name for one in instances if not one.ignore}:
                path = folder / f"{visit.folder.name}-{first + index}.jpg"
                path.write_bytes(pictures[first + index].data)
                yield LabelledImage(path, int(size[0]), int(size[1]), instances, filmed=True)
