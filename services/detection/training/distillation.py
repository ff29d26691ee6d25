"""Pulls the pyramid towards DINOv2's patch features, which know far more things than our data."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cabinet.shared.training.loop import device

TEACHER, PATCH, DIMENSIONS = "facebook/dinov2-small", 14, 384
STRIDE = 16  # the level that learns from it


class Distiller(nn.Module):
    def __init__(self, width: int) -> None:
        from transformers import AutoModel

        super().__init__()
        self.project = nn.Sequential(
            nn.Conv2d(width, DIMENSIONS, 1), nn.GELU(), nn.Conv2d(DIMENSIONS, DIMENSIONS, 1)
        )
        teacher: Any = AutoModel.from_pretrained(TEACHER).to(device())
        self._teach = teacher.forward  # not a submodule, so that checkpoints leave it out

    def forward(self, features: Tensor, pixels: Tensor) -> Tensor:
        """`pixels` are normalised and BGR."""
        rows, columns = features.shape[2:]
        with torch.no_grad():
            rgb = functional.interpolate(
                pixels.flip(1), (rows * PATCH, columns * PATCH), mode="bilinear"
            )
            taught = self._teach(pixel_values=rgb).last_hidden_state[:, 1:]
        learnt = self.project(features).flatten(2).transpose(1, 2)
        return 1 - functional.cosine_similarity(learnt.float(), taught.float(), dim=2).mean()
