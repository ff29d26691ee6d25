"""The autoencoder with a memory of normal patterns and a confidence branch."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.shared.training.backbone import SPREAD, Pixels, convolution, folded
from cabinet.shared.vision.images import GREY

BACKBONE, DIMENSIONS = "resnet18.a1_in1k", 128 + 256
READ_ITEMS = 6  # the softmax is over these nearest items; at its temperature the rest get nothing
TEMPERATURE = 0.02
LEAST_CONFIDENCE = 0.5


class Encoder(nn.Module):
    """It is frozen, so a SKU's memory needs no training. It also replaces the paper's VGG."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.pixels = Pixels()
        body = timm.create_model(BACKBONE, pretrained, features_only=True, out_indices=(2, 3))
        Pixels.adapt(body)
        self.body = folded(body.eval()).requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        """Gives each cell of 8 pixels a code of unit length."""
        fine, coarse = (
            functional.avg_pool2d(x, 3, 1, 1).float() for x in self.body(self.pixels(images))
        )
        coarse = functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
        return torch.cat([functional.normalize(fine), functional.normalize(coarse)], 1).mul(
            0.5**0.5
        )


class Recalled(NamedTuple):
    pixels: Tensor  # rebuilt at half resolution, normalised
    distance: Tensor  # from each code to the nearest item
    doubt: Tensor  # the log-odds against its being normal
    weights: Tensor  # that the nearest item has in the reading


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.own, self.changed = convolution(DIMENSIONS, 24, 1), convolution(DIMENSIONS, 64, 1)
        self.confidence = nn.Sequential(convolution(24 + 64 + 3, 64), convolution(64, 64))
        self.wider = nn.Sequential(convolution(64, 64, stride=2), convolution(64, 64))
        self.doubt = nn.Sequential(convolution(128, 32), nn.Conv2d(32, 1, 1))
        self.enter = convolution(2 * DIMENSIONS, 96, 1)
        self.bottom = nn.Sequential(convolution(96, 96, stride=2), convolution(96, 96))
        self.up = nn.Sequential(
            convolution(192, 64),
            nn.Upsample(scale_factor=2.0),
            convolution(64, 32),
            nn.Conv2d(32, 12, 3, padding=1),
            nn.PixelShuffle(2),
        )

    def recall(self, codes: Tensor, memory: Tensor, guided: Tensor) -> Recalled:
        """`memory` is (batch, items, dimensions), and `guided` 1 or 0 for each picture."""
        batch, _, rows, columns = codes.shape
        with torch.autocast(codes.device.type, enabled=False):
            near, items = (codes.flatten(2).transpose(1, 2) @ memory.transpose(1, 2)).topk(
                READ_ITEMS
            )
            weights = (near / TEMPERATURE).softmax(2)
            chosen = memory[torch.arange(batch, device=codes.device)[:, None, None], items]
            read = (weights[:, :, None] @ chosen)[:, :, 0].transpose(1, 2).reshape(codes.shape)
            # The weights 1 - w over all items, normalised.
            contrary = (memory.sum(1)[..., None, None] - read) / (memory.shape[1] - 1)
        distance = 1 - near[..., 0].view(batch, 1, rows, columns)
        usual = distance.mean((2, 3), keepdim=True).expand_as(distance)
        signs = [self.own(codes), self.changed((codes - read).abs())]
        seen = self.confidence(
            torch.cat([*signs, 10 * distance, 10 * usual, 10 * (distance - usual)], 1)
        )
        doubt = self.doubt(_joined(seen, self.wider(seen))).float()
        doubted = ((-doubt).sigmoid() < LEAST_CONFIDENCE) * guided.view(-1, 1, 1, 1)
        x = self.enter(torch.cat([codes * (1 - doubted), torch.lerp(read, contrary, doubted)], 1))
        pixels = self.up(_joined(x, self.bottom(x))).float()
        return Recalled(
            pixels, distance[:, 0], doubt[:, 0], weights[..., 0].view(doubt[:, 0].shape)
        )

    def forward(self, codes: Tensor, memory: Tensor, guided: Tensor) -> tuple[Tensor, ...]:
        pixels, distance, doubt, _ = self.recall(codes, memory, guided)
        return (pixels * SPREAD + GREY).clamp(0, 255).permute(0, 2, 3, 1).byte(), distance, doubt


def _joined(skipped: Tensor, deeper: Tensor) -> Tensor:
    return torch.cat([skipped, functional.interpolate(deeper, scale_factor=2.0)], dim=1)
