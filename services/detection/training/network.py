"""Mask R-CNN with no loop over pictures, so that a batch trains and runs as one graph."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import nms, roi_align

from cabinet.services.detection.inference.card import Design
from cabinet.services.detection.training.boxes import best_apart, moved
from cabinet.services.detection.training.features import Adapter
from cabinet.services.detection.training.presets import PRESETS, Preset
from cabinet.services.detection.training.wavelet import WaveletFilter
from cabinet.shared.training.backbone import Pixels, convolution

BOX_SIDE = 7
ANCHOR_STRIDES = 2  # an anchor reaches this many strides each way from its cell
POOLED_CELLS = 6  # a box is read from the level where it spans from this many cells to twice that
PROPOSAL_OVERLAP, FINAL_OVERLAP = 0.65, 0.5
SOUND_OBJECTNESS = 0.3  # the box head seldom trains on poorer proposals, and overrates them
MOST_FOUND = 150
LOADS = 3  # a hand holds nothing, one thing or more


class Proposed(NamedTuple):
    logits: Tensor  # (batch, anchors): how well each box will overlap a thing
    boxes: Tensor  # (batch, anchors, 4)
    anchors: Tensor  # (anchors, 3): x, y and stride


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.path = nn.Sequential(convolution(width, width), convolution(width, width, act=False))

    def forward(self, x: Tensor) -> Tensor:
        added: Tensor = self.path(x)
        return x + added


class Pyramid(nn.Module):
    def __init__(self, taken: Sequence[int], preset: Preset) -> None:
        super().__init__()
        width = preset.channels
        self.lateral = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in taken)
        self.deepen = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count))) for count in preset.blocks
        )
        self.out = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in taken)

    def forward(self, stages: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """The top-down path and the levels that the heads read, finest first."""
        path: list[Tensor] = []
        for level in reversed(range(len(stages))):
            x = self.lateral[level](stages[level])
            if path:
                x = x + functional.interpolate(path[0], scale_factor=2.0)
            path.insert(0, self.deepen[level](x))
        return path, [out(x) for out, x in zip(self.out, path, strict=True)]


def _convolutional_body(preset: Preset, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """Builds a timm backbone, and gives the channels of each of its stages."""
    taps = [stride.bit_length() - 2 for stride in preset.strides]
    body = timm.create_model(preset.backbone, pretrained, features_only=True, out_indices=taps)
    Pixels.adapt(body)
    if hasattr(body, "blocks"):  # MobileNet's last block widens it for the classifier
        body.set_submodule("blocks.6", nn.Identity())
    with torch.no_grad():
        return body, [x.shape[1] for x in body.eval()(torch.zeros(1, 3, 64, 64))]


class Network(nn.Module):
    """Takes (batch, height, width, 3) uint8 BGR pixels, with sides that 32 divides.

    With a frozen backbone it also takes their `features`, as `PatchFeatures` gives them.
    """

    def __init__(self, design: Design, pretrained: bool) -> None:
        super().__init__()
        self.preset = preset = PRESETS[design.preset]
        self.pixels = Pixels()
        self.body: nn.Module
        if design.frozen:  # the filter is then in the backbone's own graph
            self.body, taken = Adapter(), list(Adapter.CHANNELS)
        else:
            self.wavelet = WaveletFilter(design.wavelet)
            self.body, taken = _convolutional_body(preset, pretrained)
        channels, classes = preset.channels, len(design.classes)
        self.pyramid = Pyramid(taken, preset)
        self.propose = nn.ModuleList(convolution(channels, channels) for _ in taken)
        self.proposal = nn.ModuleList(nn.Conv2d(channels, 5, 1) for _ in taken)
        self.box_head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(channels * BOX_SIDE**2, preset.hidden),
            nn.ReLU(),
            nn.Linear(preset.hidden, preset.hidden),
            nn.ReLU(),
        )
        self.verdict = nn.Linear(preset.hidden, 1 + classes + 4)
        self.load = nn.Linear(preset.hidden, LOADS)
        self.mask_head = nn.Sequential(
            *(convolution(*pair) for pair in pairwise((channels, *preset.mask_channels)))
        )
        # Four values a cell, shuffled out to twice the side: a 2x2 transposed convolution.
        self.mask = nn.Conv2d(preset.mask_channels[-1], 4 * classes, 1)
        with torch.no_grad():
            for layer in self.proposal:
                layer.get_parameter("weight").normal_(0, 0.01)
                layer.get_parameter("bias").copy_(torch.tensor([-4.0, 0, 0, 0, 0]))

    def levels(self, images: Tensor, features: Tensor | None) -> tuple[list[Tensor], list[Tensor]]:
        pixels = self.pixels(images)
        frozen = self.preset.frozen
        stages = self.body(pixels, features) if frozen else self.body(self.wavelet(pixels))
        path, levels = self.pyramid(stages)
        return path, levels

    def proposals(self, levels: list[Tensor]) -> Proposed:
        """The region proposal network, with one square anchor a cell."""
        outputs, anchors = [], []
        for index, (level, stride) in enumerate(zip(levels, self.preset.strides, strict=True)):
            outputs.append(self.proposal[index](self.propose[index](level)).flatten(2))
            y, x = torch.meshgrid(
                *(torch.arange(side, device=level.device) for side in level.shape[2:]),
                indexing="ij",
            )
            anchors.append(torch.stack([x + 0.5, y + 0.5, x * 0 + 1.0], -1).flatten(0, 1) * stride)
        output, cells = torch.cat(outputs, 2).transpose(1, 2).float(), torch.cat(anchors)
        reach = output[..., 1:].clamp(max=4).exp() * (ANCHOR_STRIDES * cells[:, 2:])
        boxes = torch.cat([cells[:, :2] - reach[..., :2], cells[:, :2] + reach[..., 2:]], dim=2)
        return Proposed(output[..., 0], boxes, cells)

    def atlas(self, levels: list[Tensor]) -> Tensor:
        """The levels one under another, so that one RoIAlign reads from all of them."""
        width = levels[0].shape[3]
        padded = [functional.pad(level, (0, width - level.shape[3], 0, 1)) for level in levels]
        return torch.cat(padded, dim=2).float().contiguous()

    def pooled(
        self, atlas: Tensor, height: int, frames: Tensor, boxes: Tensor, side: int
    ) -> Tensor:
        """`frames` says which picture of the batch each of the (n, 4) boxes is in."""
        strides = self.preset.strides
        size = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1).prod(1, keepdim=True).sqrt()
        level = (size / (POOLED_CELLS * strides[0])).log2().floor().clamp(0, len(strides) - 1)
        shrunk = 0.5**level
        top = 2 * (1 - shrunk) * height / strides[0] + level
        placed = boxes * shrunk / strides[0] + torch.cat([top * 0, top, top * 0, top], dim=1)
        regions = torch.cat([frames[:, None].float(), placed], dim=1)
        read: Tensor = roi_align(atlas, regions, side, sampling_ratio=1, aligned=True)
        return read

    def classify(self, pooled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Gives class logits with the background's first, box offsets, and a hand's load logits.

        The load follows the contact state of Shan et al.'s hand detector (100 Days of Hands).
        """
        hidden = self.box_head(pooled)
        output = self.verdict(hidden).float()
        return output[:, :-4], output[:, -4:], self.load(hidden).float()

    def outline(self, pooled: Tensor, labels: Tensor) -> Tensor:
        """The logits of each region's mask for its own class, counted from 0."""
        masks = functional.pixel_shuffle(self.mask(self.mask_head(pooled)), 2).float()
        side = self.preset.mask_side
        return masks.gather(1, labels[:, None, None, None].expand(-1, 1, side, side))[:, 0]

    def forward(
        self, images: Tensor, least_score: Tensor, features: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Gives the frame, box, label, score, unpasted mask and load of each find, best first.

        No step is left with nothing to work on, so the best guess comes back whatever its score.
        """
        preset, height = self.preset, images.shape[1]
        levels = self.levels(images, features)[1]
        proposed, atlas = self.proposals(levels), self.atlas(levels)
        boxes, objectness = best_apart(
            proposed.boxes, proposed.logits.sigmoid(), preset.proposals, PROPOSAL_OVERLAP
        )
        likely = objectness >= objectness.max().clamp(max=preset.least_objectness)
        frames, places = likely.nonzero().unbind(1)
        boxes = clipped(boxes[frames, places], images)
        logits, offsets, loads = self.classify(self.pooled(atlas, height, frames, boxes, BOX_SIDE))
        scores, labels = logits.softmax(1)[:, 1:].max(1)
        boxes = clipped(moved(boxes, offsets), images)
        # Of boxes round one thing, the one to keep is also the one proposed as fitting best.
        fit = objectness[frames, places]
        rank, scores = scores * fit.sqrt(), scores * (fit / SOUND_OBJECTNESS).clamp(max=1)
        apart = (frames * logits.shape[1] + labels)[:, None] * 2048.0
        kept = nms(boxes + apart, rank, FINAL_OVERLAP)[: MOST_FOUND * images.shape[0]]
        kept = kept[scores[kept] >= torch.minimum(least_score, scores[kept].max())]
        frames, boxes, labels = frames[kept], boxes[kept], labels[kept]
        regions = self.pooled(atlas, height, frames, boxes, preset.mask_side // 2)
        masks = self.outline(regions, labels).sigmoid()
        return frames, boxes, labels, scores[kept], masks, loads[kept].softmax(1)


def clipped(boxes: Tensor, images: Tensor) -> Tensor:
    x1, y1, x2, y2 = boxes.clamp(min=0).unbind(-1)
    height, width = images.shape[1:3]
    return torch.stack([x1, y1, x2.clamp(max=width), y2.clamp(max=height)], dim=-1)
