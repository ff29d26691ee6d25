"""An operator's first day, in a real browser."""

import pytest
from driving import fill_in, look, may_decide
from helpers import basket, eventually
from playwright.sync_api import expect

from benchmarks.receiver import receiving
from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.shared.vision.clips import write_video
from cabinet.shared.vision.images import decode
from cabinet.simulation.goods import product_photos

MARKUP = "<img src=x onerror=alert(1)> Juice"


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(section)


def test_from_an_empty_system_to_a_signed_webhook(blank_page, tmp_path, shop, one_take):
    (sku, pictures), page, faults = one_take, blank_page, []
    with running_system(tmp_path) as system, receiving() as receiver:
        client = system.client
        page.on(
            "request",
            lambda r: r.url.removeprefix("blob:").startswith(client.url) or faults.append(r.url),
        )
        page.goto(client.url)
        page.get_by_role("button", name="First time here?").click()
        fill_in(
            page,
            "Create and sign in",
            Operator_key=system.key,
            Name="Admin",
            Password="a long password",
        )
        expect(page.get_by_text("No orders yet")).to_be_visible()

        go(page, "Settings")
        fill_in(page, "Add webhook", Address=receiver.url)
        page.get_by_text("Signing secret").click()
        secret = page.locator("details code").inner_text()

        other = next(name for name in shop.packs if name != sku)
        for code, name in ((other, "Sparkling water"), (sku, MARKUP)):
            go(page, "Products")
            fill_in(page, "Add product", SKU=code, Name=name, Price="1,80", Currency="EUR")
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
            photos = [
                {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": p}
                for p in product_photos(shop.packs[code])
            ]
            page.get_by_label("Drop photos here").set_input_files(photos)
            expect(page.get_by_alt_text("An enrolled photo")).to_have_count(5)
        look(page, "product")

        go(page, "Cabinets")
        fill_in(page, "Add cabinet", Cabinet_name="lobby")
        firmware = Client(client.url, page.locator(".reasons code").inner_text())
        page.get_by_role("button", name="Add all").click()
        page.get_by_label(f"quantity of {sku}").fill("10")
        with page.expect_response("**/stock/*"):
            page.keyboard.press("Tab")
        still = {"name": "still.jpg", "mimeType": "image/jpeg", "buffer": pictures[40].data}
        page.get_by_label("Draw on a picture").set_input_files(still)
        page.get_by_role("button", name="Draw the shelf").click()
        canvas = page.locator("canvas")
        size = canvas.bounding_box()
        for x, y in ((0.02, 0.75), (0.98, 0.75), (0.98, 0.98), (0.02, 0.98)):
            canvas.click(position={"x": x * size["width"], "y": y * size["height"]})
        look(page, "cabinet")
        page.get_by_role("button", name="Save camera").click()
        expect(page.get_by_text("Unsaved")).to_be_hidden()
        shelf = client.call("GET", "cabinets", "lobby")["cameras"][CAMERA]["shelf"]
        assert shelf[0] == pytest.approx([-0.076, 0.8], abs=0.01)

        write_video(tmp_path / "test.mp4", ((one.t_ms, decode(one.data)) for one in pictures))
        page.get_by_label("Test the regions").set_input_files(tmp_path / "test.mp4")
        expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()

        hold = {"authorized_amount": "1.00", "capture_by": "2031-01-02T12:00:00Z"}
        visit_id = firmware.play("lobby", {CAMERA: pictures}, **hold)["visit_id"]
        go(page, "Review")
        expect(page.get_by_role("heading", level=1)).to_have_text("Review: 1 waiting")
        page.get_by_role("link", name="Start").click()
        expect(page.locator("aside").get_by_text("above the hold")).to_be_visible()
        expect(page.get_by_role("cell", name=MARKUP).first).to_be_visible()
        may_decide(page)
        look(page, "review")
        page.keyboard.press("2")
        expect(page.get_by_role("cell", name="Sparkling water")).to_be_visible()
        page.keyboard.press("1")
        page.get_by_label("Add this picture").check()
        page.keyboard.press("c")
        expect(page.get_by_text("Nothing needs a person")).to_be_visible()
        assert len(client.call("GET", "gallery", sku)["photos"]) == 6

        go(page, "Orders")
        look(page, "orders")
        page.get_by_role("link", name=visit_id[:8]).click()
        page.get_by_role("region", name="Out").get_by_label("One more").click()
        fill_in(page, "Correct", Note="Took two")
        expect(page.get_by_text("Took two")).to_be_visible()

        eventually(lambda: len(receiver.calls) == 3)
        go(page, "Settings")
        look(page, "settings")
        events = sorted(receiver.verified(secret), key=lambda event: event["data"]["revision"])
        assert [
            (event["type"], basket(event["data"]), event["data"]["total"]) for event in events
        ] == [
            ("order.needs_review", {sku: 1}, "1.80"),
            ("order.settled", {sku: 1}, "1.80"),
            ("order.corrected", {sku: 2}, "3.60"),
        ]
        stock = {
            slot["sku"]: slot["quantity"]
            for slot in client.call("GET", "cabinets", "lobby", "stock")["stock"]
        }
        assert stock == {sku: 8, other: 0}
    assert (faults, len(page.questions)) == ([], 1)
