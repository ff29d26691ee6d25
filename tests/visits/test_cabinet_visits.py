"""Real visits to real cabinets, at sites that no model has seen, over HTTP."""

import pytest

from benchmarks.real_visits import play_way, tally
from cabinet.evaluation.trial import read_shop, stocked_system


@pytest.fixture(scope="module")
def play(data):
    folder = data("cabinet-visits/test")
    visits, prices = read_shop(folder)
    with stocked_system(folder) as client:
        yield lambda way: play_way(client, list(prices), visits, way)


@pytest.mark.parametrize("way", ["as-filmed", pytest.param("upside-down", marks=pytest.mark.long)])
def test_every_reach_is_found_and_no_bill_is_wrong(play, way):
    figures = tally(play(way))
    assert figures["wrong"] == 0
    assert figures["exact"] >= 0.85 * figures["visits"]
    assert figures["settled"] >= 0.7 * figures["visits"]
    assert figures["reaches"]["found"] == figures["reaches"]["labelled"]
    assert figures["reaches"]["false"] <= figures["visits"] / 5


@pytest.mark.parametrize("way", ["turns-back-empty", "puts-it-back"])
def test_a_shopper_who_keeps_nothing_is_not_charged(play, way):
    figures = tally(play(way))
    assert figures["wrong"] == 0
    assert figures["settled"] >= 0.7 * figures["visits"]
