"""The manual's payment receiver, prices that are late or absurd, and webhooks that hang."""

import asyncio
import re
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import httpx
import pytest
from helpers import data_folder, eventually, problem

from benchmarks.receiver import receiving
from cabinet.services.checkout.webhooks import sender
from cabinet.services.checkout.webhooks.sender import AT_ONCE
from cabinet.shared.storage.tables import ChangeRow, WebhookRow
from cabinet.simulation.visits import shelf_region

MANUAL = Path(__file__).parents[2] / "docs/orders.md"


class Terminal:
    """Captures a hold once, up to its amount, unless it has expired."""

    def __init__(self, hold, expired):
        self.hold, self.expired, self.paid, self.keys = hold and Decimal(hold), expired, 0, set()

    def capture(self, payment, amount):
        assert self.hold is not None, "there is no hold, or it was captured before"
        assert amount <= self.hold
        self.hold, self.paid = None, 0 if self.expired else amount
        return self.paid

    def charge(self, payment, amount, key):
        assert key not in self.keys
        self.keys.add(key)
        self.paid += amount

    def refund(self, payment, amount, key):
        assert 0 < amount <= self.paid
        self.charge(payment, -amount, key)


def resolved(client, visit_id, revision=1, **resolution):
    body = {"revision": revision, **resolution}
    return client.call("POST", "orders", visit_id, "resolution", json=body)


@pytest.mark.parametrize(("hold", "expired"), [("5.00", False), ("5.00", True), (None, False)])
def test_the_manuals_receiver_is_right_in_any_order(client, cabinet, shop, hold, expired):
    receiver = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], receiver)
    visit_id = client.play(cabinet[0], {}, reference="pay", authorized_amount=hold)["visit_id"]
    for revision, units in enumerate((1, 9, 0, 2), 1):
        resolved(client, visit_id, revision, items={"can-3": units})
    history = client.call("GET", "orders", visit_id, "history")["changes"]

    for changes in permutations(history):
        books, terminal = {}, Terminal(hold, expired)
        for change in (*changes[:2], *changes):
            receiver["take_money"](change["order"], books, terminal)
        assert (terminal.paid, terminal.hold) == (2 * shop.prices["can-3"], None)


def test_a_visit_posted_late_is_priced_counted_and_listed_as_of_its_opening(client):
    client.put_product("late", "Late", "1.00", "EUR")
    client.put_cabinet("late", ["late"], {"top": {"shelf": shelf_region()}})
    client.put_product("late", "Late", "2.00", "EUR")
    client.call("PATCH", "cabinets", "late", "stock", "late", json={"price": "3", "quantity": 5})
    now = datetime.now(UTC)
    times = now, now - timedelta(days=1), datetime(1970, 1, 1, tzinfo=UTC)
    ids = [client.play("late", {}, opened_at=one.isoformat())["visit_id"] for one in times]

    totals = [resolved(client, one, items={"late": 1})["total"] for one in ids]

    assert totals == ["3.00", "1.00", "3.00"]
    assert client.call("GET", "cabinets", "late", "stock")["stock"][0]["quantity"] == 3
    yesterday = {"q": "late", "until": (now - timedelta(hours=23)).isoformat()}
    assert [x["visit_id"] for x in client.call("GET", "orders", params=yesterday)["orders"]] == ids[
        1:2
    ]


def test_a_barcode_as_a_price_is_refused_and_one_already_stored_breaks_nothing(system, client):
    barcode = {"name": "Dear", "price": "871234567890", "currency": "EUR"}
    assert "barcode" in problem(client.http.put("/v1/products/dear", json=barcode), 422)
    row = "sku,name,price,currency\ndear,Dear,871234567890,EUR\n"
    assert "barcode" in problem(client.http.post("/v1/catalogue", content=row), 422)
    client.put_cabinet("dear", ["dear"], {"top": {"shelf": shelf_region()}})
    with closing(sqlite3.connect(data_folder(system) / "cabinet.db")) as database:
        with database:
            database.execute(
                "INSERT INTO products VALUES ('dear', :name, :price, :currency)", barcode
            )
        visit_id = client.play("dear", {}, opened_at="0001-01-01T00:00:00+14:00")["visit_id"]
        with database:
            total = "json_set(body, '$.total', '1742469135780.00')"
            database.execute(f"UPDATE visits SET body = {total} WHERE id = ?", [visit_id])
            database.execute(f"UPDATE changes SET body = {total} WHERE visit_id = ?", [visit_id])

    for path in ("orders", "cabinets", f"orders/{visit_id}/history", "exports/orders.csv"):
        assert client.http.get(f"/v1/{path}").is_success
    body = {"revision": 1, "items": {"dear": 2}}
    assert "barcode" in problem(
        client.http.post(f"/v1/orders/{visit_id}/resolution", json=body), 422
    )
    client.put_product("dear", "Dear", "1.10", "EUR")
    assert resolved(client, visit_id, items={"dear": 2})["total"] == "2.20"


def test_a_receiver_that_hangs_holds_up_no_other(client, cabinet):
    visit_id = client.play(cabinet[0], {})["visit_id"]
    with socket.create_server(("127.0.0.1", 0)) as mute, receiving() as receiver:
        for name, url in (
            ("mute", f"http://127.0.0.1:{mute.getsockname()[1]}"),
            ("ok", receiver.url),
        ):
            client.call("PUT", "webhooks", name, json={"url": url})
        for revision in range(1, 2 * AT_ONCE + 1):
            resolved(client, visit_id, revision, items={"can-3": revision})

        eventually(
            lambda: sum(x["data"]["visit_id"] == visit_id for x in receiver.events()) == 2 * AT_ONCE
        )

        hung = client.call("GET", "webhooks", "mute", "deliveries")["deliveries"]
        for name in ("mute", "ok"):
            client.call("DELETE", "webhooks", name)
    assert sum(one["attempts"] for one in hung) <= AT_ONCE


def test_a_receiver_that_trickles_its_answer_is_given_up_on(monkeypatch):
    monkeypatch.setattr(sender, "ANSWER_SECONDS", 0.3)
    order = {"visit_id": "v", "cabinet_id": "c", "kind": "sale", "total": "0", "currency": None}
    order["opened_at"] = "2030-01-01T00:00:00Z"
    change = ChangeRow(number=1, type="order.settled", at=0, order=order)

    async def trickle(_, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not writer.is_closing():
            writer.write(b"a")
            await asyncio.sleep(0.02)

    async def post():
        server = await asyncio.start_server(trickle, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with httpx.AsyncClient(timeout=None) as http:
            return await sender._post(http, WebhookRow(url=url, secret="whsec_AAAA"), change)

    with ThreadPoolExecutor() as pool:  # a browser's loop may be running in this thread
        assert pool.submit(asyncio.run, post()).result() == "TimeoutError"


def test_an_abandoned_long_poll_ends(client, cabinet):
    def polls():
        pattern = r'cabinet_\w+_total{method="GET",route="/v1/orders/{visit_id}",status="200"} (.+)'
        return sum(map(float, re.findall(pattern, client.http.get("/metrics").text)))

    visit_id, before = client.open_visit(cabinet[0]), polls()
    with pytest.raises(httpx.ReadTimeout):
        client.http.get(f"/v1/orders/{visit_id}?wait=600", timeout=0.2)
    eventually(lambda: polls() > before)  # a call is counted when it ends
    assert client.order(visit_id, wait=0)["status"] == "pending"
