"""Reaches `benchmarks/peer.py` in its own environment, which `make peers` installs."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from cabinet.datasets.simulated import write_frames
from cabinet.shared.vision.video import Picture

ROOT = Path(__file__).parents[1]
PEER = (str(ROOT / ".venv-peer/bin/python"), "-P", str(ROOT / "benchmarks/peer.py"))
MODELS = ROOT / "runs/peer"
TIMED_FRAMES = 120  # what a frame shows does not change their time


def peer_models() -> list[Path]:
    if not MODELS.is_dir():
        subprocess.run([*PEER, "export", MODELS], check=True, capture_output=True)
    return sorted(MODELS.glob("*.onnx"))


def peer_milliseconds(pictures: Sequence[Picture]) -> dict[str, float]:
    """Times each model and size in CPU milliseconds a frame, once that is decoded."""
    with TemporaryDirectory() as folder:
        write_frames(pictures[:TIMED_FRAMES], frames := Path(folder, "frames"))
        return {
            model.stem: json.loads(subprocess.check_output([*PEER, "time", model, frames]))
            for model in peer_models()
        }
