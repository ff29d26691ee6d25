"""From legs to the order, with no server."""

from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cabinet.services.checkout.billing.decision import decide
from cabinet.services.checkout.card import served_odds
from cabinet.services.inspection.inspector import TILTED_SHARE
from cabinet.shared.domain.contract import Camera, Order, Product, Setup
from cabinet.shared.domain.findings import STAGES, Candidate, Findings, Identity, Leg, Track
from cabinet.shared.settings import Settings

SHELF = [(0, 0), (1, 0), (1, 1)]
PRICES = {"cola": ("1.50", "EUR"), "chips": ("0.10", "EUR"), "tea": ("300", "JPY")}
CAMERAS = {
    "a": Camera(shelf=SHELF),
    "b": Camera(shelf=SHELF),
    "s": Camera(shelf=SHELF, mode="snapshot"),
}
PRODUCTS = {sku: Product(name=sku, price=p, currency=c) for sku, (p, c) in PRICES.items()}
ODDS = served_odds(Settings())


def identity(**scores):
    best = [Candidate(sku=sku, score=score) for sku, score in scores.items()]
    return Identity(
        sku=best[0].sku if best else None,
        confidence=max(scores.values(), default=0),
        candidates=best,
    )


def thing(chance=0.999, **scores):
    return Track(
        camera="", sightings=[], crossings=[], views=[], chance=chance, identity=identity(**scores)
    )


def reach(t=1000, brings=(), takes=(), camera="a", unseen=0.001):
    return [
        (Leg(camera=camera, type="return", t_ms=t, reach=t, hand_seen=True, unseen=0.001), brings),
        (Leg(camera=camera, type="take", t_ms=t + 900, reach=t, unseen=unseen), takes),
    ]


def photos(gone=(), come=()):
    return [
        (Leg(camera="s", type="take", t_ms=0, unseen=0), gone),
        (Leg(camera="s", type="return", t_ms=9000, unseen=0), come),
    ]


def decided(legs, stages=STAGES, cameras="abs", **details):
    known = {
        "visit_id": "v",
        "cabinet_id": "c",
        "kind": "sale",
        "opened_at": "2027-01-01T00:00:00Z",
    }
    findings = Findings(visit_id="v", skus=[], complete=True, answers=dict.fromkeys(stages, "ok"))
    findings.add_legs(legs)
    setup = Setup(
        cameras={x: CAMERAS[x] for x in cameras}, skus=[*PRICES, "new"], products=PRODUCTS
    )
    return decide(Order(**known | details, total=0, currency="EUR"), setup, findings, ODDS, 0.9)


COLA, CHIPS, STRANGER = thing(cola=0.999), thing(chips=0.999), thing(cola=0.02)
TAKE = reach(takes=[COLA])
SETTLED = {
    "nothing": ([], "0.00"),
    "a hand seen to be empty": (reach(), "0.00"),
    "tenths add up exactly": (
        [x for t in (0, 2000, 4000) for x in reach(t, takes=[CHIPS])],
        "0.30",
    ),
    "put back": (TAKE + reach(3000, [COLA]), "0.00"),
    "carried in and out again": (TAKE + reach(3000, [COLA], [COLA]), "1.50"),
    "two in one hand": (reach(takes=[COLA, CHIPS]), "1.60"),
    "a currency with no cents": (reach(takes=[thing(tea=0.999)]), "300"),
    "a cuff on the first way in": (reach(brings=[thing(0.3, cola=0.6)], takes=[COLA]), "1.50"),
    "seen by two cameras": (TAKE + reach(1200, takes=[COLA], camera="b"), "1.50"),
    "seen badly by one of two": (TAKE + reach(takes=[STRANGER], camera="b"), "1.50"),
    "hidden from one of two": (TAKE + reach(camera="b", unseen=0.5), "1.50"),
    "both hands, both cameras": (
        TAKE
        + reach(1001, takes=[CHIPS])
        + reach(takes=[CHIPS], camera="b")
        + reach(1001, takes=[COLA], camera="b"),
        "1.60",
    ),
    "cameras on different shelves": (TAKE + reach(5000, takes=[CHIPS], camera="b"), "1.60"),
    "borne out by the shelf photos": (TAKE + photos([COLA]), "1.50"),
}
REVIEWED = {
    "unknown_product": reach(takes=[STRANGER]),
    "close_call": reach(takes=[thing(cola=0.6, chips=0.39)]),
    "unpriced_product": reach(takes=[thing(new=0.999)]),
    "out_of_range": reach(takes=[thing(beer=0.999)]),
    "mixed_currencies": TAKE + reach(5000, takes=[thing(tea=0.999)]),
    "surplus_return": reach(brings=[COLA]),
    "surplus_return: an empty swapped for a full one": reach(brings=[COLA], takes=[COLA]),
    "unseen_item: a hand that could not be read": reach(unseen=0.3),
    "unseen_item: a full hand": reach(unseen=0.95),
    "unseen_item: more than was found": reach(takes=[COLA], unseen=0.3),
    "unclear_movement: a faint take": reach(takes=[thing(0.4, cola=0.99)]),
    "unclear_movement: beside a take": reach(takes=[COLA, thing(0.4, chips=0.99)]),
    "unclear_movement: a faint return": TAKE + reach(3000, [thing(0.5, cola=0.99)]),
    "cameras_disagree: on the product": TAKE + reach(takes=[CHIPS], camera="b"),
    "cameras_disagree: on the count": reach(takes=[COLA, COLA]) + reach(takes=[COLA], camera="b"),
    "cameras_disagree: on the time": TAKE + reach(3000, takes=[COLA], camera="b"),
    "cameras_disagree: a return that one saw": TAKE
    + reach(takes=[COLA], camera="b")
    + reach(4000, [COLA]),
    "cameras_disagree: photos show a take": photos([COLA]),
    "cameras_disagree: photos show none": TAKE + photos(),
}


@pytest.mark.parametrize(("legs", "total"), SETTLED.values(), ids=SETTLED)
def test_a_clear_visit_settles(legs, total):
    order = decided(legs)
    assert (order.status, order.reasons, str(order.total)) == ("settled", [], total)
    assert 0.9 <= order.confidence < 1


@pytest.mark.parametrize(("case", "legs"), REVIEWED.items(), ids=REVIEWED)
def test_a_doubt_is_a_review_that_names_it(case, legs):
    order = decided(legs)
    assert (order.status, order.reasons[0].code) == ("needs_review", case.split(":")[0])


def test_the_order_lists_its_reaches_and_a_reason_points_at_the_doubtful_one():
    order = decided(TAKE + reach(3000, unseen=0.3) + reach(6000, [COLA], [CHIPS]))

    assert [(x.enters_ms, x.leaves_ms, x.brought, x.took) for x in order.reaches] == [
        (1000, 1900, [], ["cola"]),
        (3000, 3900, [], []),
        (6000, 6900, ["cola"], ["chips"]),
    ]
    assert [reason.reach for reason in order.reasons] == [1]
    assert order.confidence == pytest.approx(order.reaches[1].confidence, abs=0.05)


def test_many_slight_doubts_add_up_to_a_review():
    def sure(count):
        return decided([x for n in range(count) for x in reach(2000 * n, unseen=0.03)])

    assert (sure(1).status, sure(30).status) == ("settled", "needs_review")


def test_proportions_tip_an_even_call_but_do_not_settle_it():
    def called(cola_score):
        weighed = identity(cola=cola_score, chips=1 - cola_score).weighed(
            {"cola": TILTED_SHARE, "chips": 1}
        )
        order = decided(reach(takes=[COLA.model_copy(update={"identity": weighed})]))
        return order.status, order.items[0].sku

    assert called(0.5) == ("needs_review", "chips")
    assert called(0.95) == ("needs_review", "cola")


@pytest.mark.parametrize(
    ("out", "returned", "status", "billed"),
    [
        ([COLA], thing(cola=0.75, chips=0.24), "settled", []),
        ([COLA], thing(chips=0.55, cola=0.44), "needs_review", []),
        ([COLA], thing(chips=0.98, cola=0.01), "needs_review", ["cola"]),
        ([COLA, CHIPS], thing(chips=0.55, cola=0.44), "needs_review", ["cola"]),
    ],
    ids=["likelier the same", "likelier a look-alike", "plainly another", "either could be"],
)
def test_a_close_call_on_a_return_leans_to_what_is_out(out, returned, status, billed):
    order = decided(reach(takes=out) + reach(3000, [returned]))
    assert (order.status, [item.sku for item in order.items]) == (status, billed)


def test_shelf_photos_alone_net_what_was_only_moved():
    order = decided(photos([COLA, CHIPS], [CHIPS]), cameras="s")
    assert (order.status, str(order.total), order.reaches) == ("settled", "1.50", [])


def test_a_total_may_reach_the_hold_but_not_pass_it():
    assert decided(TAKE, authorized_amount="1.50").status == "settled"
    assert [one.code for one in decided(TAKE, authorized_amount="1.49").reasons] == ["over_hold"]


def test_a_stage_that_gave_no_answer_is_a_review_with_no_confidence():
    order = decided([], STAGES[1:])
    assert ([reason.code for reason in order.reasons], order.confidence) == (["stage_silent"], None)


def test_a_restock_is_free_and_may_put_anything_in():
    order = decided(TAKE + reach(3000, [thing(new=0.999)] * 2), kind="restock")
    assert (order.status, str(order.total)) == ("settled", "0.00")
    assert [(units.sku, units.quantity) for units in order.put_in] == [("new", 2)]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["cola", "chips"]), st.sampled_from([1, -1])), max_size=12),
    st.randoms(),
)
def test_the_bill_is_the_net_of_each_sku_and_never_a_credit(moves, random):
    legs = [
        leg
        for n, (sku, units) in enumerate(moves)
        for leg in reach(2000 * n, **{"takes" if units > 0 else "brings": [thing(1, **{sku: 1})]})
    ]
    random.shuffle(legs)
    net = Counter()
    for sku, units in moves:
        net[sku] += units

    order = decided(legs)

    assert {item.sku: item.quantity for item in order.items} == +net
    assert order.total == sum(Decimal(PRICES[sku][0]) * units for sku, units in (+net).items())
    running = [
        sum(n for one, n in moves[: end + 1] if one == sku) for end, (sku, _) in enumerate(moves)
    ]
    assert (order.status == "settled") == (min(running, default=0) >= 0)
