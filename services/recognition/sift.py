"""Reranks a close call by matching SIFT keypoints of the print to the enrolled photos."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.crops import crop, natural_size

HEIGHT = 288  # pixels; half as sharp again as the embedding's crop
MOST_KEYPOINTS, MOST_PHOTOS = 300, 8  # of a picture, and of a SKU: its latest
LEAST_KEYPOINTS = 40
MATCH_DISTANCE = 0.45  # between unit descriptors; farther, and it is not the same keypoint
LOWE_RATIO = 0.7  # a keypoint that look-alikes share matches each about as well
LOG_ODDS_PER_ROOT_VOTE = 1.0  # keypoints overlap, so the evidence grows as the root of their number
CHANCE_VOTES = 1  # a few come by chance
# Log-odds that it is a SKU and no stranger, by the share of its print that the SKU has, and that a
# rival has too. Print that two SKUs share is a brand's, and a third flavour would show it as well.
OWN_PRINT, SHARED_PRINT = 7.7, -12.5


class PrintMatch(NamedTuple):
    """What a view's print says of each of some SKUs, in log-odds."""

    against_rivals: Floats
    against_strangers: Floats


def extract_sift(picture: Image, corners: object) -> Floats:
    """Computes (keypoints, 128) RootSIFT descriptors. A blurred view has next to none."""
    upright = crop(picture, corners, natural_size(picture, corners, HEIGHT))
    _, found = cv2.SIFT.create(MOST_KEYPOINTS).detectAndCompute(upright, None)
    if found is None:
        return np.zeros((0, 128), np.float32)
    return np.asarray(np.sqrt(found / found.sum(axis=1, keepdims=True).clip(1)))


def match_print(query: Floats, enrolled: Sequence[Floats]) -> PrintMatch:
    """A keypoint votes for a SKU if it matches that one's photos and no other's."""
    if len(query) < LEAST_KEYPOINTS or not all(map(len, enrolled)):
        return PrintMatch(*np.zeros((2, len(enrolled))))
    distances = np.sqrt(
        (2 - 2 * np.array([(query @ one.T).max(axis=1) for one in enrolled])).clip(0)
    )
    nearest, second = np.sort(distances, axis=0)[:2]
    distinctive = (nearest < MATCH_DISTANCE) & (nearest < LOWE_RATIO * second)
    votes = np.bincount(distances.argmin(axis=0)[distinctive], minlength=len(enrolled))
    shares = (distances < MATCH_DISTANCE).mean(axis=1)
    shared = np.array([np.delete(shares, place).max() for place in range(len(shares))])
    return PrintMatch(
        LOG_ODDS_PER_ROOT_VOTE * np.sqrt((votes - CHANCE_VOTES).clip(0)),
        OWN_PRINT * shares + SHARED_PRINT * shared,
    )
