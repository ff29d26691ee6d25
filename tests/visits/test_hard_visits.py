"""Generated visits made to mislead, over HTTP. Each must be billed rightly or held for review."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from helpers import basket, codes, shelf_photo

from cabinet.datasets.simulated import CAMERA, SECOND_CAMERA, Shop
from cabinet.local.child import running_system
from cabinet.simulation.flavours import new_flavour
from cabinet.simulation.goods import Props, generated_range
from cabinet.simulation.packs import Pack
from cabinet.simulation.scripts import Script, Trip

CLEAR, BOTTLE, CAN, BOX, BAG = generated_range(5, 0)
SHOPPERS = (("overhead", 10), ("door", 25), ("front", 15))
PHOTOS = {"shelf": [[0, 0], [1, 0], [1, 1], [0, 1]], "mode": "snapshot"}


@dataclass(frozen=True)
class Dark(Pack):
    def render(self, view):
        return cv2.transform(super().render(view), np.diag([0.25, 0.25, 0.25, 1]))


@dataclass(frozen=True)
class LookAlike(Pack):
    def render(self, view):
        sprite = super().render(view)
        face = sprite[..., :3].copy()
        return np.dstack([new_flavour(np.random.default_rng(0), face)(face), sprite[..., 3]])


def take(*skus, **how):
    return Trip(takes=skus, **how)


CASES = {
    "a gloved hand": Script([take(BOX)], gloved=True),
    "a clear bottle against a dark coat": Script([take(CLEAR)], dark=True),
    "a dark can against a dark coat": Script([take("dark-can")], dark=True, gloved=True),
    "a small item beside a bottle": Script([take(BOTTLE, BOX, sizes=(1.1, 0.5))]),
    "a second unit in the other hand": Script([take(CAN, CAN, manner="both hands")]),
    "two SKUs in one hand": Script([take(CAN, BAG)]),
    "turned back short of the shelf": Script([take(BAG), Trip((BAG,), (BAG,), manner="feint")]),
    "lifted, hidden and set back": Script([Trip((BOTTLE,), (BOTTLE,), manner="lifted")]),
    "a cheap look-alike put back": Script([take(BOX), Trip(brings=("cheap-box",))]),
}


@pytest.fixture(scope="module")
def hard_shop():
    box = generated_range(5, 0)[BOX]
    return Shop(
        5, 0, Props({"dark-can": Dark(1, "can"), "cheap-box": LookAlike(box.seed, box.form)})
    )


@pytest.fixture(scope="module")
def stocked(tmp_path_factory, hard_shop):
    with running_system(tmp_path_factory.mktemp("hard")) as system:
        hard_shop.stock(system.client, "shop")
        yield system.client


def billed(client, shop, cameras, footage):
    client.put_cabinet("hard", shop.packs, cameras)
    return client.play("hard", footage)


@pytest.mark.parametrize("script", CASES.values(), ids=CASES)
def test_a_misleading_visit_is_right_or_a_review(stocked, hard_shop, script):
    for number, (mount, fps) in enumerate(SHOPPERS):
        visit = hard_shop.visit(script, number, turns=number, mount=mount, fps=fps)

        order = billed(stocked, hard_shop, visit.cameras, {CAMERA: visit.film.pictures()})

        right = basket(order) == visit.basket and not script.needs_review
        assert right or order["status"] == "needs_review", (mount, order)
        assert order["reaches"], mount


def test_a_take_that_the_shelf_photos_contradict_is_a_review(stocked, hard_shop):
    visit = hard_shop.visit(Script([take(CAN)]))
    full, emptied = {150: CAN, 450: BOX}, {450: BOX}

    def with_photos(after):
        photos = [shelf_photo(hard_shop, seq, places) for seq, places in enumerate((full, after))]
        footage = {CAMERA: visit.film.pictures(), "shelf": photos}
        return billed(stocked, hard_shop, visit.cameras | {"shelf": PHOTOS}, footage)

    borne_out, contradicted = with_photos(emptied), with_photos(full)

    assert (borne_out["status"], basket(borne_out)) == ("settled", {CAN: 1})
    assert "cameras_disagree" in codes(contradicted)


def test_a_return_that_only_one_of_two_cameras_saw_is_a_review(stocked, hard_shop):
    visit = hard_shop.visit(Script([take(CAN), Trip(brings=(CAN,))], cameras=2))
    side = visit.films[SECOND_CAMERA]
    gone = side.reaches()[0].leaves + 10
    seen = list(side.pictures())
    # From then on, the second camera shows the room with nobody reaching in.
    idle = [x.data for x in seen[side.reaches()[0].enters - 10 :: -1][:4]]
    blind = seen[:gone] + [replace(x, data=idle[x.seq % 4]) for x in seen[gone:]]

    order = billed(
        stocked, hard_shop, visit.cameras, {CAMERA: visit.film.pictures(), SECOND_CAMERA: blind}
    )

    assert "cameras_disagree" in codes(order)


def test_a_can_that_slides_into_an_emptied_place_is_a_review(stocked, hard_shop):
    before = shelf_photo(hard_shop, 0, {150: CAN, 450: BOX})
    after = shelf_photo(hard_shop, 1, {162: CAN, 450: BOX})

    order = billed(stocked, hard_shop, {"shelf": PHOTOS}, {"shelf": [before, after]})

    assert (order["status"], codes(order)) == ("needs_review", {"unexplained_change"})


@pytest.mark.long
def test_most_ordinary_visits_settle_from_every_mounting(stocked, hard_shop):
    shop = Shop(5, 0)
    visits = list(shop.visits(range(10), ["one", "empty-then-one"], 360))
    orders = [billed(stocked, shop, x.cameras, {CAMERA: x.film.pictures()}) for x in visits]
    settled = [
        basket(x) == y.basket
        for x, y in zip(orders, visits, strict=True)
        if x["status"] == "settled"
    ]
    assert all(settled)
    assert len(settled) >= 7
