"""`cabinet agent`, against the real system, through a link that can be made to fail."""

import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from helpers import basket, codes, command, eventually

from benchmarks.board import Board, RtspCamera, rtsp_server
from benchmarks.link import Link
from cabinet.datasets.simulated import CAMERA
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, read_image
from cabinet.simulation.visits import shelf_region

AGENT = Path(__file__).parents[2] / "cabinet/agent"


@pytest.fixture(scope="module")
def recording(one_take, tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "visit.mp4"
    write_video(path, ((one.t_ms, decode(one.data)) for one in one_take[1]))
    return path


@pytest.fixture
def link(client):
    return Link(client.http.base_url.port)


@pytest.fixture
def start(client, shop, link, tmp_path_factory):
    boards = []

    def start(source, extra=""):
        name = f"board-{uuid.uuid4().hex[:8]}"
        cabinet = client.put_cabinet(name, shop.packs, {CAMERA: {"shelf": shelf_region()}})
        boards.append(Board(tmp_path_factory.mktemp("b"), link.url, cabinet, str(source), extra))
        return name, boards[-1]

    yield start
    for board in boards:
        board.agent.kill()


def walk_up(board, **details):
    visit_id = board.unlock(**details)["visit_id"]
    board.door("open")
    board.door("shut")
    return visit_id


def test_a_visit_outlasts_resets_a_cut_and_a_restart(client, start, link, recording, one_take):
    name, board = start(recording)
    visit_id = board.unlock(reference="pay_1", authorized_amount="25.00")["visit_id"]
    link.is_cut = True
    board.door("open")
    assert board.unlock()["refused"][0] == "a visit is under way"
    board.restart()
    board.door("shut")
    link.is_cut, link.reset_share = False, 0.1

    order = board.hear("order")["order"]

    assert (order["visit_id"], order["status"], order["reference"]) == (
        visit_id,
        "settled",
        "pay_1",
    )
    assert basket(order) == {one_take[0]: 1}
    assert len(client.call("GET", "orders", params={"cabinet_id": name})["orders"]) == 1
    eventually(lambda: not list((board.folder / "spool").iterdir()))


def test_the_door_stays_locked_when_it_may_not_sell(client, start, link, recording):
    name, board = start(recording)
    client.call("PATCH", "cabinets", name, json={"state": "paused"})
    assert board.unlock()["refused"] == ["it is paused"]
    board.report(dor="open")
    assert "dor" in board.hear("error")["error"]
    link.reset_share = 1
    assert "cannot reach" in board.unlock(kind="restock")["refused"][0]
    link.reset_share = 0
    walk_up(board, kind="restock")
    assert board.hear("order")["order"]["kind"] == "restock"


def test_a_full_spool_makes_a_review_and_mjpeg_is_encoded(start, one_take, tmp_path):
    (mjpeg := tmp_path / "usb.mjpeg").write_bytes(b"".join(one.data for one in one_take[1]))
    _, board = start(mjpeg, "spool_mb = 0.001\n")
    walk_up(board)
    assert codes(board.hear("order")["order"]) == {"camera_silent"}

    _, board = start(mjpeg)  # a camera with no H.264 of its own
    walk_up(board)
    assert basket(board.hear("order")["order"]) == {one_take[0]: 1}


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="no mediamtx on PATH")
def test_an_rtsp_camera_is_passed_on_and_its_death_is_reported(client, start, one_take, tmp_path):
    with rtsp_server(tmp_path / "rtsp") as url:
        camera = RtspCamera(f"{url}/top", [decode(one.data) for one in one_take[1]], 25)
        name, board = start(camera.url)
        time.sleep(2)
        eventually(lambda: "lock" in board.unlock())
        board.door("open")
        camera.play()
        camera.played.wait()
        board.door("shut")
        order = board.hear("order")["order"]
        camera.is_on = False

        assert (order["status"], basket(order)) == ("settled", {one_take[0]: 1})
        eventually(lambda: not client.call("POST", "cabinets", name, "heartbeat")["may_sell"])
        assert board.unlock()["refused"] == ['camera "top" is dead']


def test_the_check_measures_each_camera_and_proposes_a_region(system, start, shop, tmp_path):
    visit = shop.visit("one", 1, mount="overhead", fps=15)
    write_video(
        video := tmp_path / "a.mp4", ((x.t_ms, decode(x.data)) for x in visit.film.pictures())
    )
    name, board = start(video)
    config = board.folder / "agent.toml"

    checked = command("agent", config, "--check", cwd=tmp_path)

    assert "h264, passed on; 15.0 fps" in checked.stdout
    assert read_image(tmp_path / "camera-check/top.jpg").shape[0] == 360
    [advice] = [line for line in checked.stdout.splitlines() if "cabinet register" in line]
    assert command(*shlex.split(advice)[1:], system=system).returncode == 0
    assert basket(system.client.play(name, {CAMERA: visit.film.pictures()})) == visit.basket

    text = config.read_text()
    config.write_text(text.replace("cab_", "x") + 'cameras.b.source = "rtsp://u:pw@127.0.0.1:1/"')
    failed = command("agent", config, "--check", cwd=tmp_path)
    assert (failed.returncode, "pw" in failed.stdout + failed.stderr) == (1, False)
    assert all(x in failed.stdout for x in ("key is wrong", 'camera "b": Connection refused'))
    config.write_text(text.replace("spool", "spoool"))
    assert "spoool" in command("agent", config).stderr


@pytest.mark.long
def test_the_agent_installs_alone_and_works_with_the_example_door(
    client, shop, recording, tmp_path
):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "v"], check=True)
    programs, bare = tmp_path / "v/bin", {**os.environ, "PYTHONPATH": ""}
    locked = "--quiet", "--no-compile", "-c", AGENT.parents[1] / "requirements.lock"
    subprocess.run([programs / "pip", "install", *locked, AGENT], check=True, env=bare)
    assert not list(tmp_path.glob("v/lib/*/site-packages/*onnx*"))
    key = client.put_cabinet("alone", shop.packs, {CAMERA: {"shelf": shelf_region()}})["api_key"]
    example = (AGENT / "examples/agent.toml").read_text()
    for old, new in (
        ("https://cabinet.example.com", client.url),
        ("lobby", "alone"),
        ("cab_...", key),
        ("rtsp://192.168.1.20/stream1", str(recording)),
    ):
        example = example.replace(old, new)
    (tmp_path / "a.toml").write_text(f'spool = "spool"\nsocket = "s"\n{example}')
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}

    with subprocess.Popen(
        [programs / "cabinet", "agent", "a.toml"], cwd=tmp_path, env=bare
    ) as agent:
        try:
            eventually((tmp_path / "s").exists)
            door = subprocess.Popen(
                [sys.executable, AGENT / "examples/door.py", tmp_path / "s"], **pipes
            )
            door.stdin.write("card\nopen\nshut\n")
            said = [door.stdout.readline().strip() for _ in range(4)]
        finally:
            agent.kill()

    assert said[:3] == [f"The door is {state}." for state in ("locked", "unlocked", "locked")]
    assert said[3].startswith("settled: ")
    assert door.communicate()[0] == "The door is locked.\n"
