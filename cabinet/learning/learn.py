"""Turns people's decisions into a candidate, and tries it on visits that it did not learn from."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

from cabinet.client import Client
from cabinet.evaluation.calibration import fit_odds
from cabinet.evaluation.scoring import Outcome, count
from cabinet.evaluation.trial import play_all, read_shop, stocked_system
from cabinet.learning.bundle import Bundle, in_service, visit_of
from cabinet.services.checkout.card import served_odds
from cabinet.services.detection.datasets.labels import to_coco
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.reaches.reader import LegReader, ReachCard
from cabinet.services.detection.training.adaptation import adapt
from cabinet.services.detection.training.leg_reader import fit_reader, label_legs
from cabinet.services.detection.training.self_labelling import label_own_frames
from cabinet.shared.errors import InputError
from cabinet.shared.settings import Settings
from cabinet.shared.storage.candidates import BASE, Candidate, Tally
from cabinet.shared.storage.files import digest
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.loop import Plan
from cabinet.shared.training.visits import LabelledVisit, read_visits
from cabinet.shared.vision.runtime import Model
from cabinet.shared.vision.subsampling import spread

LEAST_VISITS = 4
LEAST_FRAMES = 20  # to adapt the detector on
MOST_VIEWS = 24  # of a SKU
THREADS = 2
NO_REPLAY = Tally(visits=0, exact=0, settled=0, wrong=0)


class Parts(NamedTuple):
    """Models are too sure of what they learnt from, so each step has visits of its own."""

    taught: list[LabelledVisit]  # to the detector and the gallery
    calibrating: list[LabelledVisit]  # the reader and the odds, and after that the gallery
    held_back: list[LabelledVisit]


def split(visits: Sequence[LabelledVisit]) -> Parts:
    """Goes by a hash of its name, so that a visit mostly keeps its part between runs."""
    if len(visits) < LEAST_VISITS:
        raise InputError(
            f"only {len(visits)} visits that people decided still have their whole footage; "
            f"it takes {LEAST_VISITS}, and about 100 to learn much"
        )
    ordered, quarter = (
        sorted(visits, key=lambda x: digest(x.folder.name.encode())),
        len(visits) // 4,
    )
    return Parts(ordered[2 * quarter :], ordered[quarter : 2 * quarter], ordered[:quarter])


def learn(client: Client, limit: int, detector: Detector, reaches: Model, plan: Plan) -> Bundle:
    """Keeps the candidate on the system unless it is worse. No footage stays on this machine."""
    with TemporaryDirectory() as scratch:
        export = Path(scratch, "reviewed")
        client.download(export.with_suffix(".zip"), "exports", "reviewed.zip", limit=limit)
        with ZipFile(export.with_suffix(".zip")) as archive:
            archive.extractall(export)
        parts = split(read_visits(export))
        bundle = _train(export, parts, detector, reaches, plan)
        bundle = _calibrate_and_replay(export, parts, bundle, in_service(client, export))
        if not bundle.card.is_worse:
            bundle.upload(client, to_source=True)
        return bundle


def _each[T](
    work: Callable[[LabelledVisit], Iterable[T]], visits: Sequence[LabelledVisit], what: str
) -> list[T]:
    labelled = [
        one for one in visits if one.reaches and one.truth.cameras[one.camera].mode == "video"
    ]
    with ThreadPoolExecutor(THREADS) as pool:
        done = pool.map(lambda visit: list(work(visit)), labelled)
        return [*chain(*progress(done, what, len(labelled)))]


def _train(export: Path, parts: Parts, detector: Detector, reaches: Model, plan: Plan) -> Bundle:
    finder, site = ArmFinder(reaches), export / "site"
    (site / "visits").mkdir(parents=True)
    for visit in parts.taught:
        (site / "visits" / visit.folder.name).symlink_to(visit.folder)
    crops = CropDetector(detector)
    frames = _each(lambda x: label_own_frames(x, crops, finder, export), parts.taught, "Labelling")
    if len(frames) >= LEAST_FRAMES:
        (labels := export / "frames.json").write_text(json.dumps(to_coco(frames, export)))
        adapt([labels], detector, plan, {"model": "detection"}, export / "detection", site)
        detector = Detector(detector.model.beside(export / "detection"), detector.backbone)
    reader = _refitted(reaches.read_card(ReachCard).reader, parts.calibrating, detector, finder)
    card = Candidate(
        reader=reader.model_dump(),
        odds=served_odds(Settings()).model_dump(),
        replay=NO_REPLAY,
        compared_with={},
    )
    name = f"{datetime.now(UTC):%Y-%m-%d}-{token_hex(2)}"
    return Bundle(name, card, detector.model.folder, _views(export, parts.taught))


def _refitted(
    reader: LegReader, visits: Sequence[LabelledVisit], detector: Detector, finder: ArmFinder
) -> LegReader:
    crops = CropDetector(detector)
    legs = _each(lambda x: label_legs(x, x.pictures(x.camera), crops, finder), visits, "Reading")
    has_both = {leg.count > 0 for leg in legs} == {False, True}
    return fit_reader(legs, reader) if has_both and any(x.cues.tracks for x in legs) else reader


def _views(export: Path, visits: Sequence[LabelledVisit]) -> list[Path]:
    names, by_sku = {one.folder.name for one in visits}, defaultdict[str, list[Path]](list)
    for view in sorted(export.glob("crops/*/*.jpg")):
        if visit_of(view) in names:
            by_sku[view.parent.name].append(view)
    return [view for views in by_sku.values() for view in spread(views, MOST_VIEWS)]


def _calibrate_and_replay(
    export: Path, parts: Parts, bundle: Bundle, present: Sequence[Bundle]
) -> Bundle:
    skus = list(read_shop(export)[1])
    with stocked_system(export) as client:

        def play(visits: Sequence[LabelledVisit], models: Bundle | None) -> list[Outcome]:
            if models:
                models.upload(client)
            return play_all(
                client, skus, visits, candidate=models.name if models else None, quiet=True
            )

        outcomes = play(parts.calibrating, replace(bundle, name="uncalibrated"))
        odds = fit_odds(outcomes, served_odds(Settings())).model_dump()
        views = _views(export, [*parts.taught, *parts.calibrating])
        bundle = replace(bundle, card=bundle.card.model_copy(update={"odds": odds}), views=views)
        others = {x.name if x else BASE: count(play(parts.held_back, x)) for x in (None, *present)}
        found = {"replay": count(play(parts.held_back, bundle)), "compared_with": others}
    return replace(bundle, card=bundle.card.model_copy(update=found))
