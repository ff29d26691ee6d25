"""Trains the detector in the paper's three stages, and exports it."""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from cabinet.services.detection.inference.card import FEATURES, Design, DetectionCard
from cabinet.services.detection.inference.detector import LABELS, Detector, input_sizes
from cabinet.services.detection.training import data, features
from cabinet.services.detection.training.distillation import STRIDE, Distiller
from cabinet.services.detection.training.losses import Batch, detection_losses
from cabinet.services.detection.training.material import load_material
from cabinet.services.detection.training.network import Network
from cabinet.services.detection.training.presets import PRESETS
from cabinet.shared.errors import InputError
from cabinet.shared.training.backbone import folded, spare_cpu
from cabinet.shared.training.export import export, read_weights
from cabinet.shared.training.loop import Group, Plan, device, echoed, fit, supplied
from cabinet.simulation.scenes import IGNORE

INPUTS: dict[str, dict[int, str]] = {"images": features.AXES["images"], "least_score": {}}
OUTPUTS = {name: {0: "found"} for name in ("frames", "boxes", "labels", "scores", "masks", "loads")}
TRUNK = ("/body/", "/pyramid/", "/propose.", "/box_head/", "/mask_head/")
PRETRAINED_SHARE = 0.4  # of the learning rate, for layers that already know ImageNet


@dataclass(frozen=True)
class Recipe:
    preset: str = "dino"
    wavelet: str = "none"
    per_sku: bool = False  # the data's own classes, in place of hand and product
    augment: bool = True
    distil: bool = False
    start: Detector | None = None  # in place of ImageNet's weights


def train(
    sources: Sequence[Path], recipe: Recipe, plan: Plan, card: Mapping[str, object], out: Path
) -> None:
    material, preset = load_material(sources, named=recipe.per_sku), PRESETS[recipe.preset]
    names = {
        thing.label
        for group in material.photos + material.frames
        for one in group
        for thing in one.things
    }
    if not names - {IGNORE}:
        raise InputError("the data has no labelled photo")
    classes = sorted(names - {IGNORE}) if recipe.per_sku else list(LABELS)
    supply: data.Supply = partial(data.scenes, material, classes, preset, plan.batch_size)
    if recipe.per_sku or not recipe.augment:
        supply = data.photos(material, classes, preset, plan.batch_size, recipe.augment)
    torch.manual_seed(plan.seed)
    design = Design(
        preset=recipe.preset, wavelet=recipe.wavelet, classes=classes, frozen=preset.frozen
    )
    network = continued(recipe.start, design) if recipe.start else Network(design, pretrained=True)
    level = preset.strides.index(STRIDE)
    if device().type == "cpu" and not preset.frozen:
        spare_cpu(network.body, preset.stem_layers)
    learner = nn.ModuleList([network, *([Distiller(preset.channels)] if recipe.distil else [])])

    def losses(batch: Batch) -> dict[str, Tensor]:
        path, levels = network.levels(batch.images, batch.features)
        terms = detection_losses(network, levels, batch)
        if recipe.distil:
            terms["teacher"] = 3 * learner[1](path[level], network.pixels(batch.images))
        return terms

    batches = batches_for(supply, design, recipe.start, plan, out)
    fit(learner, stages(network, learner), batches, losses, plan, out)
    export_detector(network, design, card, out)


def continued(base: Detector, design: Design) -> Network:
    """A trained model as torch had it, with its batch normalisation folded away.

    A class that it does not have starts as its last one.
    """
    if (preset := base.design.preset) != design.preset:
        raise InputError(f"{base.model.folder} is of the {preset} preset, not {design.preset}")
    network, weights = Network(design, pretrained=False), read_weights(base.model.folder)
    folded(network.eval()).requires_grad_(True)
    like = [base.classes.index(x) if x in base.classes else -1 for x in design.classes]
    for part in ("weight", "bias"):
        verdict, mask = weights[f"verdict.{part}"], weights[f"mask.{part}"]
        weights[f"verdict.{part}"] = torch.cat([verdict[:1], verdict[1:-4][like], verdict[-4:]])
        weights[f"mask.{part}"] = mask.view(-1, 4, *mask.shape[1:])[like].flatten(0, 1)
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network


def stages(network: Network, learner: nn.Module) -> list[Group]:
    """First the heads and the pyramid, then the backbone's late layers too, then everything."""
    if network.preset.frozen:
        return [Group(learner.parameters())]
    preset, body = network.preset, dict(network.body.named_parameters())
    late = {one for name, one in body.items() if name.startswith(preset.late_layers)}
    second, third = preset.stage_starts

    def share(start: float, full: float, done: float) -> float:
        return 0 if done < start else full * (preset.last_stage_rate if done >= third else 1)

    known = set(body.values())
    return [
        Group([one for one in learner.parameters() if one not in known], partial(share, 0, 1)),
        Group(
            [one for one in body.values() if one in late], partial(share, second, PRETRAINED_SHARE)
        ),
        Group(
            [one for one in body.values() if one not in late],
            partial(share, third, PRETRAINED_SHARE),
        ),
    ]


def batches_for(
    supply: data.Supply, design: Design, start: Detector | None, plan: Plan, out: Path
) -> Callable[[int], Iterable[Batch]]:
    """Readies the batches for `fit`. A frozen backbone is first put in `out`, and run on them."""
    if not design.frozen:
        return supplied(supply, plan)
    if start and start.backbone and start.design.wavelet == design.wavelet:
        if start.backbone.folder.resolve() != (out / FEATURES).resolve():
            shutil.copytree(start.backbone.folder, out / FEATURES, dirs_exist_ok=True)
    else:
        features.export_features(PRESETS[design.preset].backbone, design.wavelet, out / FEATURES)

    def fresh(seed: int) -> Iterable[Batch]:
        if device().type == "cpu":
            return supplied(partial(data.with_features, supply, out / FEATURES), plan)(seed)
        backbone = features.PatchFeatures(PRESETS[design.preset].backbone, design.wavelet)
        return data.with_gpu_features(supplied(supply, plan)(seed), backbone)

    return lambda seed: (
        one._replace(features=one.features.float()) for one in echoed(fresh(seed), seed)
    )


def export_detector(
    network: Network, design: Design, card: Mapping[str, object], out: Path
) -> None:
    width, height = input_sizes(network.preset.sides["frames"])[0]
    examples = [torch.zeros(1, height, width, 3, dtype=torch.uint8), torch.tensor(0.3)]
    inputs = dict(INPUTS)
    if design.frozen:
        grid = height // features.PATCH, width // features.PATCH
        examples.append(torch.zeros(1, *grid, features.DIMENSIONS))
        inputs["features"] = features.AXES["features"]
    described = DetectionCard(design=design, sides=network.preset.sides).model_dump()
    export(
        folded(network.eval()),
        examples,
        inputs | OUTPUTS,
        {**card, **described, "trunk": TRUNK},
        out,
    )
