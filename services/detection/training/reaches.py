"""Trains the reach model: the network that marks the edge scan, and then the leg reader."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.reaches.finder import DOORS, ArmFinder
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.training.edge_network import train_edge
from cabinet.services.detection.training.edge_scans import real_scans, simulated_scan
from cabinet.services.detection.training.leg_reader import LabelledLeg, fit_reader, label_legs
from cabinet.services.detection.training.material import load_material
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.export import amend_card
from cabinet.shared.training.loop import Plan
from cabinet.shared.training.visits import REACHES_FILE, LabelledVisit, read_visits
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.scenes import Composer
from cabinet.simulation.stills import Stills


def train_reaches(
    sources: Sequence[Path],
    films: int,
    detector: Detector,
    plan: Plan,
    card: Mapping[str, object],
    out: Path,
) -> None:
    """Takes folders of labelled visits, and labelled photos to dress the simulated `films`."""
    shops = {source: read_visits(source) for source in sources}
    visits = [one for shop in shops.values() for one in shop if one.reaches is not None]
    if not visits:
        raise InputError(f"no DATA holds visits/NAME/ with a visit.json and a {REACHES_FILE}")
    real = [one for one in visits if not one.truth.simulated]
    material = load_material(
        [x for x, shop in shops.items() if not any(one.truth.simulated for one in shop)]
    )
    rng = np.random.default_rng(plan.seed)
    stills = Stills(rng, Composer(material, rng), material)
    simulated = [simulated_scan(rng, stills) for _ in progress(range(films), "Filming")]
    scans = [list(real_scans(one)) for one in real]
    train_edge([edge for edge, *_ in scans], simulated, False, plan, card, out)
    train_edge([*chain(*scans)], simulated, True, plan, {**card, "model": DOORS}, out / DOORS)
    legs = measure_legs(visits, detector, ArmFinder(Model(out)))
    amend_card(out, {"reader": fit_reader(legs).model_dump()})


def measure_legs(
    visits: Sequence[LabelledVisit], detector: Detector, finder: ArmFinder
) -> list[LabelledLeg]:
    crops = CropDetector(detector)
    return [
        leg
        for one in progress(visits, "Reading legs")
        for leg in label_legs(one, one.pictures(one.camera), crops, finder)
    ]
