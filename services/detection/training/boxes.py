"""Box arithmetic on whole batches, in forms that export to ONNX."""

import torch
from torch import Tensor

OFFSET_SCALE = 0.1  # the box head's offsets are in tenths of the proposal's sides


def overlaps(one: Tensor, other: Tensor) -> Tensor:
    """Intersection over union of (..., 4) boxes that broadcast against each other."""
    ax1, ay1, ax2, ay2 = one.unbind(-1)
    bx1, by1, bx2, by2 = other.unbind(-1)
    across = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).clamp(min=0)
    down = (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).clamp(min=0)
    shared = across * down
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared + 1e-6)


def pick(values: Tensor, indices: Tensor) -> Tensor:
    """The rows (batch, k) of (batch, n, size) values."""
    return values.gather(1, indices[..., None].expand(-1, -1, values.shape[2]))


def sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height."""
    extent = boxes[..., 2:] - boxes[..., :2]
    return torch.cat([extent, extent], dim=-1)


def moved(boxes: Tensor, offsets: Tensor) -> Tensor:
    return boxes + OFFSET_SCALE * offsets * sides(boxes)


def best_apart(
    boxes: Tensor, scores: Tensor, count: int, most_overlap: float
) -> tuple[Tensor, Tensor]:
    """Each picture's `count` best boxes and their scores, where a better box zeroes those under it.

    A box that is itself suppressed still suppresses, which makes it one matrix and no loop.
    """
    scores, order = scores.topk(2 * count + 64, dim=1)
    boxes = pick(boxes, order)
    covered = overlaps(boxes[:, :, None], boxes[:, None]).triu(1).amax(dim=1)
    scores, order = (scores * (covered < most_overlap)).topk(count, dim=1)
    return pick(boxes, order), scores
