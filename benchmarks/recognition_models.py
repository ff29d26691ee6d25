"""Trains the models that the recogniser's ablation compares: `DATA LABELS OUT STEPS`.

None of them sees every third carton.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.detection_data import every_third
from cabinet.cli.model_options import served_detector
from cabinet.datasets.labelled_crops import read_labelled_crops
from cabinet.services.detection.training.material import read_hands
from cabinet.services.recognition.embedder import RESTORER
from cabinet.services.recognition.training.calibration import calibrate
from cabinet.services.recognition.training.data import Classes
from cabinet.services.recognition.training.generator import Generator
from cabinet.services.recognition.training.network import Design, Learner, Network
from cabinet.services.recognition.training.restoration import export_restorer, train_restorer
from cabinet.services.recognition.training.train import (
    export_embedder,
    split_classes,
    train_embedders,
)
from cabinet.shared.training.loop import Plan
from cabinet.simulation.flavours import SWAPS

DESIGNS = {"full": Design(), "attention": Design(True, False), "baseline": Design(False, False)}
RESTORERS = {"contour": True, "no-contour": False}


def unseen_cartons(data: Path) -> list[str]:
    return every_third(folder.name for folder in data.glob("cartons/train/*/"))


def without(classes: Classes, names: list[str]) -> Classes:
    return [found for found in classes if found[0].name not in names]


def write(networks: Mapping[str, Network], restorers: Mapping[str, Generator], out: Path) -> None:
    for name, network in networks.items():
        export_embedder(network, {}, out / name)
        export_restorer(restorers["contour"], {}, out / name / RESTORER)
    for name, restorer in restorers.items():
        export_restorer(restorer, {}, out / name)


def main(data: Path, labels: Path, out: Path, steps: int) -> None:
    sources = data / "cartons", data / "groceries", data / "snacks", labels / "meshes"
    detector = served_detector()
    samples = [x for source in sources for x in read_labelled_crops(source, "train", detector)]
    taught, held_out = (without(part, unseen_cartons(data)) for part in split_classes(samples))
    hands = read_hands([labels / "cartons.json", labels / "hands.json"])
    plan = Plan(steps, 64, 2.5e-3, workers=0)
    torch.manual_seed(plan.seed)
    learners = [Learner(design, len(taught) * len(SWAPS)) for design in DESIGNS.values()]
    networks = train_embedders(learners, taught, hands, plan, out)
    restorers = {
        name: train_restorer(taught, hands, replace(plan, batch_size=12), out / name, contour)
        for name, contour in RESTORERS.items()
    }
    write(dict(zip(DESIGNS, networks, strict=True)), restorers, out)
    calibrate(out / "full", held_out, samples, hands)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
