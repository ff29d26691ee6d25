"""The embedding network and its losses."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.training.backbone import STAGE_CHANNELS, MobileNet

DIMENSIONS = 256
WIDENED = (128, 320, 640)  # the early stages keep the colour and print that tell flavours apart
SCALE = 20.0  # the concentration that both losses train at
MARGIN = 0.15  # of cosine, by which the right class must win


class Network(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.body = MobileNet(pretrained)
        self.widen = nn.ModuleList(
            nn.Sequential(nn.Conv2d(narrow, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.ReLU())
            for narrow, wide in zip(STAGE_CHANNELS, WIDENED, strict=True)
        )
        self.project = nn.Sequential(
            nn.BatchNorm1d(sum(WIDENED)),
            nn.Linear(sum(WIDENED), DIMENSIONS, bias=False),
            nn.BatchNorm1d(DIMENSIONS),
        )

    def forward(self, crops: Tensor) -> Tensor:
        """(batch, height, width, 3) uint8 BGR to (batch, DIMENSIONS) unit vectors."""
        stages = zip(self.widen, self.body(crops), strict=True)
        pooled = torch.cat([widen(features).mean((2, 3)) for widen, features in stages], dim=1)
        return functional.normalize(self.project(pooled).float())


class Learner(nn.Module):
    """The network with one learnt direction for each named class."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.network = Network(pretrained=True)
        self.directions = nn.Parameter(0.01 * torch.randn(classes, DIMENSIONS))

    def losses(self, crops: Tensor, classes: Tensor) -> dict[str, Tensor]:
        """Crops come in pairs of one product. A class past the last is one that will not recur."""
        points = self.network(crops)
        with torch.autocast(points.device.type, enabled=False):
            partners = torch.arange(len(points), device=points.device) ^ 1
            rivals = classes[:, None] != classes
            rivals[torch.arange(len(points)), partners] = True
            pairs = _spherical_softmax((points @ points.T).masked_fill(~rivals, -2), partners)
            named = classes < len(self.directions)
            cosines = points[named] @ functional.normalize(self.directions).T
            return {"pairs": pairs, "classes": _spherical_softmax(cosines, classes[named])}


def _spherical_softmax(cosines: Tensor, right: Tensor) -> Tensor:
    margins = MARGIN * functional.one_hot(right, cosines.shape[1])
    total = functional.cross_entropy(SCALE * (cosines - margins), right, reduction="sum")
    return total / max(1, len(right))
