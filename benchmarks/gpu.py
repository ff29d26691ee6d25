"""The models on CUDA: whether they agree with the CPU, and their time beside the peer's.

Takes the peer's ONNX files as arguments, and the models from CABINET_MODEL_DIR if it is set.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from cabinet.services.detection.inference import detector
from cabinet.services.detection.inference.geometry import iou
from cabinet.services.recognition import embedder
from cabinet.shared.settings import Settings
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.batching import Batcher
from cabinet.shared.vision.crops import CROP_SIZE
from cabinet.shared.vision.runtime import PROVIDERS, Model
from cabinet.simulation.scenes import Composer, Material

FRAMES, THREADS = 256, 8
SURE, FAINT = 0.8, 0.3


def frames(count: int) -> list[Image]:
    composer = Composer(Material(), np.random.default_rng(77))
    return [composer.scene(640, 360).image for _ in range(count)]


def loaded(device: str) -> tuple[detector.Detector, embedder.Embedder]:
    folder = Settings().model_folder
    return (
        detector.Detector(Model(folder("detection", detector.SHIPPED_MODEL), device)),
        embedder.Embedder.load(Model(folder("recognition", embedder.SHIPPED_MODEL), device)),
    )


def parity(pictures: Sequence[Image]) -> dict[str, float]:
    """The share of either device's sure finds that the other makes too, and the least cosine."""
    (on_cpu, cpu_embedder), (on_gpu, gpu_embedder) = loaded("cpu"), loaded("cuda")
    found = zip(on_cpu.detect_all(pictures, FAINT), on_gpu.detect_all(pictures, FAINT), strict=True)
    shared = [
        any(one.label == other.label and iou(one.box, other.box) > 0.5 for other in theirs)
        for pair in found
        for ours, theirs in (pair, pair[::-1])
        for one in ours
        if one.score >= SURE
    ]
    crops = [cv2.resize(picture, CROP_SIZE) for picture in pictures]
    cosines = (cpu_embedder.embed(crops).directions * gpu_embedder.embed(crops).directions).sum(1)
    return {"finds": len(shared), "shared": float(np.mean(shared)), "cosine": float(cosines.min())}


def _each(work: Callable[[], object], count: int) -> dict[str, float]:
    work()
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    spent = {"wall_ms": time.perf_counter() - wall, "cpu_ms": time.process_time() - cpu}
    return {name: round(1000 * seconds / count, 2) for name, seconds in spent.items()}


def main(peers: Sequence[Path]) -> None:
    cv2.setNumThreads(0)
    pictures, (finder, recogniser) = frames(FRAMES), loaded("cuda")
    figures: dict[str, object] = {"parity": parity(pictures[:96])}

    def in_batches(size: int) -> object:
        return [finder.detect_all(pictures[n : n + size], FAINT) for n in range(0, FRAMES, size)]

    for size in (1, 8, 32):
        figures[f"detector, batches of {size}"] = _each(partial(in_batches, size), FRAMES)
    batcher = Batcher(partial(finder.detect_all, least_score=FAINT), 32)
    with ThreadPoolExecutor(THREADS) as pool:
        runs = [pictures[n : n + 4] for n in range(0, FRAMES, 4)]
        figures[f"detector, {THREADS} visits at once"] = _each(
            lambda: list(pool.map(batcher, runs)), FRAMES
        )
    crops = [cv2.resize(picture, CROP_SIZE) for picture in pictures]
    figures["recogniser"] = _each(lambda: recogniser.embed(crops), FRAMES)

    def through(session: onnxruntime.InferenceSession) -> None:
        (source,) = session.get_inputs()
        for picture in pictures:
            blob = cv2.dnn.blobFromImage(picture, 1 / 255, source.shape[:1:-1], swapRB=True)
            session.run(None, {source.name: blob})

    for peer in peers:
        session = onnxruntime.InferenceSession(peer, providers=[PROVIDERS["cuda"]])
        figures[peer.stem] = _each(partial(through, session), FRAMES)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
