"""Drinking and tearing, on generated footage: in a visit, and over REST."""

from base64 import b64decode

import numpy as np
import pytest
from helpers import basket, codes, problem

from cabinet.datasets.simulated import CAMERA
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.simulation.damage import painted, tear
from cabinet.simulation.goods import product_photos
from cabinet.simulation.scripts import INNOCENT, Script, Trip


def handled(shop, act, back=True, number=2):
    """By default with a shopper whom the models read well; the benchmarks have their rates."""
    sku = list(shop.packs)[2]
    script = Script([Trip(takes=(sku,), act=act), *[Trip(brings=(sku,))] * back])
    return sku, shop.visit(script, number).film


def suspects_counted(client):
    lines = client.http.get("/metrics").text.splitlines()
    return sum(float(one.split()[-1]) for one in lines if 'code="suspect_return"' in one)


@pytest.mark.parametrize("act", ["drink", "tear"])
def test_a_spoilt_return_is_a_review_with_evidence_and_no_charge(client, shop, act):
    (sku, film), before = handled(shop, act), suspects_counted(client)

    order = client.play("shop", {CAMERA: film.pictures()})

    assert (order["status"], order["behavior"], basket(order)) == ("needs_review", act, {})
    assert codes(order) == {"suspect_return"}
    assert sku in order["reasons"][0]["message"]
    tracks = client.call("GET", "orders", order["visit_id"], "tracks")["tracks"]
    [returned] = [track for track in tracks if track["handling"]]
    start, end = film.harm_ms
    assert any(start <= t_ms <= end for t_ms in returned["handling"]["key_frames"])
    assert {one["title"].split()[0] for one in returned["maps"]} == {"Key", "Damage"}
    assert suspects_counted(client) > before


@pytest.mark.parametrize("act", INNOCENT)
def test_an_innocent_return_settles(client, shop, act):
    order = client.play("shop", {CAMERA: handled(shop, act)[1].pictures()})
    assert (order["status"], order["behavior"], basket(order)) == ("settled", "no_purchase", {})


def test_a_return_that_the_detector_misses_is_never_charged(client, shop):
    order = client.play("shop", {CAMERA: handled(shop, "read", number=0)[1].pictures()})

    assert order["status"] == "needs_review" or basket(order) == {}


def test_drinking_what_is_then_kept_is_a_purchase(client, shop):
    sku, film = handled(shop, "drink", back=False)
    order = client.play("shop", {CAMERA: film.pictures()})
    assert (order["status"], order["behavior"], basket(order)) == ("settled", "purchase", {sku: 1})


def test_a_clip_is_classified_from_a_video_or_from_frames(client, shop, tmp_path):
    pictures = list(handled(shop, "drink")[1].pictures())
    write_video(tmp_path / "clip.mp4", ((one.t_ms, decode(one.data)) for one in pictures))
    parts = [("frames", (f"{one.seq}_{one.t_ms}.jpg", one.data)) for one in pictures]

    for body in ({"content": (tmp_path / "clip.mp4").read_bytes()}, {"files": parts}):
        answer = client.call("POST", "behavior", **body)
        assert (answer["behavior"], bool(answer["key_frames"])) == ("drink", True)
    assert client.call("POST", "behavior", files=parts[:9])["behavior"] == "no_purchase"
    assert "MP4 or MJPEG" in problem(client.http.post("/v1/behavior", content=b"no" * 99), 422)


def test_damage_is_found_from_enrolled_photos_alone(client, shop):
    sku, pack = list(shop.packs.items())[3]
    intact = decode(product_photos(pack, 6)[-1])
    middle = np.pad(np.ones((140, 90), np.uint8), ((122, 122), (147, 147)))
    torn = painted(intact, *tear(np.random.default_rng(0), intact, middle))

    answers = [client.call("POST", "damage", sku, content=encode_jpeg(x)) for x in (intact, torn)]

    assert [answer["damaged"] for answer in answers] == [False, True]
    assert decode(b64decode(answers[1]["heat_map"])).shape == (192, 128, 3)
    unknown = client.http.post("/v1/damage/nope", content=encode_jpeg(intact))
    assert "no enrolled photos" in problem(unknown, 404)
