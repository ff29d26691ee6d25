"""From tracks to the order, with no server."""

from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cabinet.services.checkout.billing.decision import decide
from cabinet.services.inspection.inspector import TILTED_SHARE
from cabinet.shared.domain.contract import Camera, Order, Product, Setup
from cabinet.shared.domain.findings import (
    STAGES,
    Candidate,
    Crossing,
    Findings,
    Identity,
    Inspection,
    Track,
    TrackPoint,
)

SHELF = [(0, 0), (1, 0), (1, 1)]
PRICES = {"cola": ("1.50", "EUR"), "chips": ("0.10", "EUR"), "tea": ("300", "JPY")}
SETUP = Setup(
    cameras={
        "a": Camera(shelf=SHELF),
        "b": Camera(shelf=SHELF),
        "s": Camera(shelf=SHELF, mode="snapshot"),
    },
    skus=[*PRICES, "new"],
    products={sku: Product(name=sku, price=p, currency=c) for sku, (p, c) in PRICES.items()},
)


def track(sku, *types, t=1000, camera="a", confidence=0.99, suspicion=None):
    candidates = [Candidate(sku=sku or "cola", score=confidence)]
    return Track(
        camera=camera,
        sightings=[TrackPoint(seq=0, t_ms=t, box=(0, 0, 1, 1))],
        crossings=[Crossing(type=kind, t_ms=t + 100 * n) for n, kind in enumerate(types)],
        views=[],
        suspicion=suspicion,
        identity=Identity(sku=sku, confidence=confidence, candidates=candidates),
    )


def decided(tracks, stages=STAGES, **details):
    known = {
        "visit_id": "v",
        "cabinet_id": "c",
        "kind": "sale",
        "opened_at": "2027-01-01T00:00:00Z",
    }
    order = Order(**known | details, total=0, currency="EUR")
    answers = dict.fromkeys(stages, "ok")
    return decide(
        order,
        SETUP,
        Findings(visit_id="v", skus=[], complete=True, answers=answers, tracks=tracks),
        0.9,
    )


COLA = track("cola", "take")
SETTLED = {
    "nothing": ([], "0.00"),
    "tenths add up exactly": ([track("chips", "take", t=t) for t in (0, 2000, 4000)], "0.30"),
    "put back": ([COLA, track("cola", "return", t=3000)], "0.00"),
    "a currency with no cents": ([track("tea", "take")], "300"),
    "seen by two cameras": ([COLA, track("cola", "take", t=1200, camera="b")], "1.50"),
    "seen badly by one of two": ([COLA, track(None, "take", camera="b", confidence=0.2)], "1.50"),
    "two seen by one, one by the other": ([COLA, COLA, track("cola", "take", camera="b")], "3.00"),
    "borne out by the shelf photo": ([COLA, track("cola", "take", camera="s")], "1.50"),
    "seen again after it was taken": ([COLA, track("cola", t=4000, suspicion="held")], "1.50"),
    "the shopper's own thing": ([track(None, suspicion="held")], "0.00"),
}
REVIEWED = {
    "unknown_product": [track(None, "take")],
    "close_call": [track("cola", "take", confidence=0.8)],
    "close_call: put straight back": [track("cola", "take", "return", confidence=0.6)],
    "unpriced_product": [track("new", "take")],
    "out_of_range": [track("beer", "take")],
    "mixed_currencies": [COLA, track("tea", "take", t=5000)],
    "surplus_return": [track("cola", "return")],
    "cameras_disagree: on the product": [COLA, track("chips", "take", camera="b")],
    "cameras_disagree: on the time": [COLA, track("cola", "take", t=3000, camera="b")],
    "cameras_disagree: with the shelf photo": [track("cola", "take", camera="s")],
    "unclear_movement: never seen to leave": [track("cola", suspicion="held")],
    "unclear_movement: beside a take": [COLA, track("cola", suspicion="faint")],
    "unclear_movement: only likely ours": [track("cola", confidence=0.65, suspicion="faint")],
    "unclear_movement: after its return": [
        track("cola", "take", "return"),
        track("cola", t=5000, suspicion="held"),
    ],
}


@pytest.mark.parametrize(("tracks", "total"), SETTLED.values(), ids=SETTLED)
def test_a_clear_visit_settles(tracks, total):
    order = decided(tracks)
    assert (order.status, order.reasons, str(order.total)) == ("settled", [], total)


@pytest.mark.parametrize(("case", "tracks"), REVIEWED.items(), ids=REVIEWED)
def test_a_doubt_is_a_review_that_names_it(case, tracks):
    order = decided(tracks)
    assert (order.status, order.reasons[0].code) == ("needs_review", case.split(":")[0])


def test_proportions_tip_an_even_call_but_do_not_settle_it():
    def called(cola_score):
        candidates = [
            Candidate(sku="cola", score=cola_score),
            Candidate(sku="chips", score=1 - cola_score),
        ]
        identity = Identity(sku="cola", confidence=cola_score, candidates=candidates)
        inspection = Inspection(form="bag", fits={"cola": TILTED_SHARE, "chips": 1}, deviation=None)
        order = decided([COLA.model_copy(update={"identity": identity, "inspection": inspection})])
        return order.status, order.items[0].sku

    assert called(0.5) == ("needs_review", "chips")
    assert called(0.95) == ("needs_review", "cola")


def torn_between(kind, t, **scores):
    best = [Candidate(sku=sku, score=score) for sku, score in scores.items()]
    identity = Identity(sku=best[0].sku, confidence=best[0].score, candidates=best)
    return track(best[0].sku, kind, t=t).model_copy(update={"identity": identity})


@pytest.mark.parametrize(
    ("tracks", "status", "billed"),
    [
        ([COLA, torn_between("return", 3000, chips=0.55, cola=0.44)], "settled", []),
        ([COLA, torn_between("return", 3000, chips=0.85, cola=0.14)], "needs_review", []),
        ([COLA, torn_between("return", 3000, chips=0.98, cola=0.01)], "needs_review", ["cola"]),
        (
            [COLA, track("chips", "take"), torn_between("return", 3000, chips=0.55, cola=0.44)],
            "needs_review",
            ["cola"],
        ),
    ],
    ids=["an even call", "likelier another", "plainly another", "either could be"],
)
def test_a_close_call_on_a_return_goes_to_what_is_out(tracks, status, billed):
    order = decided(tracks)
    assert (order.status, [item.sku for item in order.items]) == (status, billed)


def test_a_total_may_reach_the_hold_but_not_pass_it():
    assert decided([COLA], authorized_amount="1.50").status == "settled"
    assert [reason.code for reason in decided([COLA], authorized_amount="1.49").reasons] == [
        "over_hold"
    ]


def test_a_stage_that_gave_no_answer_is_a_review():
    assert [reason.code for reason in decided([], STAGES[1:]).reasons] == ["stage_silent"]


def test_a_restock_is_free_and_may_put_anything_in():
    order = decided([COLA, track("new", "return"), track("new", "return")], kind="restock")
    assert (order.status, str(order.total)) == ("settled", "0.00")
    assert [(units.sku, units.quantity) for units in order.put_in] == [("new", 2)]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["cola", "chips"]), st.sampled_from([1, -1]))), st.randoms()
)
def test_the_bill_is_the_net_of_each_sku_and_never_a_credit(moves, random):
    tracks = [
        track(sku, "take" if units > 0 else "return", t=n * 300, confidence=1)
        for n, (sku, units) in enumerate(moves)
    ]
    random.shuffle(tracks)
    net = Counter()
    for sku, units in moves:
        net[sku] += units

    order = decided(tracks)

    assert {item.sku: item.quantity for item in order.items} == +net
    assert order.total == sum(Decimal(PRICES[sku][0]) * units for sku, units in (+net).items())
    running = [
        sum(n for one, n in moves[: end + 1] if one == sku) for end, (sku, _) in enumerate(moves)
    ]
    assert (order.status == "settled") == (min(running, default=0) >= 0)
