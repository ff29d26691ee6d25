"""Visits told in photos: goods laid on a tray, or a shelf before and after. Each photo is a leg."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, logit

from cabinet.services.detection.inference.detector import Detection, Detector
from cabinet.services.detection.inference.geometry import (
    border_gap,
    containment,
    in_regions,
    iou,
    middle,
)
from cabinet.services.detection.inference.outlines import outline_of
from cabinet.services.detection.reaches.scans import is_blind
from cabinet.shared.domain.contract import Camera, Direction, Reason, ReasonCode
from cabinet.shared.domain.findings import Frame, Leg, Track, TrackPoint, View
from cabinet.shared.vision.arrays import Floats, Image, Mask

LEAST_SCORE = 0.3
# A score also says how well the box fits, so the chance of a product rises more steeply than it.
EVEN_SCORE, STEEPNESS = 0.55, 3.0
COMPARED_SIZE = (192, 192)
CHANGED_LEVELS = 22  # of 255, in any colour, once the exposure is matched; noise gives under 10
CHANGED_SHARE = 0.12  # of a product's box: with less, it is the same product in the same place
SAME_PLACE = 0.5
UNEXPLAINED_SHARE = 0.008  # of the picture: about the smallest product that the detector finds
PUT_BACK_CHANCE = 0.6  # of what now stands in an emptied place; otherwise it slid there from behind
CUT_OFF_MARGIN = 0.005  # of the picture: a box this near its border runs out of it
CUT_OFF_CHANCE = 0.6  # that such a product is on the tray; otherwise it lies beside it
PhotoLeg = tuple[Leg, list[Track]]


@dataclass(frozen=True)
class Photo:
    frame: Frame
    image: Image
    products: list[Detection]  # on the shelf
    hands: list[Detection]

    def leg(self, name: str, type_: Direction, chances: Sequence[float], unseen: float) -> PhotoLeg:
        leg = Leg(camera=name, type=type_, t_ms=self.frame.t_ms, unseen=unseen)
        pairs = zip(self.products, chances, strict=True)
        return leg, [
            self._track(name, one).crossing(leg, chance) for one, chance in pairs if chance
        ]

    def _track(self, name: str, product: Detection) -> Track:
        box, frame = product.box, self.frame
        whole = border_gap(box) > 0.05  # boxes often stop a little short of a border
        clear = whole and not any(containment(box, hand.box) for hand in self.hands)
        outline = outline_of(product, self.hands, self.image.shape[1] / self.image.shape[0])
        point = {"seq": frame.seq, "t_ms": frame.t_ms, "box": box.astype(float).round(4).tolist()}
        views = [View(frame=frame, outline=outline, clear=clear)]
        return Track(
            camera=name, sightings=[TrackPoint.model_validate(point)], crossings=[], views=views
        )


def read_photos(
    detector: Detector,
    frames: Sequence[Frame],
    shown: Mapping[Frame, Image],
    name: str,
    camera: Camera,
    tray: bool,
) -> tuple[list[PhotoLeg], list[Reason]]:
    """`frames` are a tray's photo, or a shelf's first and last. `shown` holds those that decode."""

    def fault(code: ReasonCode, text: str) -> list[Reason]:
        return [Reason(code=code, message=f'camera "{name}" {text}')]

    if len(shown) < len(frames):
        return [], fault(ReasonCode.FRAMES_MISSING, "sent a photo that cannot be read")
    if any(map(is_blind, shown.values())):
        return [], fault(ReasonCode.CAMERA_BLINDED, "sent a photo that is dark or covered")
    if not tray and len(frames) < 2:
        return [], fault(
            ReasonCode.FRAMES_MISSING, "sent one photo; it must send one before and one after"
        )
    if not tray and len({(x.digest, x.packets) for x in frames}) == 1:  # live noise never repeats
        return [], fault(ReasonCode.CAMERA_FROZEN, "sent one and the same photo before and after")
    photos = [_detected(detector, frame, shown[frame], camera) for frame in frames]
    if not tray:
        return _between(photos[0], photos[1], name, camera), []
    leg, tracks = photos[0].leg(name, "take", list(map(_on_tray, photos[0].products)), 0)
    found = any(track.crossings for track in tracks)
    return [(leg, tracks)], [] if found else fault(
        ReasonCode.UNEXPLAINED_CHANGE, "found no product on the tray"
    )


def _detected(detector: Detector, frame: Frame, image: Image, camera: Camera) -> Photo:
    found = detector.detect(image, LEAST_SCORE, "photos")
    found = [one for one in found if not in_regions(middle(one.box), camera.ignore)]
    products = [
        x for x in found if x.label == "product" and in_regions(middle(x.box), [camera.shelf])
    ]
    return Photo(frame, image, products, [one for one in found if one.label == "hand"])


def _chance(product: Detection) -> float:
    return float(expit(STEEPNESS * (logit(product.score) - logit(EVEN_SCORE))))


def _on_tray(product: Detection) -> float:
    cut_off = border_gap(product.box) < CUT_OFF_MARGIN
    return min(_chance(product), CUT_OFF_CHANCE if cut_off else 1)


def _between(before: Photo, after: Photo, name: str, camera: Camera) -> list[PhotoLeg]:
    """Where the shelf changed, all that was there is taken and all that is there is returned.

    Goods that were only moved then cancel out, and those left alone need not be recognised.
    """
    changed: Mask = _changed(before.image, after.image) & _watched(camera)
    gone, come = (
        [_change(x, other, changed) for x in one.products]
        for one, other in ((before, after), (after, before))
    )
    unexplained = changed.copy()
    for product, chance in zip(before.products + after.products, gone + come, strict=True):
        _window(unexplained, product.box, margin=4)[:] *= chance < 0.5
    rest = cv2.morphologyEx(unexplained, cv2.MORPH_OPEN, np.ones((7, 7))).mean()
    emptied = [one.box for one, chance in zip(before.products, gone, strict=True) if chance >= 0.5]
    for index, product in enumerate(after.products):
        if any(containment(product.box, box) > SAME_PLACE for box in emptied):
            come[index] = min(come[index], PUT_BACK_CHANCE)
    unseen = 0.45 * float(rest >= UNEXPLAINED_SHARE)
    return [before.leg(name, "take", gone, unseen), after.leg(name, "return", come, 0)]


def _change(product: Detection, other: Photo, changed: Mask) -> float:
    """Gives the chance that a product is in its own photo, and not as it is in the other."""
    # One that stands there in both photos must count in both, or in neither.
    twins = [one.box for one in other.products if iou(product.box, one.box) > SAME_PLACE]
    share = max(_window(changed, box).mean() for box in (product.box, *twins))
    if share > CHANGED_SHARE:
        return _chance(product)
    # Clear plastic shows little, so a product with no twin may be gone all the same.
    return 0 if twins or share < CHANGED_SHARE / 6 else 0.45 * _chance(product)


def _changed(before: Image, after: Image) -> Mask:
    first, second = (
        cv2.GaussianBlur(cv2.resize(photo, COMPARED_SIZE, interpolation=cv2.INTER_AREA), (5, 5), 0)
        for photo in (before, after)
    )
    gain = np.median((first + 8.0) / (second + 8.0), axis=(0, 1))
    return np.asarray(np.abs(first - second * gain).max(axis=2) > CHANGED_LEVELS, np.uint8)


def _watched(camera: Camera) -> Mask:
    mask = np.zeros(COMPARED_SIZE[::-1], np.uint8)
    for polygon, value in ((camera.shelf, 1), *((polygon, 0) for polygon in camera.ignore)):
        cv2.fillPoly(mask, [(np.array(polygon) * COMPARED_SIZE).astype(np.int32)], value)
    return mask


def _window(mask: Mask, box: Floats, margin: int = 0) -> Mask:
    x1, y1, x2, y2 = (box * np.tile(COMPARED_SIZE, 2)).astype(int)
    return mask[max(y1 - margin, 0) : y2 + margin + 1, max(x1 - margin, 0) : x2 + margin + 1]
