"""HOI-GCN against a random forest on real hand and object boxes: `DATA/hand-object-tracks`."""

import csv
import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.stats import t
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold
from torch import Tensor

from cabinet.services.behavior.actions import NODES, STEPS
from cabinet.services.behavior.training.actions import AXES
from cabinet.services.behavior.training.hoi import Network
from cabinet.shared.training.export import export
from cabinet.shared.training.loop import Group, Plan, fit, supplied
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model

FOLDS, REPEATS = 4, 3
NODE_OF = {"0000": 0, "hand": 1, "0001": 2}  # a second object stands where the other hand would
MIDDLE, SIDE, FPS = np.array([213, 120]), 320, 12
PLAN = Plan(steps=250, batch_size=32, learning_rate=3e-3, workers=0)


class Tracks(NamedTuple):
    boxes: Tensor
    seconds: Tensor
    classes: Tensor


def read_tracks(folder: Path) -> tuple[Floats, Floats, Floats]:
    with (folder / "phase_annots.csv").open() as file:
        actions = {row["video_id"]: row["action_id"] for row in csv.DictReader(file)}
    videos, rows = json.loads((folder / "something_else_annots.json").read_bytes()), []
    for name in sorted(videos.keys() & actions.keys()):
        boxes = np.zeros((len(videos[name]), NODES, 5), np.float32)
        for frame, nodes in zip(videos[name], boxes, strict=True):
            for label in (one for one in frame["labels"] if one["standard_category"] in NODE_OF):
                low, high = (np.array([label["box2d"][x + n] for x in "xy"]) for n in "12")
                place = np.r_[(low + high) / 2 - MIDDLE, high - low] / SIDE
                nodes[NODE_OF[label["standard_category"]]] = *place, 1
        steps = np.linspace(0, len(boxes) - 1, STEPS).round()
        rows.append((boxes[steps.astype(int)], np.float32(steps / FPS), actions[name]))
    boxes, seconds, names = map(np.array, zip(*rows, strict=True))
    return boxes, seconds, np.unique(names, return_inverse=True)[1]


def _batches(taught: list[Floats], rng: Generator) -> Iterator[Tracks]:
    """Yields tracks moved, scaled and re-timed, but never mirrored: the classes have directions."""
    (boxes, seconds, classes), size = taught, PLAN.batch_size
    while True:
        chosen = rng.integers(len(boxes), size=size)[:, None]
        paced = np.linspace(0, 1, STEPS) ** np.exp(rng.normal(0, 0.25, (size, 1)))
        varied = boxes[chosen, (paced * (STEPS - 1)).round().astype(int)]
        varied[..., :4] *= np.exp(rng.normal(0, 0.2, (size, 1, 1, 1)))
        varied[..., 2:4] *= np.exp(rng.normal(0, 0.15, (size, 1, NODES, 2)))
        varied[..., :2] += varied[..., 4:] * rng.normal(0, 0.08, (size, 1, 1, 2))
        yield Tracks(*map(torch.from_numpy, (varied, seconds[chosen[:, 0]], classes[chosen[:, 0]])))


def _by_network(taught: list[Floats], boxes: Floats, seconds: Floats) -> Floats:
    torch.manual_seed(0)
    network = Network(int(taught[2].max()) + 1)

    def losses(batch: Tracks) -> dict[str, Tensor]:
        _, graph, temporal = network.scores(batch.boxes, batch.seconds)
        return network.class_losses(graph, temporal, batch.classes)

    axes = {name: axis for name, axis in AXES.items() if name != "patches"}
    with TemporaryDirectory() as folder:
        supply, out = supplied(partial(_batches, taught), PLAN), Path(folder)
        fit(network, [Group(network.parameters())], supply, losses, PLAN, out)
        export(network, [torch.tensor(one) for one in (boxes, seconds)], axes, {}, out)
        return np.asarray(Model(out).run({"boxes": boxes, "seconds": seconds})[0].argmax(axis=1))


def _interval(scores: Floats) -> list[float]:
    """Gives the mean and its 95% interval, widened because the folds share their training data."""
    error = np.sqrt(scores.var(ddof=1) * (1 / len(scores) + 1 / (FOLDS - 1)))
    bounds = t.interval(0.95, len(scores) - 1, scores.mean(), error)
    return [round(float(one), 3) for one in (scores.mean(), *bounds)]


def main(folder: Path) -> None:
    (boxes, seconds, classes), scores = read_tracks(folder), []
    flat = boxes.reshape(len(boxes), -1)
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    for taught, tried in folds.split(flat, classes):
        forest = RandomForestClassifier(300, random_state=0).fit(flat[taught], classes[taught])
        known = [one[taught] for one in (boxes, seconds, classes)]
        answers = _by_network(known, boxes[tried], seconds[tried]), forest.predict(flat[tried])
        scores.append([(one == classes[tried]).mean() for one in answers])
    ours, theirs = np.transpose(scores)
    figures = {"network": ours, "forest": theirs, "difference": ours - theirs}
    print(json.dumps({name: _interval(one) for name, one in figures.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
