"""Fine-tunes a trained detector on one site's frames, without its forgetting the rest."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import Instance, LabelledImage, outlines
from cabinet.services.detection.inference.detector import LABELS, Detector
from cabinet.services.detection.training import data
from cabinet.services.detection.training.losses import (
    IGNORED,
    Batch,
    detection_losses,
    weighted_mean,
)
from cabinet.services.detection.training.material import load_material
from cabinet.services.detection.training.train import batches_for, continued, export_detector
from cabinet.shared.errors import InputError
from cabinet.shared.training.loop import Group, Plan, device, fit
from cabinet.shared.vision.arrays import Image
from cabinet.simulation.backdrops import read_backdrops

IGNORED_SCORE = 0.05  # what the old model finds only faintly is taught as neither thing nor ground
LABELLED_SCORE = 0.5
DRIFT_WEIGHT = 100
NEW_SHARE = 0.5  # the result lies this far along the way from the old weights to the tuned ones


def _drift(
    levels: Sequence[Tensor], known: Sequence[Tensor], batch: Batch, kinds: Collection[str]
) -> Tensor:
    """Measures how far the features have moved from the old model's, on things of those kinds."""
    numbers = torch.tensor([LABELS.index(kind) + 1 for kind in kinds], device=batch.labels.device)
    kept = functional.pad(torch.isin(batch.labels, numbers), (1, IGNORED - batch.labels.shape[1]))
    pixels = kept.gather(1, batch.owners.flatten(1).long()).view_as(batch.owners).float()
    moved = []
    for new, old in zip(levels, known, strict=True):
        cells = functional.adaptive_max_pool2d(pixels, new.shape[2:])
        apart = (new.float() - old.float()).square().mean(1) / old.float().var()
        moved.append(weighted_mean(apart, cells))
    return torch.stack(moved).mean()


def adapt(
    sources: Sequence[Path],
    base: Detector,
    plan: Plan,
    card: Mapping[str, object],
    out: Path,
    visits: Path | None = None,
) -> None:
    """The backbone stays frozen, generated scenes are mixed in, and the change is then halved.

    Labelled `visits` lend those scenes their backgrounds.
    """
    if list(base.classes) != list(LABELS):
        raise InputError(f"{base.model.folder} knows SKUs; only a hand and product model adapts")
    labelled = [image for source in sources for image in read_labelled(source, "train")]
    left_out = set(LABELS) - {one.kind for image in labelled for one in image.instances}

    def amend(labelled: LabelledImage, image: Image) -> None:
        """Unlabelled hands would otherwise teach it that hands are nothing."""
        for one in base.detect(image, IGNORED_SCORE) if left_out else []:
            if one.label in left_out and (parts := outlines(one.mask(*image.shape[1::-1]))):
                labelled.instances.append(
                    Instance(one.label, parts, ignore=one.score < LABELLED_SCORE)
                )

    material, design = load_material(sources, amend=amend), base.design
    material.backdrops += read_backdrops(visits) if visits else []
    network = continued(base, design)
    before = deepcopy(network).requires_grad_(False).to(device())
    network.body.requires_grad_(False)
    for part in (network.box_head, network.verdict):  # which tell a hand from a product
        part.requires_grad_(not left_out)
    torch.manual_seed(plan.seed)

    def losses(batch: Batch) -> dict[str, Tensor]:
        levels = network.levels(batch.images, batch.features)[1]
        terms = detection_losses(network, levels, batch)
        if left_out:
            known = before.levels(batch.images, batch.features)[1]
            terms["drift"] = DRIFT_WEIGHT * _drift(levels, known, batch, left_out)
        return terms

    supply = partial(data.scenes, material, LABELS, network.preset, plan.batch_size)
    fit(
        network,
        [Group(network.parameters())],
        batches_for(supply, design, base, plan, out),
        losses,
        plan,
        out,
    )
    old, tuned = before.cpu().state_dict(), network.state_dict()
    network.load_state_dict({name: old[name].lerp(tuned[name], NEW_SHARE) for name in old})
    export_detector(network, design, {**card, "adapted_from": base.model.hash}, out)
