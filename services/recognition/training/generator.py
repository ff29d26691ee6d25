"""The GAN that paints in what a hand hides. It works at half the crop's resolution."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.recognition.training.texture import PATTERNS, Texture
from cabinet.shared.training.backbone import SPREAD, Pixels
from cabinet.shared.vision.images import GREY

ENCODED = (16, 24, 40, 64, 96, 128)  # channels before the five dense blocks, and after each
DECODED = (96, 64, 40, 24, 16)
GROWTH = (8, 12, 16, 24, 32)
NOISE = 32
REGIONS = 8  # the semantic map's classes: each colour channel light or dark


class Restored(NamedTuple):
    pixels: Tensor  # the whole picture as generated, normalised
    regions: list[Tensor]  # logits of the semantic maps
    divergence: Tensor  # of the predicted noise from a unit Gaussian


class Dense(nn.Module):
    """Three layers that each read all before them, then a 1x1 convolution to `given` channels."""

    def __init__(self, taken: int, growth: int, given: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm2d(width), nn.LeakyReLU(0.01), nn.Conv2d(width, growth, 3, padding=1)
            )
            for width in range(taken, taken + 3 * growth, growth)
        )
        self.squeeze = nn.Conv2d(taken + 3 * growth, given, 1)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], dim=1)
        squeezed: Tensor = self.squeeze(x)
        return squeezed


class SemanticInference(nn.Module):
    """Joins a skip connection, infers a semantic map, and rescales the features place by place."""

    def __init__(self, skipped: int, width: int) -> None:
        super().__init__()
        self.skip, self.fuse = nn.Conv2d(skipped, width, 1), nn.Conv2d(width, width, 3, padding=1)
        self.segment = nn.Conv2d(width, REGIONS, 1)
        self.modulate = nn.Conv2d(REGIONS, 2 * width, 3, padding=1)

    def forward(self, x: Tensor, skipped: Tensor) -> tuple[Tensor, Tensor]:
        fused = self.fuse(x + self.skip(skipped))
        regions = self.segment(fused)
        gain, bias = self.modulate(regions.softmax(1)).chunk(2, dim=1)
        most, least = fused.amax((2, 3), keepdim=True), fused.amin((2, 3), keepdim=True)
        return x + (1 + gain) * (fused - most) / (most - least + 1e-2) + bias, regions


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pixels, self.texture = Pixels(), Texture(cell=1)
        self.stem = nn.Conv2d(4 + PATTERNS, ENCODED[0], 3, padding=1)
        self.encoder = nn.ModuleList(
            Dense(taken, growth, given)
            for (taken, given), growth in zip(pairwise(ENCODED), GROWTH, strict=True)
        )
        self.predictor = nn.Sequential(
            nn.Linear(ENCODED[-1], 128), nn.LeakyReLU(0.01), nn.Linear(128, 2 * NOISE)
        )
        self.context = nn.ModuleList(
            nn.Conv2d(ENCODED[-1] + NOISE, DECODED[0], 3, padding=reach, dilation=reach)
            for reach in (1, 2)
        )
        self.decoder = nn.ModuleList(
            nn.Sequential(Dense(taken, growth, given), nn.ConvTranspose2d(given, given, 2, 2))
            for (taken, given), growth in zip(pairwise(DECODED), GROWTH[:0:-1], strict=True)
        )
        self.infer = nn.ModuleList(
            SemanticInference(skipped, width)
            for skipped, width in zip(ENCODED[4:1:-1], DECODED[1:4], strict=True)
        )
        self.paint = nn.Conv2d(DECODED[-1] + ENCODED[1], 12, 3, padding=1)

    def generate(self, crops: Tensor, covers: Tensor) -> Restored:
        """`covers` is (batch, height, width) uint8, and 1 where the crop is hidden."""
        hidden = covers[:, None].float()
        shown = self.pixels(crops) * (1 - hidden)
        halved = functional.avg_pool2d(torch.cat([shown, hidden], dim=1), 2)
        levels = [self.stem(torch.cat([halved, self.texture(shown)], dim=1))]
        for block in self.encoder:
            levels.append(functional.avg_pool2d(block(levels[-1]), 2))
        code = levels[-1]
        mean, spread = self.predictor(code.mean((2, 3))).float().chunk(2, dim=1)
        noise = mean + torch.randn_like(mean) * spread.clamp(max=2).exp() if self.training else mean
        joined = torch.cat([code, noise[..., None, None].expand(-1, -1, *code.shape[2:])], dim=1)
        x, maps = self.context[0](joined) + self.context[1](joined), []
        for index, block in enumerate(self.decoder):
            x = block(x)
            if index < len(self.infer):
                x, regions = self.infer[index](x, levels[4 - index])
                maps.append(regions)
        painted = functional.pixel_shuffle(self.paint(torch.cat([x, levels[1]], dim=1)), 2)
        divergence = (mean**2 / 2 + (2 * spread.clamp(max=2)).exp() / 2 - spread - 0.5).mean()
        return Restored(painted.float(), maps, divergence)

    @staticmethod
    def composite(crops: Tensor, covers: Tensor, pixels: Tensor) -> Tensor:
        """Returns the crops in levels of 0 to 255, with generated pixels where they were hidden."""
        grown = functional.interpolate(pixels, scale_factor=2.0, mode="bilinear")
        levels = (grown * SPREAD + GREY).clamp(0, 255).permute(0, 2, 3, 1)
        return torch.where(covers[..., None] > 0, levels, crops.float())

    def forward(self, crops: Tensor, covers: Tensor) -> Tensor:
        return self.composite(crops, covers, self.generate(crops, covers).pixels).round().byte()


def build_critic() -> nn.Module:
    layers = list[nn.Module]()
    for taken, given in pairwise((3, 32, 64, 96, 128)):
        layers += [nn.Conv2d(taken, given, 3, 2, 1), nn.LeakyReLU(0.2), nn.Dropout(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(128, 16, 1), nn.Tanh(), nn.Flatten(), nn.Linear(384, 1))
