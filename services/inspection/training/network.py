"""Three stages of two-layer tanh networks: filter each band, recognise from each, then decide."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

HIDDEN = 192


def two_layers(inputs: int, outputs: int, hidden: int = HIDDEN) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))


class Stages(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, bands: Sequence[slice], classes: int, mean: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.bands, widths = bands, [band.stop - band.start for band in bands]
        self.register_buffer("mean", mean)
        self.register_buffer("spread", spread)
        self.filters = nn.ModuleList(two_layers(width, width) for width in widths)
        self.partials = nn.ModuleList(two_layers(2 * width, classes) for width in widths)
        self.general = two_layers(len(bands) * classes, classes)
        self.votes = nn.Parameter(torch.full((len(bands), 1), 1 / len(bands)))
        nn.init.zeros_(self.general.get_parameter("2.weight"))

    def split(self, features: Tensor) -> list[Tensor]:
        scaled = ((features - self.mean) / self.spread).clamp(-12, 12)
        return [scaled[:, band] for band in self.bands]

    def filtered(self, bands: Sequence[Tensor]) -> list[Tensor]:
        """Stage 1 estimates each band with no noise, from the class's usual starting point."""
        return [net(band) for net, band in zip(self.filters, bands, strict=True)]

    def partial(self, bands: Sequence[Tensor], filtered: Sequence[Tensor]) -> Tensor:
        """Stage 2 gives (batch, bands, classes) log chances.

        It sees each band before the filter as well, or a wrong guess of the filter's is final.
        """
        steps = zip(self.partials, bands, filtered, strict=True)
        return torch.stack([net(torch.cat(both, 1)) for net, *both in steps], 1).log_softmax(2)

    def decided(self, partial: Tensor) -> Tensor:
        """Stage 3 gives (batch, classes) logits. It starts as a plain vote, and then learns."""
        logits: Tensor = (partial * self.votes).sum(1) + self.general(partial.exp().flatten(1))
        return logits

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the final chances, then those of stage 2 and stage 1's output, for evaluation."""
        bands = self.split(features)
        filtered = self.filtered(bands)
        partial = self.partial(bands, filtered)
        return self.decided(partial).softmax(1), partial.exp(), torch.cat(filtered, 1)
