"""Decides an order from the findings. Anything doubtful is a review, with the reason."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cabinet.services.checkout.billing.confidence import chances, order_confidence
from cabinet.services.checkout.billing.movements import (
    SAME_MOMENT_MS,
    UNRECOGNISED,
    Movement,
    net_taken,
    reconcile,
)
from cabinet.services.checkout.billing.pricing import priced
from cabinet.shared.domain.contract import Event, Order, Reason, ReasonCode, Setup
from cabinet.shared.domain.findings import STAGES, Findings, Track

COUNTED = {
    *(ReasonCode.CLOSE_CALL, ReasonCode.UNKNOWN_PRODUCT, ReasonCode.OUT_OF_RANGE),
    *(ReasonCode.UNPRICED_PRODUCT, ReasonCode.MIXED_CURRENCIES, ReasonCode.OVER_HOLD),
    *(ReasonCode.SHAPE_CHANGED, ReasonCode.SUSPECT_RETURN),
}
# A blurred cuff or a fist is often given half a chance of being some product. Less will do for
# what crossed the shelf's edge, since passing over that may be a take left unbilled.
OURS_CHANCES = {"held": 0.8, "faint": 0.6}
SUSPICIONS = {
    "drink": "may have been drunk from",
    "tear": "may have been torn open",
    "damage": "looks unlike an intact one",
}


def decide(order: Order, setup: Setup, findings: Findings, min_confidence: float) -> Order:
    movements, conflicts = reconcile(findings.tracks, setup.cameras)
    confidences: dict[str, float] = {}
    for movement in movements:
        if movement.sku is not None:
            surest = confidences.get(movement.sku, 1)
            confidences[movement.sku] = min(surest, movement.identity.confidence)
    order, unchargeable = priced(order, net_taken(movements), confidences, setup.products)
    parts = chances(movements)
    confidence = order_confidence([chance for _, chance in parts])
    strangers = list(_strangers(movements, setup))
    reasons = [
        *findings.reasons,
        *_silent_stages(findings),
        *conflicts,
        *strangers,
        *(_close_call(parts) if confidence < min_confidence and not strangers else ()),
        *_unaccounted(findings.tracks, movements),
        *_damage(findings.tracks if order.kind == "sale" else []),
        *unchargeable,
        *(_put_in(movements, order) if order.kind == "sale" else ()),
        *_over_hold(order),
    ]
    events = [Event(type=m.type, sku=m.sku, camera=m.camera, t_ms=m.t_ms) for m in movements]
    suspects = (track.handling.suspect for track in findings.tracks if track.handling)
    harms = (suspect for suspect in suspects if suspect in ("drink", "tear"))
    return order.model_copy(
        update={
            "status": "needs_review" if reasons else "settled",
            "reasons": list(dict.fromkeys(reasons)),
            "events": events,
            # Where the count itself is in doubt, no chance can be put on it.
            "confidence": confidence if all(one.code in COUNTED for one in reasons) else None,
            "behavior": next(harms, order.behavior),
        }
    )


def _silent_stages(findings: Findings) -> Iterator[Reason]:
    for stage in STAGES:
        if stage not in findings.answers:
            yield Reason(code=ReasonCode.STAGE_SILENT, message=f"{stage} gave no answer")


def _named(movement: Movement) -> str:
    verb = "taken" if movement.type == "take" else "put in"
    return f"the product {verb} at {movement.t_ms / 1000:.1f} s"


def _strangers(movements: Sequence[Movement], setup: Setup) -> Iterator[Reason]:
    for movement in movements:
        if movement.sku is None:
            message = f"{_named(movement)} matches no enrolled product"
            yield Reason(code=ReasonCode.UNKNOWN_PRODUCT, message=message)
        elif movement.sku not in setup.skus:
            message = (
                f'{_named(movement)} looks like "{movement.sku}", which this cabinet does not stock'
            )
            yield Reason(code=ReasonCode.OUT_OF_RANGE, message=message)


def _close_call(parts: Sequence[tuple[Movement, float]]) -> Iterator[Reason]:
    """Names the least sure of the movements."""
    for movement, _ in sorted(parts, key=lambda part: part[1])[:1]:
        likely = (one for one in movement.identity.candidates if one.score >= 0.02)
        scores = ", ".join(f'"{one.sku}" ({one.score:.0%})' for one in likely)
        message = f"{_named(movement)} was not recognised surely enough: {scores}"
        yield Reason(code=ReasonCode.CLOSE_CALL, message=message)


def _unaccounted(tracks: Sequence[Track], movements: Sequence[Movement]) -> Iterator[Reason]:
    """One of our products, seen where no counted movement explains it. Others are the shopper's."""
    for track in tracks:
        identity = track.identity or UNRECOGNISED
        sku, suspicion = identity.sku, track.suspicion
        if suspicion is None or sku is None or identity.enrolled_chance < OURS_CHANCES[suspicion]:
            continue
        start, end = track.sightings[0].t_ms, track.sightings[-1].t_ms
        ours = [movement for movement in movements if movement.sku == sku]
        left = sum(m.type == "take" and m.t_ms <= end + SAME_MOMENT_MS for m in ours)
        back = sum(m.type == "return" and m.t_ms < start - SAME_MOMENT_MS for m in ours)
        brought = sum(m.type == "return" for m in ours) > sum(m.type == "take" for m in ours)
        if track.suspicion == "faint":
            how = "may have crossed the shelf's edge"
        elif left <= back and not brought:
            how = "was in a hand outside the shelf, but was not seen to leave it"
        else:
            continue
        message = f'"{sku}" {how} (camera "{track.camera}", {start / 1000:.1f} s)'
        yield Reason(code=ReasonCode.UNCLEAR_MOVEMENT, message=message)


def _damage(tracks: Sequence[Track]) -> Iterator[Reason]:
    for track in tracks:
        if not track.identity or not track.crossings:
            continue
        what = f'the "{track.identity.sku}" put in at {track.crossings[-1].t_ms / 1000:.1f} s'
        if track.handling and track.handling.suspect:
            message = f"{what} {SUSPICIONS[track.handling.suspect]}"
            yield Reason(code=ReasonCode.SUSPECT_RETURN, message=message)
        if track.inspection and track.inspection.changed:
            message = f"{what} has a changed outline; it may be crushed or have lost its cap"
            yield Reason(code=ReasonCode.SHAPE_CHANGED, message=message)


def _put_in(movements: Sequence[Movement], order: Order) -> Iterator[Reason]:
    """A return before its take is an empty swapped for a full one, or a take that was missed."""
    surplus, out = {units.sku: units.quantity for units in order.put_in}, Counter[str]()
    for movement in movements:
        if sku := movement.sku:
            out[sku] += 1 if movement.type == "take" else -1
            if sku in surplus:
                message = f'{surplus[sku]} more of "{sku}" went in than came out'
            elif out[sku] < 0:
                message = f'"{sku}" went in before it was seen to come out'
            else:
                continue
            yield Reason(code=ReasonCode.SURPLUS_RETURN, message=message)


def _over_hold(order: Order) -> Iterator[Reason]:
    if order.authorized_amount is not None and order.total > order.authorized_amount:
        message = f"the total of {order.total} is above the hold of {order.authorized_amount}"
        yield Reason(code=ReasonCode.OVER_HOLD, message=message)
