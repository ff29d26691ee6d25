"""COCO average precision of the served detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from faster_coco_eval import COCO, COCOeval_faster

from services.detection.detector import Detector
from services.detection.labels import LabelledImage, to_coco
from shared.crops import encode_mask
from shared.errors import InputError
from shared.images import read_image
from shared.progress import progress


def evaluate_detector(detector: Detector, images: Sequence[LabelledImage]) -> dict[str, object]:
    """Every class but "hand" counts as "product". A kind that the data never labels is left out."""
    by_kind = [
        replace(image, instances=[replace(one, name=one.kind) for one in image.instances])
        for image in images
    ]
    labelled = [one for image in by_kind for one in image.instances if not one.ignore]
    if not labelled:
        raise InputError("the data has images but no labels")
    truth = to_coco(by_kind, Path())
    for entry in truth["annotations"]:
        x, y, width, height = entry["bbox"]
        corners = [x, y, x + width, y, x + width, y + height, x, y + height]
        entry["segmentation"] = entry["segmentation"] or [corners]
    kinds = {category["name"]: category["id"] for category in truth["categories"]}
    found = []
    for image_id, image in enumerate(progress(images, "Detecting"), 1):
        size = image.width, image.height
        for one in detector.detect(read_image(image.path), least_score=0):
            x1, y1, x2, y2 = (one.box * (*size, *size)).tolist()
            if one.label in kinds:
                found.append(
                    {
                        "image_id": image_id,
                        "category_id": kinds[one.label],
                        "score": one.score,
                        "bbox": [x1, y1, x2 - x1, y2 - y1],
                        "segmentation": {
                            "size": list(size[::-1]),
                            "counts": encode_mask(one.mask(*size)),
                        },
                    }
                )
    outlined = any(one.outlined for one in labelled)
    boxes = _precisions(truth, found, "bbox")
    masks = _precisions(truth, found, "segm") if outlined else (None, None)
    figures = dict(
        zip(("box_ap50", "box_ap", "mask_ap50", "mask_ap"), (*boxes, *masks), strict=True)
    )
    return {"images": len(images), "kinds": sorted({one.name for one in labelled}), **figures}


def _precisions(
    truth: dict[str, Any], found: list[dict[str, Any]], measure: str
) -> tuple[float, float]:
    """At an overlap of 0.5, and averaged from 0.5 to 0.95."""
    if not found:
        return 0, 0
    labels = COCO(truth)
    scorer = COCOeval_faster(labels, labels.loadRes(found), measure)
    scorer.run()
    return round(float(scorer.stats[1]), 4), round(float(scorer.stats[0]), 4)
