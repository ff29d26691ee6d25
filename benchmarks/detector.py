"""CPU time of the served detector against the paper's ResNet-101 model, on the same frames."""

import json
import time
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch

from cabinet.simulated import Shop
from services.detection.detector import SHIPPED_MODEL, Detector
from services.detection.training.network import paper_network
from shared.arrays import Image
from shared.images import decode
from shared.runtime import Model

ROUNDS = 5


def _milliseconds(detect: Callable[[Image], object], frames: Sequence[Image]) -> float:
    started = time.process_time()
    for frame in frames:
        detect(frame)
    return (time.process_time() - started) * 1000 / len(frames)


def main() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    frames = [
        decode(one.data) for one in Shop(5, 9).visit("swap", size=(1280, 720)).film.pictures()
    ]
    served, paper = Detector(Model(SHIPPED_MODEL)), paper_network().eval()

    @torch.inference_mode()
    def as_in_paper(frame: Image) -> object:
        # Untrained weights cost the same as trained ones. The paper squares its pictures.
        return paper([torch.from_numpy(cv2.resize(frame, (640, 640))).permute(2, 0, 1) / 255])

    as_in_paper(frames[0])
    served.detect(frames[0])
    rounds = [
        (_milliseconds(served.detect, frames), _milliseconds(as_in_paper, frames[40 + n : 41 + n]))
        for n in range(ROUNDS)
    ]
    ours, theirs = np.median(rounds, axis=0).tolist()
    print(
        json.dumps(
            {"served_ms": round(ours, 1), "paper_ms": round(theirs), "ratio": round(theirs / ours)}
        )
    )


if __name__ == "__main__":
    main()
