"""Fits the numbers that turn cosines into chances."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from services.recognition.embedder import Embedder
from services.recognition.gallery import Calibration, Gallery, fit_modes
from services.recognition.training.data import FLAVOURS, Views
from shared.arrays import Floats
from shared.crops import Specimen, crop

PHOTOS_ENROLLED = 5
ROUNDS = 30
MOST_SPECIMENS = 40  # of a class
VIEWS_A_TRACK = 4
UNKNOWN_SHARE = 0.2  # of the products shown; far above real life, to err towards a review
# A flavour that was never enrolled is as close to its sibling as a true match is, so no cut-off
# can catch it. The fit allows for those, or they would drag the cut-off up for nothing.
TWIN_SHARE = 0.1


def calibrate(embedder: Embedder, classes: Sequence[Sequence[Specimen]]) -> Calibration:
    """Enrols most classes from a few photos, shows it the rest, and maximises the likelihood."""
    rng = np.random.default_rng(0)
    views = Views(rng)
    photos, tracks = [], []
    for specimens in classes:
        some = [specimens[n] for n in rng.permutation(len(specimens))[:MOST_SPECIMENS]]
        photos.append([embedder.embed_enrolled(crop(one.image, one.corners)) for one in some])
        crops = [views.of_specimen(one, FLAVOURS[0]) for one in some for _ in range(VIEWS_A_TRACK)]
        tracks.append(np.split(embedder.embed(crops), len(some)))
    known = len(classes) - max(1, round(UNKNOWN_SHARE * len(classes)))
    cosines, answers = [], []
    for _ in range(ROUNDS):
        modes, shown = {}, []
        for place, index in enumerate(rng.permutation(len(classes))):
            order = rng.permutation(len(photos[index]))
            enrolled, others = np.split(order, [min(PHOTOS_ENROLLED, len(order) - 1)])
            if place < known:
                modes[str(place)] = fit_modes(np.concatenate([photos[index][n] for n in enrolled]))
            shown += [(min(place, known), tracks[index][n]) for n in others[:10]]
        gallery = Gallery(modes, Calibration(1, 0, 1))
        cosines += [gallery.closeness(track) for _, track in shown]
        answers += [answer for answer, _ in shown]

    return _likeliest(np.array(cosines), np.array(answers))


def _likeliest(cosines: Floats, answers: Floats) -> Calibration:
    """`cosines` is (tracks, SKUs). An answer past the last SKU means one that was not enrolled."""
    enrolled = answers < cosines.shape[1]

    def surprise(numbers: Floats) -> float:
        calibration = Calibration(*numbers)
        which = log_softmax(calibration.concentration * cosines[enrolled], axis=1)
        known = (calibration.known(cosines.max(axis=1)) * (1 - TWIN_SHARE)).clip(1e-4)
        right = which[np.arange(len(which)), answers[enrolled]]
        return -float(right.sum() + np.log(np.where(enrolled, known, 1 - known)).sum())

    bounds = [(5, 80), (0.3, 0.95), (10, 60)]
    best = minimize(surprise, [30, 0.65, 25], method="Nelder-Mead", bounds=bounds).x
    return Calibration(*(round(float(number), 3) for number in best))
