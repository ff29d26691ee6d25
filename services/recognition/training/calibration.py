"""Fits what training cannot: how to treat a hand, and how to turn cosines into chances."""

from collections.abc import Sequence, Sized
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import log_softmax

from cabinet.services.recognition.embedder import Embedder, RecognitionCard, Treatment
from cabinet.services.recognition.evaluation import enrol, served_crop
from cabinet.services.recognition.gallery import Calibration, Embeddings, Gallery, Match
from cabinet.services.recognition.general import PROJECTION_FILE, fit_projection, pooled_features
from cabinet.services.recognition.modes import fit_enrolled
from cabinet.services.recognition.training.data import Classes, coarsen_mask
from cabinet.shared.training.export import amend_card
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.crops import LabelledCrop, crop
from cabinet.shared.vision.patches import SHIPPED_FEATURES
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.packs import random_pack
from cabinet.simulation.people import Hand, bundle, phone
from cabinet.simulation.sprites import one_of, trimmed
from cabinet.simulation.views import Views, crop_of_sprite, gripped

PHOTOS_ENROLLED = 5
ROUNDS = 100
MOST_SAMPLES = 20  # of a class
MOST_PROJECTED = 1500  # products that the general features are fitted on
GENERAL_SHARE = 0.25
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


def calibrate(
    out: Path, classes: Classes, others: Sequence[LabelledCrop], hands: Sequence[Hand]
) -> None:
    """Completes the card in `out`, whose model never saw `classes`. `others` are any products."""
    rng = np.random.default_rng(0)
    views, model = Views(rng, hands), Model(out)
    some = [
        [found[n] for n in rng.permutation(len(found))[:MOST_SAMPLES].tolist()] for found in classes
    ]
    shown = [others[n] for n in rng.permutation(len(others))[:MOST_PROJECTED].tolist()]
    shown += [crop_of_sprite("", random_pack(rng).render(rng)) for _ in range(len(shown) // 6)]
    crops = [x for one in shown for x in (views.photographed(one), views.seen(one)[0])]
    features = pooled_features(model.beside(SHIPPED_FEATURES), crops)
    np.save(out / PROJECTION_FILE, fit_projection(features[::2], features[1::2]))
    card = RecognitionCard(treatments=[], calibration=NEUTRAL, general_share=GENERAL_SHARE)
    card.treatments = _choose_treatments(Embedder(model, card), some, views, rng)
    card.calibration = _fit_calibration(Embedder(model, card), some, views, rng)
    amend_card(out, {**card.model_dump(), "classes_held_out": [x[0].name for x in classes]})


def _count_enrolled(found: Sized) -> int:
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
    """Embeds each sample as an enrolled photo and as tracks, and maximises the likelihood."""

    def in_a_visit(sample: LabelledCrop) -> list[Embeddings]:
        seen = (views.seen(sample) for _ in range(VIEWS_A_TRACK))
        treated = [embedder.treat_hand(view, coarsen_mask(rng, hand)) for view, hand in seen]
        return [embedder.embed(some, of_one_product=True) for some in (treated, treated[:2])]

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
    return _fit_to_ranges(photos, tracks, distractors, rng)


def _fit_to_ranges(
    photos: Sequence[Sequence[Floats]],
    tracks: Sequence[Sequence[Sequence[Embeddings]]],
    distractors: Sequence[Embeddings],
    rng: Generator,
) -> Calibration:
    """Enrols ranges of every size, and shows each its own products and some strangers.

    `photos` and `tracks` are by class, and then by sample.
    """
    most = len(photos) - max(1, round(UNKNOWN_SHARE * len(photos)))
    matches, shifts, answers = [], [], []
    for _ in range(ROUNDS):
        modes, asked, strangers = {}, [], []
        known = rng.integers(min(2, most), most + 1)
        for place, index in enumerate(rng.permutation(len(photos)).tolist()):
            count = rng.integers(_count_enrolled(photos[index])) + 1  # many have one pack shot
            shuffled = rng.permutation(len(photos[index])).tolist()
            enrolled, others = shuffled[:count], shuffled[count:]
            shown = [one for n in others[:5] for one in tracks[index][n]]
            if place < known:
                modes[str(place)] = fit_enrolled(np.stack([photos[index][n] for n in enrolled]))
                asked += [(place, one) for one in shown]
            else:
                strangers += shown
        unknown = round(len(asked) * UNKNOWN_SHARE / (1 - UNKNOWN_SHARE))
        asked += [(-1, one_of(rng, strangers)) for _ in range(unknown)]
        asked += [(-1, one_of(rng, distractors)) for _ in range(len(asked) // 8)]
        gallery = Gallery(modes, NEUTRAL)
        for answer, track in asked:
            matches.append(gallery.match(track))
            shifts.append(gallery.range_shift(int(matches[-1].likeness.argmax())))
            answers.append(answer)
    return _maximise_likelihood(matches, np.array(shifts), np.array(answers))


def _maximise_likelihood(matches: Sequence[Match], shifts: Floats, answers: Floats) -> Calibration:
    """Fits the calibration. An answer of -1 means a product that was not enrolled."""
    likeness = np.array([*zip_longest(*(x.likeness for x in matches), fillvalue=-9)], float).T
    closest = np.array([match.closeness[match.likeness.argmax()] for match in matches], float)
    fidelity = np.array([match.fidelity for match in matches])
    enrolled = answers >= 0
    low, high = np.array([(5, 80), (0.3, 0.95), (10, 60), (0, 2), (0, 2)]).T

    def negative_log_likelihood(shares: Floats) -> float:
        calibration = Calibration(*low + shares * (high - low))
        which = log_softmax((calibration.kappa(fidelity[:, None]) * likeness)[enrolled], axis=1)
        known = calibration.enrolled_chance(closest - shifts, fidelity)
        known = (known * (1 - TWIN_SHARE)).clip(1e-4)
        right = which[np.arange(len(which)), answers[enrolled]]
        return -float(right.sum() + np.log(np.where(enrolled, known, 1 - known)).sum())

    best = minimize(negative_log_likelihood, np.full(len(low), 0.3), bounds=[(0, 1)] * len(low)).x
    return Calibration(*(low + best * (high - low)).round(3).tolist())
