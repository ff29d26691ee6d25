"""The numbers that describe an outline, whatever its place and size."""

import cv2
import numpy as np
from scipy.fft import dct

from cabinet.services.inspection.silhouettes import Silhouette, resampled
from cabinet.shared.vision.arrays import Floats

POINTS = 128
SPECTRUM = 64  # DCT coefficients of the outer profile; the rest are the pixel grid's noise
HOLES = 4  # the largest this many get a profile of their own
HOLE_POINTS = 16
SPANS = np.array([1, 2, 4, 8, 16, 32])[:, None]  # in points: the scales that bends are measured at
QUANTILES = [1, 6, 16, 32, 64, 96, 112, 121, 126]
HARMONICS = 14
_INDEX = np.arange(POINTS)
_BEHIND, _AHEAD = (_INDEX - SPANS) % POINTS, (_INDEX + SPANS) % POINTS


def centred(silhouette: Silhouette) -> tuple[Floats, list[Floats]]:
    """Gives the outline and its holes as complex points round one centroid, at a radius of 1."""
    origin = complex(*silhouette.centroid)
    outer = resampled(silhouette.outer, POINTS) - origin
    radius = np.sqrt(np.mean(np.abs(outer) ** 2))
    largest = sorted(silhouette.holes, key=lambda hole: -cv2.contourArea(hole.astype(np.float32)))
    return outer / radius, [
        (resampled(hole, HOLE_POINTS) - origin) / radius for hole in largest[:HOLES]
    ]


def spectra(outer: Floats, holes: list[Floats]) -> Floats:
    """Takes the DCT of each radial profile, as the paper does. It varies with the starting point.

    Holes are put in order of their first coefficient, which no turn changes. All are divided by
    the outer spectrum's length, so that a hole's keeps its distance from the centre.
    """
    boundary = dct(_profile(outer), norm="ortho")[:SPECTRUM]
    inner = np.zeros((HOLES, HOLE_POINTS))
    if holes:
        found = dct([_profile(hole) for hole in holes], norm="ortho")
        inner[: len(holes)] = found[np.argsort(found[:, 0])]
    return np.asarray(np.append(boundary, inner) / np.linalg.norm(boundary))


def _profile(points: Floats) -> Floats:
    """Lists the radii from the farthest point. Where several tie, stage 1 learns each start."""
    radii = np.abs(points)
    return np.roll(radii, -radii.argmax())


def invariants(outer: Floats, holes: list[Floats], hole_count: int) -> dict[str, Floats]:
    """Computes further signals, which change with neither the starting point nor a mirror."""
    behind, ahead = outer[_BEHIND] - outer, outer[_AHEAD] - outer
    bends = np.angle(-behind * ahead.conj()) * (-2 / np.pi)
    chords = np.abs(behind - ahead)[2:] / (2 * SPANS[2:] * np.abs(ahead[0]).mean())
    signals = np.vstack([np.abs(outer), bends, chords])
    return {
        "levels": np.sort(signals)[:, QUANTILES].ravel(),
        "harmonics": np.sqrt(np.abs(np.fft.rfft(signals)[:, :HARMONICS]) / POINTS).ravel(),
        "pairs": _pairs(outer[::2], (ahead[0] - behind[0])[::2]),
        "openings": np.append(_openings(outer, holes), np.log1p(hole_count)),
    }


def describe(silhouette: Silhouette) -> dict[str, Floats]:
    outer, holes = centred(silhouette)
    return {"spectra": spectra(outer, holes), **invariants(outer, holes, len(silhouette.holes))}


def _pairs(points: Floats, tangents: Floats) -> Floats:
    """Counts how often two points lie at each distance, bearing and relative heading."""
    tangents = tangents / (np.abs(tangents) + 1e-9)
    apart = points[:, None] - points
    distances = np.abs(apart) + 1e-9
    bearings = (apart * tangents.conj()).imag / distances
    headings = (tangents[:, None] * tangents.conj()).real
    rings = np.minimum((np.sqrt(distances) * 5).astype(int), 8)
    bins = (
        rings * 25 + ((bearings + 1) * 2.499).astype(int) * 5 + ((headings + 1) * 2.499).astype(int)
    )
    return np.asarray(np.sqrt(np.bincount(bins.ravel(), minlength=225) / bins.size))


def _openings(outer: Floats, holes: list[Floats]) -> Floats:
    """Each measure is sorted by itself, so that two alike holes cannot swap places."""
    measures = np.zeros((7, HOLES))
    if holes:
        points = np.array(holes)
        middles = points.mean(axis=1, keepdims=True)
        radii, to_edge, apart = (
            np.abs(points - middles),
            np.abs(middles - outer),
            np.abs(middles - middles.T),
        )
        measures[:, : len(holes)] = [
            radii.mean(axis=1),
            radii.std(axis=1),
            np.abs(middles[:, 0]),
            to_edge.min(axis=1),
            to_edge.max(axis=1),
            apart.mean(axis=1),
            apart.max(axis=1),
        ]
    return np.sort(measures).ravel()
