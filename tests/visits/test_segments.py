"""Video that is posted a segment at a time."""

import io
import random
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import basket, codes, data_folder, eventually, problem, quiet

from cabinet.datasets.simulated import CAMERA
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.segments import SegmentDecoder, locate_frames
from cabinet.simulation.visits import shelf_region

KINDS = {
    "mpegts": ("mpegts", "libx264", {}),
    "fragmented": ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    "h264": ("h264", "libx264", {}),
    "hevc": ("hevc", "libx265", {}),
}
LENGTH = 20  # frames


def segment(images, kind="mpegts", **coding):
    form, codec, options = KINDS[kind]
    with av.open(file := io.BytesIO(), "w", form, options) as container:
        stream = container.add_stream(codec, 25, {"preset": "veryfast", **quiet(codec), **coding})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def cut(pictures, kind="mpegts"):
    images = [decode(one.data) for one in pictures]
    return {40 * n: segment(images[n : n + LENGTH], kind) for n in range(0, len(images), LENGTH)}


@pytest.fixture(scope="module")
def segments(one_take):
    return cut(one_take[1])


def post(client, visit_id, start_ms, data):
    query = {"camera": CAMERA, "start_ms": start_ms}
    return client.http.post(f"/v1/visits/{visit_id}/video", params=query, content=data)


@pytest.mark.parametrize("kind", KINDS)
def test_segments_in_any_order_and_twice_are_billed_and_kept_as_sent(system, one_take, kind):
    client, (sku, pictures) = system.client, one_take
    visit_id, parts = client.open_visit("shop"), cut(pictures, kind)
    for start in random.Random(0).sample([*parts] * 2, 2 * len(parts)):
        assert post(client, visit_id, start, parts[start]).status_code == 202
    assert client.close_visit(visit_id, {}) == {"missing": {}}

    order = client.order(visit_id)

    assert (order["status"], basket(order)) == ("settled", {sku: 1})
    folder = data_folder(system) / "files" / visit_folder(visit_id)
    assert {file.read_bytes() for file in folder.glob("video/*")} == set(parts.values())
    assert not (folder / "frames").exists()
    listed = client.call("GET", "orders", visit_id, "evidence")["frames"][CAMERA]
    assert listed == [[one.seq, one.t_ms] for one in pictures]
    shown = decode(client.http.get(f"/v1/orders/{visit_id}/frames/{CAMERA}/33").content)
    assert np.abs(shown - decode(pictures[33].data).astype(int)).mean() < 4
    assert post(client, visit_id, 0, parts[0]).status_code == 202


def test_missing_stretches_are_named_and_decide_it_once_they_come(client, one_take, segments):
    (sku, pictures), visit_id = one_take, client.open_visit("shop")
    starts, end = list(segments), pictures[-1].t_ms
    late = starts[0], starts[2], starts[-2], starts[-1]
    for start in set(starts) - set(late):
        post(client, visit_id, start, segments[start])

    missing = client.close_visit(visit_id, {}, locked_ms=end)["missing"]

    assert missing == {CAMERA: [[0, 800], [1560, 2400], [starts[-2] - 40, end]]}
    for start in late:
        post(client, visit_id, start + 1, segments[start])
    assert basket(client.order(visit_id)) == {sku: 1}


def test_other_video_for_the_same_time_is_refused_and_makes_a_review(client, one_take, segments):
    visit_id = client.open_visit("shop")
    assert post(client, visit_id, -400, segments[0]).json() == {"stored": LENGTH // 2}
    assert "its own start_ms" in problem(post(client, visit_id, 0, segments[800]), 409)
    frame = {"camera": CAMERA, "seq": 99, "t_ms": 9000}
    frames = f"/v1/visits/{visit_id}/frames"
    problem(client.http.post(frames, params=frame, content=one_take[1][0].data), 409)
    fragment = segment([decode(one_take[1][0].data)], "fragmented")
    headless = fragment[fragment.index(b"moof") - 4 :]
    assert "init segment" in problem(post(client, visit_id, 400, headless), 422)
    client.close_visit(visit_id, {})
    assert "footage_refused" in codes(client.order(visit_id))


def test_a_door_that_stayed_locked_costs_nothing_unless_footage_comes(client, segments):
    visit_id = client.open_visit("shop")
    client.close_visit(visit_id, {}, stayed_locked=True)
    order = client.order(visit_id)
    assert (order["status"], order["total"]) == ("settled", "0.00")
    problem(post(client, visit_id, 0, segments[0]), 409)
    eventually(lambda: codes(client.order(visit_id)) == {"footage_refused"})


@pytest.mark.parametrize("skew", [900, -1200])
def test_cameras_are_aligned_by_their_footage(client, shop, one_take, skew):
    sku, pictures = one_take
    client.put_cabinet("skewed", shop.packs, {name: {"shelf": shelf_region()} for name in "ab"})
    shifts = {"a": max(-skew, 0), "b": max(skew, 0)}
    footage = {
        x: [replace(one, t_ms=one.t_ms + by) for one in pictures] for x, by in shifts.items()
    }
    order = client.play("skewed", footage)
    assert (order["reasons"], basket(order)) == ([], {sku: 1})


@pytest.mark.parametrize("params", ["keyint=8:bframes=3:open-gop=1", "keyint=8:intra-refresh=1"])
@pytest.mark.parametrize("kind", ["mpegts", "h264"])
def test_any_frame_can_be_decoded_by_itself(one_take, kind, params):
    data = segment([decode(x.data) for x in one_take[1][20:50]], kind, **{"x264-params": params})
    with av.open(io.BytesIO(data)) as container:
        played = [frame.to_ndarray(format="bgr24") for frame in container.decode()]
    places = locate_frames(io.BytesIO(data), 25)
    assert [place.t_ms for place in places] == list(range(0, 1200, 40))
    for place, image in list(zip(places, played, strict=True))[::3]:
        alone = SegmentDecoder().picture("v", lambda: data, place.start, place.packet, None)
        assert np.abs(alone - image.astype(int)).mean() < 1
