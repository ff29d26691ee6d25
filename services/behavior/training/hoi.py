"""The human-object interaction graph network, and its tracklet module."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.behavior.actions import HARMFUL, NODES, PATCH
from cabinet.shared.training.backbone import Pixels, convolution

WIDTH, LOOKS = 64, 24


def _perceptron(taken: int, given: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(taken, WIDTH), nn.LayerNorm(WIDTH), nn.ReLU(), nn.Linear(WIDTH, given)
    )


class Network(nn.Module):
    """Given no patches it reads boxes alone, for data that has no pixels."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.pixels = Pixels()
        self.place = _perceptron(16, WIDTH)
        self.label = nn.Parameter(0.1 * torch.randn(NODES, WIDTH))
        self.look = nn.Sequential(
            *(
                convolution(3, 12, stride=2),
                convolution(12, 24, stride=2),
                convolution(24, 32, stride=2),
            ),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(32, LOOKS),
        )
        self.scene = nn.Sequential(
            convolution(3, 16, stride=2),
            convolution(16, 24, stride=2),
            convolution(24, 32, stride=2),
        )
        # Across time and then space: a 3D convolution in two steps.
        self.film = nn.Sequential(
            nn.Conv2d(32, 32, (3, 1), padding=(1, 0)),
            nn.ReLU(),
            nn.Conv2d(32, LOOKS, (1, (PATCH // 8) ** 2)),
        )
        self.fuse = nn.Linear(WIDTH + 2 * LOOKS, WIDTH)
        self.adjacency = _perceptron(5, 1)
        self.message = _perceptron(WIDTH + 5, WIDTH)
        self.steps = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=gap, dilation=gap) for gap in (1, 2)
        )
        self.interaction = nn.Linear(WIDTH, classes)
        self.tracklet = nn.Conv1d(WIDTH, WIDTH, 5, padding=2)
        self.non_local = nn.Linear(4 * WIDTH, 3 * WIDTH)
        self.temporal = nn.Sequential(nn.Dropout(0.2), _perceptron(5 * WIDTH + LOOKS, classes))

    def _nodes(self, boxes: Tensor, seconds: Tensor) -> Tensor:
        seen, place = boxes[..., 4:], boxes[..., :4]
        both = seen[:, 1:] * seen[:, :-1]
        moved = functional.pad((place[:, 1:] - place[:, :-1]) * both, (0, 0, 0, 0, 1, 0))
        size = place[:, :, :1, 2:].mean(3, keepdim=True) + 0.02
        offset = (place[..., :2] - place[:, :, :1, :2]) / size * seen
        timing = seconds[:, :, None, None].expand_as(seen)
        length = timing[:, -1:].expand_as(seen)
        scalars = (
            seen,
            timing / (length + 0.01),
            length / 4,
            offset.norm(dim=3, keepdim=True).clamp(max=4),
        )
        speed = (moved[..., :2].norm(dim=3, keepdim=True) / size).clamp(max=3)
        ratio = place[..., 2:].mean(3, keepdim=True) / size
        parts = [3 * place, 10 * moved, offset.clamp(-3, 3), *scalars, speed, ratio.clamp(max=3)]
        nodes: Tensor = self.place(torch.cat(parts, dim=3)) + self.label
        return nodes

    def scores(
        self, boxes: Tensor, seconds: Tensor, patches: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns logits: the graph's by step, then the graph's and tracklets' for the clip."""
        batch, steps = seconds.shape
        nodes = self._nodes(boxes, seconds)
        looks, film = (
            nodes.new_zeros(batch, steps, NODES, LOOKS),
            nodes.new_zeros(batch, steps, LOOKS),
        )
        if patches is not None:
            looks = self.look(self.pixels(patches[:, :, :NODES].flatten(0, 2))).view_as(looks)
            scene = self.scene(self.pixels(patches[:, :, NODES].flatten(0, 1)))
            scenes = scene.reshape(batch, steps, 32, -1).transpose(1, 2)
            film = self.film(scenes)[..., 0].transpose(1, 2)
        nodes = torch.cat([nodes, looks, film[:, :, None].expand(-1, -1, NODES, -1)], 3)
        nodes, seen = functional.relu(self.fuse(nodes)), boxes[..., 4]
        apart = 5 * (boxes[:, :, :, None, :4] - boxes[:, :, None, :, :4])
        apart = torch.cat([apart, apart[..., :2].norm(dim=4, keepdim=True)], dim=4)
        links = self.adjacency(apart).sigmoid() * seen[:, :, None, :, None]
        sent = self.message(
            torch.cat([nodes[:, :, None].expand(-1, -1, NODES, -1, -1), apart], dim=4)
        )
        nodes = functional.relu(nodes + (links * sent).sum(3))
        moments = nodes.mean(2).transpose(1, 2)
        for layer in self.steps:
            moments = moments + functional.relu(layer(moments))
        each = self.interaction(moments.transpose(1, 2)).float()

        paths = functional.relu(self.tracklet(nodes.permute(0, 2, 3, 1).flatten(0, 1)))
        ends = paths[..., :3].mean(2), paths[..., -3:].mean(2)
        tracklets = torch.cat([paths.mean(2), paths.amax(2), *ends], dim=1).view(batch, NODES, -1)
        asks, offers, values = self.non_local(tracklets).chunk(3, dim=2)
        mixed = (asks @ offers.transpose(1, 2) / WIDTH**0.5).softmax(2) @ values
        whole = torch.cat([tracklets.mean(1), mixed.mean(1), film.mean(1)], dim=1)
        return each, each.logsumexp(1), self.temporal(whole).float()

    def forward(
        self, boxes: Tensor, seconds: Tensor, patches: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Returns each class's chance (both heads multiplied) and each step's chance of harm."""
        each, graph, temporal = self.scores(boxes, seconds, patches)
        return (graph + temporal).softmax(1), harm_logits(each).sigmoid()

    def class_losses(self, graph: Tensor, temporal: Tensor, classes: Tensor) -> dict[str, Tensor]:
        heads = {"graph": graph, "temporal": temporal, "both": graph + temporal}
        return {
            name: functional.cross_entropy(one, classes, label_smoothing=0.01)
            for name, one in heads.items()
        }


def harm_logits(each: Tensor) -> Tensor:
    return each[..., HARMFUL].logsumexp(2) - each[..., : HARMFUL.start].logsumexp(2)
