"""Measures a leg's tracklets. What each measure is worth is fitted, and lives in the model's card.

Steps run from the shelf outwards on either leg, so one reader serves both directions.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit, logit

from cabinet.services.detection.inference.geometry import containment, gap
from cabinet.services.detection.reaches.following import RESTING_STEP, LegPlan, LegPoint
from cabinet.services.detection.reaches.tracklets import Tracklet, as_track, link
from cabinet.shared.domain.contract import Value
from cabinet.shared.domain.findings import Track
from cabinet.shared.vision.arrays import Floats

USUAL_VIEWS = 8
# With no hand in view: the log-odds that it holds anything, and two things, worth this many views.
PRIOR_LOAD, PRIOR_VIEWS = (0, -3), 0.4
USUAL_SOLIDITY, CONVEX_SCALE = 0.9, 12  # a mask's share of its convex hull
MOST_TRACKS = 6  # of a leg
Cues = dict[str, float]


class LegCues(Value):
    hand: Cues
    tracks: list[Track]
    products: list[Cues]  # of each track
    lost: list[int] = []  # the frames that it needed and that could not be read

    @property
    def hand_chance(self) -> float:
        """Says how surely a hand was seen, twice or more, where the edge was crossed."""
        return float(expit(self.hand["second"]) * (1 - self.hand["from_tip"]))


def rank_products(points: Sequence[LegPoint], plan: LegPlan) -> list[Tracklet]:
    """Links a leg's products, and puts first the likeliest to have been carried."""
    products = link([one for one in points if one.detection.label == "product"])
    return sorted(products, key=lambda tracklet: -_merit(tracklet, plan))


def measure_leg(points: Sequence[LegPoint], plan: LegPlan, camera: str) -> LegCues:
    resting = [one for one in points if one.step <= RESTING_STEP]
    points = [one for one in points if one.step > RESTING_STEP]
    hands = [one for one in points if one.detection.label == "hand"]
    products = rank_products(points, plan)[:MOST_TRACKS]
    hand = max(link(hands), key=lambda tracklet: _merit(tracklet, plan), default=[])
    hand_cues = _presence(hand, plan) | _load(hand)
    return LegCues(
        hand=hand_cues,
        tracks=[
            as_track(one, hands, resting * (one is products[0]), camera, plan.edge.size)
            for one in products
        ],
        products=[
            _presence(one, plan)
            | _oneness(one)
            | _grip(one, hand, hands)
            | _rivalry(one, products[:rank], plan)
            | {"stood": _stood(one, resting) * (rank == 0)}
            | _load([x for x in hands if any(_touch(point, x) for point in one)])
            for rank, one in enumerate(products)
        ],
    )


def _odds(chance: float) -> float:
    return float(logit(np.clip(chance, 0.03, 0.97)))


def _moving(point: LegPoint) -> float:
    return float(np.tanh(point.motion / 20))


def _from_tip(tracklet: Tracklet, plan: LegPlan) -> float:
    """Says how near it comes to where the edge was crossed, in sides of the first crop."""
    return min(gap(one.box, np.tile(plan.tip.point, 2)) for one in tracklet) / plan.tip.side


def _merit(tracklet: Tracklet, plan: LegPlan) -> float:
    return sum(one.score * _moving(one) for one in tracklet) / (1 + 8 * _from_tip(tracklet, plan))


def _presence(tracklet: Tracklet, plan: LegPlan) -> Cues:
    """Measures how surely a thing was seen, and whether it went from the shelf outwards."""
    scores = sorted([one.score for one in tracklet] + [0] * 3, reverse=True)
    cues = {
        "best": _odds(scores[0]),
        "second": _odds(scores[1]),
        "third": _odds(scores[2]),
        "seen": sum(one.score * _moving(one) for one in tracklet) / USUAL_VIEWS,
    }
    if not tracklet:
        return cues | {"motion": 0, "travel": 0, "outside": 0, "from_tip": 1}
    # A hand that comes in at the frame's border is in view only on the inner side.
    way = -1 if plan.tip.on_border else 1
    distances = [way * plan.edge.signed_distance(one.centre) for one in (tracklet[0], tracklet[-1])]
    size = float(np.median([one.size for one in tracklet]))
    return cues | {
        "motion": float(
            np.average(list(map(_moving, tracklet)), weights=[x.score for x in tracklet])
        ),
        "travel": float(np.tanh(2 * (distances[-1] - distances[0]) / size)),
        "outside": float(np.tanh(2 * distances[-1] / size)),
        "from_tip": float(np.tanh(4 * _from_tip(tracklet, plan))),
    }


def _oneness(product: Tracklet) -> Cues:
    """Two goods that are found as one fit their box badly, and leave a notch in its mask."""
    scores = [one.score for one in product]
    solidity = np.average([_solidity(one.detection.soft_mask) for one in product], weights=scores)
    return {
        "typical": float(np.median(list(map(_odds, scores)))),
        "convex": float(np.tanh(CONVEX_SCALE * (solidity - USUAL_SOLIDITY))),
    }


def _solidity(soft_mask: Floats) -> float:
    mask = np.asarray(soft_mask > 0.5, np.uint8)
    if not mask.any():
        return 0
    hull = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(cv2.findNonZero(mask)), 1)
    return float(mask.sum() / hull.sum())


def _load(hand: Tracklet) -> Cues:
    """Pools the detector's opinion of what a hand holds, outside the shelf above all."""
    weights = np.array([one.score**2 * (1 if one.step >= 0 else 0.4) for one in hand])
    loads = np.array([[_odds(sum(x.detection.load)), _odds(x.detection.load[1])] for x in hand])
    pooled = weights @ loads.reshape(-1, 2) + PRIOR_VIEWS * np.array(PRIOR_LOAD)
    holds, holds_more = pooled / (weights.sum() + PRIOR_VIEWS)
    return {"holds": float(holds), "holds_more": float(holds_more)}


def _stood(product: Tracklet, resting: Sequence[LegPoint]) -> float:
    """Says how surely it stood on the shelf at the reach's other end, and not at this one."""
    near = [
        x
        for x in resting
        if x.detection.label == "product" and gap(x.box, product[0].box) < product[0].size
    ]
    return max(
        (x.score * _moving(x) * _moving(product[0]) for x in near if x.is_followed), default=0
    )


def _touch(product: LegPoint, hand: LegPoint) -> bool:
    return product.step == hand.step and gap(product.box, hand.box) < product.size / 5


def _grip(product: Tracklet, hand: Tracklet, hands: Sequence[LegPoint]) -> Cues:
    pairs = [(one, other) for one in product for other in hand if other.step == one.step]
    grips = [max((x.score for x in hands if _touch(one, x)), default=0) for one in product]
    overlaps = [
        containment(x.box, y.box) * min(x.size / y.size, y.size / x.size)
        for x in product
        for y in hands
        if x.step == y.step
    ]
    return {
        "gripped": float(np.mean(grips)),
        "in_hand": sum(y.score for x, y in pairs if _touch(x, y)) / len(product),
        "off_hand": sum(y.score**2 for x, y in pairs if not _touch(x, y)) / len(product),
        "is_hand": max(overlaps, default=0),  # a fist may be found as a product too
    }


def _rivalry(product: Tracklet, better: Sequence[Tracklet], plan: LegPlan) -> Cues:
    """Two products are seen side by side. A piece of one, or a broken track, is not."""
    pairs = [[(x, y) for x in product for y in rival if x.step == y.step] for rival in better]
    beside = [
        sum(min(x.score, y.score) * (1 - containment(x.box, y.box) ** 2) for x, y in shared)
        for shared in pairs
    ]
    rival = min(max((_merit(one, plan) for one in better), default=0), 2) / 2
    first = pairs[0] if pairs else []
    return {
        "rival": rival,
        "second_rival": min(_merit(better[1], plan), 2) / 2 if len(better) > 1 else 0,
        "beside": rival * float(np.tanh(beside[0] / 1.5)) if beside else 0,
        "within": float(np.mean([containment(x.box, y.box) for x, y in first])) if first else 0,
        "smaller": float(np.tanh(np.mean([np.log(y.size / x.size) for x, y in first])))
        if first
        else 0,
    }
