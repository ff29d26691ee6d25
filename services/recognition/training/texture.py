"""Local binary patterns, as a layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
PATTERNS = len(RING) + 2
NOISE = 0.04  # of the pixels' spread: about two grey levels


class Texture(nn.Module):
    """The rotation-invariant uniform patterns, at half the picture's resolution.

    Patterns 0 to 8 count the brighter neighbours where those form one arc; 9 is all the others.
    """

    ring: Tensor
    turn: Tensor

    def __init__(self, cell: int) -> None:
        super().__init__()
        ring = torch.zeros(len(RING), 1, 3, 3)
        ring[..., 1, 1] = -1
        for neighbour, place in zip(ring, RING, strict=True):
            neighbour[0, *place] = 1
        steps = torch.eye(len(RING)) - torch.eye(len(RING)).roll(1, 0)
        self.register_buffer("ring", ring, persistent=False)
        self.register_buffer("turn", steps[..., None, None], persistent=False)
        self.cell = cell

    def forward(self, pixels: Tensor) -> Tensor:
        """Maps (batch, 3, height, width) pixels to each pattern's share of each cell."""
        grey = functional.avg_pool2d(pixels.mean(1, keepdim=True), 2)
        with torch.autocast(pixels.device.type, enabled=False):
            padded = functional.pad(grey.float(), (1, 1, 1, 1), mode="replicate")
            bits = (functional.conv2d(padded, self.ring) > NOISE).float()
            changes = functional.conv2d(bits, self.turn).abs().sum(1, keepdim=True)
        pattern = torch.where(changes > 2.5, PATTERNS - 1.0, bits.sum(1, keepdim=True))
        numbers = torch.arange(PATTERNS, device=pixels.device).float().view(-1, 1, 1)
        return functional.avg_pool2d(functional.relu(1 - (pattern - numbers).abs()), self.cell)
