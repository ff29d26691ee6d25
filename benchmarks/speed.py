"""`make bench`: what a visit costs beside its peers, how soon it is billed, and how that scales."""

import json
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from benchmarks.deployment import Shape, can_deploy, deployed
from benchmarks.detector import frame_costs
from benchmarks.interfaces import interfaces
from benchmarks.peers import peer_seconds
from benchmarks.processes import cpu_seconds, wait_until
from cabinet.client import FRAMES_A_REQUEST, Client, Json
from cabinet.datasets.simulated import CAMERA, Shop, write_frames
from cabinet.local.child import running_system
from cabinet.shared.messaging.backlog import backlog
from cabinet.shared.messaging.streams import FOOTAGE, Bus
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.video import Picture
from cabinet.simulation.scripts import ORDINARY
from cabinet.simulation.visits import shelf_region

SEED, FRAMES, HEIGHT = 2027, 250, 720
CABINETS = 4
ROUNDS = 3  # of all the visits, when the rate is measured
Film = Sequence[Picture]
Firmware = tuple[str, Client]  # a cabinet's id, and a client with its key


def post(firmware: Firmware, film: Film, size: int, real_time: bool = False) -> float:
    """Posts that many frames a request, and returns the seconds from closing to the order."""
    cabinet, client = firmware
    visit_id, started = client.open_visit(cabinet), time.monotonic()
    for first in range(0, len(film), size):
        some = film[first : first + size]
        time.sleep(real_time * max(0, started + some[-1].t_ms / 1000 - time.monotonic()))
        if size > 1:
            client.post_frames(visit_id, CAMERA, some)
        else:
            query = {"camera": CAMERA, "seq": some[0].seq, "t_ms": some[0].t_ms}
            client.call("POST", "visits", visit_id, "frames", params=query, content=some[0].data)
    closed = time.monotonic()
    client.close_visit(visit_id, {CAMERA: len(film)})
    assert client.order(visit_id)["status"] != "pending"
    return time.monotonic() - closed


def _open(shop: Shop, client: Client, cabinets: int) -> list[Firmware]:
    shop.stock(client, "shop")
    cameras = {CAMERA: {"shelf": shelf_region()}}
    made = (client.put_cabinet(f"c{n}", shop.packs, cameras) for n in range(cabinets))
    return [(one["id"], Client(client.url, one["api_key"])) for one in made]


def _costs(
    cabinets: Sequence[Firmware], films: Sequence[Film], size: int, pids: dict[str, int]
) -> Json:
    before = {name: cpu_seconds(pid) for name, pid in pids.items()}
    for cabinet, film in zip(cabinets, films, strict=False):
        post(cabinet, film, size)
    spent = {name: (cpu_seconds(pid) - before[name]) / len(films) for name, pid in pids.items()}
    return {name: round(one, 3) for name, one in (spent | {"all": sum(spent.values())}).items()}


def _in_real_time(
    cabinets: Sequence[Firmware], films: Sequence[Film], size: int, pause: float
) -> Json:
    """Each cabinet waits at random for up to `pause` seconds before each visit.

    With none, all of their doors shut together.
    """

    def cabinet(number: int) -> list[float]:
        rng, waits = np.random.default_rng(number), []
        for turn in np.roll(np.arange(len(films)), 4 * number)[:8]:
            time.sleep(rng.uniform(0, pause))
            waits.append(post(cabinets[number], films[turn], size, real_time=True))
        return waits

    with ThreadPoolExecutor(CABINETS) as pool:
        waits = 1000 * np.concatenate(list(pool.map(cabinet, range(CABINETS))))
    return {"median": round(np.median(waits)), "p95": round(np.quantile(waits, 0.95))}


def _rate(cabinets: Sequence[Firmware], films: Sequence[Film], at_once: int) -> float:
    started, firmware, visits = time.monotonic(), [*cabinets] * ROUNDS, [*films] * ROUNDS
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(partial(post, size=FRAMES_A_REQUEST), firmware, visits))
    return round(len(visits) / (time.monotonic() - started), 2)


def as_one_process(shop: Shop, films: Sequence[Film]) -> Json:
    with TemporaryDirectory() as folder, running_system(Path(folder)) as system:
        client, pids = system.client, {"all": system.process.pid}
        cabinets = _open(shop, client, len(films))
        longer = [Picture(n, 40 * n, one.data) for n, one in enumerate(_joined(films[:10]))]
        return {
            "cpu_s, 25 a request": _costs(cabinets, films, FRAMES_A_REQUEST, pids)["all"],
            "cpu_s, 1 a request": _costs(cabinets, films, 1, pids)["all"],
            "cpu_s, ten visits as one": _costs(cabinets, [longer], FRAMES_A_REQUEST, pids)["all"],
            **{
                f"close_to_order_ms, {size} a request, pauses up to {pause} s": _in_real_time(
                    cabinets, films, size, pause
                )
                for size, pause in ((FRAMES_A_REQUEST, 3), (1, 3), (FRAMES_A_REQUEST, 0))
            },
            **{f"visits_a_second, {n} at once": _rate(cabinets, films, n) for n in (4, 15)},
            "megabytes": round(psutil.Process(pids["all"]).memory_info().rss / 1e6),
        }


def _joined(films: Iterable[Film]) -> list[Picture]:
    return [picture for film in films for picture in film]


def as_separate_processes(shop: Shop, films: Sequence[Film]) -> Json:
    with deployed(Shape()) as deployment:
        cabinets = _open(shop, deployment.client(), len(films))
        pids = {name: programs[0].process.pid for name, programs in deployment.programs.items()}
        return {f"cpu_s, {n} a request": _costs(cabinets, films, n, pids) for n in (25, 1)}


def detection_rates(shop: Shop, films: Sequence[Film]) -> Json:
    """Frames a second that one single-threaded process and two clear from a backlog."""
    settings = {"CABINET_CLAIM_SECONDS": "600", "CABINET_WORKERS": "1"}
    with deployed(Shape(replicas=2, settings=settings)) as deployment:
        client, bus, rates = deployment.client(), Bus(deployment.redis()), []
        cabinets = _open(shop, client, len(films))
        workers = [program.process for program in deployment.programs["detection"]]
        for count in (1, 2):
            for worker in workers:
                worker.suspend()
            time.sleep(2)  # until their blocking reads have lapsed
            visits = [client.open_visit(cabinet) for cabinet, _ in cabinets]
            for visit_id, film in zip(visits, films, strict=True):
                client.post_frames(visit_id, CAMERA, film)
            started = time.monotonic()
            for worker in workers[:count]:
                worker.resume()
            wait_until(lambda: not backlog(bus, FOOTAGE).messages, "detection")
            rates.append(round(len(_joined(films)) / (time.monotonic() - started)))
        return {"frames_a_second": rates}


def others(films: Sequence[Film]) -> Json:
    """CPU seconds a visit."""
    pictures, started = _joined(films), time.process_time()
    for picture in pictures:
        decode(picture.data)
    floor, costs = (time.process_time() - started) / len(films), frame_costs()
    with TemporaryDirectory() as folder:
        for number, film in enumerate(films[::8]):  # the peers' time does not depend on content
            write_frames(film[:FRAMES], Path(folder, str(number)))
        peers = peer_seconds(Path(folder))
    papers = round(floor + costs["paper_ms"] * FRAMES / 1000)
    return {"decoding alone": round(floor, 2), **peers, "the papers'": papers, "a frame": costs}


def main() -> None:
    cv2.setNumThreads(0)
    shop, names = Shop(10, SEED), [name for name in ORDINARY if name != "two-cameras"]
    visits = (shop.visit(name, n, HEIGHT, frames=FRAMES) for n, name in enumerate(names))
    films = [list(visit.film.pictures()) for visit in visits]
    pictures = _joined(films)
    sent = sum(len(one.data) for one in pictures) / len(films)
    print(f"{len(films)} visits of {len(pictures) / len(films):.0f} frames and {sent / 1e6:.1f} MB")
    parts = {"peers": partial(others, films), "cabinet up": partial(as_one_process, shop, films)}
    if can_deploy():
        parts["separate processes"] = partial(as_separate_processes, shop, films)
        parts["detection workers"] = partial(detection_rates, shop, films[:8])
    for name, measure in (parts | {"interfaces": partial(interfaces, shop)}).items():
        print(name, json.dumps(measure(), indent=2), flush=True)


if __name__ == "__main__":
    main()
