"""Deciding orders in a real browser, with real key presses."""

import time

import pytest
from driving import button, look, may_decide, press, sees, until
from helpers import basket
from playwright.sync_api import expect

from cabinet.datasets.simulated import CAMERA
from cabinet.evaluation.trial import read_shop, stocked_system

HELD = {"authorized_amount": "0.01"}  # so that any sale is a review


def total(page):
    return page.locator(".bill[aria-busy=false] .total")


def decided(page, client, visit_id, revision=2):
    return until(page, lambda: (x := client.order(visit_id))["revision"] >= revision and x)


@pytest.fixture
def sale(cabinet, one_take, page):
    """The id of a filmed review, open in the browser, and the SKU that was taken."""
    visit_id = cabinet[1].play(cabinet[0], {CAMERA: one_take[1]}, **HELD)["visit_id"]
    page.open(f"orders/{visit_id}")
    may_decide(page)
    return visit_id, one_take[0]


@pytest.fixture
def unfilmed(cabinet, page):
    """The id of a review that has no reaches, open in the browser."""
    visit_id = cabinet[1].play(cabinet[0], {})["visit_id"]
    page.open(f"orders/{visit_id}")
    may_decide(page)
    return visit_id


def other_than(shop, sku):
    other = next(one for one in shop.packs if one != sku)
    return other, other.replace("-", " ")


def test_both_loops_the_reason_and_the_bill_fit_one_screen(page, sale):
    for label in ("In, close up", "Out, close up"):
        expect(page.get_by_label(label)).to_be_in_viewport(ratio=1)
    for part in (page.locator("aside .reasons"), total(page), button(page, "Confirm")):
        expect(part).to_be_in_viewport(ratio=1)
    chosen = page.get_by_role("region", name="Out").locator(
        "[aria-current=true] [aria-pressed=true]"
    )
    expect(chosen).to_be_in_viewport(ratio=1)
    look(page, "reach")


@pytest.mark.parametrize("clicked", [False, True])
def test_a_product_that_is_added_is_charged(page, client, shop, sale, clicked):
    (visit_id, sku), (other, name) = sale, other_than(shop, sale[1])
    press(page, "a")
    page.keyboard.type(name)
    if clicked:
        page.get_by_role("dialog").get_by_role("button").first.click()
    press(page, *["Enter"] * (not clicked), "c")

    order = decided(page, client, visit_id)
    assert basket(order) == {sku: 1, other: 1}
    assert sorted(order["reaches"][0]["took"]) == sorted([sku, other])


def test_choosing_again_replaces_the_product_and_its_stock(page, client, cabinet, sale):
    visit_id, sku = sale
    press(page, "2", "c")
    [second] = basket(decided(page, client, visit_id))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Settled")
    may_decide(page)
    press(page, "-", "3", "c")  # minus, then a tile, puts nothing in

    order = decided(page, client, visit_id, 3)
    [(third, units)] = basket(order).items()
    assert (third not in (sku, second), units, order["put_in"]) == (True, 1, [])
    stock = client.call("GET", "cabinets", cabinet[0], "stock")["stock"]
    assert {x["sku"]: x["quantity"] for x in stock if x["quantity"]} == {third: -1}
    sees(page, "above the hold")  # why it was once held


def test_the_total_shown_for_a_product_outside_the_range_is_what_is_charged(page, client, unfilmed):
    client.put_product("elsewhere", "Imported kombucha", "1.50", "EUR")
    sees(page, "something may have been taken")
    press(page, "a")
    page.keyboard.type("kombu")
    sees(page, "not in this cabinet's range")
    press(page, "Enter")
    expect(total(page)).to_have_text("1.50 EUR")

    client.put_product("elsewhere", "Imported kombucha", "2.50", "EUR")
    press(page, "c")
    expect(total(page)).to_have_text("2.50 EUR")
    assert client.order(unfilmed)["status"] == "needs_review"
    press(page, "c")
    assert decided(page, client, unfilmed)["total"] == "2.50"


def test_a_voided_order_stays_free_until_a_person_says_otherwise(page, client, shop, unfilmed):
    press(page, "1", "v")
    [sku] = basket(decided(page, client, unfilmed))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Voided")
    may_decide(page)
    expect(total(page)).to_have_text("0.00 EUR")
    press(page, "c")
    assert decided(page, client, unfilmed, 3)["total"] == "0.00"

    expect(page.get_by_role("cell", name="Voided")).to_have_count(2)
    page.get_by_label("Keep it voided").uncheck()
    expect(total(page)).to_have_text(f"{shop.prices[sku]} EUR")


def test_a_decision_that_came_second_is_told_so_in_words(page, client, unfilmed):
    client.call("POST", "orders", unfilmed, "resolution", json={"revision": 1})
    press(page, "1", "c")
    sees(page, "has changed since you opened it")
    sees(page, "Nothing was taken")
    assert client.order(unfilmed)["items"] == []


def queued(cabinet, year):
    """Two reviews that come before all others, since their holds ended long ago."""
    holds = (f"{year}-01-0{day}T00:00:00Z" for day in (1, 2))
    return [cabinet[1].play(cabinet[0], {}, capture_by=hold)["visit_id"] for hold in holds]


@pytest.mark.parametrize("key", ["c", "v"])
def test_a_second_tap_decides_nothing_and_the_first_can_be_taken_back(page, client, cabinet, key):
    first, second = queued(cabinet, 1990)
    page.open(f"review/{first}")
    may_decide(page)
    sees(page, "Hold expired")
    page.clock.install()
    page.clock.pause_at(time.time() + 1)  # so that the taps are close, however busy the machine
    press(page, key)
    sees(page, second)
    press(page, key)
    page.clock.resume()
    may_decide(page)

    assert client.order(second)["status"] == "needs_review"
    press(page, "u")
    sees(page, first)
    client.call("POST", "orders", second, "resolution", json={"revision": 1})


def test_a_skipped_order_stays_skipped(page, client, cabinet):
    first, second = queued(cabinet, 1989)
    page.open(f"review/{first}")
    may_decide(page)
    press(page, "n")
    sees(page, second)
    page.open("review")
    page.reload()
    sees(page, "Skipped")
    press(page, "Enter")
    sees(page, second)
    for visit_id in (first, second):
        client.call("POST", "orders", visit_id, "resolution", json={"revision": 1})


def test_a_visit_that_is_pending_or_unseen_never_reads_as_empty(page, client, cabinet):
    visit_id = client.open_visit(cabinet[0], test=True)
    page.open(f"orders/{visit_id}")
    sees(page, "not decided yet")
    client.close_visit(visit_id, {CAMERA: 0})
    sees(page, "something may have been taken")
    expect(page.get_by_text("Nothing was taken")).to_have_count(0)


def test_an_unknown_product_must_be_named_and_the_page_says_what_became_of_footage(page, sale):
    def unnamed_and_trimmed(route):
        answer = route.fetch().json()
        if "reaches" in answer:
            answer |= {"items": [], "reaches": [x | {"took": [None]} for x in answer["reaches"]]}
        elif answer.get("footage") == "whole":
            answer["footage"] = "trimmed"
        route.fulfill(json=answer)

    for end in ("", "/evidence"):
        page.route(f"**/v1/orders/{sale[0]}{end}", unnamed_and_trimmed)
    page.reload()
    may_decide(page)
    press(page, "c")
    sees(page, "Say which product it was")
    sees(page, "This clip was trimmed")
    page.unroute_all()
    button(page, "Erase footage").click()
    sees(page, f"erased by {page.user}")


@pytest.mark.long
def test_ten_reviews_of_real_visits_are_cleared_by_keyboard(blank_page, data):
    folder, page = data("cabinet-visits/test"), blank_page
    visits, prices = read_shop(folder)
    filmed = sorted(((one, one.footage()) for one in visits), key=lambda x: len(x[1][x[0].camera]))
    with stocked_system(folder) as client:
        truths = {}
        for visit, footage in (filmed[:4] * 3)[:10]:
            cameras = visit.truth.model_dump(mode="json")["cameras"]
            client.put_cabinet("real", prices, cameras)
            truths[client.play("real", footage, **HELD)["visit_id"]] = visit.truth.basket
        account = {"name": "ten", "password": "a long password"}
        client.call("PUT", "users", "ten", json=account | {"role": "reviewer"})
        page.request.post(f"{client.url}/v1/login", data=account)
        page.goto(f"{client.url}/#/review")
        sees(page, "10 waiting")

        press(page, "Enter")
        for visit_id in truths:
            sees(page, f"visit {visit_id}")
            may_decide(page)
            press(page, "c")

        sees(page, "Nothing needs a person")
        assert {one: basket(client.order(one)) for one in truths} == truths
