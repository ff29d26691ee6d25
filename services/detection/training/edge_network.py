"""The U-Net that marks arms in an edge scan, and its training."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.detection.reaches.finder import CHANNELS
from cabinet.services.detection.training.edge_scans import UNKNOWN, Batch, MarkedScan, batches
from cabinet.shared.training.backbone import convolution, folded
from cabinet.shared.training.export import export
from cabinet.shared.training.loop import Group, Plan, fit, supplied

WIDTHS = (16, 32, 48, 64)
AXES = {"scans": {2: "rows", 3: "points"}, "arms": {1: "rows", 2: "points"}}


class EdgeNetwork(nn.Module):
    """Maps (batch, CHANNELS, rows, points), with sides that 8 divides, to each cell's chance."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(CHANNELS, WIDTHS[0])
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, 3, 2), convolution(coarse, coarse))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.lift = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.up = nn.ModuleList(convolution(fine, fine) for fine in WIDTHS[:-1])
        self.arm = nn.Conv2d(WIDTHS[0], 1, 1)
        nn.init.constant_(self.arm.get_parameter("bias"), -3)

    def logits(self, scans: Tensor) -> Tensor:
        levels = [self.stem(scans)]
        for down in self.down:
            levels.append(down(levels[-1]))
        x = levels.pop()
        for level in reversed(range(len(levels))):
            lifted = functional.interpolate(self.lift[level](x), scale_factor=2.0)
            x = self.up[level](levels[level] + lifted)
        logits: Tensor = self.arm(x)[:, 0].float()
        return logits

    def forward(self, scans: Tensor) -> Tensor:
        return self.logits(scans).sigmoid()


def train_edge(
    real: Sequence[MarkedScan],
    simulated: Sequence[MarkedScan],
    doors: bool,
    plan: Plan,
    card: Mapping[str, object],
    out: Path,
) -> None:
    torch.manual_seed(plan.seed)
    network = EdgeNetwork()

    def losses(batch: Batch) -> dict[str, Tensor]:
        arms, known = (batch.arms == 1).float(), batch.arms != UNKNOWN
        logits = network.logits(batch.scans.contiguous(memory_format=torch.channels_last))
        surprise = functional.binary_cross_entropy_with_logits(logits, arms, reduction="none")
        # Dice's loss makes a thin arm count for as much as a wide one.
        marked = logits.sigmoid() * known
        shared, total = ((x.sum((1, 2))) for x in (marked * arms, marked + arms))
        return {
            "cells": 10 * (surprise * known).mean(),
            "dice": (1 - (2 * shared + 10) / (total + 10)).mean(),
        }

    supply = supplied(partial(batches, real, simulated, doors, plan.batch_size), plan)
    fit(network, [Group(network.parameters())], supply, losses, plan, out)
    export(folded(network), [torch.zeros(1, CHANNELS, 64, 64)], AXES, card, out)
