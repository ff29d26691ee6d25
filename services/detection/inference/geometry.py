"""Boxes as (x1, y1, x2, y2), and regions drawn on a camera's picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from cabinet.shared.domain.findings import Box, Point
from cabinet.shared.vision.arrays import Floats

type AnyBox = Box | Floats


def area(box: AnyBox) -> float:
    return float((box[2] - box[0]) * (box[3] - box[1]))


def middle(box: AnyBox) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def intersection(one: AnyBox, other: AnyBox) -> float:
    width = min(one[2], other[2]) - max(one[0], other[0])
    height = min(one[3], other[3]) - max(one[1], other[1])
    return float(max(width, 0) * max(height, 0))


def iou(one: AnyBox, other: AnyBox) -> float:
    shared = intersection(one, other)
    return shared / max(area(one) + area(other) - shared, 1e-9)


def containment(one: AnyBox, other: AnyBox) -> float:
    """The share of the smaller box that lies in the larger."""
    return intersection(one, other) / max(min(area(one), area(other)), 1e-9)


def gap(one: AnyBox, other: AnyBox) -> float:
    """The distance between two boxes; 0 where they touch."""
    across = max(one[0] - other[2], other[0] - one[2], 0)
    down = max(one[1] - other[3], other[1] - one[3], 0)
    return float(np.hypot(across, down))


def in_regions(point: Point | Floats, regions: Sequence[Sequence[Point]]) -> bool:
    """Says whether any of the polygons holds the point, on its outline or inside."""
    x, y = map(float, point)
    polygons = (np.array(one, np.float32) for one in regions)
    return any(cv2.pointPolygonTest(one, (x, y), False) >= 0 for one in polygons)


def border_gap(box: Floats, size: Floats | float = 1) -> float:
    """Gives a box's distance from the nearest border of a picture of this width and height."""
    return float(min(*box[:2], *(size - box[2:])))
