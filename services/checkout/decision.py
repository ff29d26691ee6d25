"""Decides an order from the findings. Anything doubtful is a review, with the reason."""

from collections.abc import Iterator, Sequence

from services.checkout.movements import SAME_MOMENT_MS, Movement, net_taken, reconcile
from services.checkout.pricing import priced
from shared.contract import Event, Order, Reason, ReasonCode, Setup
from shared.messages import STAGES, Findings, Track


def decide(order: Order, setup: Setup, findings: Findings, min_confidence: float) -> Order:
    movements, conflicts = reconcile(findings.tracks, setup.cameras)
    confidences: dict[str, float] = {}
    for movement in movements:
        if movement.sku is not None:
            surest = confidences.get(movement.sku, 1)
            confidences[movement.sku] = min(surest, movement.identity.confidence)
    order, unchargeable = priced(order, net_taken(movements), confidences, setup.products)
    reasons = [
        *findings.reasons,
        *_silent_stages(findings),
        *conflicts,
        *_doubtful_identities(movements, setup, min_confidence),
        *_unaccounted(findings.tracks, movements),
        *_damage(findings.tracks if order.kind == "sale" else []),
        *unchargeable,
        *_basket_faults(order),
    ]
    events = [Event(type=m.type, sku=m.sku, camera=m.camera, t_ms=m.t_ms) for m in movements]
    return order.model_copy(
        update={
            "status": "needs_review" if reasons else "settled",
            "reasons": list(dict.fromkeys(reasons)),
            "events": events,
        }
    )


def _silent_stages(findings: Findings) -> Iterator[Reason]:
    for stage in STAGES:
        if stage not in findings.answers:
            yield Reason(code=ReasonCode.STAGE_SILENT, message=f"{stage} gave no answer")


def _doubtful_identities(
    movements: Sequence[Movement], setup: Setup, min_confidence: float
) -> Iterator[Reason]:
    for movement in movements:
        verb = "taken" if movement.type == "take" else "put in"
        what = f"the product {verb} at {movement.t_ms / 1000:.1f} s"
        if movement.sku is None:
            message = f"{what} matches no enrolled product"
            yield Reason(code=ReasonCode.UNKNOWN_PRODUCT, message=message)
        elif movement.sku not in setup.skus:
            message = f'{what} looks like "{movement.sku}", which this cabinet does not stock'
            yield Reason(code=ReasonCode.OUT_OF_RANGE, message=message)
        elif movement.identity.confidence < min_confidence:
            likely = (one for one in movement.identity.candidates if one.score >= 0.02)
            chances = ", ".join(f'"{one.sku}" ({one.score:.0%})' for one in likely)
            message = f"{what} was not recognised surely enough: {chances}"
            yield Reason(code=ReasonCode.CLOSE_CALL, message=message)


def _unaccounted(tracks: Sequence[Track], movements: Sequence[Movement]) -> Iterator[Reason]:
    """One of our products, seen where no counted movement explains it. Others are the shopper's."""
    for track in tracks:
        sku = track.identity and track.identity.sku
        if track.suspicion is None or sku is None:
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
        if track.maps and track.identity:
            what = f'the "{track.identity.sku}" put in at {track.crossings[-1].t_ms / 1000:.1f} s'
            message = f"{what} has a changed outline; it may be crushed or have lost its cap"
            yield Reason(code=ReasonCode.SHAPE_CHANGED, message=message)


def _basket_faults(order: Order) -> Iterator[Reason]:
    for units in order.put_in if order.kind == "sale" else ():
        message = f'{units.quantity} more of "{units.sku}" went in than came out'
        yield Reason(code=ReasonCode.SURPLUS_RETURN, message=message)
    if order.authorized_amount is not None and order.total > order.authorized_amount:
        message = f"the total of {order.total} is above the hold of {order.authorized_amount}"
        yield Reason(code=ReasonCode.OVER_HOLD, message=message)
