"""Accuracy of the served recogniser, from single photos."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from services.recognition.embedder import Embedder
from services.recognition.gallery import Gallery, fit_modes
from shared.crops import Specimen, crop
from shared.errors import InputError
from shared.progress import progress


def evaluate_recogniser(
    embedder: Embedder,
    enrolled: Sequence[Specimen],
    shown: Sequence[Specimen],
    most_photos: int | None,
    min_confidence: float,
) -> dict[str, object]:
    """Each photo is shown twice: with its product enrolled, and with that product left out."""
    photos = defaultdict[str, list[Specimen]](list)
    for specimen in enrolled:
        photos[specimen.name].append(specimen)
    if strangers := sorted({one.name for one in shown} - photos.keys()):
        raise InputError(f"these products have no photos to enrol from: {', '.join(strangers)}")
    modes = {}
    for name, specimens in progress(photos.items(), "Enrolling"):
        spread = (
            specimens[:: max(1, len(specimens) // most_photos)][:most_photos]
            if most_photos
            else specimens
        )
        views = [embedder.embed_enrolled(crop(one.image, one.corners)) for one in spread]
        modes[name] = fit_modes(np.concatenate(views))
    gallery = Gallery(modes, embedder.calibration)
    without = {
        name: Gallery({sku: modes[sku] for sku in modes if sku != name}, embedder.calibration)
        for name in {one.name for one in shown}
    }
    right, accepted, mistaken = [], [], []
    for one in progress(shown, "Recognising"):
        view = embedder.embed([crop(one.image, one.corners)])
        identity = gallery.identify(view)
        right.append(identity.candidates[0].sku == one.name)
        accepted.append(identity.confidence >= min_confidence)
        mistaken.append(without[one.name].identify(view).confidence >= min_confidence)
    wrong = sum(sure and not good for sure, good in zip(accepted, right, strict=True))
    return {
        "products": len(modes),
        "photos": len(shown),
        "top1": round(float(np.mean(right)), 4),
        "accepted": round(float(np.mean(accepted)), 4),
        "wrong_among_accepted": round(wrong / max(1, sum(accepted)), 4),
        "accepted_when_not_enrolled": round(float(np.mean(mistaken)), 4),
    }
