"""The models on CUDA: whether each agrees with the CPU, and whole visits' time beside the peer's.

The models come from CABINET_MODEL_DIR if it is set.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import onnxruntime
import typer

from benchmarks.footage import Film, real_films, simulated_films
from benchmarks.peers import peer_models
from benchmarks.speed import costs, install, rate, say, stocked
from cabinet.client import Json
from cabinet.datasets.simulated import Shop
from cabinet.services.behavior import actions, damage
from cabinet.services.detection.inference import detector
from cabinet.services.detection.inference.geometry import iou
from cabinet.services.detection.inference.glimpses import follow
from cabinet.services.detection.reaches import finder
from cabinet.services.detection.reaches.edge import shelf_edge
from cabinet.services.detection.reaches.following import GPU_BATCH
from cabinet.services.inspection import classifier
from cabinet.services.inspection.silhouettes import from_mask
from cabinet.services.recognition import embedder
from cabinet.shared.settings import Settings
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.crops import CROP_SIZE, MASK_SIZE
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.runtime import PROVIDERS, Model
from cabinet.simulation.scenes import Composer, Material

SURE, FAINT = 0.8, 0.3
DEVICES = ("cpu", "cuda")
SCENARIOS = ("one", "put-back", "swap", "several")


def _both[T](name: str, shipped: Path, run: Callable[[Model], T]) -> list[T]:
    return [run(Model(Settings().model_folder(name, shipped), device)) for device in DEVICES]


def _apart(outputs: Sequence[Floats | Sequence[float]]) -> Json:
    differences = np.abs(np.subtract(*outputs, dtype=float))
    return {"mean_difference": differences.mean().round(4), "most": differences.max().round(4)}


def agreement(shop: Shop, film: Film) -> Iterator[tuple[str, Json]]:
    """Runs each model at its largest batch, as served: in int8 on the CPU, and in 16 bits."""
    composer = Composer(Material(), rng := np.random.default_rng(77))
    scenes = [composer.close_up(192).image for _ in range(GPU_BATCH)]
    found = _both(
        "detection",
        detector.SHIPPED_MODEL,
        lambda model: detector.Detector(model).detect_all(scenes, FAINT, "crops"),
    )
    shared = [
        any(one.label == other.label and iou(one.box, other.box) > 0.5 for other in theirs)
        for pair in zip(*found, strict=True)
        for ours, theirs in (pair, pair[::-1])
        for one in ours
        if one.score >= SURE
    ]
    yield "detection", {"sure_finds": len(shared), "found_by_both": sum(shared)}

    images = [decode(one.data, longest_side=320) for one in film.pictures]
    edge = shelf_edge(next(iter(film.cameras.values()))["shelf"], 16 / 9)
    scan = np.array([edge.scan(image) for image in images])
    usual = finder.usual_row(scan, np.ones(len(scan)))
    marked = _both(
        "reaches", finder.SHIPPED_MODEL, lambda x: finder.ArmFinder(x).chances(scan, usual)
    )
    yield "reaches", _apart(marked)

    sprites = [pack.render(rng) for pack in shop.packs.values()]
    crops = [cv2.resize(one[..., :3], CROP_SIZE) for one in sprites]
    cpu, gpu = _both("recognition", embedder.SHIPPED_MODEL, embedder.Embedder.load)
    cosines = (cpu.embed(crops).directions * gpu.embed(crops).directions).sum(axis=1)
    yield "recognition", {"least_cosine": round(float(cosines.min()), 4)}
    hand = np.tri(*MASK_SIZE[::-1], -20, np.uint8)
    yield "restorer, in grey levels", _apart([x.restore(crops[0], hand) for x in (cpu, gpu)])

    frames = pack_frames("", film.pictures)[0]
    served = detector.Detector(
        Model(Settings().model_folder("detection", detector.SHIPPED_MODEL), DEVICES[1])
    )
    glimpses = follow(served, frames, lambda frame: images[frame.seq], 60)

    def watched(model: Model) -> list[float]:
        action = actions.ActionModel(model).watch(glimpses, lambda frame: images[frame.seq])
        assert action
        return list(action.chances.values())

    yield "behavior", _apart(_both("behavior", actions.SHIPPED_MODEL, watched))

    def judged(model: Model) -> list[float]:
        judge, whole = damage.DamageModel(model), list(map(damage.MaskedCrop.whole, crops))
        memory = judge.remember(whole[:2])
        return [judge.judge(one, memory).score for one in whole]

    yield "damage", _apart(_both("damage", damage.SHIPPED_MODEL, judged))

    def named(model: Model) -> list[str | None]:
        shapes = classifier.ShapeSet(model)
        return [shapes.classify(from_mask(np.pad(x[..., 3] // 128, 9))).name for x in sprites]

    names = _both("shape", classifier.SHIPPED_MODEL, named)
    yield "shape", {"same": sum(a == b for a, b in zip(*names, strict=True)), "of": len(sprites)}


def peer_seconds(peer: Path, films: Sequence[Film]) -> Json:
    """Times a visit with every frame through the peer on CUDA, leaving its tracker out."""
    session = onnxruntime.InferenceSession(peer, providers=[PROVIDERS[DEVICES[1]]])
    (source,) = session.get_inputs()
    session.run(None, {source.name: np.zeros(source.shape, np.float32)})
    wall, cpu = time.perf_counter(), time.process_time()
    for picture in (one for film in films for one in film.pictures):
        blob = cv2.dnn.blobFromImage(decode(picture.data), 1 / 255, source.shape[:1:-1])
        session.run(None, {source.name: blob})
    spent = {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}
    return {name: round(seconds / len(films), 2) for name, seconds in spent.items()}


def whole_visits(source: Path | Shop, films: Sequence[Film]) -> None:
    bills = []
    for device in DEVICES:
        os.environ["CABINET_DEVICE"] = device
        with stocked(source) as (system, skus):
            cabinets = install(system, skus, films)
            costs(system, cabinets[:1], "frames")  # the first run of each shape picks its kernels
            started, cpu = time.perf_counter(), costs(system, cabinets, "frames")
            figures = {
                "wall_s": round((time.perf_counter() - started) / len(films), 2),
                "cpu_s": round(float(np.mean(cpu)), 2),
                "ten-second visits a second": rate(cabinets, "frames"),
            }
        say(f"a visit on {device}", figures)
        bills.append([(one.order["status"], one.order["total"]) for one in cabinets])
    same = sum(a == b for a, b in zip(*bills, strict=True))
    say("orders with the same status and total on both", {"same": same, "of": len(films)})


def main(
    real: Annotated[Path | None, typer.Argument(help="Labelled visits; else simulated.")] = None,
) -> None:
    cv2.setNumThreads(0)
    shop = Shop(10, 77)
    films = real_films(real) if real else simulated_films(shop, SCENARIOS)
    for name, figures in agreement(shop, simulated_films(shop, ["put-back"])[0]):
        say(name, figures)
    whole_visits(real or shop, films)
    for peer in (one for one in peer_models() if one.stem.endswith("384")):
        say(f"a visit through {peer.stem}", peer_seconds(peer, films))


if __name__ == "__main__":
    typer.run(main)
