"""Past a limit comes a quick refusal, and those within it are still served."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest
from helpers import problem

from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.services.capture.admission import BACKLOG_KNOWN_SECONDS, BURST_SECONDS, Admission
from cabinet.shared.errors import TooManyError, UnavailableError
from cabinet.shared.messaging.streams import BODY, FOOTAGE
from cabinet.shared.settings import Settings
from cabinet.shared.storage.database import Database
from cabinet.shared.vision.images import encode_jpeg, encode_png, image_files
from cabinet.simulation.visits import shelf_region

CAMERAS = {CAMERA: {"shelf": shelf_region()}}
GIGABYTE = 2**30


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A system that may take one gigabyte more than it starts with."""
    settings = {"CABINET_MAX_OPEN_VISITS": "3", "MALLOC_ARENA_MAX": "2"}
    with running_system(tmp_path_factory.mktemp("capped"), settings) as system:
        process = psutil.Process(system.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + GIGABYTE,) * 2)
        yield system.client


def open_visit(client, name):
    client.put_cabinet(name, [], CAMERAS)
    return client.open_visit(name)


def test_one_cabinets_open_visits_are_limited_but_not_its_repeats(capped):
    first, _, _ = (open_visit(capped, "busy") for _ in range(3))
    refused = capped.http.post("/v1/visits", json={"visit_id": "more", "cabinet_id": "busy"})
    assert "3 visits open" in problem(refused, 429)
    assert refused.headers["retry-after"]
    assert capped.open_visit("busy", visit_id=first) == first
    assert open_visit(capped, "quiet")


def test_huge_bodies_and_pictures_are_refused_within_the_memory_cap(capped):
    frames = f"/v1/visits/{open_visit(capped, 'flood')}/frames?camera={CAMERA}"
    wide = encode_png(np.zeros((5000, 5000), np.uint8))
    small = encode_jpeg(np.zeros((8, 8, 3), np.uint8))

    def endless(_):
        try:
            chunks = (b"\0" * 2**20 for _ in range(400))
            return capped.http.post(f"{frames}&seq=0&t_ms=0", content=chunks).status_code
        except httpx.TransportError:  # it stopped listening before we stopped talking
            return 413

    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(endless, range(12))) <= {413, 503}
        assert all(
            pool.map(lambda _: capped.http.post("/v1/detect", content=wide).is_success, range(12))
        )
    assert "20,000,000 pixels" in problem(
        capped.http.post(f"{frames}&seq=0&t_ms=0", content=wide), 413
    )
    assert "45,000 frames" in problem(
        capped.http.post(f"{frames}&seq=45000&t_ms=0", content=small), 413
    )
    assert capped.http.post(f"{frames}&seq=0&t_ms=0", content=small).status_code == 202


def test_every_route_that_takes_a_picture_takes_ordinary_ones(capped, data):
    frames = f"/v1/visits/{open_visit(capped, 'formats')}/frames?camera={CAMERA}&t_ms=0"
    folder = data("image-formats")
    rotated = [
        path.read_bytes()
        for path in image_files(folder / "exif_orientation")
        if "Landscape" in path.name
    ]
    for seq, path in enumerate(image_files(folder)):
        if "x12" not in path.name and "dnl" not in path.name:
            assert (
                capped.http.post(f"{frames}&seq={seq}", content=path.read_bytes()).status_code
                == 202
            ), path
    for picture in (
        *rotated,
        *(path.read_bytes() for path in image_files(folder / "mjpeg_no_dht")),
    ):
        assert capped.http.post("/v1/detect", content=picture).is_success
    capped.enrol("view", [("upright.jpg", rotated[0])])
    assert {capped.call("POST", "recognize", content=picture)["sku"] for picture in rotated} == {
        "view"
    }
    for route in ("detect", "recognize"):
        assert "truncated" in problem(
            capped.http.post(f"/v1/{route}", content=rotated[0][:-999]), 422
        )


def test_a_backlog_turns_away_the_noisy_then_new_visits_then_all(bus, tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.db")
    database.migrate()
    admission = Admission(SimpleNamespace(settings=Settings(), bus=bus))
    admission.count_frames("noisy", 5000)

    def refusals(seconds_behind):
        bus.redis.flushall()
        bus.redis.xgroup_create(FOOTAGE.key(0), FOOTAGE.reader, id=0, mkstream=True)
        time.sleep(BACKLOG_KNOWN_SECONDS)
        bus.redis.xadd(FOOTAGE.key(0), {BODY: ""}, id=int((time.time() - seconds_behind) * 1000))
        outcomes = []
        with database.read() as session:
            for call, *arguments in (
                (admission.upload, "noisy"),
                (admission.new_visit, session, "quiet"),
                (admission.upload, "quiet"),
            ):
                try:
                    outcomes.append(call(*arguments))
                except (TooManyError, UnavailableError) as refusal:
                    outcomes.append(type(refusal))
        return outcomes

    assert refusals(-60) == [None, None, None]
    assert refusals(3) == [TooManyError, None, None]
    assert refusals(20) == [TooManyError, UnavailableError, None]
    assert refusals(70) == [TooManyError, UnavailableError, UnavailableError]


def test_a_cabinet_past_its_request_rate_does_not_use_up_anothers(bus):
    admission = Admission(SimpleNamespace(settings=Settings(max_requests_a_second=1), bus=bus))
    for _ in range(BURST_SECONDS):
        admission.request("noisy")
    with pytest.raises(TooManyError, match="1 requests a second"):
        for _ in range(BURST_SECONDS):
            admission.request("noisy")
    admission.request("quiet")
