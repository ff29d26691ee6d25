"""Trains the embedding and the restorer, and calibrates them on classes that they never saw."""

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from cabinet.services.recognition.embedder import RESTORER, Embedder
from cabinet.services.recognition.evaluation import group_by_name
from cabinet.services.recognition.modes import unit
from cabinet.services.recognition.training.calibration import calibrate
from cabinet.services.recognition.training.data import Classes, PairBatch, generate_pairs
from cabinet.services.recognition.training.network import (
    DIRECTION_LENGTH,
    MODES,
    Design,
    Learner,
    Network,
)
from cabinet.services.recognition.training.restoration import export_restorer, train_restorer
from cabinet.shared.errors import InputError
from cabinet.shared.training.backbone import folded, spare_cpu
from cabinet.shared.training.export import export, read_weights
from cabinet.shared.training.loop import Group, Plan, fit, supplied
from cabinet.shared.vision.crops import CROP_SIZE, LabelledCrop, crop
from cabinet.simulation.flavours import SWAPS
from cabinet.simulation.people import Hand

AXES = {name: {0: "batch"} for name in ("crops", "points", "fidelity")}
TRUNK = ("/body/", "/widen.")
PRETRAINED_SHARE = 0.3  # of the learning rate; more, and it forgets what new products need
LEAST_CLASSES = 4


def split_classes(
    samples: Iterable[LabelledCrop], unseen: Collection[str] = ()
) -> tuple[Classes, Classes]:
    """Holds out one class in six for calibration, in runs so that look-alikes stay together.

    Those that are `unseen` by the model that training starts from are held out again.
    """
    classes = group_by_name(samples)
    lonely = [name for name, found in classes.items() if len(found) < 2]
    if lonely or len(classes) < LEAST_CLASSES:
        raise InputError(
            f"training needs {LEAST_CLASSES} or more products with two or more photos each; found "
            f"{len(classes)} products, and these have one photo: {', '.join(lonely) or 'none'}"
        )
    held_out = [name for index, name in enumerate(classes) if index % 18 in (1, 2, 3)]
    held_out = [name for name in classes if name in unseen] + held_out
    held_out = list(dict.fromkeys(held_out))[: max(2, len(classes) // 6)]
    training = [found for name, found in classes.items() if name not in held_out]
    return training, [classes[name] for name in held_out]


def train(
    samples: Iterable[LabelledCrop],
    unnamed: Sequence[LabelledCrop],
    hands: Sequence[Hand],
    plan: Plan,
    card: Mapping[str, object],
    out: Path,
    start: Embedder | None = None,
) -> None:
    """`start` takes the place of ImageNet's weights, and keeps its restorer."""
    unseen = start.model.card.get("classes_held_out", ()) if start else ()
    training, held_out = split_classes(samples, unseen)
    torch.manual_seed(plan.seed)
    learner = continued(start, training) if start else Learner(Design(), len(training) * len(SWAPS))
    (network,) = train_embedders([learner], training, hands, plan, out, unnamed)
    export_embedder(network, card, out)
    if not start:
        shorter = replace(plan, steps=plan.steps // 2 + 1, batch_size=plan.batch_size // 4 + 1)
        generator = train_restorer(training, hands, shorter, out / RESTORER, recogniser=network)
        export_restorer(generator, {**card, "model": RESTORER}, out / RESTORER)
    elif not (out / RESTORER).exists():
        shutil.copytree(start.model.folder / RESTORER, out / RESTORER)
    calibrate(out, held_out, [*chain(*training), *unnamed], hands)


def continued(base: Embedder, classes: Classes) -> Learner:
    """Loads a trained model, and places each class's directions where it sees that class."""
    learner = Learner(Design(), len(classes) * len(SWAPS), pretrained=False)
    network = learner.network
    folded(network.eval()).requires_grad_(True)
    network.load_state_dict(read_weights(base.model.folder), strict=False)
    spare_cpu(network.body, ("stem",))
    for place, (found, swap) in enumerate(product(classes, SWAPS)):
        spread = (found[mode * len(found) // MODES] for mode in range(MODES))
        crops = np.stack([crop(one.image, one.corners)[..., swap] for one in spread])
        points = base.model.run({"crops": crops})[0]
        placed = DIRECTION_LENGTH * unit(points + points.sum(axis=0))
        learner.directions.data[place] = torch.from_numpy(placed)
    return learner


def train_embedders(
    learners: Sequence[Learner],
    classes: Classes,
    hands: Sequence[Hand],
    plan: Plan,
    out: Path,
    unnamed: Sequence[LabelledCrop] = (),
) -> list[Network]:
    """Trains all of the learners on the same batches."""
    together = nn.ModuleList(learners)

    def losses(batch: PairBatch) -> dict[str, Tensor]:
        return {
            f"{name} {index}" if index else name: loss
            for index, learner in enumerate(learners)
            for name, loss in learner.losses(*batch).items()
        }

    weights = dict(together.named_parameters())
    groups = [
        Group(
            [one for name, one in weights.items() if ".body." in name], lambda _: PRETRAINED_SHARE
        ),
        Group([one for name, one in weights.items() if ".body." not in name]),
    ]
    supply = supplied(partial(generate_pairs, classes, unnamed, hands, plan.batch_size), plan)
    fit(together, groups, supply, losses, plan, out)
    return [learner.network for learner in learners]


def export_embedder(network: Network, card: Mapping[str, object], out: Path) -> None:
    crops = torch.zeros(2, *CROP_SIZE[::-1], 3, dtype=torch.uint8)
    export(network.cpu(), (crops,), AXES, {**card, "trunk": TRUNK}, out)
