"""Reaches `benchmarks/peer.py` in its own environment, which `make peers` installs."""

import json
import subprocess
from pathlib import Path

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
