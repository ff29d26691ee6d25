"""A simulated shop: its products, its cabinet and its labelled visits."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from cabinet.client import Client, Json
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.visits import REACHES_FILE, ReachLabels
from cabinet.shared.vision.subsampling import spread
from cabinet.shared.vision.video import Picture
from cabinet.simulation.goods import Props, generated_range, product_photos
from cabinet.simulation.mountings import MOUNTINGS
from cabinet.simulation.scripts import (
    BUNDLE,
    HARMFUL,
    INNOCENT,
    MOUNTS,
    ORDINARY,
    OWN,
    SCENARIOS,
    Mount,
    Script,
    Trip,
    random_script,
)
from cabinet.simulation.sprites import one_of
from cabinet.simulation.staging import MOMENT_MS, Stage
from cabinet.simulation.visits import Film, shelf_region

CAMERA, SECOND_CAMERA = "top", "side"
RATES = (10, 15, 25, 30)  # frames a second
CLIP_MOUNTS: tuple[Mount, ...] = ("door", "door", "overhead")
CLIP_FRAMES, CLIP_MARGIN_FRAMES = 59, 10  # those that a return is watched in, and those between


@dataclass(frozen=True)
class Visit:
    scenario: str
    script: Script
    films: dict[str, Film]
    cameras: dict[str, Json]
    basket: dict[str, int]

    @property
    def film(self) -> Film:
        return self.films[CAMERA]


@dataclass(frozen=True)
class Upload:
    """What the firmware sends."""

    height: int = 360
    quality: int = 80
    every: int = 1  # one frame in this many


class Shop:
    def __init__(self, products: int, seed: int, props: Props | None = None) -> None:
        """It sells the goods among the props, and as many generated packs as `products`."""
        props = props or Props({})
        self.seed, self.packs = seed, {**generated_range(products, seed), **props.goods}
        if len(self.packs) < 2:
            raise InputError("a simulated shop needs two or more products")
        self.props = replace(props, goods=self.packs)
        self.prices = {
            sku: Decimal(120 + 35 * (n % 9)).scaleb(-2) for n, sku in enumerate(self.packs)
        }

    def stock(self, client: Client, cabinet_id: str) -> Json:
        """Prices and enrols the products, and creates a cabinet that sells them."""
        for sku, pack in self.packs.items():
            name = sku.replace("-", " ").capitalize()
            client.put_product(sku, name, str(self.prices[sku]), "EUR")
            client.enrol(sku, [(f"{n}.jpg", photo) for n, photo in enumerate(product_photos(pack))])
        return client.put_cabinet(cabinet_id, self.packs, {CAMERA: {"shelf": shelf_region()}})

    def visit(
        self,
        scenario: str | Script,
        number: int = 0,
        height: int = 360,
        turns: int = 0,
        frames: int = 0,
        mount: Mount = "door",
        fps: float = 25,
    ) -> Visit:
        """Stages and films a visit. The shopper first stands choosing, so as to fill `frames`."""
        if isinstance(scenario, str) and scenario not in SCENARIOS:
            choices = ", ".join(SCENARIOS)
            raise InputError(f'there is no scenario "{scenario}"; choose from {choices}')
        rng = np.random.default_rng([self.seed, 2, number])
        name = scenario if isinstance(scenario, str) else scenario.behavior
        script = (
            random_script(rng, name, list(self.packs)) if isinstance(scenario, str) else scenario
        )
        stage, films, cameras = Stage(script, self.packs, rng, mount), {}, {}
        swings_ms = 2 * MOUNTINGS[mount].opening_ms
        stage.dither(round((1000 * frames / fps - swings_ms) / MOMENT_MS) - len(stage.moments))
        for index, camera in enumerate((CAMERA, SECOND_CAMERA)[: script.cameras]):
            size = (height * 4 // 3 if mount == "overhead" else height * 16 // 9), height
            films[camera] = Film(stage, self.props, rng, size, turns + index, index > 0, fps)
            cameras[camera] = {"shelf": films[camera].shelf}
        basket = {
            sku: units for sku, units in script.net.items() if units > 0 and sku in self.packs
        }
        return Visit(name, script, films, cameras, basket)

    def visits(
        self,
        numbers: Iterable[int],
        scenarios: Sequence[str],
        height: int,
        mounts: Sequence[Mount] = MOUNTS,
    ) -> Iterator[Visit]:
        """Films the scenarios in turn, from each mounting, each way round and at each rate."""
        names = [one for name in scenarios for one in (ORDINARY if name == "ordinary" else [name])]
        for number in numbers:
            round_, place = divmod(number, len(names))
            rng = np.random.default_rng([self.seed, 4, number])
            mount = mounts[(round_ + place) % len(mounts)]
            # A door camera sees a hand for a third of a second, so it needs the higher rates.
            fps = rng.choice(RATES[2:] if mount == "door" else RATES)
            yield self.visit(
                names[place], number, height, int(rng.integers(4)), mount=mount, fps=fps
            )

    def handlings(
        self, numbers: Iterable[int], height: int, mounts: Sequence[Mount]
    ) -> Iterator[Visit]:
        """One product each: bought, drunk from or torn by turns, and every other one put back."""
        for number in numbers:
            rng = np.random.default_rng([self.seed, 3, number])
            kind = (0, 1, 2, 1, 3, 1)[number % 6]  # bought is 0, put back 1, and then the harms
            sku = str(rng.choice(list(self.packs)))
            act = HARMFUL[kind - 2] if kind > 1 else (*INNOCENT, None)[rng.integers(5 - kind)]
            back = kind == 1 or (kind > 1 and rng.random() < 0.8)
            script = Script([Trip(takes=(sku,), act=act), *[Trip(brings=(sku,))] * back])
            turns, mount = int(rng.integers(4)), one_of(rng, mounts)
            yield self.visit(script, number, height, turns, mount=mount)


def _require_empty(out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose a new folder")


def write_frames(pictures: Iterable[Picture], folder: Path) -> None:
    folder.mkdir(parents=True)
    for picture in pictures:
        (folder / f"{picture.seq}_{picture.t_ms}.jpg").write_bytes(picture.data)


def write_visits(
    shop: Shop, count: int, scenarios: Sequence[str], upload: Upload, mount: Mount | None, out: Path
) -> None:
    """In the layout that `cabinet eval visits` reads."""
    _require_empty(out)
    for sku, pack in shop.packs.items():
        (out / "gallery" / sku).mkdir(parents=True)
        for number, photo in enumerate(product_photos(pack)):
            (out / "gallery" / sku / f"{number}.jpg").write_bytes(photo)
    prices = {sku: str(price) for sku, price in shop.prices.items()}
    (out / "prices.json").write_text(json.dumps(prices, indent=2) + "\n")
    visits = shop.visits(
        range(count), scenarios or list(SCENARIOS), upload.height, [mount] if mount else MOUNTS
    )
    for number, visit in enumerate(progress(visits, "Filming", count)):
        folder = out / "visits" / f"{number:05}-{visit.scenario}"
        for name, film in visit.films.items():
            write_frames(film.pictures(upload.quality, upload.every), folder / name)
        truth = {
            "scenario": visit.scenario,
            "simulated": True,
            "kind": visit.script.kind,
            "cameras": visit.cameras,
            "basket": visit.basket,
            "needs_review": visit.script.needs_review,
            "unnamed": sum(max(visit.script.net.get(one, 0), 0) for one in (OWN, BUNDLE)),
        }
        if upload.every == 1 and not visit.script.fault:  # else the frames are numbered otherwise
            labels = ReachLabels(reaches=visit.film.reaches())
            (folder / REACHES_FILE).write_text(labels.model_dump_json(indent=2) + "\n")
        (folder / "visit.json").write_text(json.dumps(truth, indent=2) + "\n")


def write_clips(shop: Shop, count: int, upload: Upload, mount: Mount | None, out: Path) -> None:
    """Writes each product's time outside, as one part of what `cabinet train behavior` reads."""
    _require_empty(out)
    visits = shop.handlings(range(count), upload.height, [mount] if mount else CLIP_MOUNTS)
    for number, visit in enumerate(progress(visits, "Filming", count)):
        film, folder = visit.film, out / visit.script.behavior / f"{number:05}"
        reaches, margin = film.reaches(), number % CLIP_MARGIN_FRAMES
        # A long product may never quite leave the region, and then its two reaches are one.
        start, end = sorted((reaches[0].leaves, reaches[-1].enters))
        if len(visit.script.trips) == 1:
            start, end = reaches[0].leaves, film.length - 1 - margin
        frames = spread(range(start - margin, end + margin + 1, upload.every), CLIP_FRAMES)
        pictures = (film.picture(frame, upload.quality) for frame in frames)
        write_frames((replace(one, seq=seq) for seq, one in enumerate(pictures)), folder)
        label = {"simulated": True, "harm_ms": film.harm_ms}
        folder.with_suffix(".json").write_text(json.dumps(label) + "\n")
