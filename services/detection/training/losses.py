"""Mask R-CNN's losses for a whole batch at once, with nothing that waits for the device."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from cabinet.services.detection.training.boxes import (
    OFFSET_SCALE,
    best_apart,
    moved,
    overlaps,
    pick,
    sides,
)
from cabinet.services.detection.training.network import (
    BOX_SIDE,
    LOADS,
    PROPOSAL_OVERLAP,
    Network,
    Proposed,
    clipped,
)

IGNORED = 255  # in `owners`: a pixel that is neither a right answer nor a wrong one
ANCHORS_A_THING = 8
MATCH_OVERLAP = 0.45  # a region this close to a thing learns its box
# The score to learn rises from 0 to 1 as the corrected box's overlap does between these, so that
# one box round two products ranks below a box round each.
POOR_OVERLAP, GOOD_OVERLAP = 0.4, 0.7
PIXELS_A_REGION = 1500
MASKED_SHARE = 6  # one region in this many trains the mask head


class Batch(NamedTuple):
    images: Tensor  # (batch, height, width, 3) uint8
    owners: Tensor  # (batch, height, width) uint8: which thing shows at each pixel, from 1
    boxes: Tensor  # (batch, things, 4)
    labels: Tensor  # (batch, things), from 1; 0 pads
    outlined: Tensor  # (batch, things); False where only a box was drawn
    loads: Tensor  # (batch, things): how many things a hand holds; -1 where that is not known
    features: Tensor  # of a frozen backbone; empty without one


def detection_losses(network: Network, levels: list[Tensor], batch: Batch) -> dict[str, Tensor]:
    proposed, atlas = network.proposals(levels), network.atlas(levels)
    height, width = batch.images.shape[1:3]
    count = min(network.preset.regions, height * width // PIXELS_A_REGION)
    regions = clipped(_regions(proposed, batch, count), batch.images)
    fit, thing = (overlaps(regions[:, :, None], batch.boxes[:, None])).max(dim=2)
    nearest = batch.labels.gather(1, thing)
    labels = nearest * (fit >= MATCH_OVERLAP)
    found = labels > 0
    unknown = (_owners_in(batch, regions, 6) == IGNORED).float().mean((2, 3)) > 0.4
    counted = (found | ~unknown).flatten()

    frames = torch.arange(len(regions), device=regions.device)
    pooled = network.pooled(
        atlas, height, frames.repeat_interleave(count), regions.flatten(0, 1), BOX_SIDE
    )
    logits, offsets, loads = network.classify(pooled)
    true = pick(batch.boxes, thing)
    wanted = (true - regions) / sides(regions).clamp(min=1) / OFFSET_SCALE
    misplaced = functional.smooth_l1_loss(offsets, wanted.flatten(0, 1), reduction="none", beta=0.1)
    corrected = overlaps(moved(regions.flatten(0, 1), offsets.detach()), true.flatten(0, 1))
    worth = ((corrected - POOR_OVERLAP) / (GOOD_OVERLAP - POOR_OVERLAP)).clamp(0, 1)
    surprises, named = -logits.log_softmax(1), nearest.view(-1, 1)
    mistaken = torch.lerp(surprises[:, 0], surprises.gather(1, named)[:, 0], worth)
    load = batch.loads.gather(1, thing).flatten()
    misread = functional.cross_entropy(loads, load.clamp(0, LOADS - 1), reduction="none")

    drawn = found & batch.outlined.gather(1, thing)
    chosen = (drawn * (1 + fit + torch.rand_like(fit))).topk(count // MASKED_SHARE, dim=1).indices
    boxes, side = pick(regions, chosen), network.preset.mask_side
    truth = _owners_in(batch, boxes, side) == 1 + thing.gather(1, chosen)[..., None, None]
    pooled = network.pooled(
        atlas, height, frames.repeat_interleave(chosen.shape[1]), boxes.flatten(0, 1), side // 2
    )
    masks = network.outline(pooled, (labels.gather(1, chosen) - 1).clamp(min=0).flatten())
    ragged = functional.binary_cross_entropy_with_logits(
        masks, truth.flatten(0, 1).float(), reduction="none"
    )
    return {
        **_proposal_losses(proposed, batch),
        "class": 2 * weighted_mean(mistaken, counted),
        "load": 0.5 * weighted_mean(misread, found.flatten() & (load >= 0)),
        "box": 0.5 * weighted_mean(misplaced.mean(1), found.flatten()),
        "mask": 2 * weighted_mean(ragged.mean((1, 2)), drawn.gather(1, chosen).flatten()),
    }


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


@torch.no_grad()
def _regions(proposed: Proposed, batch: Batch, count: int) -> Tensor:
    """The best proposals, and true boxes knocked about so that every picture has near misses."""
    jittered = count // 3
    best, _ = best_apart(
        proposed.boxes, proposed.logits.sigmoid(), count - jittered, PROPOSAL_OVERLAP + 0.1
    )
    things = torch.multinomial((batch.labels > 0) + 1e-6, jittered, replacement=True)
    true = pick(batch.boxes, things)
    spread = 0.25 * torch.rand_like(true[..., :1])
    shaken = true + sides(true) * spread * (2 * torch.rand_like(true) - 1) * 1.6
    return torch.cat([best, shaken], dim=1)


def _owners_in(batch: Batch, boxes: Tensor, side: int) -> Tensor:
    """(batch, boxes, side, side): the owner at the middle of each cell of each box."""
    height, width = batch.owners.shape[1:]
    shares = (torch.arange(side, device=boxes.device) + 0.5) / side
    points = boxes[..., :2, None] + sides(boxes)[..., :2, None] * shares
    x, y = points.long().unbind(2)
    places = y.clamp(0, height - 1)[..., None] * width + x.clamp(0, width - 1)[..., None, :]
    return batch.owners.flatten(1).gather(1, places.flatten(1)).view(places.shape)


def _proposal_losses(proposed: Proposed, batch: Batch) -> dict[str, Tensor]:
    """A thing is given the anchors that lie on it and already fit it best."""
    with torch.no_grad():
        x, y, _ = proposed.anchors.unbind(1)
        owner = batch.owners[:, y.long(), x.long()]
        boxes, chance = batch.boxes[:, :, None], proposed.logits.sigmoid()
        x1, y1, x2, y2 = boxes.unbind(3)
        inside = (x > x1) & (x < x2) & (y > y1) & (y < y2)
        numbers = torch.arange(1, boxes.shape[1] + 1, device=owner.device)
        on_it = owner[:, None] == numbers[:, None]
        fit = overlaps(proposed.boxes[:, None], boxes)
        merit = fit**4 * chance[:, None] ** 0.5 * inside * (0.15 + on_it)
        cut = merit.topk(ANCHORS_A_THING, dim=2).values[..., -1:]
        merit = merit * (merit >= cut)
        _, thing = (merit * (1 + 9 * on_it)).max(dim=1)
        share = (merit / merit.amax(2, keepdim=True).clamp(min=1e-20)) ** 0.5
        target = (share * (fit * (merit > 0)).amax(2, keepdim=True)).gather(1, thing[:, None])[:, 0]
        counted = (target > 0) | (owner != IGNORED)
    surprise = functional.binary_cross_entropy_with_logits(
        proposed.logits, target, reduction="none"
    )
    focus = (proposed.logits.sigmoid() - target) ** 2
    misfit = generalized_box_iou_loss(proposed.boxes, pick(batch.boxes, thing))
    return {
        "objectness": 2 * (surprise * focus * counted).sum() / target.sum().clamp(min=1),
        "proposal": 2 * weighted_mean(misfit, target),
    }
