"""Frozen DINOv2 patch features as a graph of their own, and the layers that read them."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.detection.training.wavelet import WaveletFilter
from cabinet.shared.training.backbone import DEVIATION, MEAN, convolution
from cabinet.shared.training.export import export

PATCH = 16  # its own is 14; timm resamples the kernel, which spares resizing every picture
TAPS = (4, 9, 12)  # blocks, from texture to meaning
DIMENSIONS = 384 * len(TAPS)
POSITION_GRID = 24  # patches a side; other sizes are interpolated from this
AXES = {
    "images": {0: "batch", 1: "height", 2: "width"},
    "features": {0: "batch", 1: "rows", 2: "columns"},
}


class PatchFeatures(nn.Module):
    """Maps (batch, height, width, 3) uint8 BGR to (batch, height / 16, width / 16, DIMENSIONS)."""

    def __init__(self, name: str, wavelet: str) -> None:
        super().__init__()
        body: Any = timm.create_model(name, True, patch_size=PATCH, img_size=PATCH * POSITION_GRID)
        self.wavelet, self.embed = WaveletFilter(wavelet), body.patch_embed.proj
        self.blocks = body.blocks[: TAPS[-1]]
        self.start = nn.Parameter(body.cls_token + body.pos_embed[:, :1])
        self.grid = nn.Parameter(body.pos_embed[:, 1:].mT.unflatten(2, (POSITION_GRID, -1)).clone())
        mean, deviation = (255 * torch.tensor(one).view(3, 1, 1) for one in (MEAN, DEVIATION))
        self.requires_grad_(False)
        self.embed.bias -= (self.embed.weight * mean / deviation).sum((1, 2, 3))
        self.embed.weight.copy_((self.embed.weight / deviation).flip(1))
        for block in self.blocks:
            for layer, scale in ((block.attn.proj, block.ls1), (block.mlp.fc2, block.ls2)):
                layer.weight *= scale.gamma[:, None]
                layer.bias *= scale.gamma
            block.ls1 = block.ls2 = nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        patches = self.embed(self.wavelet(images.permute(0, 3, 1, 2).float()))
        batch, width, rows, columns = patches.shape
        patches = patches + functional.interpolate(self.grid, (rows, columns), mode="bilinear")
        x = torch.cat([self.start.expand(batch, 1, width), patches.flatten(2).transpose(1, 2)], 1)
        tapped = []
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in TAPS:
                tapped.append(functional.layer_norm(x[:, 1:], (DIMENSIONS // len(TAPS),)))
        return torch.cat(tapped, 2).reshape(batch, rows, columns, DIMENSIONS)


def rounding_to_int8(backbone: PatchFeatures) -> PatchFeatures:
    """Copies the backbone so that it rounds as its int8 graph does, but at a GPU's speed."""

    def rounded_input(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        low, high = inputs[0].flatten(1).aminmax(dim=1)
        step = ((high - low) / 255)[:, None, None]
        return (inputs[0] / step).round_().mul_(step)

    backbone = deepcopy(backbone)
    for layer in backbone.blocks.modules():
        if isinstance(layer, nn.Linear):
            step = layer.weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / 64
            layer.weight.copy_((layer.weight / step).round() * step)
            layer.register_forward_pre_hook(rounded_input)
    return backbone


def export_features(name: str, wavelet: str, out: Path) -> None:
    card = {"model": "features", "weights": f"timm/{name}", "trunk": ["/blocks"]}
    example = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
    export(PatchFeatures(name, wavelet), [example], AXES, card, out, transformer=True)


class Adapter(nn.Module):
    """Makes stages at strides 8, 16 and 32 of patch features, as ViT-Adapter does.

    A patch is too coarse to place the edge of a small can, so the finest stage also reads pixels.
    """

    CHANNELS = (64, 128, 128)

    def __init__(self) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.Linear(DIMENSIONS, 256), nn.GELU(), nn.Linear(256, 256))
        self.detail = nn.Sequential(convolution(3, 16, 5, 4), convolution(16, 32, 3, 2))

    def forward(self, pixels: Tensor, features: Tensor) -> list[Tensor]:
        fine, coarse = self.reduce(features).permute(0, 3, 1, 2).split(128, dim=1)
        finest = torch.cat([functional.pixel_shuffle(fine, 2), self.detail(pixels)], dim=1)
        return [finest, coarse, functional.avg_pool2d(coarse, 2)]
