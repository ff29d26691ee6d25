"""The one way that models are loaded and run."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from shared.arrays import Floats
from shared.errors import InputError
from shared.metrics import MODEL_SECONDS

MODEL_FILE, CARD_FILE = "model.onnx", "card.json"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Model:
    """An ONNX graph with its card. One instance may be run from several threads."""

    def __init__(self, folder: Path, device: str = "cpu", threads: int = 1) -> None:
        for name in (MODEL_FILE, CARD_FILE):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}; give a folder made by `cabinet train`")
        self.card: dict[str, Any] = json.loads((folder / CARD_FILE).read_bytes())
        self.hash = file_hash(folder / MODEL_FILE)
        if self.hash != self.card["sha256"]:
            raise InputError(f"{folder / MODEL_FILE} does not match the hash in its {CARD_FILE}")
        self._timer = MODEL_SECONDS.labels(self.card.get("model", folder.name))
        self.provider = PROVIDERS[device]
        if device == "cuda" and self.provider in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where they were installed as wheels
        options = onnxruntime.SessionOptions()
        # Left alone, it starts a thread for each of the host's cores and spins them when idle.
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        usable = [self.provider] if self.provider in onnxruntime.get_available_providers() else None
        self._session = onnxruntime.InferenceSession(folder / MODEL_FILE, options, usable)
        if self.provider not in self._session.get_providers():  # it falls back without a word
            raise InputError(
                f'CABINET_DEVICE is "{device}", but ONNX Runtime loaded only '
                f"{self._session.get_providers()}; install onnxruntime-gpu and its CUDA libraries"
            )

    def run(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        with self._timer.time():
            return list(self._session.run(None, dict(inputs)))
