"""Review, stock, webhooks, the feed, search, exports and logins."""

import csv
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import av
import httpx
import pytest
from helpers import basket, eventually, problem

from benchmarks.receiver import receiving
from cabinet.datasets.simulated import CAMERA
from cabinet.services.checkout.catalogue import health
from cabinet.shared.settings import Settings
from cabinet.shared.storage.tables import CabinetRow

PASSWORD = "a long password"


def review(cabinet, **details):
    """An order that needs a person, because its camera sent nothing."""
    name, firmware = cabinet
    order = firmware.play(name, {}, **details)
    assert order["status"] == "needs_review"
    return order["visit_id"]


def resolve(client, visit_id, revision=1, **resolution):
    return client.http.post(
        f"/v1/orders/{visit_id}/resolution", json={"revision": revision, **resolution}
    )


def slot(client, name, sku):
    return next(
        one for one in client.call("GET", "cabinets", name, "stock")["stock"] if one["sku"] == sku
    )


def signed_in(client, name, role):
    client.call("PUT", "users", name, json={"role": role, "password": PASSWORD})
    browser = httpx.Client(base_url=client.url, headers={"X-Cabinet-Console": "1"})
    browser.post("/v1/login", json={"name": name.title(), "password": PASSWORD}).raise_for_status()
    return browser


def test_of_many_reviewers_at_once_one_decides(client, cabinet):
    visit_id = review(cabinet)
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: resolve(client, visit_id, items={"can-3": n}), range(1, 9))
        )

    [winner] = [answer.json() for answer in answers if answer.status_code == 200]
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7
    assert (
        resolve(client, visit_id, items=basket(winner)).json() == client.order(visit_id) == winner
    )
    assert slot(client, cabinet[0], "can-3")["quantity"] == -basket(winner)["can-3"]


def test_late_footage_does_not_undo_a_persons_decision(client, cabinet, one_take):
    (_, firmware), (_, pictures) = cabinet, one_take
    visit_id = review(cabinet)
    voided = resolve(client, visit_id, void=True, note="Door test").json()
    video = b"".join(picture.data for picture in pictures)
    firmware.call("POST", "visits", visit_id, "video", params={"camera": CAMERA}, content=video)

    eventually(lambda: client.call("GET", "orders", visit_id, "tracks")["tracks"])

    assert client.order(visit_id) == voided
    assert (voided["status"], voided["voided"], voided["total"]) == ("settled", True, "0.00")
    history = client.call("GET", "orders", visit_id, "history")["changes"]
    assert [(one["author"], one["note"]) for one in history] == [
        (None, None),
        ("operator key", "Door test"),
    ]


def test_stock_follows_orders_until_someone_counts(client, cabinet):
    name, _ = cabinet
    change = f"/v1/cabinets/{name}/stock/can-3"
    client.http.patch(change, json={"quantity": 5, "target": 12})
    sale, restock = review(cabinet), review(cabinet, kind="restock")
    resolve(client, sale, items={"can-3": 3})
    assert resolve(client, restock, put_in={"can-3": 6}).json()["total"] == "0.00"
    resolve(client, sale, 2, items={"can-3": 1})
    assert [slot(client, name, "can-3")[key] for key in ("quantity", "refill")] == [10, 2]

    client.http.patch(change, json={"quantity": 7})
    resolve(client, sale, 3, items={"can-3": 4})

    assert slot(client, name, "can-3")["quantity"] == 7
    assert (
        next(one for one in client.call("GET", "cabinets")["cabinets"] if one["id"] == name)[
            "refill"
        ]
        == 5
    )


def test_a_count_in_mid_restock_and_negative_stock_both_end_right(client, cabinet):
    name, firmware = cabinet
    resolve(client, review(cabinet), items={"box-4": 2})
    visit_id = firmware.open_visit(name, kind="restock")
    client.call("PATCH", "cabinets", name, "stock", "can-3", json={"quantity": 6})
    firmware.close_visit(visit_id, {CAMERA: 0})
    firmware.order(visit_id)

    resolve(client, visit_id, put_in={"can-3": 2, "box-4": 10})

    assert [slot(client, name, sku)["quantity"] for sku in ("can-3", "box-4")] == [8, 10]


def test_mistakes_are_named_in_plain_words(client):
    assert "statsu" in problem(client.http.get("/v1/exports/orders.csv?statsu=settled"), 422)
    assert "timezone" in problem(client.http.get("/v1/exports/orders.csv?timezone=Mars"), 422)
    assert "must start with a letter" in problem(client.http.get("/v1/cabinets/Lobby 1"), 422)
    assert problem(client.http.get("/v1/cabinets/nope"), 404) == 'there is no cabinet "nope"'


def test_a_cabinets_own_price_applies_from_the_next_visit(client, cabinet, shop):
    before = review(cabinet)
    client.call("PATCH", "cabinets", cabinet[0], "stock", "can-3", json={"price": "9.9"})
    after = review(cabinet)
    totals = [resolve(client, one, items={"can-3": 1}).json()["total"] for one in (before, after)]
    assert totals == [str(shop.prices["can-3"]), "9.90"]
    assert 'no product "ghost"' in problem(resolve(client, after, 2, items={"ghost": 1}), 422)


def test_a_range_is_copied_to_all_of_the_cabinets_or_none(client, cabinet):
    client.put_cabinet("copied", [], {"side": {"shelf": [[0, 0], [1, 0], [1, 1]]}})
    url = f"/v1/cabinets/{cabinet[0]}/copy"
    problem(client.http.post(url, json={"to": ["copied", "nowhere"], "skus": True}), 404)
    assert client.call("GET", "cabinets", "copied")["skus"] == []
    client.http.post(url, json={"to": ["copied"], "skus": True})
    copied = client.call("GET", "cabinets", "copied")
    assert (len(copied["skus"]), list(copied["cameras"])) == (5, ["side"])


def test_the_queue_puts_the_soonest_hold_first_and_leaves_out_tests(client, cabinet):
    holds = [
        {},
        {"capture_by": "2029-01-02T00:00:00Z"},
        {"capture_by": "2029-01-02T01:00:00+02:00"},
        {"test": True},
    ]
    none, later, sooner, _ = ids = [review(cabinet, **hold) for hold in holds]
    queue = [
        order["visit_id"]
        for order in client.call("GET", "reviews", params={"limit": 500})["orders"]
    ]
    assert [one for one in queue if one in ids] == [sooner, later, none]


def test_a_webhook_is_retried_under_one_id_and_can_be_resent(client, cabinet):
    with receiving() as receiver:
        receiver.failing = True
        secret = client.call("PUT", "webhooks", "pay", json={"url": receiver.url})["secret"]
        visit_id = review(cabinet)

        def ids():
            return [one["id"] for one in receiver.events() if one["data"]["visit_id"] == visit_id]

        def delivery():
            listed = client.call("GET", "webhooks", "pay", "deliveries")["deliveries"]
            return next(one for one in listed if one["visit_id"] == visit_id)

        eventually(lambda: delivery()["error"] == "HTTP 500")
        receiver.failing = False
        eventually(lambda: delivery()["status"] == "delivered")
        calls = len(ids())
        client.call("POST", "webhooks", "pay", "resend", json={"change": delivery()["change"]})
        eventually(lambda: len(ids()) > calls)
        client.call("DELETE", "webhooks", "pay")

    assert len(set(ids())) == 1
    assert client.order(visit_id) in [event["data"] for event in receiver.verified(secret)]


def test_the_feed_gives_every_revision_once_in_order(client, cabinet):
    visit_id = review(cabinet)
    resolve(client, visit_id)
    resolve(client, visit_id, 2, void=True)
    changes, cursor = [], 0
    while (page := client.call("GET", "changes", params={"after": cursor, "limit": 2}))["changes"]:
        changes, cursor = changes + page["changes"], page["cursor"]
    assert [one["number"] for one in changes] == list(range(1, len(changes) + 1))
    ours = [one["type"] for one in changes if one["order"]["visit_id"] == visit_id]
    assert ours == ["order.needs_review", "order.settled", "order.corrected"]


def test_orders_are_found_paged_and_exported_as_text(client, cabinet):
    name, references = cabinet[0], ["=1+1", "007", 'a "b", c']
    ids = [review(cabinet, reference=reference) for reference in references]
    resolve(client, ids[0], items={"bag-5": 2})

    def found(**filters):
        return [
            order["visit_id"] for order in client.call("GET", "orders", params=filters)["orders"]
        ]

    assert found(q=name) == found(cabinet_id=name) == ids[::-1]
    assert found(q=ids[1][:8]) == found(q="007", cabinet_id=name) == [ids[1]]
    assert found(q="bag-5", cabinet_id=name) == found(status="settled", cabinet_id=name) == [ids[0]]
    assert found(q="%") == found(cabinet_id=name, until="2020-01-01T00:00:00Z") == []
    first = client.call("GET", "orders", params={"cabinet_id": name, "limit": 2})
    assert found(cabinet_id=name, cursor=first["next"]) == [ids[0]]
    export = client.http.get("/v1/exports/orders.csv", params={"cabinet_id": name})
    rows = list(csv.DictReader(io.StringIO(export.content.decode("utf-8-sig"))))
    assert [row["reference"] for row in rows] == ['a "b", c', "'007", "'=1+1"]
    assert (rows[2]["items"], rows[2]["total"]) == ("2 x bag-5", "5.20")


def test_a_reviewed_visit_plays_exports_and_can_be_erased(client, cabinet, one_take):
    (name, firmware), (_, pictures) = cabinet, one_take
    visit_id = firmware.play(name, {CAMERA: pictures}, authorized_amount="0.01")["visit_id"]
    resolve(client, visit_id, items={"bag-5": 1})
    frame = f"/v1/orders/{visit_id}/frames/{CAMERA}/7"

    assert client.http.get(frame).content == pictures[7].data
    problem(firmware.http.get(frame), 403)
    with av.open(
        io.BytesIO(client.http.get(f"/v1/orders/{visit_id}/clips/{CAMERA}").content)
    ) as clip:
        assert clip.streams.video[0].frames == len(pictures)
    archive = zipfile.ZipFile(
        io.BytesIO(client.http.get("/v1/exports/reviewed.zip?limit=1").content)
    )
    assert json.loads(archive.read(f"visits/{visit_id}/visit.json"))["basket"] == {"bag-5": 1}
    assert archive.read(f"visits/{visit_id}/{CAMERA}/7_280.jpg") == pictures[7].data
    assert f"crops/bag-5/{visit_id}-0.jpg" in archive.namelist()

    client.call("DELETE", "orders", visit_id, "evidence")
    firmware.post_frames(visit_id, CAMERA, pictures[:10])
    problem(client.http.get(frame), 404)
    assert client.call("GET", "orders", visit_id, "evidence")["footage"] == "erased"


def test_a_reviewer_decides_orders_under_their_name_and_nothing_else(client, cabinet):
    browser, visit_id = signed_in(client, "night-shift", "reviewer"), review(cabinet)
    url, body = f"/v1/orders/{visit_id}/resolution", {"revision": 1}

    assert "X-Cabinet-Console" in problem(
        httpx.post(client.url + url, json=body, cookies=browser.cookies), 403
    )
    assert browser.post(url, json=body).status_code == 200
    assert (
        client.call("GET", "orders", visit_id, "history")["changes"][-1]["author"] == "night-shift"
    )
    problem(browser.get("/v1/webhooks"), 403)
    problem(browser.put("/v1/users/night-shift", json={"role": "admin"}), 403)
    client.call(
        "PUT", "users", "night-shift", json={"role": "reviewer", "password": PASSWORD + "!"}
    )
    problem(browser.get("/v1/login"), 401)


@pytest.mark.parametrize("name", ["guessed", "nobody"])
def test_wrong_passwords_are_refused_then_slowed(client, name):
    signed_in(client, "guessed", "admin")
    tries = [
        httpx.post(f"{client.url}/v1/login", json={"name": name, "password": "no"})
        for _ in range(6)
    ]
    assert [one.status_code for one in tries] == [401] * 5 + [429 if name == "guessed" else 401]


def test_a_dead_camera_stops_sales_and_a_cabinet_reads_its_own_prices(client, cabinet, shop):
    name, firmware = cabinet

    def beat(**health):
        return firmware.call("POST", "cabinets", name, "heartbeat", json=health or None)["reasons"]

    assert beat(cameras={"top": "dead"}, door="shut") == beat() == ['camera "top" is dead']
    assert f'cabinet_fault{{cabinet="{name}",fault="camera"}} 1' in client.http.get("/metrics").text
    assert beat(cameras={"top": "ok"}, temperature_c=20) == []
    sku = next(iter(shop.packs))
    client.call("PATCH", "cabinets", name, "stock", sku, json={"price": "9.00", "target": 10})
    assert firmware.call("GET", "cabinets", name, "range")["products"][sku]["price"] == "9.00"
    assert f'cabinet_low_stock{{cabinet="{name}"}} 1' in client.http.get("/metrics").text
    problem(firmware.http.get("/v1/cabinets/shop/range"), 403)


def test_too_warm_for_too_long_holds_until_the_goods_are_checked():
    row, settings = CabinetRow(config={"cameras": {}}, state="active"), Settings()

    def after(minutes, degrees):
        if since := (row.health or {}).get("warm_since"):
            row.health["warm_since"] = since - 60 * minutes
        health.record(row, health.Heartbeat(temperature_c=degrees), settings)
        return health.faults_of(row).get("warm")

    assert not any([after(0, 15), after(20, 4), after(20, 12), after(20, 12)])
    assert "up to 12 °C" in after(20, 11)
    assert after(60, 4)
    health.goods_checked(row)
    row.warmest_c = 25
    assert not any([after(0, 20), after(60, 20)])
