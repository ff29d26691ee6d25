"""A whole range from a price sheet and named pictures."""

import base64
import shutil

import numpy as np
import pytest
from helpers import command

from cabinet.datasets.simulated import Shop
from cabinet.services.recognition.naming import SkuIndex
from cabinet.shared.errors import InputError
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.simulation.goods import product_photos

INDEX = SkuIndex(["cola", "cola-zero", "0042", "Crème", "1"])


@pytest.mark.parametrize(
    ("file", "sku"),
    [
        ("shots/COLA.JPG", "cola"),
        ("cola_2.png", "cola"),
        ("cola-zero-front (1).heic", "cola-zero"),
        ("cola\\old\\IMG_1234.jpg", "cola"),
        ("cola/1.jpg", "cola"),
        ("42.jpg", "0042"),
        ("Cre\u0300me.webp", "Crème"),
    ],
)
def test_a_file_is_matched_by_its_name_or_its_folders(file, sku):
    assert INDEX.match(file) == sku


@pytest.mark.parametrize("file", ["cola-cherry.jpg", "cola-500.jpg", "cola/cola-zero.jpg"])
def test_a_name_that_may_be_another_products_matches_none(file):
    with pytest.raises(InputError):
        INDEX.match(file)


@pytest.fixture
def shots(tmp_path, client):
    first, second = (product_photos(pack, 3) for pack in Shop(2, seed=8).packs.values())
    (folder := tmp_path / "shots" / "new-2").mkdir(parents=True)
    (folder.parent / "new-1.jpg").write_bytes(first[0])
    write_video(folder / "turning.mp4", ((200 * n, decode(x)) for n, x in enumerate(second)))
    (folder.parent / "notes.txt").write_text("no picture")
    (tmp_path / "prices.csv").write_text(
        "sku,name,price\nnew-1,One,€1\nnew-2,Two,€2\nnew-3,Three,€3"
    )
    yield folder.parent, first
    for sku in ("new-1", "new-2"):
        client.call("DELETE", "gallery", sku)


def photos(client, sku):
    return [photo["id"] for photo in client.call("GET", "gallery", sku)["photos"]]


def test_onboarding_again_changes_only_what_changed(system, client, cabinet, shots):
    (folder, first), sheet = shots, shots[0].with_name("prices.csv")

    result = command("onboard", sheet, folder, f"--cabinet={cabinet[0]}", system=system)

    assert "left out: notes.txt" in result.stderr
    assert "new-3: It has no photos" in result.stdout
    assert client.call("GET", "cabinets", cabinet[0])["skus"][-3:] == ["new-1", "new-2", "new-3"]
    assert client.call("POST", "recognize", content=first[1])["sku"] == "new-1"
    one, two = photos(client, "new-1"), photos(client, "new-2")
    assert (len(one), len(two) >= 3) == (1, True)

    (folder / "new-1.jpg").write_bytes(first[2])
    archive = shutil.make_archive(folder, "zip", folder)
    again = command("onboard", sheet, archive, system=system)

    assert "Enrolled 1 photos; 1 files were enrolled already" in again.stdout
    assert photos(client, "new-2") == two
    [replaced] = photos(client, "new-1")
    assert replaced != one[0]


def test_enroll_does_not_merge_the_folders_of_several_products(system, shots):
    assert "cabinet onboard" in command("enroll", "new-1", shots[0], system=system).stderr
    assert photos(system.client, "new-1") == []


def test_the_readiness_report_names_a_twin(client, cabinet, shop):
    client.enrol("twin", [("a.jpg", one) for one in product_photos(shop.packs["can-3"])])
    config = client.call("GET", "cabinets", cabinet[0])
    client.put_cabinet(cabinet[0], [*config["skus"], "twin"], config["cameras"])
    report = client.call("GET", "gallery", params={"cabinet_id": cabinet[0]})["gallery"]
    client.call("DELETE", "gallery", "twin")

    assert {x["sku"]: x["confused_with"][0] for x in report if not x["ready"]} == {
        "can-3": "twin",
        "twin": "can-3",
    }


def test_a_blank_picture_is_no_product(client):
    white = encode_jpeg(np.full((360, 640, 3), 255, np.uint8))
    assert client.call("POST", "recognize", content=white)["sku"] is None


def test_the_restored_picture_is_returned_on_request(client, shop):
    photo = product_photos(shop.packs["can-3"])[0]
    assert client.call("POST", "recognize", content=photo)["restored"] is None
    answer = client.call("POST", "recognize", content=photo, params={"restored": True})
    assert decode(base64.b64decode(answer["restored"])).shape == (192, 128, 3)
