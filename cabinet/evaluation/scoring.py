"""The figures that an operator buys on, from visits whose truth is known."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import binomtest

from cabinet.shared.domain.contract import ANOMALIES, Order, ReasonCode
from cabinet.shared.storage.candidates import Tally
from cabinet.shared.storage.evidence import Evidence, Truth
from cabinet.shared.training.visits import LabelledReach

SETTINGS = (0.6, 0.8, 0.9, 0.95, 0.99)  # of CABINET_MIN_CONFIDENCE
RESAMPLES = 2000
REACH_SLACK_MS = 200  # the ends of a labelled reach are good to two frames
DOUBTS = {
    *(ReasonCode.CLOSE_CALL, ReasonCode.UNCLEAR_MOVEMENT),
    *(ReasonCode.UNSEEN_ITEM, ReasonCode.UNEXPLAINED_CHANGE),
}


@dataclass(frozen=True)
class Outcome:
    truth: Truth
    order: Order
    evidence: Evidence
    sent: int  # bytes
    reaches: Sequence[LabelledReach] | None  # with their ends in milliseconds

    @property
    def billed(self) -> Counter[str]:
        return Counter(self.order.basket)

    @property
    def exact(self) -> bool:
        return self.billed == Counter(self.truth.basket)

    @property
    def settled(self) -> bool:
        return self.order.status == "settled"

    @property
    def mistaken(self) -> bool:
        """Whether it would be wrong to settle it."""
        return self.truth.needs_review or not self.exact

    @property
    def wrong(self) -> bool:
        return self.settled and self.mistaken

    @property
    def failed(self) -> bool:
        return self.wrong or not (self.truth.needs_review or self.settled)

    @property
    def hangs_on_confidence(self) -> bool:
        named = all(event.sku for event in self.order.events)
        return named and all(reason.code in DOUBTS for reason in self.order.reasons)


def score(outcomes: Sequence[Outcome], prices: Mapping[str, Decimal]) -> dict[str, object]:
    """Ordinary visits are those that need no review."""
    scenarios = defaultdict[str, list[Outcome]](list)
    for outcome in outcomes:
        scenarios[outcome.truth.scenario].append(outcome)
    ordinary = [one for one in outcomes if not one.truth.needs_review]
    settled = [one for one in outcomes if one.settled]

    def worth(units: Counter[str]) -> Decimal:
        return sum((prices[sku] * n for sku, n in units.items()), Decimal(0))

    excess = [worth(one.billed) - worth(Counter(one.truth.basket)) for one in settled]
    returns = [one for one in ordinary if any(e.type == "return" for e in one.order.events)]
    return {
        "visits": len(outcomes),
        "simulated": any(one.truth.simulated for one in outcomes),
        "exact_baskets": share([one.exact for one in ordinary]),
        "settled_alone": share([one.settled for one in ordinary]),
        "review_rate": share([not one.settled for one in outcomes]),
        "wrong_among_settled": share([one.wrong for one in settled]),
        "settled_but_needed_review": share(
            [one.settled for one in outcomes if one.truth.needs_review]
        ),
        "innocent_returns_flagged": share(
            [
                any(
                    reason.code in ANOMALIES - {ReasonCode.SURPLUS_RETURN}
                    for reason in one.order.reasons
                )
                for one in returns
            ]
        ),
        "charged": str(sum((worth(one.billed) for one in settled), Decimal(0))),
        "overcharged": _money([max(amount, Decimal(0)) for amount in excess]),
        "undercharged": _money([max(-amount, Decimal(0)) for amount in excess]),
        **score_reaches(outcomes),
        "bytes_a_visit": round(float(np.mean([one.sent for one in outcomes]))),
        "reviews_by_reason": dict(
            Counter(
                code.value for one in ordinary for code in {r.code for r in one.order.reasons}
            ).most_common()
        ),
        **{f"at confidence {least}": _at(outcomes, least) for least in SETTINGS},
        **{f"scenario {name}": count(group).model_dump() for name, group in scenarios.items()},
    }


def count(outcomes: Sequence[Outcome]) -> Tally:
    counts = {key: sum(getattr(x, key) for x in outcomes) for key in ("exact", "settled", "wrong")}
    return Tally(visits=len(outcomes), **counts)


def score_reaches(outcomes: Sequence[Outcome]) -> dict[str, object]:
    """Scores the visits whose reaches are labelled, by overlap in time.

    A labelled reach is found if a listed one overlaps it. Pairs are then made one to one: a listed
    reach left over is false, and a pair is read rightly if its counts in and out agree.
    """
    tally = Counter[str]()
    for outcome in (one for one in outcomes if one.reaches is not None):
        true, listed = outcome.reaches or [], outcome.order.reaches
        shared = np.reshape(
            [
                [min(x.leaves, y.leaves_ms) - max(x.enters, y.enters_ms) for y in listed]
                for x in true
            ],
            (len(true), len(listed)),
        )
        shared = (shared + REACH_SLACK_MS).clip(0)
        matched = zip(*linear_sum_assignment(shared, maximize=True), strict=True)
        pairs = [(true[row], listed[column]) for row, column in matched if shared[row, column]]
        tally.update(
            visits=1,
            labelled=len(true),
            found=int(shared.any(axis=1).sum()),
            false=len(listed) - len(pairs),
            read_rightly=sum(
                (x.brought, x.took) == (len(y.brought), len(y.took)) for x, y in pairs
            ),
        )
    return {"reaches": dict(tally)} if tally else {}


def _at(outcomes: Sequence[Outcome], least: float) -> dict[str, object]:
    """What that setting would have done, and how many mistakes its confidences foretell."""
    settled = [
        one for one in outcomes if one.hangs_on_confidence and (one.order.confidence or 0) >= least
    ]
    return {
        "settled": len(settled),
        "wrong": sum(one.mistaken for one in settled),
        "foretold": round(sum(1 - (one.order.confidence or 0) for one in settled), 1),
    }


def share(hits: Sequence[bool]) -> dict[str, object] | None:
    """With its exact 95% interval."""
    if not hits:
        return None
    interval = binomtest(sum(hits), len(hits)).proportion_ci()
    bounds = [round(float(bound), 4) for bound in interval]
    return {"share": round(sum(hits) / len(hits), 4), "of": len(hits), "interval": bounds}


def _money(amounts: Sequence[Decimal]) -> dict[str, object]:
    """Their sum, with a 95% interval from resampling the visits."""
    values, rng = np.array([float(amount) for amount in amounts] or [0]), np.random.default_rng(0)
    sums = [rng.choice(values, len(values)).sum() for _ in range(RESAMPLES)]
    bounds = [f"{bound:.2f}" for bound in np.quantile(sums, (0.025, 0.975))]
    return {"amount": str(sum(amounts, Decimal(0))), "interval": bounds}
