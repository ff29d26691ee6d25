"""`make bench`: what a visit costs beside its peers, how soon it is billed, and how that scales."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import psutil
import typer

from benchmarks.footage import FORMS, Film, Firmware, Form, real_films, simulated_films
from benchmarks.peers import peer_milliseconds
from benchmarks.processes import cpu_seconds
from cabinet.client import Json
from cabinet.datasets.simulated import Shop
from cabinet.evaluation.trial import enrol_gallery
from cabinet.local.child import System, running_system
from cabinet.simulation.scripts import ORDINARY

SEED, CABINETS, ROUNDS = 2027, 4, 3
LONGEST_PAUSE = 3  # seconds between one cabinet's visits
RETURNS = ("put-back", "swap", "put-back", "swap")
SETTLING_SECONDS = 5  # after enrolling, for the galleries and memories to be built


@contextmanager
def stocked(source: Path | Shop) -> Iterator[tuple[System, list[str]]]:
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        if isinstance(source, Shop):
            skus = source.stock(system.client, "shop")["skus"]
        else:
            skus = enrol_gallery(system.client, source)
        used = -1.0
        while cpu_seconds(system.process.pid) > used + 0.3:
            used = cpu_seconds(system.process.pid)
            time.sleep(SETTLING_SECONDS)
        yield system, skus


def install(system: System, skus: Sequence[str], films: Sequence[Film]) -> list[Firmware]:
    return [Firmware(system.client, uuid.uuid4().hex, skus, film) for film in films]


def costs(system: System, cabinets: Sequence[Firmware], form: Form) -> list[float]:
    """Gives each visit's CPU seconds, in every service and Redis."""
    spent = []
    for cabinet in cabinets:
        before = cpu_seconds(system.process.pid)
        cabinet.post(form)
        spent.append(cpu_seconds(system.process.pid) - before)
    return spent


def peer_seconds(film: Film, form: Form, peer_ms: float) -> float:
    return film.decoding_seconds(form) + peer_ms * len(film.pictures) / 1000


def beside_peer(ours: Sequence[float], films: Sequence[Film], form: Form, peer_ms: float) -> Json:
    peer = [peer_seconds(one, form, peer_ms) for one in films]
    shares = np.divide(ours, peer)
    return {
        "median_cpu_s": round(np.median(ours), 2),
        "peer_median_cpu_s": round(np.median(peer), 2),
        "median_share": round(np.median(shares), 3),
        "worst_share": round(shares.max(), 3),
        "worst": films[int(shares.argmax())].name,
        "shares": shares.round(2).tolist(),
    }


def _percentiles(waits: Sequence[float]) -> Json:
    median, p95 = np.percentile(waits, (50, 95)) * 1000
    return {"visits": len(waits), "median_ms": round(median), "p95_ms": round(p95)}


def waits(cabinets: Sequence[Firmware], form: Form) -> Json:
    """Plays the visits in real time, four at once, with random pauses between them."""
    rng = np.random.default_rng(0)

    def play(cabinet: Firmware, pause: float) -> float:
        length = cabinet.film.pictures[-1].t_ms / 1000
        return cabinet.post(form, time.monotonic() + pause + length)

    with ThreadPoolExecutor(CABINETS) as pool:
        return _percentiles([*pool.map(play, cabinets, rng.random(len(cabinets)) * LONGEST_PAUSE)])


def waits_together(cabinets: Sequence[Firmware], form: Form) -> Json:
    """Has every door lock at the same instant."""
    longest, found = max(one.film.pictures[-1].t_ms for one in cabinets) / 1000, list[float]()
    with ThreadPoolExecutor(len(cabinets)) as pool:
        for _ in range(ROUNDS):
            at = time.monotonic() + longest
            found += [one.result() for one in [pool.submit(x.post, form, at) for x in cabinets]]
    return _percentiles(found)


def rate(cabinets: Sequence[Firmware], form: Form) -> float:
    """Counts visits a second, scaled to ten seconds of footage each."""
    started = time.monotonic()
    with ThreadPoolExecutor(CABINETS) as pool:
        list(pool.map(lambda one: one.post(form), cabinets))
    footage = sum(one.film.pictures[-1].t_ms for one in cabinets) / 10_000
    return round(footage / (time.monotonic() - started), 2)


def say(name: str, figures: object) -> None:
    print(f"{name}: {json.dumps(figures)}", flush=True)


def measure(name: str, source: Path | Shop, films: Sequence[Film], peer_ms: float) -> None:
    assert all(film.segments for film in films)  # coded before any clock starts
    with stocked(source) as (system, skus):
        cabinets = install(system, skus, films)
        for form in FORMS:
            say(f"{name}, {form}", beside_peer(costs(system, cabinets, form), films, form, peer_ms))
            say(f"{name}, {form}, ten-second visits a second", rate(cabinets, form))
        before = cpu_seconds(system.process.pid)
        say(f"{name}, close to order", waits(cabinets, "segments"))
        spent = cpu_seconds(system.process.pid) - before
        share = spent / sum(peer_seconds(one, "segments", peer_ms) for one in films)
        say(f"{name}, share of all the peer's CPU in real time", round(share, 3))
        if isinstance(source, Shop):
            single = costs(system, cabinets[:CABINETS], "single frames")
            say(f"{name}, single frames", beside_peer(single, films[:CABINETS], "frames", peer_ms))
            returns = install(system, skus, simulated_films(source, RETURNS))
            assert all(one.film.segments for one in returns)
            say(f"{name}, four doors at once after returns", waits_together(returns, "segments"))
        family = psutil.Process(system.process.pid)
        held = sum(one.memory_info().rss for one in (family, *family.children()))
        say(f"{name}, megabytes", round(held / 1e6))


def main(
    real: Annotated[list[Path] | None, typer.Argument(help="Folders of labelled visits.")] = None,
) -> None:
    cv2.setNumThreads(0)
    shop = Shop(10, SEED)
    films = simulated_films(shop, [name for name in ORDINARY if name != "two-cameras"])
    say("the peers' milliseconds a frame", peers := peer_milliseconds(films[0].pictures))
    for folder in real or ():
        measure(f"real {folder.name}", folder, real_films(folder), min(peers.values()))
    measure("simulated", shop, films, min(peers.values()))


if __name__ == "__main__":
    typer.run(main)
