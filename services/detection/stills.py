"""Visits told in photos: goods laid on a tray, or a shelf before and after."""

import cv2
import numpy as np

from cabinet.services.detection.crossings import SURE_SCORE, Passage
from cabinet.services.detection.inference.geometry import Region, overlap
from cabinet.services.detection.linking import Spot
from cabinet.services.detection.looks import Look
from cabinet.shared.domain.contract import Camera, Direction, Reason, ReasonCode
from cabinet.shared.domain.findings import Box, Crossing
from cabinet.shared.vision.arrays import Image, Mask

COMPARED_SIZE = (192, 192)
CHANGED_LEVELS = 22  # of 255, in any colour, once the exposure is matched; noise gives under 10
CHANGED_SHARE = 0.12  # of a product's box: with less, it is the same product in the same place
DOUBTFUL_SHARE = 0.02  # if the other photo has no product there: clear plastic shows little
SAME_PLACE = 0.5
UNEXPLAINED_SHARE = 0.008  # of the picture: about the smallest product that the detector finds


def on_tray(look: Look, camera: Camera, name: str) -> tuple[list[Passage], list[Reason]]:
    passages = [_passage(spot, "take") for spot in _on_shelf(look, camera)]
    if any(passage.crossings for passage in passages):
        return passages, []
    message = f'camera "{name}" found no product on the tray'
    return passages, [Reason(code=ReasonCode.UNEXPLAINED_CHANGE, message=message)]


def between_photos(
    looks: tuple[Look, Look], photos: tuple[Image, Image], camera: Camera, name: str
) -> tuple[list[Passage], list[Reason]]:
    """Where the shelf changed, all that was there is taken and all that is there is returned.

    Goods that were only moved then cancel out, and those left alone need not be recognised.
    """
    changed: Mask = _changed(*photos) & _watched(camera)
    unexplained, passages = changed.copy(), []
    directions: tuple[Direction, Direction] = "take", "return"
    for look, other, direction in zip(looks, looks[::-1], directions, strict=True):
        for spot in _on_shelf(look, camera):
            box = spot.thing.box
            # One that stands there in both photos must count in both, or in neither.
            twins = [thing.box for thing in other.products if overlap(box, thing.box) > SAME_PLACE]
            share = max(_window(changed, place).mean() for place in (box, *twins))
            if share > CHANGED_SHARE:
                passages.append(_passage(spot, direction))
                if passages[-1].crossings:
                    _window(unexplained, box, margin=4)[:] = 0
            elif share > DOUBTFUL_SHARE and not twins:
                passages.append(Passage([spot], suspicion="faint"))
    if cv2.morphologyEx(unexplained, cv2.MORPH_OPEN, np.ones((7, 7))).mean() < UNEXPLAINED_SHARE:
        return passages, []
    message = f'the shelf of camera "{name}" changed in a place where no product was found'
    return passages, [Reason(code=ReasonCode.UNEXPLAINED_CHANGE, message=message)]


def _on_shelf(look: Look, camera: Camera) -> list[Spot]:
    shelf = Region(camera.shelf, look.aspect)
    spots = (Spot(look, thing) for thing in look.products)
    return [spot for spot in spots if shelf.depth(spot.centre) >= 0]


def _passage(spot: Spot, direction: Direction) -> Passage:
    if spot.thing.score < SURE_SCORE:
        return Passage([spot], suspicion="faint")
    return Passage([spot], [Crossing(type=direction, t_ms=spot.t_ms)])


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


def _window(mask: Mask, box: Box, margin: int = 0) -> Mask:
    x1, y1, x2, y2 = (np.array(box) * np.tile(COMPARED_SIZE, 2)).astype(int)
    return mask[max(y1 - margin, 0) : y2 + margin + 1, max(x1 - margin, 0) : x2 + margin + 1]
