"""Fits the leg reader and scores real visits with detectors that never saw them.

The shipped detector has trained on every real training visit, so it is too sure of them. Here each
fold's visits are read by a detector that went through the second stage of training without them.
"""

import json
import shutil
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import typer

from benchmarks.real_visits import WAYS, play_way, tally
from cabinet.cli.model_options import served_detector
from cabinet.evaluation.calibration import fit_odds
from cabinet.evaluation.trial import play_shop, read_shop, stocked_system
from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import to_coco
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.reaches.reader import ReachCard
from cabinet.services.detection.training.leg_reader import LabelledLeg, fit_reader, label_legs
from cabinet.services.detection.training.reaches import measure_legs
from cabinet.shared.training.export import amend_card
from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.runtime import Model

app = typer.Typer()
FOLDS = {
    "a": ("data-md1", "queens-bev1", "queens-bev4", "orange4"),
    "b": ("data-md3", "queens-bev2", "queens-bev8"),
    "c": ("data-md5", "queens-bev3", "wildberry3"),
}
LOOKS = ("as-filmed", "mirrored", "upside-down", "quality-60")
HARDER_LOOKS = ("as-filmed", "edge-deeper", "edge-farther-out", "half-size", "half-rate")
DECIDED_LOOKS = ("as-filmed", "half-size", "puts-it-back", "turns-back-empty")


@app.command()
def split(visits: Path, labels: Path, out: Path) -> None:
    """Writes OUT/FOLD/frames.json and OUT/FOLD/visits: what that fold's detector may train on."""
    frames = read_labelled(labels, "train")
    for fold, names in FOLDS.items():
        for visit in read_visits(visits):
            if visit.folder.name not in names:
                shutil.copytree(visit.folder, out / fold / "visits" / visit.folder.name)
        kept = [one for one in frames if one.path.stem.rpartition("-")[0] not in names]
        (out / fold / "frames.json").write_text(json.dumps(to_coco(kept, out / fold)))


def real_legs(
    visit: LabelledVisit, detector: CropDetector, finder: ArmFinder, ways: Sequence[str] = LOOKS
) -> list[LabelledLeg]:
    legs = (leg for way in ways for leg in label_legs(*WAYS[way](visit), detector, finder))
    return [leg.model_copy(update={"weight": 1 / len(ways)}) for leg in legs]


@app.command()
def reader(visits: Path, folds: Path, model: Path, simulated: list[Path]) -> None:
    """Refits the reader of the reach MODEL, and gives each fold one that lacks its visits."""
    finder, real = ArmFinder(Model(model)), dict[str, list[LabelledLeg]]()
    for fold, names in FOLDS.items():
        detector = CropDetector(served_detector(folds / fold / "detection"))
        own = [one for one in read_visits(visits) if one.folder.name in names]
        real[fold] = [leg for one in own for leg in real_legs(one, detector, finder)]
    generated = measure_legs([*chain(*map(read_visits, simulated))], served_detector(), finder)
    for left_out in (*FOLDS, None):
        legs = generated + [leg for fold in FOLDS if fold != left_out for leg in real[fold]]
        out = (
            shutil.copytree(model, folds / left_out / "reaches", dirs_exist_ok=True)
            if left_out
            else model
        )
        amend_card(out, {"reader": fit_reader(legs).model_dump()})


@app.command()
def update(visits: Path, model: Path, simulated: list[Path]) -> None:
    """Refits MODEL's reader to a new edge network, keeping what the folds taught it."""
    finder, detector = ArmFinder(Model(model)), served_detector()
    legs = measure_legs([*chain(*map(read_visits, simulated))], detector, finder)
    for visit in read_visits(visits):
        legs += real_legs(visit, CropDetector(detector), finder, HARDER_LOOKS)
    before = Model(model).read_card(ReachCard).reader
    amend_card(model, {"reader": fit_reader(legs, before).model_dump()})


@app.command()
def odds(visits: Path, model: Path, simulated: list[Path]) -> None:
    """Refits the decision MODEL, with the real visits recut too: as filmed, few put goods back."""
    outcomes = [one for shop in simulated for one in play_shop(shop)[0]]
    labelled, prices = read_shop(visits)
    with stocked_system(visits) as client:
        for way in DECIDED_LOOKS:
            outcomes += play_way(client, list(prices), labelled, way)
    amend_card(model, {"odds": fit_odds(outcomes).model_dump()})


@app.command()
def score(visits: Path, folds: Path, way: str = "as-filmed") -> None:
    """Posts each visit to a system that serves its fold's models."""
    (labelled, prices), outcomes = read_shop(visits), []
    for fold, names in FOLDS.items():
        own = [one for one in labelled if one.folder.name in names]
        with stocked_system(visits, {"CABINET_MODEL_DIR": str((folds / fold).resolve())}) as client:
            outcomes += play_way(client, list(prices), own, way)
    for site in sorted({one.truth.scenario for one in outcomes}):
        print(site, json.dumps(tally([one for one in outcomes if one.truth.scenario == site])))


if __name__ == "__main__":
    app()
