"""Fits the leg reader and scores real visits with detectors that never saw them.

The shipped detector has trained on every real training visit, so it is too sure of them. Here each
fold's visits are read by a detector that was trained without them.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import typer

from benchmarks.real_visits import WAYS, play_way, tally
from cabinet.cli.model_options import served_detector
from cabinet.evaluation.calibration import fit_odds
from cabinet.evaluation.scoring import Outcome
from cabinet.evaluation.trial import play_shop, read_shop, stocked_system
from cabinet.services.checkout.card import served_odds
from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import to_coco
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.reaches.reader import ReachCard
from cabinet.services.detection.training.leg_reader import LabelledLeg, fit_reader, label_legs
from cabinet.services.detection.training.reaches import measure_legs
from cabinet.shared.settings import Settings
from cabinet.shared.training.export import amend_card
from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.runtime import Model

app = typer.Typer()
FOLDS = {
    "a": ("data-md1", "queens-bev1", "queens-bev4", "orange4", "wildberry3"),
    "b": ("data-md3", "data-md5", "queens-bev2", "queens-bev3", "queens-bev8"),
}
NEW_SITE = "queens"  # fold "a" has seen nothing of the other site
LOOKS = (
    *("as-filmed", "mirrored", "upside-down", "quality-60"),
    *("edge-deeper", "edge-farther-out", "half-size", "half-rate"),
)
DECIDED_LOOKS = ("as-filmed", "half-size", "puts-it-back", "turns-back-empty")


@app.command()
def split(visits: Path, labels: Path, out: Path) -> None:
    """Writes OUT/FOLD/frames.json and OUT/FOLD/visits: what that fold's detector may train on."""
    frames = read_labelled(labels, "train")
    site = [one.folder.name for one in read_visits(visits) if one.truth.scenario == NEW_SITE]
    for fold, names in {**FOLDS, NEW_SITE: site}.items():
        for visit in read_visits(visits):
            if visit.folder.name not in names:
                shutil.copytree(visit.folder, out / fold / "visits" / visit.folder.name)
        kept = [one for one in frames if one.path.stem.rpartition("-")[0] not in names]
        (out / fold / "frames.json").write_text(json.dumps(to_coco(kept, out / fold)))


def real_legs(visit: LabelledVisit, detector: CropDetector, finder: ArmFinder) -> list[LabelledLeg]:
    legs = (leg for way in LOOKS for leg in label_legs(*WAYS[way](visit), detector, finder))
    return [leg.model_copy(update={"weight": 1 / len(LOOKS)}) for leg in legs]


@app.command()
def reader(visits: Path, folds: Path, model: Path, simulated: list[Path]) -> None:
    """Refits the reader of the reach MODEL, and gives each fold one that lacks its visits."""
    finder, real = ArmFinder(Model(model)), dict[str, list[LabelledLeg]]()
    for fold, names in FOLDS.items():
        detector = CropDetector(served_detector(folds / fold / "detection"))
        own = [one for one in read_visits(visits) if one.folder.name in names]
        real[fold] = [leg for one in own for leg in real_legs(one, detector, finder)]
    generated = measure_legs([*chain(*map(read_visits, simulated))], served_detector(), finder)
    for fold in FOLDS:
        legs = generated + [leg for other in FOLDS if other != fold for leg in real[other]]
        out = shutil.copytree(model, folds / fold / "reaches", dirs_exist_ok=True)
        amend_card(out, {"reader": fit_reader(legs).model_dump()})
    before = Model(model).read_card(ReachCard).reader
    amend_card(
        model, {"reader": fit_reader([*chain(generated, *real.values())], before).model_dump()}
    )


def _play_folds(visits: Path, folds: Path, ways: Sequence[str]) -> Iterator[Outcome]:
    """Posts each visit to a system that serves its fold's models."""
    labelled, prices = read_shop(visits)
    for fold, names in FOLDS.items():
        own = [one for one in labelled if one.folder.name in names]
        with stocked_system(visits, {"CABINET_MODEL_DIR": str((folds / fold).resolve())}) as client:
            for way in ways:
                yield from play_way(client, list(prices), own, way)


@app.command()
def odds(visits: Path, folds: Path, model: Path, simulated: list[Path]) -> None:
    """Refits the decision MODEL, with the real visits recut too: as filmed, few put goods back."""
    outcomes = [one for shop in simulated for one in play_shop(shop)[0]]
    outcomes += _play_folds(visits, folds, DECIDED_LOOKS)
    amend_card(model, {"odds": fit_odds(outcomes, served_odds(Settings())).model_dump()})


@app.command()
def score(visits: Path, folds: Path, way: str = "as-filmed") -> None:
    outcomes = list(_play_folds(visits, folds, [way]))
    for site in sorted({one.truth.scenario for one in outcomes}):
        print(site, json.dumps(tally([one for one in outcomes if one.truth.scenario == site])))


if __name__ == "__main__":
    app()
