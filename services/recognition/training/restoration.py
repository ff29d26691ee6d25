"""Trains the generator against its critic."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from cabinet.services.recognition.training.data import (
    Classes,
    InpaintingBatch,
    generate_inpainting_batches,
)
from cabinet.services.recognition.training.generator import Generator, build_critic
from cabinet.services.recognition.training.network import Network
from cabinet.shared.training.export import export
from cabinet.shared.training.loop import Group, Plan, device, fit, supplied
from cabinet.shared.vision.crops import CROP_SIZE
from cabinet.simulation.people import Hand

PENALTY = 8  # the paper's lambda
ADVERSARIAL, CONTOUR, RECOGNITION = 0.004, 0.01, 4.0  # weights beside a pixel loss of 1
FARTHEST = 10  # pixels; contours farther apart than this count as this far
SHARPNESS = 2  # of the soft maximum, for each pixel of distance
AXES = {name: {0: "batch"} for name in ("crops", "covers", "restored")}


def gradients(pixels: Tensor) -> Tensor:
    across, down = pixels.diff(dim=3)[:, :, :-1], pixels.diff(dim=2)[..., :-1]
    return torch.cat([across, down], dim=1)


def contours(pixels: Tensor) -> Tensor:
    """Marks, with values near 1, where the picture changes by over about 25 grey levels a pixel."""
    return (12 * (gradients(pixels).abs().amax(1, keepdim=True) - 0.45)).sigmoid()


def hausdorff(one: Tensor, other: Tensor) -> Tensor:
    """Measures the Hausdorff distance between two (batch, 1, height, width) soft sets of pixels.

    Distances are in chessboard steps. The hard maximum would teach one pixel at a time.
    """
    sets = grown = torch.cat([one, other], dim=1)
    distances = 1 - grown
    for _ in range(FARTHEST - 1):
        grown = functional.max_pool2d(grown, 3, 1, 1)
        distances = distances + 1 - grown
    misses = (sets * distances.flip(1)).flatten(2)
    return ((SHARPNESS * misses).softmax(2) * misses).sum(2).amax(1)


def train_restorer(
    classes: Classes,
    hands: Sequence[Hand],
    plan: Plan,
    out: Path,
    contour: bool = True,
    recogniser: Network | None = None,
) -> Generator:
    """With a `recogniser`, a restored crop must also embed as the whole one does."""
    torch.manual_seed(plan.seed)
    generator, critic = Generator(), build_critic()
    if recogniser:
        recogniser.to(device()).eval().requires_grad_(False)

    def losses(batch: InpaintingBatch) -> dict[str, Tensor]:
        restored = generator.generate(*batch)
        real = functional.avg_pool2d(generator.pixels(batch.crops), 2)
        hidden = functional.avg_pool2d(batch.covers[:, None].float(), 2)
        fake = torch.lerp(real, restored.pixels, hidden)
        fixed = {name: weight.detach() for name, weight in critic.named_parameters()}
        terms = {
            "pixels": ((restored.pixels - real).abs() * (0.1 + hidden)).mean() / hidden.mean(),
            "gradients": (gradients(fake) - gradients(real)).abs().mean() / hidden.mean(),
            "adversarial": -ADVERSARIAL * functional_call(critic, fixed, (fake,)).float().mean(),
            "regions": 0.05 * sum(_region_loss(logits, real) for logits in restored.regions),
            "noise": 0.01 * restored.divergence,
            "critic": 0.05 * _critic_loss(critic, real, fake.detach()),
        }
        if contour:
            terms["contour"] = CONTOUR * hausdorff(contours(fake), contours(real)).mean()
        if recogniser:
            with torch.no_grad():
                whole = recogniser(batch.crops)[0]
            mended = recogniser(generator.composite(*batch, restored.pixels))[0]
            terms["recognition"] = RECOGNITION * (1 - (whole * mended).sum(1).mean())
        return terms

    groups = [Group(generator.parameters()), Group(critic.parameters(), lambda done: 0.4)]
    supply = supplied(partial(generate_inpainting_batches, classes, hands, plan.batch_size), plan)
    fit(nn.ModuleList([generator, critic]), groups, supply, losses, plan, out)
    return generator


def export_restorer(generator: Generator, card: Mapping[str, object], out: Path) -> None:
    crops = torch.zeros(2, *CROP_SIZE[::-1], 3, dtype=torch.uint8)
    export(generator, (crops, crops[..., 0]), AXES, card, out)


def _region_loss(logits: Tensor, real: Tensor) -> Tensor:
    blue, green, red = (functional.adaptive_avg_pool2d(real, logits.shape[2:]) > 0.3).unbind(1)  # type: ignore[arg-type]
    return functional.cross_entropy(logits.float(), blue + 2 * green + 4 * red)


def _critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    between = torch.lerp(real, fake, torch.rand_like(real[:, :1, :1, :1])).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    penalty = ((slope.flatten(1).norm(dim=1) - 1) ** 2).mean()
    on_real, on_fake = critic(torch.cat([real, fake])).float().chunk(2)
    loss: Tensor = on_fake.mean() - on_real.mean() + PENALTY * penalty
    return loss
