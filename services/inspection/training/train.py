"""Teaches a shape set, one stage after another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from cabinet.services.inspection.classifier import features, pack_outline
from cabinet.services.inspection.deviation import deviation
from cabinet.services.inspection.signals import HOLE_POINTS, HOLES, SPECTRUM, centred, describe
from cabinet.services.inspection.silhouettes import Silhouette
from cabinet.services.inspection.training.network import Stages
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.export import export
from cabinet.shared.vision.arrays import Floats

AXES = {name: {0: "batch"} for name in ("features", "chances", "partial", "filtered")}
EXAMPLES = 16_000  # varied copies, over all classes
STEPS, BATCH = 700, 128  # of each stage
NOISE = 0.55  # of a feature's spread within a class; added so that no band leans on a few
HOMOGENEITY = 8  # a band ends where a coefficient's spread is this many times below its first's
LEAST_BAND = 8
MOST_OUTLINES = 40  # of a class, kept to measure deviation against
LIMIT_MARGIN, LEAST_LIMIT = 1.5, 0.04


def _augment(rng: Generator, silhouette: Silhouette, bend: float) -> Silhouette:
    """Starts the contour elsewhere, may mirror it, and warps it by about `bend` of its radius."""
    origin, radius = silhouette.centroid, np.sqrt(abs(silhouette.moments["m00"]) / np.pi)
    linear = (np.eye(2) + rng.normal(0, bend, (2, 2))) * np.array([1, rng.choice([-1, 1])])
    waves, phases = rng.normal(0, 1.2, (2, 3)), rng.uniform(0, 2 * np.pi, 3)
    pushes = rng.normal(0, bend * 0.6, (3, 2))

    def moved(contour: Floats) -> Floats:
        points = (np.roll(contour, rng.integers(len(contour)), axis=0) - origin) / radius
        return np.asarray(100 * (points @ linear + np.sin(points @ waves + phases) @ pushes))

    return Silhouette(moved(silhouette.outer), [moved(hole) for hole in silhouette.holes])


def _split_bands(examples: Floats, groups: Mapping[str, int], paper: bool) -> list[slice]:
    spread = np.maximum.accumulate(examples[:, :SPECTRUM].std(axis=0)[::-1])[::-1]
    edges = [0]
    for index in range(LEAST_BAND, SPECTRUM - LEAST_BAND):
        if index - edges[-1] >= LEAST_BAND and spread[index] * HOMOGENEITY < spread[edges[-1]]:
            edges.append(index)
    edges += [SPECTRUM + hole * HOLE_POINTS for hole in range(HOLES + 1)]
    bands = [slice(*pair) for pair in pairwise(edges)]
    if not paper:
        ends = list(accumulate(groups.values()))
        bands += [*(slice(*pair) for pair in pairwise(ends)), slice(ends[0], ends[-1])]
    return [band for band in bands if examples[:, band].any()]  # not a hole that no class has


def _train_stage(
    name: str, parameters: Iterable[nn.Parameter], loss: Callable[[], Tensor], rate: float
) -> None:
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in progress(range(STEPS), name):
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        optimiser.step()
        schedule.step()


def _sample_outlines(silhouettes: Sequence[Silhouette]) -> tuple[Floats, float]:
    """Picks a class's outlines to keep, and measures how far one usually is from the others."""
    outlines = np.array(
        [centred(one)[0] for one in silhouettes[:: -(-len(silhouettes) // MOST_OUTLINES)]]
    )
    if len(outlines) < 2:
        return outlines, 0
    scores = [
        deviation(one, np.delete(outlines, n, axis=0)).score for n, one in enumerate(outlines)
    ]
    return outlines, float(np.quantile(scores, 0.9))


def train(
    classes: Mapping[str, Sequence[Silhouette]],
    card: Mapping[str, object],
    out: Path,
    paper: bool,
    seed: int,
) -> None:
    """With `paper`, only the DCT of the radial profiles is used."""
    if len(classes) < 2:
        raise InputError("a shape set needs two or more classes, each a folder of pictures")
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    remembered = [_sample_outlines(silhouettes) for silhouettes in classes.values()]
    # Machined parts hardly vary, and bending them would blur the notch that tells them apart.
    bend = float(np.clip(np.median([usual for _, usual in remembered]) / 2, 0.008, 0.08))
    labels = np.arange(min(EXAMPLES, 600 * len(classes))) % len(classes)
    members = [list(silhouettes) for silhouettes in classes.values()]
    chosen = (members[label][rng.integers(len(members[label]))] for label in labels)
    varied = progress(chosen, "Varying the outlines", len(labels))
    examples = np.array([features(_augment(rng, one, bend * rng.random())) for one in varied])
    groups = {name: len(values) for name, values in describe(members[0][0]).items()}
    data, answers = torch.from_numpy(examples), torch.from_numpy(labels)
    means = torch.stack([data[answers == n].mean(0) for n in range(len(classes))])
    within, overall = (data - means[answers]).std(0), data.std(0)
    # Between the two spreads, so that a notch is not drowned by how unlike a gear and a plate are.
    spread = (within * overall).sqrt() + 0.02 * overall.median() + 1e-6
    network = Stages(_split_bands(examples, groups, paper), len(classes), data.mean(0), spread)
    ideals, noises = network.split(means), network.split(data.mean(0)[None] + within)
    scaled = network.split(data)

    def batch() -> tuple[list[Tensor], Tensor]:
        rows, level = torch.randint(len(data), (BATCH,)), 2 * NOISE * torch.rand(BATCH, 1)
        picked = zip((band[rows] for band in scaled), noises, strict=True)
        return [band + level * noise * torch.randn_like(band) for band, noise in picked], answers[
            rows
        ]

    def filtering() -> Tensor:
        bands, right = batch()
        pairs = zip(network.filtered(bands), ideals, strict=True)
        return torch.stack([functional.mse_loss(got, ideal[right]) for got, ideal in pairs]).sum()

    def recognising(final: bool) -> Tensor:
        bands, right = batch()
        partial = network.partial(bands, network.filtered(bands))
        if final:
            return functional.cross_entropy(network.decided(partial), right, label_smoothing=0.01)
        return functional.cross_entropy(
            partial.transpose(1, 2), right[:, None].expand(-1, len(bands)), label_smoothing=0.05
        )

    _train_stage("Stage 1: filtering", network.filters.parameters(), filtering, 4e-3)
    network.filters.requires_grad_(False)
    _train_stage(
        "Stage 2: partial recognition",
        network.partials.parameters(),
        lambda: recognising(False),
        4e-3,
    )
    network.partials.requires_grad_(False)
    last = [network.votes, *network.general.parameters()]
    _train_stage("Stage 3: classification", last, lambda: recognising(True), 1e-3)
    taught = {
        name: {
            "limit": round(max(LIMIT_MARGIN * usual, LEAST_LIMIT), 4),
            "outlines": " ".join(
                str(number) for outline in outlines for number in pack_outline(outline)
            ),
            "ideal": " ".join(
                f"{value:.2f}" for value in torch.cat([one[index] for one in ideals]).tolist()
            ),
        }
        for index, (name, (outlines, usual)) in enumerate(zip(classes, remembered, strict=True))
    }
    export(network, [data[:2]], AXES, {**card, "classes": taught}, out)
