"""COCO average precision of the served detector, and how much it finds at a set precision."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from cabinet.services.detection.datasets.labels import HAND, Instance, LabelledImage, to_coco
from cabinet.services.detection.inference.card import Use
from cabinet.services.detection.inference.detector import LABELS, Detector
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.crops import encode_mask

LEAST_SCORE = 0.01
PRECISION = 0.9


def evaluate_detector(
    detector: Detector,
    images: Sequence[LabelledImage],
    use: Use = "photos",
) -> dict[str, object]:
    """Unless the model knows SKUs, every class but "hand" counts as "product".

    A class that the data never labels is left out.
    """
    per_sku = not set(detector.classes) <= set(LABELS)

    def renamed(one: Instance) -> Instance:
        return one if per_sku and one.kind != HAND else replace(one, name=one.kind)

    images = [replace(one, instances=list(map(renamed, one.instances))) for one in images]
    labelled = [one for image in images for one in image.instances if not one.ignore]
    if not labelled:
        raise InputError("the data has images but no labels")
    truth = to_coco(images, Path())
    for entry in truth["annotations"]:
        x, y, width, height = entry["bbox"]
        corners = [x, y, x + width, y, x + width, y + height, x, y + height]
        entry["segmentation"] = entry["segmentation"] or [corners]
    ids = {category["name"]: category["id"] for category in truth["categories"]}
    found = []
    for image_id, image in enumerate(progress(images, "Detecting"), 1):
        size = image.width, image.height
        for one in detector.detect(image.read(), LEAST_SCORE, use):
            x1, y1, x2, y2 = (one.box * (*size, *size)).tolist()
            if (name := one.name or one.label) in ids:
                mask = {"size": list(size[::-1]), "counts": encode_mask(one.mask(*size))}
                box = [x1, y1, x2 - x1, y2 - y1]
                entry = {"image_id": image_id, "category_id": ids[name], "score": one.score}
                found.append(entry | {"bbox": box, "segmentation": mask})
    boxes = _precisions(truth, found, "bbox")
    outlined = any(one.outlined for one in labelled)
    masks = _precisions(truth, found, "segm") if outlined else np.full((1, 1, 1), np.nan)
    figures = {
        "box_ap50": boxes[0].mean(),
        "box_ap": boxes.mean(),
        "mask_ap50": masks[0].mean(),
        "mask_ap": masks.mean(),
        "recall_at_precision_90": max(0, (boxes[0] >= PRECISION).sum(axis=0).mean() - 1) / 100,
    }
    names = sorted({one.name for one in labelled})
    return {
        "images": len(images),
        "kinds": names,
        **{name: None if np.isnan(one) else round(float(one), 4) for name, one in figures.items()},
        "box_ap50_by_kind": dict(zip(names, boxes[0].mean(axis=0).round(4).tolist(), strict=False)),
    }


def _precisions(truth: dict[str, Any], found: list[dict[str, Any]], measure: str) -> Any:
    """(overlaps from 0.5 to 0.95, recalls from 0 to 1 in hundredths, labelled classes)."""
    if not found:
        return np.zeros((1, 1, 1))
    labels = COCO(truth)
    scorer = COCOeval_faster(labels, labels.loadRes(found), measure)
    scorer.run()
    precision = scorer.eval["precision"][..., 0, -1]
    return precision[..., precision[0, 0] >= 0]
