"""Fits the decision's odds, so that its confidence is the chance of an exact basket."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from cabinet.evaluation.scoring import Outcome
from cabinet.services.checkout.billing.basket import Basket, infer_basket
from cabinet.services.checkout.billing.posterior import Net, Odds, taken
from cabinet.services.checkout.card import CARD_FILE
from cabinet.shared.vision.arrays import Floats

# Where few visits say otherwise, the odds stay near these: readings are taken at their word.
# Each has the spread of its logarithm beside it.
PRIOR = {
    **dict.fromkeys(("steepness", "return_steepness", "sharpness"), (1.0, 0.25)),
    **dict.fromkeys(("take", "put_back"), (1.0, 1.0)),
    "stray": (0.05, 1.0),
    "unknown": (1.0, 0.5),
}
OUTLIER = 0.01  # added to each chance, so that a few hopeless visits do not flatten all the rest
REFIT_SPREAD = 0.5  # of those spreads, round odds that were fitted already
SURE, PRIOR_VISITS = 0.9, 50


def _inferred(outcome: Outcome, odds: Odds) -> tuple[Basket, Net]:
    """Gives the beliefs that those odds lead to, and the true basket."""
    truth, evidence = outcome.truth, outcome.evidence
    basket = infer_basket(evidence.legs, evidence.tracks, truth.cameras, truth.kind, odds)
    return basket, taken(frozenset([*truth.basket.items(), (None, truth.unnamed)]))


def fit_odds(outcomes: Sequence[Outcome], before: Odds | None = None) -> Odds:
    """Maximises the chance of the true baskets. Visits with faulty footage say nothing of it.

    Odds that were fitted `before` stay wherever these visits say little.
    """
    sound = [one for one in outcomes if one.order.confidence is not None]
    start = np.log([getattr(before, name) if before else PRIOR[name][0] for name in PRIOR])
    spreads = np.array([spread for _, spread in PRIOR.values()]) * (REFIT_SPREAD if before else 1)

    def as_odds(logs: Floats) -> Odds:
        return Odds(**dict(zip(PRIOR, np.exp(logs).round(5).tolist(), strict=True)), missed=0)

    def surprise(logs: Floats) -> float:
        inferred = [_inferred(one, as_odds(logs)) for one in sound]
        chances = [
            sum(x.chance for net, x in b.beliefs.items() if taken(net) == true)
            for b, true in inferred
        ]
        strayed = (logs - start) / spreads
        return float(np.square(strayed).sum() / 2 - np.log(np.add(chances, OUTLIER)).sum())

    options = {"ftol": 1e-4, "eps": 0.01}
    odds = as_odds(minimize(surprise, start, method="L-BFGS-B", options=options).x)
    return odds.model_copy(update={"missed": _fit_missed(sound, odds, before)})


def _fit_missed(outcomes: Sequence[Outcome], odds: Odds, before: Odds | None) -> float:
    """Finds the share of sure baskets that are wrong beyond what their own doubts foretell.

    Staged fraud is left out: it is far commoner in such data than in a shop.
    """
    inferred = [_inferred(one, odds) for one in outcomes if not one.truth.needs_review]
    sure = [
        (chance, taken(b.net) != true)
        for b, true in inferred
        if (chance := b.chance_of(b.net)) >= SURE
    ]
    excess = sum(wrong - (1 - chance) for chance, wrong in sure)
    expected = before.missed * PRIOR_VISITS if before else 0.5
    return round((max(excess, 0) + expected) / (len(sure) + PRIOR_VISITS), 5)


def write_card(odds: Odds, card: Mapping[str, object], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / CARD_FILE).write_text(json.dumps({**card, "odds": odds.model_dump()}, indent=2) + "\n")
