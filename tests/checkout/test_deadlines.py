"""Every visit ends as one order, even when the firmware or Redis lets it down."""

import pytest
from helpers import basket, codes, eventually

from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.shared.messaging.streams import connect

IMPATIENT = {"CABINET_LATE_FRAMES_SECONDS": "1", "CABINET_OPEN_VISIT_SECONDS": "4"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("impatient")


@pytest.fixture(scope="module")
def impatient(folder, shop):
    with running_system(folder, IMPATIENT) as system:
        shop.stock(system.client, "shop")
        yield system.client


def settled(client, visit_id):
    return eventually(lambda: (order := client.order(visit_id))["status"] == "settled" and order)


def test_missing_frames_are_a_review_until_they_come(impatient, one_take):
    sku, pictures = one_take
    visit_id = impatient.open_visit("shop")
    impatient.post_frames(visit_id, CAMERA, pictures[:3] + pictures[6:])
    impatient.close_visit(visit_id, {CAMERA: len(pictures)})

    review = impatient.order(visit_id)
    impatient.post_frames(visit_id, CAMERA, pictures[3:6])
    order = settled(impatient, visit_id)

    assert (review["status"], review["revision"], basket(review)) == ("needs_review", 1, {sku: 1})
    assert "resend seq 3-5" in review["reasons"][0]["message"]
    assert (order["revision"], basket(order)) == (2, {sku: 1})


def test_a_visit_never_closed_is_a_review_until_it_is(impatient, one_take):
    sku, pictures = one_take
    empty, filmed = impatient.open_visit("shop"), impatient.open_visit("shop")
    impatient.post_frames(filmed, CAMERA, pictures)

    assert codes(impatient.order(empty)) == {"not_closed", "camera_silent"}
    assert codes(impatient.order(filmed)) == {"not_closed"}
    impatient.close_visit(filmed, {CAMERA: len(pictures)})
    assert basket(settled(impatient, filmed)) == {sku: 1}


def test_emptying_redis_costs_a_review_and_resending_mends_it(impatient, folder, one_take):
    sku, pictures = one_take
    visit_id = impatient.open_visit("shop")
    impatient.post_frames(visit_id, CAMERA, pictures)
    connect((folder / "data/redis/address").read_text()).flushall()

    missing = impatient.close_visit(visit_id, {CAMERA: len(pictures)})["missing"]

    assert missing == {CAMERA: list(range(len(pictures)))}
    assert codes(impatient.order(visit_id)) == {"frames_missing"}
    impatient.post_frames(visit_id, CAMERA, pictures)
    assert basket(settled(impatient, visit_id)) == {sku: 1}


@pytest.mark.long
def test_a_visit_outlives_a_killed_system(tmp_path, shop, one_take):
    sku, pictures = one_take
    with running_system(tmp_path) as first:
        shop.stock(first.client, "shop")
        visit_id = first.client.open_visit("shop")
        first.client.post_frames(visit_id, CAMERA, pictures[:50])
        first.process.kill()
    with running_system(tmp_path, {"CABINET_CLAIM_SECONDS": "1"}) as second:
        second.client.post_frames(visit_id, CAMERA, pictures[50:])
        second.client.close_visit(visit_id, {CAMERA: len(pictures)})
        order = second.client.order(visit_id)
    assert (order["status"], order["revision"], basket(order)) == ("settled", 1, {sku: 1})
    assert second.process.returncode == 0
    assert f'"visit_id": "{visit_id}"' in (tmp_path / "cabinet.log").read_text()
    assert second.key not in (tmp_path / "cabinet.log").read_text()
