"""A generated shop: its products, its cabinet and its labelled visits."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from cabinet.client import Client, Json
from shared.errors import InputError
from shared.progress import progress
from simulation.scripts import OWN, SCENARIOS, Script, random_script
from simulation.visits import Film, generated_range, product_photos, shelf_region

CAMERA = "top"


@dataclass(frozen=True)
class Visit:
    scenario: str
    script: Script
    film: Film
    camera: Json

    @property
    def basket(self) -> dict[str, int]:
        return {sku: units for sku, units in self.script.net.items() if units > 0 and sku != OWN}


class Shop:
    def __init__(self, products: int, seed: int) -> None:
        self.seed, self.packs = seed, generated_range(products, seed)
        self.prices = {sku: Decimal(120 + 35 * n).scaleb(-2) for n, sku in enumerate(self.packs)}

    def stock(self, client: Client, cabinet_id: str) -> Json:
        """Prices and enrols the products, and creates a cabinet that sells them."""
        for sku, pack in self.packs.items():
            client.put_product(
                sku, sku.replace("-", " ").capitalize(), str(self.prices[sku]), "EUR"
            )
            client.enrol(sku, [(f"{n}.jpg", photo) for n, photo in enumerate(product_photos(pack))])
        return client.put_cabinet(cabinet_id, self.packs, {CAMERA: {"shelf": shelf_region()}})

    def visit(
        self, scenario: str, number: int = 0, size: tuple[int, int] = (640, 360), turns: int = 0
    ) -> Visit:
        if scenario not in SCENARIOS:
            raise InputError(
                f'there is no scenario "{scenario}"; choose from {", ".join(SCENARIOS)}'
            )
        rng = np.random.default_rng([self.seed, 2, number])
        script = random_script(rng, scenario, list(self.packs))
        film = Film(script, self.packs, rng, size, turns)
        return Visit(scenario, script, film, {"shelf": shelf_region(turns)})

    def visits(
        self, count: int, scenarios: Sequence[str], size: tuple[int, int]
    ) -> Iterator[Visit]:
        """The scenarios in turn, with the camera mounted each way round."""
        for number in range(count):
            round_, place = divmod(number, len(scenarios))
            yield self.visit(scenarios[place], number, size, (round_ + place) % 4)


def write_visits(
    shop: Shop, count: int, scenarios: Sequence[str], size: tuple[int, int], out: Path
) -> None:
    """In the layout that `cabinet eval visits` reads."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose a new folder")
    for sku, pack in shop.packs.items():
        (out / "gallery" / sku).mkdir(parents=True)
        for number, photo in enumerate(product_photos(pack)):
            (out / "gallery" / sku / f"{number}.jpg").write_bytes(photo)
    visits = shop.visits(count, scenarios or list(SCENARIOS), size)
    for number, visit in enumerate(progress(visits, "Filming", count)):
        folder = out / "visits" / f"{number:05}-{visit.scenario}"
        (folder / CAMERA).mkdir(parents=True)
        for picture in visit.film.pictures():
            (folder / CAMERA / f"{picture.seq}_{picture.t_ms}.jpg").write_bytes(picture.data)
        truth = {
            "scenario": visit.scenario,
            "simulated": True,
            "cameras": {CAMERA: visit.camera},
            "basket": visit.basket,
            "needs_review": visit.script.needs_review,
        }
        (folder / "visit.json").write_text(json.dumps(truth, indent=2) + "\n")
