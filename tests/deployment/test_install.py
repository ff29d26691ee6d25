"""The package as users install it: outside the checkout, with no torch."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import basket

from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode

ROOT = Path(__file__).parents[2]


def run(*words, **options):
    result = subprocess.run(words, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_turns_a_video_into_an_order(programs, source, tmp_path, shop, one_take):
    sku, pictures = one_take
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    package = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run(programs / "pip", "uninstall", "--yes", "cabinet")
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "requirements.lock", package)
    assert "torch" not in run(programs / "pip", "list")
    write_video(tmp_path / "visit.mp4", ((one.t_ms, decode(one.data)) for one in pictures))
    bare = {"PATH": os.environ["PATH"]}

    up = [programs / "cabinet", "up", "--port=0"]
    with subprocess.Popen(up, cwd=tmp_path, env=bare, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "operator.key" in server.stdout.readline()
            key = (tmp_path / "cabinet-data/operator.key").read_text().strip()
            shop.stock(client := Client(url, key), "lobby")
            reach = bare | {"CABINET_URL": url, "CABINET_OPERATOR_KEY": key}
            replay = programs / "cabinet", "replay", "visit.mp4", "--cabinet=lobby"
            order = json.loads(run(*replay, cwd=tmp_path, env=reach))
            assert client.http.get("/static/main.js").is_success
        finally:
            server.terminate()

    assert (order["status"], basket(order), order["events"][0]["camera"]) == (
        "settled",
        {sku: 1},
        CAMERA,
    )
