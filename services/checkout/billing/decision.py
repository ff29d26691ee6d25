"""Decides an order from the findings. Anything doubtful is a review, with the reason."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cabinet.services.checkout.billing.basket import Basket, infer_basket
from cabinet.services.checkout.billing.movements import FilmedReach, Movement
from cabinet.services.checkout.billing.posterior import Odds, Step
from cabinet.services.checkout.billing.pricing import priced
from cabinet.shared.domain.contract import Event, Order, Reach, Reason, ReasonCode, Setup
from cabinet.shared.domain.findings import STAGES, Findings, Track

SUSPICIONS = {
    "drink": "may have been drunk from",
    "tear": "may have been torn open",
    "damage": "looks unlike an intact one",
}
LISTED_SCORE = 0.02


def decide(
    order: Order, setup: Setup, findings: Findings, odds: Odds, min_confidence: float
) -> Order:
    basket = infer_basket(findings.legs, findings.tracks, setup.cameras, order.kind, odds)
    net, steps = basket.net, basket.steps
    confidence, moved = round(basket.chance_of(net), 4), [step for step in steps if step.happened]
    units = {sku: count for sku, count in net if sku is not None}
    sureness = {
        sku: round(sum(x.chance for state, x in basket.beliefs.items() if (sku, count) in state), 4)
        for sku, count in units.items()
    }
    order, unchargeable = priced(order, units, sureness, setup.products)
    faults = [*findings.reasons, *_silent_stages(findings)]
    strangers = list(_strangers(basket, moved, setup))
    reasons = [
        *faults,
        *_disagreements(basket, moved),
        *strangers,
        *(_doubt(basket, steps) if confidence < min_confidence and not strangers else ()),
        *(_damage(basket, findings.tracks) if order.kind == "sale" else ()),
        *unchargeable,
        *(_put_in(basket, moved, order) if order.kind == "sale" else ()),
        *_over_hold(order),
    ]
    events = [
        Event(type=x.movement.type, sku=x.sku, camera=x.movement.camera, t_ms=x.movement.t_ms)
        for x in moved
    ]
    suspects = (track.handling.suspect for track in findings.tracks if track.handling)
    harms = (suspect for suspect in suspects if suspect in ("drink", "tear"))
    return order.model_copy(
        update={
            "status": "needs_review" if reasons else "settled",
            "reasons": list(dict.fromkeys(reasons)),
            "models": findings.models,
            "events": events,
            "reaches": [_listed(reach, steps) for reach in basket.reaches],
            # Where the footage itself is in doubt, no chance can be put on the basket.
            "confidence": None if faults else confidence,
            "behavior": next(harms, order.behavior),
        }
    )


def _listed(reach: FilmedReach, steps: Sequence[Step]) -> Reach:
    own = [step for step in steps if _is_in(step.movement, reach)]
    brought, took = (
        [x.sku for x in own if x.happened and x.movement.type == way] for way in ("return", "take")
    )
    return Reach(
        camera=reach.cameras[0],
        enters_ms=reach.enters_ms,
        leaves_ms=reach.leaves_ms,
        brought=brought,
        took=took,
        confidence=round(math.prod(step.chance for step in own), 4),
    )


def _is_in(movement: Movement, reach: FilmedReach) -> bool:
    return any(one is movement for one in reach.movements)


def _about(basket: Basket, movement: Movement, code: ReasonCode, message: str) -> Reason:
    places = (n for n, reach in enumerate(basket.reaches) if _is_in(movement, reach))
    return Reason(code=code, message=message, reach=next(places, None))


def _silent_stages(findings: Findings) -> Iterator[Reason]:
    for stage in STAGES:
        if stage not in findings.answers:
            yield Reason(code=ReasonCode.STAGE_SILENT, message=f"{stage} gave no answer")


def _named(movement: Movement) -> str:
    verb = "taken" if movement.type == "take" else "put in"
    return f"the product {verb} at {movement.t_ms / 1000:.1f} s"


def _hand(movement: Movement) -> str:
    verb = "came out" if movement.type == "take" else "went in"
    return f"the hand that {verb} at {movement.t_ms / 1000:.1f} s"


def _strangers(basket: Basket, moved: Sequence[Step], setup: Setup) -> Iterator[Reason]:
    for step in moved:
        movement = step.movement
        if movement.skus is None:
            message = f"{_hand(movement)} held something in which no product could be made out"
            yield _about(basket, movement, ReasonCode.UNSEEN_ITEM, message)
        elif step.sku is None:
            message = f"{_named(movement)} matches no enrolled product"
            yield _about(basket, movement, ReasonCode.UNKNOWN_PRODUCT, message)
        elif step.sku not in setup.skus:
            message = (
                f'{_named(movement)} looks like "{step.sku}", which this cabinet does not stock'
            )
            yield _about(basket, movement, ReasonCode.OUT_OF_RANGE, message)


def _doubt(basket: Basket, steps: Sequence[Step]) -> Iterator[Reason]:
    """Names what most lowers the confidence."""
    if not steps:
        message = "nothing was seen to cross, which is less sure than CABINET_MIN_CONFIDENCE asks"
        yield Reason(code=ReasonCode.CLOSE_CALL, message=message)
        return
    step = min(steps, key=lambda one: one.chance)
    movement = step.movement
    likely = [(sku, x) for sku, x in (movement.skus or {}).items() if x >= LISTED_SCORE]
    if movement.disputed:
        code, message = (
            ReasonCode.CAMERAS_DISAGREE,
            f"the cameras differ on what {_hand(movement)} held",
        )
    elif step.happened and (movement.skus or {}).get(step.sku or "", 0) < movement.chance:
        scores = ", ".join(f'"{sku}" ({score:.0%})' for sku, score in likely)
        code, message = (
            ReasonCode.CLOSE_CALL,
            f"{_named(movement)} was not recognised surely enough: {scores}",
        )
    elif not basket.filmed:
        code = ReasonCode.UNEXPLAINED_CHANGE
        message = f'the photos of camera "{movement.camera}" do not show for sure what has gone'
    elif movement.skus is None:
        code, message = ReasonCode.UNSEEN_ITEM, f"{_hand(movement)} may hold more than was seen"
    else:
        code, message = (
            ReasonCode.UNCLEAR_MOVEMENT,
            f"it is not sure what {_hand(movement)} carried across the edge",
        )
    yield _about(basket, movement, code, message)


def _disagreements(basket: Basket, moved: Sequence[Step]) -> Iterator[Reason]:
    """A SKU that different cameras saw move may be counted twice, or have a return invented."""
    if basket.contradicted:
        message = "the shelf photos do not show the change that the video does"
        yield Reason(code=ReasonCode.CAMERAS_DISAGREE, message=message)
    witnesses = defaultdict[str | None, set[tuple[str, ...]]](set)
    for step in moved:
        witnesses[step.sku] |= {x.cameras for x in basket.reaches if _is_in(step.movement, x)}
        if step.sku and len(witnesses[step.sku]) > 1:
            message = f'the cameras did not all see the same of what happened to "{step.sku}"'
            yield _about(basket, step.movement, ReasonCode.CAMERAS_DISAGREE, message)


def _damage(basket: Basket, tracks: Sequence[Track]) -> Iterator[Reason]:
    for track in tracks:
        if not track.identity or not track.crossings:
            continue
        t_ms = track.crossings[-1].t_ms
        what = f'the "{track.identity.sku}" put in at {t_ms / 1000:.1f} s'
        seen = (n for n, one in enumerate(basket.reaches) if track.camera in one.cameras)
        reach = min(seen, key=lambda n: abs(basket.reaches[n].enters_ms - t_ms), default=None)
        if track.handling and track.handling.suspect:
            message = f"{what} {SUSPICIONS[track.handling.suspect]}"
            yield Reason(code=ReasonCode.SUSPECT_RETURN, message=message, reach=reach)
        if track.inspection and track.inspection.changed:
            message = f"{what} has a changed outline; it may be crushed or have lost its cap"
            yield Reason(code=ReasonCode.SHAPE_CHANGED, message=message, reach=reach)


def _put_in(basket: Basket, moved: Sequence[Step], order: Order) -> Iterator[Reason]:
    """A return before its take is an empty swapped for a full one, or a take that was missed."""
    surplus, out = {units.sku: units.quantity for units in order.put_in}, Counter[str]()
    for step in moved:
        if sku := step.sku:
            out[sku] += 1 if step.movement.type == "take" else -1
            if out[sku] < 0 and step.movement.type == "return":
                message = f'"{sku}" went in before it was seen to come out'
                if sku in surplus:
                    message = f'{surplus[sku]} more of "{sku}" went in than came out'
                yield _about(basket, step.movement, ReasonCode.SURPLUS_RETURN, message)


def _over_hold(order: Order) -> Iterator[Reason]:
    if order.authorized_amount is not None and order.total > order.authorized_amount:
        message = f"the total of {order.total} is above the hold of {order.authorized_amount}"
        yield Reason(code=ReasonCode.OVER_HOLD, message=message)
