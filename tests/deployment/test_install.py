"""The package as users install it: outside the checkout, with no torch."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import av
import pytest
from helpers import basket

from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode

ROOT = Path(__file__).parents[2]
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*words, **options):
    result = subprocess.run(words, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist. The install from git builds its own, from the links in the checkout."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", out, ROOT)
    return next(out.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def install(programs, package):
    run(programs / "pip", "uninstall", "--yes", "cabinet", env=OUTSIDE)
    constrained = "--no-compile", "-c", ROOT / "requirements.lock"
    run(programs / "pip", "install", *constrained, package, env=OUTSIDE)
    assert "torch" not in run(programs / "pip", "list", env=OUTSIDE)


def test_the_wheel_holds_one_whole_package_and_the_notice(wheel):
    sources = [
        Path(folder, name).relative_to(ROOT).as_posix()
        for folder, _, names in os.walk(ROOT / "cabinet", followlinks=True)
        for name in names
        if "__pycache__" not in folder and not name.startswith(".")
    ]
    with ZipFile(wheel) as archive:
        [notice] = [name for name in archive.namelist() if name.endswith("/licenses/NOTICE")]
        assert archive.read(notice) == (ROOT / "NOTICE").read_bytes()
        packed = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert sorted(packed) == sorted(sources)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_copy_works_beside_packages_named_as_its_folders(
    programs, wheel, source, tmp_path, shop, one_take
):
    sku, pictures = one_take
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    install(programs, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    for name in ("shared", "services", "simulation"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the user has this name')")
    # A script's imports start in its own folder, so `cabinet` has to be shown the user's packages.
    bare = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}
    there = partial(run, cwd=tmp_path, env=bare)

    imported = there(programs / "python", "-c", "import cabinet.client as c; print(c.__file__)")
    assert Path(imported.strip()).is_relative_to(programs.parent)
    assert there(programs / "python", "-m", "cabinet", "--version").startswith("cabinet ")
    if source == "wheel":  # once, as it is slow; it starts `python -m cabinet up` itself
        printed = there(programs / "cabinet", "demo")
        assert ("Order: settled" in printed, "generated" in printed) == (True, True)
        with av.open(tmp_path / "demo-output/visit.mp4") as video:
            assert video.streams.video[0].frames > 100
    write_video(tmp_path / "visit.mp4", ((one.t_ms, decode(one.data)) for one in pictures))
    up = [programs / "cabinet", "up", "--port=0"]
    with subprocess.Popen(up, cwd=tmp_path, env=bare, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "operator.key" in server.stdout.readline()
            key = (tmp_path / "cabinet-data/operator.key").read_text().strip()
            shop.stock(client := Client(url, key), "lobby")
            reach = bare | {"CABINET_URL": url, "CABINET_OPERATOR_KEY": key}
            replay = programs / "python", "-m", "cabinet", "replay", "visit.mp4", "--cabinet=lobby"
            order = json.loads(there(*replay, env=reach))
            assert client.http.get("/static/main.js").is_success
        finally:
            server.terminate()

    assert (order["status"], basket(order), order["events"][0]["camera"]) == (
        "settled",
        {sku: 1},
        CAMERA,
    )
