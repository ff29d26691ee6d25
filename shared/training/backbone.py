"""An ImageNet MobileNetV3, arranged so that fine-tuning it on a CPU is quick."""

from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

NAME = "mobilenetv3_large_100.ra_in1k"
FROZEN_BLOCKS = 4  # these work at the highest resolutions: most of the cost, least to learn
STAGE_ENDS = (6, 12, 15)  # the last blocks at strides 8, 16 and 32
STAGE_CHANNELS = (40, 112, 160)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, RGB


class MobileNet(nn.Module):
    """Takes (batch, height, width, 3) uint8 BGR pixels, and gives each stage's features."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        body = timm.create_model(NAME, pretrained=pretrained)
        first = body.get_submodule("conv_stem")
        first.weight = nn.Parameter(first.get_parameter("weight").flip(1))  # to read BGR
        self.register_buffer("mean", torch.tensor(MEAN[::-1]) * 255)
        self.register_buffer("deviation", torch.tensor(DEVIATION[::-1]) * 255)
        blocks = [
            one for stage in body.get_submodule("blocks").children() for one in stage.children()
        ]
        stem = nn.Sequential(first, body.get_submodule("bn1"), *blocks[:FROZEN_BLOCKS])
        self.stem = _folded(stem).requires_grad_(False)
        spans = pairwise((FROZEN_BLOCKS, *STAGE_ENDS))
        self.stages = nn.ModuleList(nn.Sequential(*blocks[start:end]) for start, end in spans)
        for layer in self.stages.modules():
            # Depthwise kernels are 3% of the weights, and their gradients a third of the time.
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.stem(((images.float() - self.mean) / self.deviation).permute(0, 3, 1, 2))
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features


def _folded(module: nn.Module) -> nn.Module:
    """Folds each batch normalisation into the convolution before it."""
    for parent in list(module.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, norm.eps, norm.weight, norm.bias
                )
                setattr(parent, name, norm.get_submodule("act"))
    return module
