"""Products, cabinets, enrolment and the model routes."""

import io

import numpy as np
import PIL.Image
import pytest
from faster_coco_eval.core import mask as coco_mask
from helpers import problem

from cabinet.shared.vision.images import encode_jpeg
from cabinet.simulation.goods import product_photos
from cabinet.simulation.packs import Pack
from cabinet.simulation.sprites import Canvas, centre, pose
from cabinet.simulation.visits import shelf_region

COLA = {"name": "Cola", "price": "1.5", "currency": "eur"}
CAMERAS = {"top": {"shelf": shelf_region()}}


def test_what_was_put_can_be_read_and_put_back(client):
    sku = "007 Über?#%"
    client.call("PUT", "products", sku, json=COLA)
    product = client.call("GET", "products", sku)
    assert product == {"sku": sku, "name": "Cola", "price": "1.50", "currency": "EUR"}
    assert client.call("PUT", "products", sku, json=product) == product

    assert client.put_cabinet("round-trip", [sku], CAMERAS)["api_key"]
    cabinet = client.call("GET", "cabinets", "round-trip")
    assert (cabinet["skus"], "api_key" in cabinet) == ([sku], False)
    assert client.call("PUT", "cabinets", "round-trip", json=cabinet) == cabinet


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"price": "1.505"}, "more decimals than EUR"),
        ({"price": "-1"}, "price"),
        ({"price": "1,50"}, "price"),
        ({"price": "NaN"}, "price"),
        ({"currency": "EURO"}, "ISO 4217"),
        ({"prize": "1"}, "prize"),
        ({"name": "a\x00"}, "control characters"),
    ],
)
def test_a_bad_product_is_refused(client, change, cause):
    assert cause in problem(client.http.put("/v1/products/bad", json=COLA | change), 422)
    problem(client.http.get("/v1/products/bad"), 404)


@pytest.mark.parametrize(
    ("shelf", "cause"),
    [
        ([[0, 0], [640, 0], [640, 360]], "not pixels"),
        ([[0, 0], [1, 1], [1, 0], [0, 1]], "in order"),
        ([[0, 0], [1, 1]], "at least 3"),
    ],
)
def test_a_bad_region_is_refused(client, shelf, cause):
    body = {"skus": [], "cameras": {"top": {"shelf": shelf}}}
    assert cause in problem(client.http.put("/v1/cabinets/bad", json=body), 422)


def test_a_cabinet_with_nothing_to_sell_is_told_so(client):
    client.put_cabinet("bare", ["ghost"], CAMERAS)
    answer = client.call("POST", "cabinets", "bare", "heartbeat")
    assert (answer["may_sell"], len(answer["reasons"]), len(answer["warnings"])) == (False, 1, 2)


def test_a_product_is_recognised_from_its_enrolment_to_its_removal(client):
    *photos, shown = product_photos(Pack(77, "box"), 4)
    named = [("photo.jpg", photo) for photo in photos]

    def recognised():
        return client.call("POST", "recognize", content=shown)

    assert recognised()["sku"] is None
    client.enrol("late", named)
    assert len(client.enrol("late", named)["photos"]) == 3
    answer = recognised()
    assert answer["sku"] == answer["candidates"][0]["sku"] == "late"
    assert answer["confidence"] > 0.9
    assert '"late"' in client.enrol("twin", named)["warnings"][0]
    assert recognised()["confidence"] < 0.6
    for sku in ("late", "twin"):
        client.call("DELETE", "gallery", sku)
    assert recognised()["sku"] is None


def test_one_unusable_photo_enrols_none(client):
    good = product_photos(Pack(78, "can"), 1)[0]
    blank = encode_jpeg(np.full((99, 99, 3), 200, np.uint8))
    for bad, cause in ((good[:2000], "is truncated"), (blank, "is blank")):
        files = [("photos", ("good.jpg", good)), ("photos", ("bad.jpg", bad))]
        assert f'"bad.jpg" {cause}' in problem(
            client.http.post("/v1/gallery/half", files=files), 422
        )
    assert client.call("GET", "gallery", "half")["photos"] == []


@pytest.mark.parametrize("sideways", [False, True])
def test_detections_are_in_the_pixels_of_the_upright_picture(client, shop, sideways):
    canvas = Canvas(np.full((900, 1600, 3), 150, np.uint8))
    sprite = shop.packs["can-3"].render(np.random.default_rng(0))
    canvas.paste(sprite, pose(centre(sprite), (1200, 400), 1.6), "product")
    picture, exif, file = (
        PIL.Image.fromarray(canvas.image[..., ::-1]),
        PIL.Image.Exif(),
        io.BytesIO(),
    )
    exif[0x0112] = 6 if sideways else 1
    picture.rotate(90 * sideways, expand=True).save(file, "JPEG", exif=exif)

    best = client.call("POST", "detect", files={"image": file.getvalue()})["detections"][0]

    truth, mask = canvas.mask(0), coco_mask.decode(best["mask"])
    rows, columns = np.nonzero(truth)
    assert best["label"] == "product"
    assert (truth & mask).sum() / (truth | mask).sum() > 0.8
    assert best["box"] == pytest.approx(
        [columns.min(), rows.min(), columns.max(), rows.max()], abs=40
    )
