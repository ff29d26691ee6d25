"""Fits what training cannot: how to treat a hand, and how to turn cosines into chances."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import log_softmax

from cabinet.services.recognition.embedder import Embedder, RecognitionCard, Treatment
from cabinet.services.recognition.evaluation import enrol, served_crop
from cabinet.services.recognition.gallery import Calibration, Embeddings, Gallery, Match
from cabinet.services.recognition.modes import fit_modes
from cabinet.services.recognition.training.data import Classes, coarsen_mask
from cabinet.shared.training.export import amend_card
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.crops import LabelledCrop, crop
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.packs import random_pack
from cabinet.simulation.people import Hand, bundle, phone
from cabinet.simulation.sprites import one_of, trimmed
from cabinet.simulation.views import Views, crop_of_sprite, gripped

PHOTOS_ENROLLED = 5
ROUNDS = 30
MOST_SAMPLES = 30  # of a class
VIEWS_A_TRACK = 4
DISTRACTORS = 15  # of each kind
UNKNOWN_SHARE = 0.2  # of the products shown; far above real life, to err towards a review
# A flavour that was never enrolled may be as close to its sibling as a true match is, so no cut-off
# can catch it. The fit allows for those, or they would drag the cut-off up for nothing.
TWIN_SHARE = 0.05
OCCLUSIONS = (0.05, 0.15, 0.25, 0.35, 0.45)  # each stands for the tenth above it
LEAST_GAIN = 0.002  # of the margin over the best wrong SKU; less does not pay for the treatment
TREATMENTS: tuple[Treatment, ...] = ("none", "masked", "restored")
NEUTRAL = Calibration(30, 0, 1)
UNCALIBRATED = RecognitionCard(treatments=[], calibration=NEUTRAL)


def calibrate(out: Path, classes: Classes, hands: Sequence[Hand]) -> None:
    """Adds treatments and calibration to the card in `out`, whose model never saw these classes."""
    rng = np.random.default_rng(0)
    views = Views(rng, hands)
    some = [[found[n] for n in rng.permutation(len(found))[:MOST_SAMPLES]] for found in classes]
    model = Model(out)
    treatments = _choose_treatments(Embedder.load(model, UNCALIBRATED), some, views, rng)
    treating = Embedder.load(model, RecognitionCard(treatments=treatments, calibration=NEUTRAL))
    fitted = _fit_calibration(treating, some, views, rng)
    card = RecognitionCard(treatments=treatments, calibration=fitted)
    names = [found[0].name for found in classes]
    amend_card(out, {**card.model_dump(), "classes_held_out": names})


def _count_enrolled(found: Sequence[LabelledCrop]) -> int:
    return min(PHOTOS_ENROLLED, len(found) - 1)


def _choose_treatments(
    embedder: Embedder, classes: Classes, views: Views, rng: Generator
) -> list[tuple[float, Treatment]]:
    """Picks, at each occlusion, the treatment that leaves the right SKU farthest ahead."""
    photos = {str(index): found[: _count_enrolled(found)] for index, found in enumerate(classes)}
    gallery, chosen = Gallery(enrol(embedder, photos), NEUTRAL), []
    for occlusion in OCCLUSIONS:
        margins = []
        for index, found in enumerate(classes):
            for one in found[_count_enrolled(found) :]:
                upright = crop(one.image, one.corners)
                view, hidden = gripped(rng, upright, views.hand(), occlusion + 0.05)
                hand = coarsen_mask(rng, hidden)
                embeddings = embedder.embed(
                    [embedder.treat_hand(view, hand, way) for way in TREATMENTS]
                )
                cosines = gallery.match(embeddings).cosines
                margins.append(cosines[:, index] - np.delete(cosines, index, 1).max(axis=1))
        # Only a small margin is in danger, so growing a large one counts for nothing.
        merit = np.minimum(margins, 0.2).mean(axis=0) - LEAST_GAIN * np.arange(len(TREATMENTS))
        chosen.append((occlusion, TREATMENTS[int(merit.argmax())]))
    return chosen


def _fit_calibration(
    embedder: Embedder, classes: Classes, views: Views, rng: Generator
) -> Calibration:
    """Enrols most classes from a few photos, shows it the rest, and maximises the likelihood."""

    def in_a_visit(sample: LabelledCrop) -> list[Embeddings]:
        seen = (views.seen(sample) for _ in range(VIEWS_A_TRACK))
        treated = [embedder.treat_hand(view, coarsen_mask(rng, hand)) for view, hand in seen]
        return [embedder.embed(treated), embedder.embed(treated[:2])]

    # What a detector also takes for products, and what shoppers bring.
    sprites = (
        one
        for _ in range(DISTRACTORS)
        for one in (bundle(rng), phone(rng), views.hand().sprite, random_pack(rng).render(rng))
    )
    distractors = [one for x in sprites for one in in_a_visit(crop_of_sprite("", trimmed(x)))]
    photos, tracks = [], []
    for found in classes:
        crops = [served_crop(embedder, one) for one in found]
        photos.append([embedder.embed_enrolled(one) for one in crops])
        pairs = zip(crops, found, strict=True)
        tracks.append([[embedder.embed([still]), *in_a_visit(one)] for still, one in pairs])
    known = len(classes) - max(1, round(UNKNOWN_SHARE * len(classes)))
    matches, answers = [], []
    for _ in range(ROUNDS):
        modes, asked = {}, []
        for place, index in enumerate(rng.permutation(len(classes))):
            enrolled, others = np.split(
                rng.permutation(len(photos[index])), [_count_enrolled(classes[index])]
            )
            if place < known:
                modes[str(place)] = fit_modes(np.stack([photos[index][n] for n in enrolled]))
            asked += [(min(place, known), one) for n in others[:5] for one in tracks[index][n]]
        asked += [(known, one_of(rng, distractors)) for _ in range(len(asked) // 8)]
        gallery = Gallery(modes, NEUTRAL)
        matches += [gallery.match(track) for _, track in asked]
        answers += [answer for answer, _ in asked]
    return _maximise_likelihood(matches, np.array(answers))


def _maximise_likelihood(matches: Sequence[Match], answers: Floats) -> Calibration:
    """Fits the calibration. An answer past the last SKU means one that was not enrolled."""
    likeness = np.array([match.likeness for match in matches])
    closest = np.array([match.closeness[match.likeness.argmax()] for match in matches])
    fidelity = np.array([match.fidelity for match in matches])
    enrolled = answers < likeness.shape[1]

    def negative_log_likelihood(numbers: Floats) -> float:
        calibration = Calibration(*numbers)
        which = log_softmax((calibration.kappa(fidelity[:, None]) * likeness)[enrolled], axis=1)
        known = (calibration.enrolled_chance(closest, fidelity) * (1 - TWIN_SHARE)).clip(1e-4)
        right = which[np.arange(len(which)), answers[enrolled]]
        return -float(right.sum() + np.log(np.where(enrolled, known, 1 - known)).sum())

    bounds = [(5, 80), (0.3, 0.95), (10, 60), (0, 2), (0, 2)]
    best = minimize(
        negative_log_likelihood, [30, 0.65, 25, 0.3, 1], method="Nelder-Mead", bounds=bounds
    ).x
    return Calibration(*(round(float(number), 3) for number in best))
