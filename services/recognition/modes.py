"""A SKU's appearance as a mixture of von Mises-Fisher modes on the sphere."""

from typing import NamedTuple

import numpy as np
from scipy.special import ive

from cabinet.services.recognition.probes import PROBES
from cabinet.shared.vision.arrays import Floats

MAX_MODES = 12  # a pack's sides, old and new packaging, near and far
SAME_MODE_COSINE = 0.75  # photos closer than this are one side of the pack
# Scatter is 1 less the mean cosine to the mode. A cabinet's views add their own to the photos'.
USUAL_SCATTER, VIEWING_SCATTER = 0.06, 0.14
PRIOR_PHOTOS = 8  # a few say little of their own scatter, so it starts from the usual
VARIATIONS = 8
PROBED_PHOTOS = 3


class Modes(NamedTuple):
    directions: Floats  # (modes, dimensions)
    tightness: Floats  # each one's concentration, over that of a usual mode
    variations: Floats  # (variations, dimensions): the main ways in which its views differ
    probes: Floats  # (probes, dimensions): poor views of it, which no mode was fitted to


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def fit_modes(photos: Floats, most: int = MAX_MODES) -> Modes:
    """Runs spherical k-means over (photos, ways of seeing each, dimensions).

    A photo becomes a seed with a chance that grows as its distance squared. Its ways stay together:
    a mode of blurred views alone would lie nearer to a look-alike's than to its own sharp one.
    """
    vectors, views = unit(photos.mean(axis=1)), np.concatenate(photos)
    rng = np.random.default_rng(0)  # every replica must come to the same modes
    modes = vectors[[np.argmax(vectors @ vectors.mean(axis=0))]]
    while len(modes) < most:
        nearest = (vectors @ modes.T).max(axis=1).astype(float)
        if nearest.min() > SAME_MODE_COSINE:
            break
        squared = (2 - 2 * nearest).clip(0)
        modes = np.vstack([modes, vectors[rng.choice(len(vectors), p=squared / squared.sum())]])
    for _ in range(5):
        members = np.eye(len(modes), dtype=np.float32)[(vectors @ modes.T).argmax(axis=1)].T
        members = members[members.any(axis=1)]
        modes = unit(members @ vectors)
    counts = members.sum(axis=1)
    spread = counts - np.linalg.norm(members @ vectors, axis=1)
    scatter = (spread + PRIOR_PHOTOS * USUAL_SCATTER) / (counts - 1 + PRIOR_PHOTOS)
    _, lengths, axes = np.linalg.svd(views - views.mean(axis=0), full_matrices=False)
    return Modes(
        modes,
        (USUAL_SCATTER + VIEWING_SCATTER) / (scatter + VIEWING_SCATTER),
        (lengths[:, None] * axes)[:VARIATIONS] / len(views) ** 0.5,
        views[:0],
    )


def fit_enrolled(photos: Floats, most: int = MAX_MODES) -> Modes:
    """Takes photos as `Embedder.embed_enrolled` gives them, with their probes last."""
    ways, probes = np.split(photos, [-len(PROBES)], axis=1)
    return fit_modes(ways, most)._replace(probes=np.concatenate(probes[:PROBED_PHOTOS]))


def fit_whitening(variations: Floats, shrinkage: float = 1) -> Floats:
    """Fits the matrix that plays down what varies between views of one product, as light does."""
    spreads, axes = np.linalg.eigh(variations.T @ variations)
    return np.asarray(axes / np.sqrt(spreads.clip(0) + shrinkage * spreads.mean() + 1e-6))


def compute_offsets(tightness: Floats, concentration: float) -> Floats:
    """Computes what to add to tightness x cosine for the log-likelihood, in a usual mode's cosines.

    The views of one product vary in far fewer ways than the sphere has dimensions. The density is
    taken in as many as make that concentration give the usual scatter.
    """
    order = concentration * (USUAL_SCATTER + VIEWING_SCATTER) - 0.5

    def log_constant(kappa: Floats | float) -> Floats:
        return np.asarray(order * np.log(kappa) - np.log(ive(order, kappa)) - kappa)

    gained = log_constant(concentration * tightness) - log_constant(concentration)
    return np.asarray(gained / concentration, np.float32)
