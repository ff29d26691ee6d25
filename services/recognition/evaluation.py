"""Accuracy of the served recogniser."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from cabinet.services.recognition.embedder import Embedder
from cabinet.services.recognition.gallery import Gallery
from cabinet.services.recognition.modes import MAX_MODES, Modes, fit_enrolled
from cabinet.services.recognition.sift import MOST_PHOTOS, PrintMatch, extract_sift, match_print
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.crops import LabelledCrop, crop, decode_outline_mask
from cabinet.shared.vision.subsampling import subsample

ACCEPTED_SHARE = 0.9


def group_by_name(
    samples: Iterable[LabelledCrop], most: int | None = None
) -> dict[str, list[LabelledCrop]]:
    """Groups the crops by product, keeping at most `most` of each, spread over its photos."""
    photos = defaultdict[str, list[LabelledCrop]](list)
    for sample in samples:
        photos[sample.name].append(sample)
    return {name: subsample(found, most) for name, found in photos.items()}


def served_crop(embedder: Embedder, sample: LabelledCrop) -> Image:
    upright = crop(sample.image, sample.corners)
    return embedder.treat_hand(upright, decode_outline_mask(sample.hands))


def enrol(
    embedder: Embedder, photos: Mapping[str, Sequence[LabelledCrop]], most_modes: int = MAX_MODES
) -> dict[str, Modes]:
    return {
        name: fit_enrolled(
            np.stack([embedder.embed_enrolled(served_crop(embedder, one)) for one in found]),
            most_modes,
        )
        for name, found in progress(photos.items(), "Enrolling")
    }


def make_reranker(
    photos: Mapping[str, Sequence[LabelledCrop]],
) -> Callable[[LabelledCrop, Sequence[str]], PrintMatch]:
    """Builds the SIFT reranker that the service would use with those photos enrolled."""

    @cache
    def descriptors(sku: str) -> Floats:
        found = [extract_sift(one.image, one.corners) for one in photos[sku][-MOST_PHOTOS:]]
        return np.concatenate(found)

    return lambda one, skus: match_print(
        extract_sift(one.image, one.corners), list(map(descriptors, skus))
    )


def evaluate_recogniser(
    embedder: Embedder,
    enrolled: Sequence[LabelledCrop],
    queries: Sequence[LabelledCrop],
    most_photos: int | None,
    min_confidence: float,
) -> dict[str, object]:
    """Each photo is shown twice: with its product enrolled, and with that product left out."""
    photos = group_by_name(enrolled, most_photos)
    if strangers := sorted({one.name for one in queries} - photos.keys()):
        raise InputError(f"these products have no photos to enrol from: {', '.join(strangers)}")
    modes, rerank = enrol(embedder, photos), make_reranker(photos)

    @cache
    def gallery(without: str | None) -> Gallery:
        return Gallery({sku: modes[sku] for sku in modes if sku != without}, embedder.calibration)

    rows = []
    for one in progress(queries, "Recognising"):
        view, reranker = embedder.embed([served_crop(embedder, one)]), partial(rerank, one)
        first, _ = gallery(None).identify(view)
        final, _ = gallery(None).identify(view, rerank=reranker)
        stranger, _ = gallery(one.name).identify(view, rerank=reranker)
        rights = (identity.candidates[0].sku == one.name for identity in (first, final))
        rows.append((*rights, final.confidence, stranger.confidence))
    first_right, right, confidence, as_stranger = np.array(rows, float).T
    accepted = confidence >= min_confidence
    figures = {
        "top1": right.mean(),
        "top1_at_first_look": first_right.mean(),
        "accepted": accepted.mean(),
        "wrong_among_accepted": (accepted * (1 - right)).sum() / max(1, accepted.sum()),
        "accepted_when_not_enrolled": (as_stranger >= min_confidence).mean(),
        "refused_when_90_accepted": (
            as_stranger < np.quantile(confidence, 1 - ACCEPTED_SHARE)
        ).mean(),
    }
    rounded = {name: round(float(figure), 4) for name, figure in figures.items()}
    return {"products": len(modes), "photos": len(queries), **rounded}
