"""Products, cabinets, people and webhooks in a real browser: nothing typed is lost or untrue."""

import io
import zipfile

from driving import as_file, button, fill_in, hold_back, let_through, look, press, sees, type_in
from helpers import eventually
from playwright.sync_api import expect

from benchmarks.receiver import receiving
from cabinet.datasets.simulated import CAMERA, Shop
from cabinet.simulation.goods import product_photos
from cabinet.simulation.visits import shelf_region

SKU = "can-3"
PHOTOS = [product_photos(pack, 2) for pack in Shop(2, seed=7).packs.values()]


def slot(client, name, sku=SKU):
    return next(
        x for x in client.call("GET", "cabinets", name, "stock")["stock"] if x["sku"] == sku
    )


def test_only_a_real_visit_changes_a_cabinets_health(page, client, cabinet):
    name, firmware = cabinet
    client.play(name, {}, test=True)
    page.set_viewport_size({"width": 380, "height": 800})
    page.open("cabinets")
    row = page.get_by_role("row", name=name)
    expect(row).to_contain_text("Never seen")
    expect(row).not_to_contain_text("Camera")

    order = firmware.play(name, {})
    client.call("POST", "orders", order["visit_id"], "resolution", json={"revision": 1})
    client.put_cabinet(name, [], {CAMERA: {"shelf": shelf_region()}})
    page.reload()
    expect(row.get_by_text(order["reasons"][0]["message"])).to_be_visible()
    expect(row).to_contain_text("May not sell")
    look(page, "cabinets")


def test_a_cabinet_has_an_ordinary_name_and_keeps_its_key_and_drafts(page, client):
    page.open("cabinets")
    type_in(page, "Cabinet name", "Büro 1")
    press(page, "Enter")
    key = page.locator(".reasons code").inner_text()
    button(page, "Add an ignore region").click()
    for x, y in ((100, 100), (300, 100), (300, 200)):
        page.locator("canvas").click(position={"x": x, "y": y})
    type_in(page, "Another camera's name", "Tür links")
    press(page, "Enter")
    sees(page, 'Camera "Tür links"')
    type_in(page, "Name", "Büro 2")
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Büro 2")
    sees(page, key)

    page.get_by_label("shop", exact=True).check()
    page.get_by_label("Cameras and regions").check()
    button(page, "Copy").click()
    sees(page, "unsaved changes")
    page.get_by_label("Test the regions").first.set_input_files(as_file("a.mp4", b"no video"))
    sees(page, "not an MP4")
    cameras = client.call("GET", "cabinets", "buro-1")["cameras"]
    assert (len(cameras[CAMERA]["ignore"][0]), cameras["tur-links"]["name"]) == (3, "Tür links")


def test_a_cabinet_is_paused_and_retired(page, cabinet):
    name, firmware = cabinet
    page.open(f"cabinets/{name}")
    button(page, "Pause").click()
    sees(page, "Paused")
    assert "it is paused" in firmware.call("POST", "cabinets", name, "heartbeat")["reasons"]
    button(page, "Retire").click()
    sees(page, "Retired")
    page.open("cabinets")
    expect(page.get_by_label("Show retired")).to_be_visible()
    expect(page.get_by_role("link", name=name)).to_have_count(0)


def test_copy_starts_with_no_cabinet_and_names_those_chosen(page, client, cabinet):
    client.put_cabinet("copied-to", [], {CAMERA: {"shelf": shelf_region()}})
    page.open(f"cabinets/{cabinet[0]}")
    page.get_by_label("Range", exact=True).check()
    button(page, "Copy").click()
    sees(page, "Tick the cabinets")
    page.get_by_label("copied-to").check()
    button(page, "Copy").click()
    sees(page, "Copied to 1")
    assert page.questions == ["Replace the range of copied-to?"]


def test_whatever_count_is_shown_is_stored(page, client, cabinet):
    name, label = cabinet[0], f"quantity of {SKU}"
    page.open(f"cabinets/{name}")
    expect(page.get_by_label(label)).to_have_value("0")
    client.call("PATCH", "cabinets", name, "stock", SKU, json={"quantity": 5})
    type_in(page, label, "0")  # unchanged, on a stale page
    press(page, "Enter")
    eventually(lambda: slot(client, name)["quantity"] == 0)

    held = hold_back(page, "**/stock/*")
    for count in ("70", "7"):  # corrected during a slow save
        type_in(page, label, count)
        press(page, "Enter")
    for _ in range(2):
        let_through(page, held)
    expect(page.get_by_label(label)).to_have_attribute("aria-busy", "false")
    assert slot(client, name)["quantity"] == 7

    page.route("**/stock/*", lambda route: route.abort(), times=1)
    type_in(page, label, "9")
    press(page, "Enter")
    sees(page, "Not saved")
    type_in(page, label, "9")
    press(page, "Tab")
    let_through(page, held)
    expect(page.get_by_label(label)).to_have_attribute("aria-busy", "false")
    assert slot(client, name)["quantity"] == 9


def test_a_long_range_is_searched_and_cut_and_own_prices_keep_their_currency(page, client, cabinet):
    name, skus = cabinet[0], [f"long-{n:03}" for n in range(200)]
    sheet = "sku,name,price\n" + "".join(f"{sku},Snack {sku[5:]},1.00\n" for sku in skus)
    client.call("POST", "catalogue", params={"currency": "EUR"}, content=sheet)
    client.put_cabinet(name, skus, {CAMERA: {"shelf": shelf_region()}})
    client.call("PATCH", "cabinets", name, "stock", skus[0], json={"price": "2.00"})
    client.put_product(skus[0], "Snack", "1.00", "GBP")
    page.open(f"cabinets/{name}")

    type_in(page, f"price of {skus[0]}", "2,20")
    press(page, "Enter")
    sees(page, "Saved")
    type_in(page, "Find by name or SKU", "long-1")
    button(page, "Tick all shown").click()
    button(page, "Remove ticked").click()
    sees(page, "None in its range matches")

    own = slot(client, name, skus[0])
    assert (own["price"], own["currency"]) == ("2.20", "EUR")
    assert client.call("GET", "cabinets", name)["skus"] == skus[:100]


def test_an_old_product_page_keeps_a_newer_price_and_every_photo(page, client):
    client.put_product("apples", "Apples", "1.00", "EUR")
    page.open("products/apples")
    type_in(page, "Name", "Äpfel")
    client.put_product("apples", "Apples", "1.20", "EUR")
    press(page, "Enter")
    expect(page.get_by_label("Price")).to_have_value("1.20")

    held = hold_back(page, lambda url: url.endswith("/gallery/apples"))
    for photo in PHOTOS[0]:  # the second comes during the first's upload
        page.get_by_label("Drop photos").set_input_files(as_file("a.jpg", photo))
    for _ in range(4):
        let_through(page, held)
    page.unroute_all()
    expect(page.get_by_alt_text("An enrolled photo")).to_have_count(2)
    page.locator("figure button").first.hover()
    for click, left in ((1, 1), (2, 1)):  # a double click, slow enough for the tiles to move
        page.mouse.down(click_count=click)
        page.mouse.up(click_count=click)
        expect(page.get_by_alt_text("An enrolled photo")).to_have_count(left)

    page.open("products")
    type_in(page, "Search", "äpfel ")
    expect(page.get_by_role("row")).to_have_count(2)
    assert len(client.call("GET", "gallery", "apples")["photos"]) == 1
    client.call("DELETE", "gallery", "apples")


def test_a_range_goes_on_sale_from_one_drop(page, client, cabinet):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("shots/drop-1.jpg", PHOTOS[0][0])
        files.writestr("shots/drop-2/front.jpg", PHOTOS[1][0])
        files.writestr("shots/nobody.jpg", PHOTOS[1][1])
    sheet = b"SKU,Name,Sale price,Regular price,Tax\ndrop-1,One,1.00,1.10,19\ndrop-2,Two,,2.20,7"
    page.open("products")

    page.get_by_label("Drop a CSV").set_input_files(
        [as_file("prices.csv", sheet), as_file("shots.zip", archive.getvalue())]
    )
    sees(page, 'could be in "Sale price" or "Regular price"')
    page.get_by_label("Price from").select_option("Regular price")
    type_in(page, "Currency, if it has none", "EUR")
    press(page, "Tab")
    sees(page, "2.20 EUR")
    sees(page, "Ignored: Sale price, Tax")
    look(page, "onboarding")
    assert client.http.get("/v1/products/drop-1").status_code == 404
    page.get_by_label("Put on sale in").select_option(cabinet[0])
    button(page, "Import the sheet and 3 files").click()

    sees(page, "Enrolled 2 photos")
    sees(page, "Left out shots/nobody.jpg")
    assert slot(client, cabinet[0], "drop-2")["price"] == "2.20"
    for sku in ("drop-1", "drop-2"):
        client.call("DELETE", "gallery", sku)


def test_adding_never_replaces_a_person_and_a_new_password_keeps_the_role(page, client):
    client.call("PUT", "users", "tom", json={"role": "admin", "password": "tom's password"})
    page.open("settings")
    for name, seen in (("Tom", 'already a person "tom"'), ("Jürgen Groß", "Saved")):
        fill_in(page, "Add person", New_person=name, Their_password="another password")
        sees(page, seen)
    assert client.call("GET", "users", "tom")["role"] == "admin"

    page.get_by_label(f"Role of {page.user}").select_option("reviewer")
    sees(page, "cannot give up your own role")
    type_in(page, "Address", "http://127.0.0.1:1/typed")
    page.get_by_label("Whose password").select_option(page.user)
    type_in(page, "New password", "a newer password")
    press(page, "Enter")
    sees(page, "Sign in to Cabinet")  # the change ended the login
    type_in(page, "Name", page.user)
    type_in(page, "Password", "a newer password")
    press(page, "Enter")
    expect(page.get_by_label(f"Role of {page.user}")).to_have_value("admin")
    expect(page.get_by_label("Address", exact=True)).to_have_value("http://127.0.0.1:1/typed")


def test_a_webhook_is_not_replaced_and_its_backlog_shows_until_resent(page, client, cabinet):
    with receiving() as receiver:
        receiver.failing = True
        client.call("PUT", "webhooks", "payments", json={"url": receiver.url})
        cabinet[1].play(cabinet[0], {})
        eventually(lambda: client.call("GET", "webhooks")["backlog"].get("payments"))
        page.open("settings")
        sees(page, "webhooks undelivered")
        expect(page.get_by_label("Webhook name")).to_have_value("")
        fill_in(page, "Add webhook", Webhook_name="payments", Address=f"{receiver.url}/other")
        sees(page, "already a webhook")

        receiver.failing = False
        button(page, "Resend all undelivered").click()
        expect(page.get_by_role("cell", name="delivered", exact=True)).to_be_visible()
        expect(page.get_by_text("HTTP 500")).to_have_count(0)
        assert client.call("GET", "webhooks", "payments")["url"] == receiver.url
        client.call("DELETE", "webhooks", "payments")


def test_a_day_is_added_up_filtered_and_exported_as_it_is_shown(page, client, shop, cabinet):
    name, firmware = cabinet
    sale, restock = (firmware.play(name, {}, kind=kind)["visit_id"] for kind in ("sale", "restock"))
    client.call("POST", "orders", sale, "resolution", json={"revision": 1, "items": {SKU: 2}})
    page.open("orders")
    page.get_by_label("Cabinet").select_option(name)
    page.get_by_label("Held for").select_option("Camera silent")
    button(page, "Search").click()
    for seen in ("1 settled", "1 review", f"{2 * shop.prices[SKU]} EUR charged"):
        sees(page, seen)

    page.get_by_label("Kind").select_option("Restock")  # and not searched yet
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    [_, row] = download.value.path().read_text().splitlines()
    assert restock in row
    assert "+09:00" in row
