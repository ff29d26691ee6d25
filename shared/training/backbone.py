"""Parts that several networks share, and a MobileNetV3 that fine-tunes quickly on a CPU."""

from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from cabinet.shared.vision.images import GREY

NAME = "mobilenetv3_large_100.ra_in1k"
FROZEN_BLOCKS = 4  # these work at the highest resolutions: most of the cost, least to learn
STAGE_ENDS = (6, 12, 15)  # the last blocks at strides 8, 16 and 32
STAGE_CHANNELS = (40, 112, 160)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, RGB
SPREAD = 57.5  # round one grey; a mean for each colour would cost a quarter of the detector's time


class Pixels(nn.Module):
    """From (batch, height, width, 3) uint8 BGR to what ImageNet models read, but still BGR."""

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).float() - GREY) * (1 / SPREAD)

    @staticmethod
    def adapt(body: nn.Module) -> None:
        """Has a pretrained model read BGR, with one mean and spread for all three colours."""
        first = next(layer for layer in body.modules() if isinstance(layer, nn.Conv2d))
        norm = next(layer for layer in body.modules() if isinstance(layer, nn.BatchNorm2d))
        mean, deviation = (255 * torch.tensor(one).view(3, 1, 1) for one in (MEAN, DEVIATION))
        with torch.no_grad():
            shift = (first.weight * (GREY - mean) / deviation).sum((1, 2, 3))
            norm.get_buffer("running_mean").sub_(shift)
            first.weight.copy_((first.weight * SPREAD / deviation).flip(1))


def convolution(
    taken: int, given: int, side: int = 3, stride: int = 1, act: bool = True
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(taken, given, side, stride, side // 2, bias=False),
        nn.BatchNorm2d(given),
        nn.ReLU() if act else nn.Identity(),
    )


class MobileNet(nn.Module):
    """Takes what `Pixels` gives, and gives each stage's features."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        body = timm.create_model(NAME, pretrained=pretrained)
        Pixels.adapt(body)
        first = body.get_submodule("conv_stem")
        blocks = [
            one for stage in body.get_submodule("blocks").children() for one in stage.children()
        ]
        stem = nn.Sequential(first, body.get_submodule("bn1"), *blocks[:FROZEN_BLOCKS])
        self.stem = folded(stem).requires_grad_(False)
        spans = pairwise((FROZEN_BLOCKS, *STAGE_ENDS))
        self.stages = nn.ModuleList(nn.Sequential(*blocks[start:end]) for start, end in spans)
        spare_cpu(self.stages)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x = self.stem(pixels)
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features


class _FullPrecision(nn.Conv2d):
    """In 16 bits, a CPU takes thirty times as long over a strided depthwise kernel's gradient."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float())


def spare_cpu(body: nn.Module, stem: tuple[str, ...] = ()) -> None:
    """Freezes the stem and the depthwise kernels: 3% of the weights, and half of a CPU's time."""
    for name, layer in body.named_modules():
        depthwise = isinstance(layer, nn.Conv2d) and layer.groups > 1
        if name.startswith(stem) or depthwise:
            layer.requires_grad_(False)
        if depthwise and layer.stride != (1, 1):
            layer.__class__ = _FullPrecision


def folded(module: nn.Module) -> nn.Module:
    """Folds each batch normalisation into the convolution before it."""
    for parent in list(module.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, norm.eps, norm.weight, norm.bias
                )
                setattr(parent, name, getattr(norm, "act", nn.Identity()))
    return module
