"""Trains the hand and product detector and exports it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from services.detection.detector import fit_input
from services.detection.labels import read_labelled
from services.detection.training.data import Batch, Scenes, load_material
from services.detection.training.network import Network
from shared.arrays import Image
from shared.images import read_image
from shared.training.export import export
from shared.training.loop import Plan, device, fit

AXES = {
    "image": {0: "height", 1: "width"},
    **{name: {0: "found"} for name in ("boxes", "labels", "scores", "masks")},
}
PRETRAINED_SHARE = 0.5  # of the learning rate, for layers that already know ImageNet


def train(sources: Sequence[Path], plan: Plan, card: Mapping[str, object], out: Path) -> None:
    datasets = [read_labelled(source, "train") for source in sources]
    material = load_material(datasets)
    torch.manual_seed(plan.seed)
    network = Network(pretrained=True)
    pretrained = list(network.model.backbone.body.parameters())
    known = set(pretrained)
    fresh = [one for one in network.parameters() if one not in known]

    def batches(seed: int) -> Iterable[Batch]:
        scenes = Scenes(material, plan.batch_size, seed)
        return DataLoader(scenes, batch_size=None, num_workers=plan.workers)

    def losses(batch: Batch) -> dict[str, Tensor]:
        images, targets = batch
        moved = [{key: value.to(device()) for key, value in one.items()} for one in targets]
        return network.losses(images.to(device()), moved)

    groups = [(pretrained, PRETRAINED_SHARE), (fresh, 1.0)]
    fit(network, groups, batches, losses, plan, out)
    example = next(image for dataset in datasets for image in dataset if image.instances)
    export_detector(network, read_image(example.path), card, out)


def export_detector(
    network: Network, example: Image, card: Mapping[str, object], out: Path
) -> None:
    """`example` must show something: tracing follows only the branches that it takes."""
    export(network, torch.from_numpy(fit_input(example)[0]), AXES, card, out)
