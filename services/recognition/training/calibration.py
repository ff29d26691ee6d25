"""Fits the two numbers that turn cosines into chances."""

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
VIEWS_A_TRACK = 3
UNKNOWN_SHARE = 0.2  # of the products shown; far above real life, to err towards a review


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
        gallery = Gallery(modes, Calibration(1, 0))
        cosines += [gallery.closeness(track) for _, track in shown]
        answers += [answer for answer, _ in shown]

    def surprise(numbers: Floats) -> float:
        logits = numbers[0] * np.c_[cosines, np.full(len(cosines), numbers[1])]
        return -float(log_softmax(logits, axis=1)[np.arange(len(answers)), answers].mean())

    best = minimize(surprise, [20, 0.6], method="Nelder-Mead", bounds=[(5, 60), (0.2, 0.95)]).x
    return Calibration(round(float(best[0]), 2), round(float(best[1]), 3))
