"""Trains the embedding, exports it, and calibrates it on classes that it never saw."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from services.recognition.embedder import Embedder
from services.recognition.training.calibration import calibrate
from services.recognition.training.data import FLAVOURS, Batch, Pairs
from services.recognition.training.network import Learner, Network
from shared.crops import CROP_SIZE, Specimen
from shared.errors import InputError
from shared.runtime import Model
from shared.training.export import export
from shared.training.loop import Plan, device, fit

AXES = {"crops": {0: "batch"}, "points": {0: "batch"}}
PRETRAINED_SHARE = 0.3  # of the learning rate; more, and it forgets what new products need
LEAST_CLASSES = 4


def split_classes(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Classes to train on, and one in six to calibrate on, in runs so that look-alikes stay."""
    held_out = [name for index, name in enumerate(names) if index % 18 in (1, 2, 3)]
    held_out = held_out[: max(2, len(names) // 6)]
    return [name for name in names if name not in held_out], held_out


def train(specimens: Iterable[Specimen], plan: Plan, card: Mapping[str, object], out: Path) -> None:
    classes = defaultdict[str, list[Specimen]](list)
    for specimen in specimens:
        classes[specimen.name].append(specimen)
    lonely = [name for name, found in classes.items() if len(found) < 2]
    if lonely or len(classes) < LEAST_CLASSES:
        raise InputError(
            f"training needs {LEAST_CLASSES} or more products with two or more photos each; found "
            f"{len(classes)} products, and these have one photo: {', '.join(lonely) or 'none'}"
        )
    taught, held_out = split_classes(list(classes))
    torch.manual_seed(plan.seed)
    learner = Learner(len(taught) * len(FLAVOURS))
    network = learner.network

    def batches(seed: int) -> Iterable[Batch]:
        pairs = Pairs([classes[name] for name in taught], plan.batch_size, seed)
        return DataLoader(pairs, batch_size=None, num_workers=plan.workers)

    def losses(batch: Batch) -> dict[str, Tensor]:
        return learner.losses(batch[0].to(device()), batch[1].to(device()))

    fresh = [*network.widen.parameters(), *network.project.parameters(), learner.directions]
    fit(
        learner,
        [(network.body.parameters(), PRETRAINED_SHARE), (fresh, 1)],
        batches,
        losses,
        plan,
        out,
    )
    export_embedder(network, card, out)
    calibration = calibrate(Embedder(Model(out)), [classes[name] for name in held_out])
    fitted = {"calibration": asdict(calibration), "classes_held_out": held_out}
    export_embedder(network, {**card, **fitted}, out)


def export_embedder(network: Network, card: Mapping[str, object], out: Path) -> None:
    export(network, torch.zeros(2, *CROP_SIZE[::-1], 3, dtype=torch.uint8), AXES, card, out)
