"""Reaches `benchmarks/peer.py` in its own environment, which `make peers` installs."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
PEER = (str(ROOT / ".venv-peer/bin/python"), "-P", str(ROOT / "benchmarks/peer.py"))
MODELS = ROOT / "runs/peer"


def peer_seconds(visits: Path) -> dict[str, float]:
    """Times each model and size in CPU seconds a visit. `visits` has each visit's frame folder."""
    if not MODELS.is_dir():
        subprocess.run([*PEER, "export", MODELS], check=True, capture_output=True)
    return {
        model.stem: round(json.loads(subprocess.check_output([*PEER, "time", model, visits])), 2)
        for model in sorted(MODELS.glob("*.onnx"))
    }


def byte_tracks(recordings: Sequence[object]) -> list[list[list[int]]]:
    """Takes each recording's frame rate and its frames' boxes with their scores."""
    with TemporaryDirectory() as folder:
        given, tracked = Path(folder, "given.json"), Path(folder, "tracked.json")
        given.write_text(json.dumps(recordings))
        subprocess.run([*PEER, "track", given, tracked], check=True)
        return list(json.loads(tracked.read_bytes()))
