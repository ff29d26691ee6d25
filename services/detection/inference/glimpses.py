"""The hands and the product that they hold, frame by frame, for the behaviour model."""

from collections.abc import Mapping, Sequence

from cabinet.services.detection.crossings import LEAST_TRAVEL
from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.linking import Spot, link, travel
from cabinet.services.detection.looks import FAINT_SCORE, Look, look_at
from cabinet.shared.domain.findings import Frame, Glimpse
from cabinet.shared.vision.arrays import Image

UNHELD_SCORE = 0.9  # for a product with no hand seen on it
MOST_GLIMPSES = 400  # of a camera; a slow restock would otherwise send thousands


def glimpses_of(looks: Sequence[Look], frames: Mapping[int, Frame]) -> list[Glimpse]:
    clear, held = [look for look in looks if look.state == "clear"], dict[int, list[Spot]]()
    for path in link(clear):
        # What stays put for most of the time is stock or furniture, whatever passes over it.
        if travel(path) >= LEAST_TRAVEL or len(path) < 0.7 * len(clear):
            for spot in path:
                held.setdefault(spot.look.seq, []).append(spot)
    glimpses = []
    for look in clear:
        spots = [
            one for one in held.get(look.seq, []) if one.in_hand or one.thing.score >= UNHELD_SCORE
        ]
        best = max(spots, key=lambda spot: spot.in_hand + spot.thing.score, default=None)
        hands = [hand.box for hand in look.hands][:2]
        if best or hands:
            product = best.thing.box if best else None
            glimpses.append(Glimpse(frame=frames[look.seq], hands=hands, product=product))
    return glimpses[:: 1 + len(glimpses) // MOST_GLIMPSES]


def follow(detector: Detector, shown: Mapping[Frame, Image]) -> list[Glimpse]:
    """For a clip that belongs to no visit."""
    looks = look_at(lambda images: detector.detect_all(images, FAINT_SCORE), shown, ())
    return glimpses_of(looks, {frame.seq: frame for frame in shown})
