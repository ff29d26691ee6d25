"""Data that an earlier release stored opens whole.

The archive holds the data folder of `cabinet up` at commit f452937, Redis's files too. All of it is
generated: two products of two photos each, the cabinet "lobby" and its key, a reviewer, a small
shape set, the order "settled" with trimmed footage, and the order "review" with whole footage.
Beside it, answers.json has what that release answered to a GET of each path. Never make the archive
again with newer code; add another.
"""

import json
import shutil
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from driving import may_decide, press, sees, until
from helpers import basket

from cabinet.client import Client
from cabinet.local.child import running_system
from cabinet.shared.storage.files import photo_file
from cabinet.shared.vision.images import decode, encode_png
from cabinet.shared.web.auth import CONSOLE_HEADER

ARCHIVE = Path(__file__).with_name("stored_by_f452937.tar.xz")
SKUS = "bottle-2", "can-3"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("upgrade")
    shutil.unpack_archive(ARCHIVE, out)
    (out / "data").chmod(0o755)
    return out


@pytest.fixture(scope="module")
def before(folder):
    return json.loads((folder / "answers.json").read_bytes())


@pytest.fixture(scope="module")
def upgraded(folder):
    # The footage grows older each day, and retention would erase it.
    with running_system(folder, {"CABINET_EVIDENCE_DAYS": "36500"}) as system:
        yield system.client


@pytest.fixture(scope="module", autouse=True)
def after(upgraded, before):
    """Today's answers, read before any test changes an order."""
    return {path: upgraded.call("GET", *path.split("/")) for path in before}


def without_additions(new, old):
    """Drops the fields that `old` lacks: a release may add one, but not change or remove one."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: without_additions(new[name], old[name]) for name in new if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old, strict=True))
    return new


def fetch(client, path):
    return client.http.get(f"/v1/{path}").raise_for_status().content


def test_orders_history_evidence_tracks_and_catalogue_read_as_they_did(before, after):
    for path, answer in before.items():
        assert without_additions(after[path], answer) == answer, path


@pytest.mark.parametrize(("visit", "footage"), [("settled", "trimmed"), ("review", "whole")])
def test_every_kept_frame_and_crop_is_served(upgraded, after, visit, footage):
    evidence = after[f"orders/{visit}/evidence"]
    assert evidence["footage"] == footage
    assert evidence["frames"]["top"] and evidence["tracks"]
    for seq, _ in evidence["frames"]["top"]:
        assert decode(fetch(upgraded, f"orders/{visit}/frames/top/{seq}")).shape == (216, 384, 3)
    for track in range(len(evidence["tracks"])):
        assert decode(fetch(upgraded, f"orders/{visit}/crops/{track}")).any()
    assert b"ftyp" in fetch(upgraded, f"orders/{visit}/clips/top")[:16]


@pytest.mark.parametrize("sku", SKUS)
def test_an_enrolled_photo_is_served_and_recognised(upgraded, folder, after, sku):
    photo_id = after[f"gallery/{sku}"]["photos"][0]["id"]
    assert decode(fetch(upgraded, f"gallery/{sku}/{photo_id}")).any()
    photo = (folder / "data/files" / photo_file(photo_id)).read_bytes()
    assert upgraded.call("POST", "recognize", content=photo)["candidates"][0]["sku"] == sku


def test_the_shape_set_classifies(upgraded):
    disc = cv2.circle(np.zeros((128, 128), np.uint8), (64, 64), 41, 255, -1)
    assert upgraded.call("POST", "shapes", "parts", content=encode_png(disc))["class"] == "disc"


def test_the_cabinets_key_still_lets_it_in(upgraded, folder):
    firmware = Client(upgraded.url, (folder / "cabinet.key").read_text())
    assert basket(firmware.order("settled")) == {"can-3": 1}


def test_old_orders_are_found_by_their_reason_and_kind(upgraded, before):
    filters = {"reason": before["orders/review"]["reasons"][0]["code"], "kind": "sale"}
    found = upgraded.call("GET", "orders", params=filters)["orders"]
    assert [order["visit_id"] for order in found] == ["review"]


def test_the_data_folder_is_closed_to_others(upgraded, folder):
    assert (folder / "data").stat().st_mode & 0o077 == 0


def test_an_order_from_before_reaches_opens_in_the_console(upgraded, blank_page):
    login = {"name": "ada", "password": "a password for tests"}
    blank_page.request.post(f"{upgraded.url}/v1/login", data=login)
    blank_page.goto(f"{upgraded.url}/#/orders/settled")
    may_decide(blank_page)
    sees(blank_page, "1.90 EUR")
    press(blank_page, "+", "c")
    until(blank_page, lambda: basket(upgraded.order("settled")) == {"can-3": 2})


def test_the_reviewer_signs_in_and_resolves_the_review(upgraded):
    with httpx.Client(base_url=upgraded.url, headers={CONSOLE_HEADER: "1"}) as browser:
        login = {"name": "ada", "password": "a password for tests"}
        browser.post("/v1/login", json=login).raise_for_status()
        resolution = {"revision": 1, "items": {"can-3": 2}}
        answer = browser.post("/v1/orders/review/resolution", json=resolution)
    order = answer.raise_for_status().json()
    assert (order["status"], basket(order), order["total"]) == ("settled", {"can-3": 2}, "3.80")
    changes = upgraded.call("GET", "orders", "review", "history")["changes"]
    assert [change["author"] for change in changes] == [None, "ada"]
    assert upgraded.call("GET", "reviews")["orders"] == []
