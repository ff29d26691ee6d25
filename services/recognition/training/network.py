"""The embedding network and its losses."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.recognition.training.texture import PATTERNS, Texture
from cabinet.shared.training.backbone import STAGE_CHANNELS, MobileNet, Pixels, convolution

DIMENSIONS = 256
WIDENED = (128, 320, 640)  # the early stages keep the colour and print that tell flavours apart
SCALE_A_NAT = 3.5  # the softmax's scale is this times the log of the number of classes
MARGIN = 0.15  # of cosine, by which the right class must win
MODES = 3  # directions learnt for each class, for its several sides
DIRECTION_LENGTH = 0.16  # at the start; the shorter, the faster they turn
ANGLE_WEIGHT = 0.3


@dataclass(frozen=True)
class Design:
    """The parts that the ablation leaves out."""

    attention: bool = True  # with the texture features that it selects from
    spherical: bool = True


class Attention(nn.Module):
    """Pools a feature map by where to look and by which channels count, and mixes the two."""

    def __init__(self, channels: int, width: int = 16) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Sequential(
                nn.ZeroPad2d(((side - 1) // 2, side // 2) * 2), nn.Conv2d(channels, width, side)
            )
            for side in (1, 2, 3)
        )
        self.score = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 1))
        self.where = nn.Conv2d(3 * width, 1, 1)
        self.which = nn.Conv1d(1, 1, 3, padding=1)
        self.mix = nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        scales = torch.stack([scale(x) for scale in self.scales], dim=1)
        scores = self.score(scales.mean((3, 4))).softmax(1)
        pyramid = [(scales * scores[..., None, None]).sum(1)]
        for _ in range(2):
            pyramid.append(functional.max_pool2d(pyramid[-1], 3, 1, 1))
        where = self.where(torch.cat(pyramid, dim=1)).sigmoid()
        spatial = (x * where).mean((2, 3)) / (where.mean((2, 3)) + 1e-3)
        mean = x.mean((2, 3))
        channel = 2 * mean * self.which(mean[:, None])[:, 0].sigmoid()
        return torch.lerp(spatial.float(), channel.float(), self.mix.sigmoid())


class Network(nn.Module):
    def __init__(self, design: Design, pretrained: bool) -> None:
        super().__init__()
        self.pixels, self.body = Pixels(), MobileNet(pretrained)
        self.texture = Texture(cell=4) if design.attention else None
        taken = STAGE_CHANNELS[0] + PATTERNS * design.attention, *STAGE_CHANNELS[1:]
        self.widen = nn.ModuleList(
            convolution(narrow, wide, 1) for narrow, wide in zip(taken, WIDENED, strict=True)
        )
        self.pool = nn.ModuleList(
            Attention(wide) if design.attention else nn.AdaptiveAvgPool2d(1) for wide in WIDENED
        )
        self.project = nn.Sequential(
            nn.BatchNorm1d(sum(WIDENED)),
            nn.Linear(sum(WIDENED), DIMENSIONS, bias=False),
            nn.BatchNorm1d(DIMENSIONS),
        )
        self.judge = nn.Sequential(
            nn.BatchNorm1d(sum(WIDENED)), nn.Linear(sum(WIDENED), 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def features(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        pixels = self.pixels(crops)
        stages = self.body(pixels)
        if self.texture:
            stages[0] = torch.cat([stages[0], 4 * self.texture(pixels)], dim=1)
        steps = zip(self.pool, self.widen, stages, strict=True)
        pooled = torch.cat([pool(widen(x)).flatten(1) for pool, widen, x in steps], dim=1)
        return self.project(pooled).float(), self.judge(pooled.detach()).float().sigmoid()[:, 0]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (batch, height, width, 3) uint8 BGR to unit vectors, and the fidelity of each.

        Fidelity is the cosine that a crop is expected to have with a good photo of its product.
        """
        vectors, fidelity = self.features(crops)
        return functional.normalize(vectors), fidelity


class Learner(nn.Module):
    """The network with learnt directions for each named class."""

    def __init__(self, design: Design, classes: int, pretrained: bool = True) -> None:
        super().__init__()
        self.design, self.network = design, Network(design, pretrained)
        self.directions = nn.Parameter(
            DIRECTION_LENGTH * functional.normalize(torch.randn(classes, MODES, DIMENSIONS), dim=2)
        )

    def losses(self, crops: Tensor, classes: Tensor) -> dict[str, Tensor]:
        vectors, fidelity = self.network.features(crops)
        with torch.autocast(crops.device.type, enabled=False):
            points, named = functional.normalize(vectors), classes < len(self.directions)
            right, partners = classes * named, torch.arange(len(crops), device=crops.device) ^ 1
            agreement = (points * points[partners]).sum(1).detach()
            # A photo's partner may be blurred past telling, which is not the photo's fault.
            terms = {"fidelity": 10 * functional.mse_loss(fidelity[1::2], agreement[1::2])}
            if not self.design.spherical:
                plain = functional.cross_entropy(
                    vectors @ self.directions[:, 0].T, right, reduction="none"
                )
                return terms | {"classes": (plain * named).mean()}
            scale = SCALE_A_NAT * math.log(max(len(self.directions), len(crops)))
            rivals = (classes[:, None] != classes).scatter(1, partners[:, None], True)
            others = (points @ points.T).masked_fill(~rivals, -2)
            cosines = (functional.normalize(self.directions, dim=2) @ points.T).amax(1).T
            angles = cosines.gather(1, right[:, None])[:, 0].clamp(-0.999, 0.999).acos()
            return terms | {
                "pairs": _spherical_softmax(others, partners, scale).mean(),
                "classes": (_spherical_softmax(cosines, right, scale) * named).mean(),
                "angle": ANGLE_WEIGHT * (angles * named).mean(),
            }


def _spherical_softmax(cosines: Tensor, right: Tensor, scale: float) -> Tensor:
    margins = torch.zeros_like(cosines).scatter(1, right[:, None], MARGIN)
    return functional.cross_entropy(scale * (cosines - margins), right, reduction="none")
