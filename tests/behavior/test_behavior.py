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

SHOPPERS = range(5)


def handled(shop, act, number, back=True):
    sku = list(shop.packs)[1 + number % 4]
    script = Script([Trip(takes=(sku,), act=act), *[Trip(brings=(sku,))] * back])
    return sku, shop.visit(script, number).film


def suspects_counted(client):
    lines = client.http.get("/metrics").text.splitlines()
    return sum(float(one.split()[-1]) for one in lines if 'code="suspect_return"' in one)


@pytest.mark.parametrize("act", [pytest.param("drink", marks=pytest.mark.long), "tear"])
def test_most_spoilt_returns_are_reviews_with_evidence_and_no_charge(client, shop, act):
    flagged = 0
    for sku, film in (handled(shop, act, number) for number in SHOPPERS):
        before = suspects_counted(client)

        order = client.play("shop", {CAMERA: film.pictures()})

        assert order["status"] == "needs_review" or basket(order) == {}
        if order["behavior"] == act:
            reason = next(one for one in order["reasons"] if one["code"] == "suspect_return")
            tracks = client.call("GET", "orders", order["visit_id"], "tracks")["tracks"]
            [returned] = [track for track in tracks if track["handling"]]
            start, end = film.harm_ms
            assert sku in reason["message"]
            assert "Key" in {one["title"].split()[0] for one in returned["maps"]}
            assert suspects_counted(client) > before
            confirmed = {"revision": order["revision"], "items": {sku: 1}}
            resolved = client.call(
                "POST", "orders", order["visit_id"], "resolution", json=confirmed
            )
            assert resolved["behavior"] == act
            flagged += any(start <= t_ms <= end for t_ms in returned["handling"]["key_frames"])
    assert flagged >= 3


@pytest.mark.long
def test_most_innocent_returns_settle_and_none_is_charged(client, shop):
    films = [handled(shop, act, number)[1] for number, act in enumerate(INNOCENT * 2)]
    orders = [client.play("shop", {CAMERA: film.pictures()}) for film in films]
    settled = [order for order in orders if order["status"] == "settled"]
    assert {(order["behavior"], order["total"]) for order in settled} == {("no_purchase", "0.00")}
    assert len(settled) >= 6


def test_drinking_what_is_then_kept_is_a_purchase(client, shop):
    for sku, film in (handled(shop, "drink", number, back=False) for number in SHOPPERS[:3]):
        order = client.play("shop", {CAMERA: film.pictures()})
        assert (order["behavior"], basket(order)) == ("purchase", {sku: 1})
        assert "suspect_return" not in codes(order)


@pytest.mark.long
def test_clips_are_classified_from_a_video_or_from_frames(client, shop, tmp_path):
    right = 0
    for number in SHOPPERS[:4]:
        pictures = list(handled(shop, "drink", number)[1].pictures())
        parts = [("frames", (f"{one.seq}_{one.t_ms}.jpg", one.data)) for one in pictures]
        write_video(tmp_path / "clip.mp4", ((one.t_ms, decode(one.data)) for one in pictures))
        body = {"files": parts} if number % 2 else {"content": (tmp_path / "clip.mp4").read_bytes()}
        answer = client.call("POST", "behavior", **body)
        right += answer["behavior"] == "drink" and bool(answer["key_frames"])
    assert right >= 3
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
