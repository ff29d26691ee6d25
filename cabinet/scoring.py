"""Scores whole visits, posted over HTTP to a system of their own."""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError
from scipy.stats import binomtest

from cabinet.child import running_system
from cabinet.client import Client
from cabinet.recordings import read_recording
from shared.contract import Order
from shared.errors import InputError, explain
from shared.evidence import Truth
from shared.images import image_files
from shared.progress import progress


@dataclass(frozen=True)
class Outcome:
    truth: Truth
    order: Order

    @property
    def exact(self) -> bool:
        billed = Counter({item.sku: item.quantity for item in self.order.items})
        return billed == Counter(self.truth.basket)

    @property
    def settled(self) -> bool:
        return self.order.status == "settled"

    @property
    def wrong(self) -> bool:
        return self.settled and (self.truth.needs_review or not self.exact)


def evaluate_visits(folder: Path) -> dict[str, object]:
    labelled = {
        file.parent: _read_truth(file) for file in sorted(folder.glob("visits/*/visit.json"))
    }
    products = sorted(path for path in folder.glob("gallery/*") if path.is_dir())
    if not labelled or not products:
        raise InputError(f"{folder} must hold gallery/SKU/ photos and visits/NAME/visit.json")
    with TemporaryDirectory() as scratch, running_system(Path(scratch)) as system:
        client = system.client
        for product in progress(products, "Enrolling"):
            client.put_product(product.name, product.name, "1", "EUR")
            client.enrol(
                product.name, [(file.name, file.read_bytes()) for file in image_files(product)]
            )
        skus = [product.name for product in products]
        outcomes = [_play(client, skus, *visit) for visit in progress(labelled.items(), "Posting")]
    scenarios = defaultdict[str, list[Outcome]](list)
    for outcome in outcomes:
        scenarios[outcome.truth.scenario].append(outcome)
    ordinary = [one for one in outcomes if not one.truth.needs_review]
    return {
        "visits": len(outcomes),
        "simulated": any(one.truth.simulated for one in outcomes),
        "exact_baskets": _share([one.exact for one in ordinary]),
        "settled_alone": _share([one.settled for one in ordinary]),
        "wrong_among_settled": _share([one.wrong for one in outcomes if one.settled]),
        **{
            f"scenario {name}": {
                "visits": len(group),
                **{
                    key: sum(getattr(one, key) for one in group)
                    for key in ("exact", "settled", "wrong")
                },
            }
            for name, group in scenarios.items()
        },
    }


def _read_truth(file: Path) -> Truth:
    try:
        return Truth.model_validate_json(file.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise InputError(f"{file}: {explain(error.errors())}") from error


def _play(client: Client, skus: Sequence[str], folder: Path, truth: Truth) -> Outcome:
    client.put_cabinet("scored", skus, truth.model_dump(mode="json")["cameras"])
    footage = {
        name: read_recording(next(folder.glob(f"{name}.*"), folder / name), truth.fps)
        for name in truth.cameras
    }
    outcome = Outcome(truth, Order.model_validate(client.play("scored", footage, kind=truth.kind)))
    if outcome.wrong or not (truth.needs_review or (outcome.settled and outcome.exact)):
        billed = {item.sku: item.quantity for item in outcome.order.items}
        reasons = "; ".join(reason.message for reason in outcome.order.reasons) or "settled"
        print(f"{folder.name}: billed {billed}, truth {truth.basket}: {reasons}", file=sys.stderr)
    return outcome


def _share(hits: Sequence[bool]) -> dict[str, object] | None:
    """With its exact 95% interval."""
    if not hits:
        return None
    interval = binomtest(sum(hits), len(hits)).proportion_ci()
    bounds = [round(float(bound), 4) for bound in interval]
    return {"share": round(sum(hits) / len(hits), 4), "of": len(hits), "interval": bounds}
