"""What a user would otherwise write: every frame through YOLO, and ByteTrack.

It runs in an environment of its own, and imports nothing of Cabinet's:
`export OUT`, `time MODEL FRAMES` or `patchcore NORMALS`.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import supervision
from trackers import ByteTrackTracker

MODELS = ("yolo11n-seg", "yolo26n-seg")
SIZES = ((384, 224), (640, 384))
FOUND = 2  # untrained weights find nothing, so this many of their best guesses stand in


def export(out: str) -> None:
    """Exports untrained models with two classes: the weights' values do not change the time."""
    os.environ |= {
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "0",
        "YOLO_CONFIG_DIR": str(Path(out).resolve()),
    }
    Path(out).mkdir(parents=True, exist_ok=True)
    os.chdir(out)
    from ultralytics import YOLO
    from ultralytics.nn.tasks import SegmentationModel

    for name in MODELS:
        for width, height in SIZES:
            model = YOLO(f"{name}.yaml")
            args = model.model.args
            model.model = SegmentationModel(f"{name}.yaml", nc=2, verbose=False)
            model.model.task, model.model.args = "segment", args
            written = model.export(format="onnx", imgsz=(height, width), simplify=False)
            Path(written).rename(f"{name}-{width}.onnx")


def _detections(boxes: Any, scores: Any) -> Any:
    return supervision.Detections(
        np.array(boxes, float).reshape(-1, 4),
        confidence=np.array(scores, float),
        class_id=np.zeros(len(scores), int),
    )


def time_frames(model: str, folder: str) -> None:
    """Prints CPU milliseconds a decoded frame. No mask is assembled and no SKU is looked up."""
    cv2.setNumThreads(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Untrained activations dwindle to denormal numbers, which would double the time.
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(model, options)
    (source,) = session.get_inputs()
    tracker, spent = ByteTrackTracker(frame_rate=25), []
    for path in Path(folder).glob("*.jpg"):
        image: Any = cv2.imread(str(path))
        started = time.process_time()
        blob = cv2.dnn.blobFromImage(image, 1 / 255, source.shape[:1:-1], swapRB=True)
        rows = session.run(None, {source.name: blob})[0][0]
        rows = rows.T if rows.shape[0] < rows.shape[1] else rows
        corners = rows[np.argsort(-rows[:, 4])[:FOUND], :2]
        tracker.update(_detections(np.c_[corners, corners + 40], [0.9] * FOUND))
        spent.append(time.process_time() - started)
    print(json.dumps(round(1000 * float(np.median(spent)), 2)))


def time_patchcore(normals: str) -> None:
    """Prints anomalib's CPU milliseconds an image, with the bank that so many pictures give it."""
    import torch
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel

    torch.set_num_threads(1)
    model = PatchcoreModel(layers=["layer2", "layer3"], backbone="resnet18").eval()
    model.memory_bank = torch.randn(int(int(normals) * 32 * 32 * 0.1), 384)
    with torch.inference_mode():
        model(torch.randn(1, 3, 256, 256))
        started = time.process_time()
        for _ in range(20):
            model(torch.randn(1, 3, 256, 256))
    print(round((time.process_time() - started) * 1000 / 20, 1))


if __name__ == "__main__":
    commands: dict[str, Any] = {"export": export, "time": time_frames, "patchcore": time_patchcore}
    commands[sys.argv[1]](*sys.argv[2:])
