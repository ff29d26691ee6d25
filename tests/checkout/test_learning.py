"""Candidates: made from reviews, promoted to some cabinets, rolled back, and erased from."""

import json
import re

import pytest
from helpers import basket, command, data_folder, problem

from cabinet.client import RefusedError
from cabinet.datasets.simulated import CAMERA
from cabinet.learning.bundle import Bundle
from cabinet.local.child import running_system
from cabinet.services.checkout.card import served_odds
from cabinet.services.detection.inference.detector import SHIPPED_MODEL
from cabinet.services.detection.reaches import finder
from cabinet.shared.settings import Settings
from cabinet.shared.storage.candidates import Candidate, Tally
from cabinet.simulation.visits import shelf_region

TALLY = Tally(visits=9, exact=9, settled=8, wrong=0)


def handmade(name, views=(), wrong=0, **odds):
    card = Candidate(
        reader=json.loads((finder.SHIPPED_MODEL / "card.json").read_bytes())["reader"],
        odds=served_odds(Settings()).model_dump() | odds,
        replay=TALLY.model_copy(update={"wrong": wrong}),
        compared_with={"": TALLY},
    )
    return Bundle(name, card, SHIPPED_MODEL, views)


def photo_files(system):
    return set((data_folder(system) / "files/gallery").rglob("*.jpg"))


def test_a_candidate_decides_only_where_it_is_promoted_and_until_it_is_rolled_back(
    system, cabinet, one_take
):
    client, (name, firmware), footage = system.client, cabinet, {CAMERA: one_take[1]}
    handmade("timid", missed=0.5).upload(client)
    handmade("later").upload(client)

    assert f"timid serves {name}" in command("promote", "timid", name, system=system).stdout
    tried, elsewhere = firmware.play(name, footage), client.play("shop", footage)
    for verb in ("promotion", "rollback"):
        client.call("POST", "candidates", "later", verb, json={"cabinets": [name]})
    assert f"timid serves {name}" in command("candidates", system=system).stdout
    assert "timid serves no cabinet" in command("rollback", "timid", system=system).stdout

    assert (tried["status"], tried["models"]["candidate"]) == ("needs_review", "timid")
    for order in (elsewhere, firmware.play(name, footage)):
        assert (order["status"], "candidate" in order["models"]) == ("settled", False)
    assert firmware.http.post("/v1/candidates/timid/promotion", json={}).status_code == 403


def test_a_worse_or_changed_candidate_is_refused(client):
    with pytest.raises(RefusedError, match="settled more visits wrongly"):
        handmade("rash", wrong=1).upload(client)
    assert "no candidate" in problem(
        client.http.post("/v1/candidates/rash/promotion", json={}), 404
    )
    for _ in range(2):
        handmade("kept").upload(client)
    with pytest.raises(RefusedError, match="choose another name"):
        handmade("kept", missed=0.1).upload(client)


def test_erasing_a_visit_takes_its_crops_out_of_every_gallery(system, one_take, tmp_path):
    client, (sku, pictures) = system.client, one_take
    before, listed = photo_files(system), client.call("GET", "gallery", sku)["photos"]
    visit_id = client.play("shop", {CAMERA: pictures})["visit_id"]
    crop = client.http.get(f"/v1/orders/{visit_id}/crops/0").content
    (view := tmp_path / sku / f"{visit_id}-0.jpg").parent.mkdir()
    view.write_bytes(crop)
    handmade("viewing", [view]).upload(client, to_source=True)
    assert client.call("GET", "gallery", sku)["photos"] == listed
    teach = {"params": {"visit_id": visit_id}, "files": [("photos", ("crop.jpg", crop))]}
    client.call("POST", "gallery", sku, **teach)
    assert len(photo_files(system) - before) == 2

    client.call("DELETE", "orders", visit_id, "evidence")

    assert "erased" in problem(client.http.post(f"/v1/gallery/{sku}", **teach), 409)
    assert (photo_files(system), client.call("GET", "gallery", sku)["photos"]) == (before, listed)


@pytest.mark.long
def test_from_shadow_visits_through_import_review_and_learning_to_a_rollback(tmp_path, shop):
    visits = [shop.visit(name, n) for n, name in enumerate(["one", "several"] * 4 + ["one"])]
    cameras = {CAMERA: {"shelf": shelf_region()}}
    with running_system(tmp_path) as system:
        client = system.client
        shop.stock(client, "first")
        client.put_cabinet("second", shop.packs, cameras)
        client.call("PATCH", "cabinets", "first", json={"shadow": True})
        assert "it takes 4" in command("learn", system=system).stderr
        rows = ["visit,sku,quantity"]
        for visit in visits[:-1]:
            order = client.play("first", {CAMERA: visit.film.pictures()})
            rows += [f"{order['visit_id']},{sku},{units}" for sku, units in visit.basket.items()]
            if order["status"] == "needs_review":
                answer = {"revision": order["revision"], "items": visit.basket}
                client.call("POST", "orders", order["visit_id"], "resolution", json=answer)
        (tmp_path / "baskets.csv").write_text("\n".join(rows))
        assert "agree" in command("compare", tmp_path / "baskets.csv", system=system).stdout

        learnt = command("learn", "--steps=20", system=system)

        assert re.search(r"base models +2 ", learnt.stdout), learnt.stderr
        [name] = re.findall(r"cabinet promote (\S+)", learnt.stdout)
        command("promote", name, "first", system=system)
        footage = {CAMERA: list(visits[-1].film.pictures())}
        first, second = (client.play(one, footage) for one in ("first", "second"))
        again = command("learn", "--steps=2", system=system)
        command("rollback", name, system=system)
        after = client.play("first", footage)
    assert [one["models"].get("candidate") for one in (first, second, after)] == [name, None, None]
    assert (basket(first), first["confidence"] != after["confidence"]) == (visits[-1].basket, True)
    assert re.search(rf"{name} +2 ", again.stdout), again.stderr
