"""Footage that could hide a take is never an empty bill. Nothing is taken in what is shown."""

import io
import time
from dataclasses import replace

import av
import numpy as np
import pytest
from helpers import basket, codes, data_folder, eventually, problem, shelf_photo

from cabinet.datasets.simulated import CAMERA
from cabinet.services.capture.intake import CLOSE_SLACK_SECONDS
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation.scripts import Script
from cabinet.simulation.visits import shelf_region


@pytest.fixture(scope="module")
def idle(shop):
    """Six seconds of an open cabinet, without the door's swings."""
    return numbered(
        list(shop.visit(Script(), height=180, frames=200).film.pictures())[25:175], -1000
    )


def numbered(pictures, shift_ms=0):
    return [Picture(n, one.t_ms + shift_ms, one.data) for n, one in enumerate(pictures)]


def covered(pictures, start, end, share=1):
    def darkened(picture):
        image = decode(picture.data)
        image[:, : round(share * image.shape[1])] //= 40
        return replace(picture, data=encode_jpeg(image))

    return [darkened(one) if start <= one.seq < end else one for one in pictures]


FAULTS = {
    "ten frames dropped": ("footage_gap", lambda x: numbered(x[:60] + x[70:])),
    "one frame for 0.6 s": (
        "camera_frozen",
        lambda x: x[:60] + [replace(one, data=x[60].data) for one in x[60:75]] + x[75:],
    ),
    "two thirds covered": ("camera_blinded", lambda x: covered(x, 50, 100, 2 / 3)),
    "covered for the first 3.9 s": ("camera_blinded", lambda x: covered(x, 0, 97)),
    "covered for the last 3.9 s": ("camera_blinded", lambda x: covered(x, 53, 150)),
    "begun late": ("footage_gap", lambda x: numbered(x, 3000)),
    "timed in seconds": ("footage_gap", lambda x: [replace(y, t_ms=y.t_ms // 1000) for y in x]),
}


def test_the_same_footage_unbroken_settles_empty_and_its_edge_is_kept(client, idle):
    order = client.play("shop", {CAMERA: idle})
    edge = client.http.get(f"/v1/orders/{order['visit_id']}/edges/{CAMERA}")
    assert (order["status"], order["total"]) == ("settled", "0.00")
    assert len(decode(edge.content)) == len(idle)


@pytest.mark.parametrize("fault", FAULTS)
def test_broken_footage_is_a_review(client, idle, fault):
    code, broken = FAULTS[fault]
    assert code in codes(client.play("shop", {CAMERA: broken(idle)}))


def test_a_camera_that_stops_before_another_or_the_lock_is_a_review(client, shop, idle):
    client.put_cabinet("pair", shop.packs, {name: {"shelf": shelf_region()} for name in "ab"})
    said, unsaid, timely = (client.open_visit("shop") for _ in range(3))
    counts = [
        {CAMERA: client.post_frames(one, CAMERA, idle[:20])} for one in (said, unsaid, timely)
    ]
    until = time.monotonic() + CLOSE_SLACK_SECONDS + 2.5

    pair = client.play("pair", {"a": idle, "b": idle[:40]})
    client.close_visit(said, counts[0], locked_ms=6000)
    time.sleep(max(until - time.monotonic(), 0))
    client.close_visit(unsaid, counts[1])
    client.close_visit(timely, counts[2], locked_ms=800)

    for order in (pair, client.order(said), client.order(unsaid)):
        assert "stopped early" in order["reasons"][0]["message"]
    assert client.order(timely)["status"] == "settled"


def test_identical_shelf_photos_are_a_review(client, shop):
    whole = [[0, 0], [1, 0], [1, 1], [0, 1]]
    client.put_cabinet("stuck", shop.packs, {"shelf": {"shelf": whole, "mode": "snapshot"}})
    photo = shelf_photo(shop, 0, {240: "can-3"})
    order = client.play("stuck", {"shelf": [photo, replace(photo, seq=1, t_ms=9000)]})
    assert codes(order) == {"camera_frozen"}


def mjpeg(pictures):
    return b"".join(one.data for one in pictures)


def test_refused_footage_holds_the_order_and_is_not_stored(system, client, idle):
    visit_id = client.open_visit("shop")
    url = f"/v1/visits/{visit_id}/video?camera={CAMERA}"
    frames = data_folder(system) / "files" / visit_folder(visit_id) / "frames"
    client.http.post(url, content=mjpeg(idle[:50])).raise_for_status()
    stored = set(frames.iterdir())

    problem(client.http.post(url, content=mjpeg(idle[:25] + idle[60:80])), 409)
    client.close_visit(visit_id, {})

    assert codes(client.order(visit_id)) == {"footage_refused"}
    assert set(frames.iterdir()) == stored


def test_frames_past_too_low_a_count_reopen_the_order_and_it_settles_only_once(client, idle):
    visit_id = client.play("shop", {CAMERA: idle[:50]})["visit_id"]
    url = f"/v1/visits/{visit_id}/frames?camera={CAMERA}&seq=50&t_ms=2000"

    problem(client.http.post(url, content=idle[50].data), 409)
    eventually(lambda: codes(client.order(visit_id)) == {"footage_refused"})
    client.call("POST", "orders", visit_id, "resolution", json={"revision": 2})

    history = client.call("GET", "orders", visit_id, "history")["changes"]
    assert [x["type"] for x in history] == [
        "order.settled",
        "order.needs_review",
        "order.corrected",
    ]


def test_too_high_a_count_can_be_lowered(client, one_take):
    (sku, pictures), visit_id = one_take, client.open_visit("shop")
    count = client.post_frames(visit_id, CAMERA, pictures)
    assert client.close_visit(visit_id, {CAMERA: count + 2})["missing"] == {
        CAMERA: [count, count + 1]
    }
    assert client.close_visit(visit_id, {CAMERA: count})["missing"] == {}
    order = client.order(visit_id)
    assert (order["status"], basket(order)) == ("settled", {sku: 1})


def test_a_small_video_of_too_many_pixels_is_refused_undecoded(client):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream(
            "libx264", 25, {"preset": "ultrafast"}, width=3840, height=2160
        )
        black = av.VideoFrame.from_ndarray(np.zeros((2160, 3840, 3), np.uint8))
        first, still = [*stream.encode(black), *stream.encode(black), *stream.encode()]
        for number, data in enumerate([bytes(first), *[bytes(still)] * 500]):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.pts = stream, first.time_base, number
            container.mux(packet)
    url = f"/v1/visits/{client.open_visit('shop')}/video?camera={CAMERA}"
    assert "501 frames of 3840x2160" in problem(client.http.post(url, content=file.getvalue()), 413)
