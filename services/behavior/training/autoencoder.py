"""The autoencoder with a memory of normal patterns and a confidence branch."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.behavior.damage import DIMENSIONS
from cabinet.shared.training.backbone import SPREAD, convolution
from cabinet.shared.vision.images import GREY

READ_ITEMS = 6  # the softmax is over these nearest items; at its temperature the rest get nothing
TEMPERATURE = 0.02
LEAST_CONFIDENCE = 0.5
FINER = 4  # doubts along each side of a code's cell
SAME = 0.02  # a distance that noise alone gives; it is added before two are compared


class Recalled(NamedTuple):
    pixels: Tensor  # rebuilt at half resolution, normalised
    distance: Tensor  # its log, from each code to the nearest item; the usual one off the product
    doubt: Tensor  # the log-odds against each place being normal
    weights: Tensor  # that the nearest item has in the reading


class Decoder(nn.Module):
    """The encoder is the frozen backbone, so a SKU's memory needs no training."""

    def __init__(self) -> None:
        super().__init__()
        self.own, self.changed = convolution(DIMENSIONS, 64, 1), convolution(DIMENSIONS, 96, 1)
        self.confidence = nn.Sequential(convolution(64 + 96 + 4, 96), convolution(96, 96))
        self.wider = nn.Sequential(convolution(96, 64, stride=2), convolution(64, 64))
        self.doubt = nn.Sequential(
            convolution(96 + 64, 64), nn.Conv2d(64, FINER**2, 3, padding=1), nn.PixelShuffle(FINER)
        )
        self.enter = convolution(2 * DIMENSIONS, 96, 1)
        self.bottom = nn.Sequential(convolution(96, 64, stride=2), convolution(64, 64))
        self.up = nn.Sequential(
            convolution(96 + 64, 64),
            nn.Upsample(scale_factor=2.0),
            convolution(64, 32),
            nn.Conv2d(32, 48, 3, padding=1),
            nn.PixelShuffle(4),
        )

    def recall(self, codes: Tensor, memory: Tensor, coverage: Tensor, guided: Tensor) -> Recalled:
        """`memory` is (batch, items, dimensions), and `guided` 1 or 0 for each picture."""
        batch, _, rows, columns = codes.shape
        with torch.autocast(codes.device.type, enabled=False):
            near, items = (codes.flatten(2).transpose(1, 2) @ memory.transpose(1, 2)).topk(
                READ_ITEMS
            )
            weights = (near / TEMPERATURE).softmax(2)
            chosen = memory[torch.arange(batch, device=codes.device)[:, None, None], items]
            read = (weights[..., None] * chosen).sum(2).transpose(1, 2).reshape(codes.shape)
            # The weights 1 - w over all items, normalised.
            contrary = (memory.sum(1)[..., None, None] - read) / (memory.shape[1] - 1)
        distance, shown = 1 - near[..., 0].view(batch, 1, rows, columns), coverage[:, None]
        logs = (distance.clamp(min=0) + SAME).log()
        usual = (logs * shown).sum((2, 3), keepdim=True) / (shown.sum((2, 3), keepdim=True) + 1e-3)
        unusual = (logs - usual) * (shown > 0)
        signs = [self.own(codes), self.changed((codes - read).abs())]
        levels = [10 * distance * shown, usual.expand_as(logs) + 2, 2 * unusual, shown]
        seen = self.confidence(torch.cat([*signs, *levels], 1))
        doubt = self.doubt(_joined(seen, self.wider(seen))).float()
        confidence = (-functional.avg_pool2d(doubt, FINER)).sigmoid()
        doubted = (confidence < LEAST_CONFIDENCE) * guided.view(-1, 1, 1, 1)
        x = self.enter(torch.cat([codes * (1 - doubted), torch.lerp(read, contrary, doubted)], 1))
        pixels = self.up(_joined(x, self.bottom(x))).float()
        nearest = weights[..., 0].view(coverage.shape)
        return Recalled(pixels, (unusual + usual)[:, 0], doubt[:, 0], nearest)

    def forward(
        self, codes: Tensor, memory: Tensor, coverage: Tensor, guided: Tensor
    ) -> tuple[Tensor, ...]:
        pixels, distance, doubt, _ = self.recall(codes, memory, coverage, guided)
        return (pixels * SPREAD + GREY).clamp(0, 255).permute(0, 2, 3, 1).byte(), distance, doubt


def _joined(skipped: Tensor, deeper: Tensor) -> Tensor:
    return torch.cat([skipped, functional.interpolate(deeper, scale_factor=2.0)], dim=1)
