"""Visits over HTTP, as firmware posts them."""

import io
import random
from dataclasses import replace

import httpx
import pytest
from conftest import READ_ONLY_KEY
from helpers import basket, codes, eventually, problem, shelf_photo

from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, encode_png
from cabinet.simulation.visits import shelf_region

WHOLE_FRAME = [[0, 0], [1, 0], [1, 1], [0, 1]]


def post_frame(client, visit_id, picture, camera=CAMERA):
    query = {"camera": camera, "seq": picture.seq, "t_ms": picture.t_ms}
    return client.http.post(f"/v1/visits/{visit_id}/frames", params=query, content=picture.data)


def post_video(client, visit_id, content):
    return client.http.post(f"/v1/visits/{visit_id}/video?camera={CAMERA}", content=content)


def close(client, visit_id, counts):
    return client.http.post(f"/v1/visits/{visit_id}/close", json={"frames": counts})


@pytest.fixture(scope="module")
def mp4(one_take, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "visit.mp4"
    write_video(path, ((picture.t_ms, decode(picture.data)) for picture in one_take[1]))
    return path.read_bytes()


def test_a_take_is_billed_at_the_price_of_the_moment_the_door_opened(
    cabinet, client, shop, one_take
):
    (name, firmware), (sku, pictures) = cabinet, one_take
    hold = {
        "reference": "pay_1",
        "authorized_amount": "20.00",
        "capture_by": "2030-01-01T00:00:00Z",
    }
    visit_id = firmware.open_visit(name, **hold)
    assert firmware.order(visit_id, wait=0)["status"] == "pending"
    product = client.call("GET", "products", sku)
    client.call("PUT", "products", sku, json=product | {"price": "99"})
    try:
        count = firmware.post_frames(visit_id, CAMERA, pictures)
        assert firmware.close_visit(visit_id, {CAMERA: count}) == {"missing": {}}
        order = firmware.order(visit_id)
    finally:
        client.call("PUT", "products", sku, json=product)

    assert (order["status"], order["revision"], order["behavior"]) == ("settled", 1, "purchase")
    assert basket(order) == {sku: 1}
    assert order["total"] == order["items"][0]["unit_price"] == str(shop.prices[sku])
    assert [(event["type"], event["sku"], event["camera"]) for event in order["events"]] == [
        ("take", sku, CAMERA)
    ]
    assert hold.items() <= order.items()


def test_single_frames_in_any_order_and_after_the_close_give_the_same_order(cabinet, one_take):
    (name, firmware), (_, pictures) = cabinet, one_take
    plain = firmware.play(name, {CAMERA: pictures})
    shuffled = random.Random(0).sample(pictures, len(pictures))
    visit_id = firmware.open_visit(name)
    for picture in shuffled[2:] + shuffled[2:9]:
        assert post_frame(firmware, visit_id, picture).status_code == 202
    missing = firmware.close_visit(visit_id, {CAMERA: len(pictures)})["missing"]
    assert missing == {CAMERA: sorted(picture.seq for picture in shuffled[:2])}
    firmware.post_frames(visit_id, CAMERA, shuffled[:2])

    order = firmware.order(visit_id)

    assert (order["status"], order["items"], order["events"]) == (
        "settled",
        plain["items"],
        plain["events"],
    )


@pytest.mark.parametrize("decided", [False, True])
def test_repeats_are_safe_and_other_content_is_refused(cabinet, one_take, decided):
    (name, firmware), (_, pictures) = cabinet, one_take
    visit_id = firmware.open_visit(name)
    counts = {CAMERA: firmware.post_frames(visit_id, CAMERA, pictures)}
    if decided:
        firmware.close_visit(visit_id, counts)
        firmware.order(visit_id)
    opening = {"visit_id": visit_id, "cabinet_id": name}

    assert firmware.http.post("/v1/visits", json=opening).status_code == 200
    assert "other details" in problem(
        firmware.http.post("/v1/visits", json=opening | {"kind": "restock"}), 409
    )
    assert post_frame(firmware, visit_id, pictures[30]).status_code == 202
    assert close(firmware, visit_id, counts).json() == close(firmware, visit_id, counts).json()
    assert firmware.order(visit_id)["revision"] == 1
    for other in (replace(pictures[31], seq=30), replace(pictures[30], t_ms=7)):
        assert "seq 30" in problem(post_frame(firmware, visit_id, other), 409)
    assert "already closed" in problem(close(firmware, visit_id, {CAMERA: 999}), 409)
    assert "past the" in problem(post_frame(firmware, visit_id, replace(pictures[0], seq=999)), 409)
    eventually(lambda: codes(firmware.order(visit_id)) == {"footage_refused"})
    assert firmware.order(visit_id)["revision"] == 2


def test_bad_calls_name_their_cause_and_the_visit_goes_on(cabinet, client, one_take):
    (name, firmware), (sku, pictures) = cabinet, one_take
    visit_id, good = firmware.open_visit(name), pictures[40]
    frames = f"/v1/visits/{visit_id}/frames?camera={CAMERA}"
    png = encode_png(decode(good.data))

    for data in (good.data[:-900], png[:-900]):
        assert "truncated" in problem(post_frame(firmware, visit_id, replace(good, data=data)), 422)
    assert "not a JPEG" in problem(post_frame(firmware, visit_id, replace(good, data=b"hi")), 422)
    assert "empty" in problem(post_frame(firmware, visit_id, replace(good, data=b"")), 422)
    assert "from unlocking" in problem(
        post_frame(firmware, visit_id, replace(good, t_ms=17 * 10**11)), 413
    )
    assert 'no camera "side"' in problem(post_frame(firmware, visit_id, good, "side"), 404)
    assert 'no visit "nope"' in problem(post_frame(firmware, "nope", good), 404)
    assert "key is wrong" in problem(post_frame(Client(client.url, "x"), visit_id, good), 401)
    assert "no key" in problem(httpx.post(client.url + frames, content=good.data), 401)
    assert "seq and t_ms" in problem(firmware.http.post(frames, content=good.data), 422)
    assert "must be named" in problem(
        firmware.http.post(frames, files={"frames": ("a.jpg", good.data)}), 422
    )
    assert 'name it "frames"' in problem(
        firmware.http.post(frames, files={"x": ("1_1.jpg", good.data)}), 422
    )
    unknown = {"visit_id": "v", "cabinet_id": "nope"}
    assert 'no cabinet "nope"' in problem(client.http.post("/v1/visits", json=unknown), 404)
    count = firmware.post_frames(visit_id, CAMERA, pictures)
    assert f"at least {count}" in problem(close(firmware, visit_id, {CAMERA: count - 1}), 422)
    assert f"at least {count}" in problem(close(firmware, visit_id, {}), 422)
    assert 'no camera "side"' in problem(close(firmware, visit_id, {CAMERA: count, "side": 1}), 404)

    firmware.close_visit(visit_id, {CAMERA: count})
    order = firmware.order(visit_id)
    assert (order["status"], basket(order)) == ("settled", {sku: 1})


def test_keys_reach_only_what_is_theirs(cabinet, client, one_take):
    (name, firmware), reader = cabinet, Client(client.url, READ_ONLY_KEY)
    theirs = client.open_visit("shop")

    assert name in problem(post_frame(firmware, theirs, one_take[1][0]), 403)
    problem(close(firmware, theirs, {}), 403)
    problem(firmware.http.get(f"/v1/orders/{theirs}"), 403)
    problem(firmware.http.post("/v1/visits", json={"visit_id": "x", "cabinet_id": "shop"}), 403)
    problem(firmware.http.post("/v1/cabinets/shop/heartbeat"), 403)
    assert reader.order(theirs, wait=0)["cabinet_id"] == "shop"
    assert firmware.call("POST", "cabinets", name, "heartbeat")["may_sell"]

    fresh = Client(client.url, client.call("POST", "cabinets", name, "key")["api_key"])
    problem(firmware.http.post(f"/v1/cabinets/{name}/heartbeat"), 401)
    assert fresh.call("POST", "cabinets", name, "heartbeat")["may_sell"]


@pytest.mark.parametrize("form", ["mp4", "mjpeg"])
def test_a_video_stands_in_for_frames_and_a_cut_off_one_can_be_resent(cabinet, one_take, mp4, form):
    (name, firmware), (sku, pictures) = cabinet, one_take
    video = mp4 if form == "mp4" else b"".join(picture.data for picture in pictures)
    visit_id = firmware.open_visit(name)

    assert "truncated" in problem(post_video(firmware, visit_id, video[: len(video) // 2]), 422)
    for _ in range(2):
        assert post_video(firmware, visit_id, video).json() == {"stored": len(pictures)}
    assert firmware.close_visit(visit_id, {}) == {"missing": {}}

    order = firmware.order(visit_id)
    assert (order["status"], basket(order)) == ("settled", {sku: 1})


def test_a_file_that_is_no_video_is_refused(cabinet):
    name, firmware = cabinet
    for content in (b"", b"not a video " * 99):
        assert "MP4 or MJPEG" in problem(
            post_video(firmware, firmware.open_visit(name), content), 422
        )


def test_a_body_past_the_limit_is_refused(client):
    body = io.BytesIO(b" " * 2_000_000)
    assert "1 MB" in problem(client.http.put("/v1/products/big", content=body), 413)


@pytest.mark.parametrize(
    ("scenario", "code"),
    [("covered", "camera_blinded"), ("frozen", "camera_frozen"), ("dropped", "footage_gap")],
)
def test_a_camera_that_missed_the_take_is_a_review(client, shop, scenario, code):
    order = client.play("shop", {CAMERA: shop.visit(scenario).film.pictures()})
    assert order["status"] == "needs_review"
    assert code in codes(order)


def test_a_frame_that_cannot_be_decoded_counts_as_missing(client, one_take):
    pictures = list(one_take[1])
    data = pictures[36].data
    tables = data.index(b"\xff\xc4")
    pictures[36] = replace(
        pictures[36], data=data[: tables + 5] + b"\xff" * 16 + data[tables + 21 :]
    )
    order = client.play("shop", {CAMERA: pictures})
    assert (order["status"], codes(order)) == ("needs_review", {"frames_missing"})


def test_two_cameras_charge_one_take_once_and_a_silent_one_is_a_review(client, shop, one_take):
    sku, pictures = one_take
    client.put_cabinet("two", shop.packs, {name: {"shelf": shelf_region()} for name in "ab"})
    later = [replace(picture, t_ms=picture.t_ms + 200) for picture in pictures]

    both, one = client.play("two", {"a": pictures, "b": later}), client.play("two", {"a": pictures})

    assert (both["status"], basket(both)) == ("settled", {sku: 1})
    assert (one["status"], codes(one)) == ("needs_review", {"camera_silent"})


def test_shelf_photos_charge_the_difference_and_a_tray_charges_all(client, shop):
    _, bottle, can, box, _ = shop.packs
    client.put_cabinet("photos", shop.packs, {"shelf": {"shelf": WHOLE_FRAME, "mode": "snapshot"}})
    before = shelf_photo(shop, 0, {90: bottle, 240: can, 400: box})
    after = shelf_photo(shop, 1, {90: bottle, 550: can})

    sale = client.play("photos", {"shelf": [before, after]})
    tray = client.play("photos", {"shelf": [before]}, kind="tray")
    half = client.play("photos", {"shelf": [before]})

    assert (sale["status"], basket(sale)) == ("settled", {box: 1})
    assert (tray["status"], basket(tray)) == ("settled", {bottle: 1, can: 1, box: 1})
    assert (half["status"], codes(half)) == ("needs_review", {"frames_missing"})
