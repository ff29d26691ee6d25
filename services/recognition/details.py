"""The second look at a close call: small details of the print, matched to the enrolled photos."""

from collections.abc import Sequence

import cv2
import numpy as np

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.crops import crop, natural_size

HEIGHT = 288  # pixels; half as sharp again as the embedding's crop
MOST_DETAILS, MOST_PHOTOS = 300, 8  # of a picture, and of a SKU: its latest
LEAST_DETAILS = 40
MATCH_DISTANCE = 0.45  # between unit descriptors; farther, and it is not the same detail
DISTINCT_RATIO = 0.7  # a detail that look-alikes share matches each about as well
ODDS_A_ROOT_VOTE = 1.0  # details overlap, so the evidence grows as the root of their number
FREE_VOTES = 1  # a few come by chance


def details_of(picture: Image, corners: object) -> Floats:
    """(details, 128) root-SIFT descriptors. A blurred view has next to none."""
    upright = crop(picture, corners, natural_size(picture, corners, HEIGHT))
    _, found = cv2.SIFT.create(MOST_DETAILS).detectAndCompute(upright, None)
    if found is None:
        return np.zeros((0, 128), np.float32)
    return np.asarray(np.sqrt(found / found.sum(axis=1, keepdims=True).clip(1)))


def favour(seen: Floats, enrolled: Sequence[Floats]) -> Floats:
    """Log-odds for each SKU, from the details that its photos have and the others' lack."""
    if len(seen) < LEAST_DETAILS or not all(map(len, enrolled)):
        return np.zeros(len(enrolled))
    distances = np.sqrt(
        (2 - 2 * np.array([(seen @ one.T).max(axis=1) for one in enrolled])).clip(0)
    )
    nearest, second = np.sort(distances, axis=0)[:2]
    telling = (nearest < MATCH_DISTANCE) & (nearest < DISTINCT_RATIO * second)
    votes = np.bincount(distances.argmin(axis=0)[telling], minlength=len(enrolled))
    return np.asarray(ODDS_A_ROOT_VOTE * np.sqrt((votes - FREE_VOTES).clip(0)))
