"""How far an outline departs from the nearest of some known ones, and where."""

from dataclasses import dataclass

import cv2
import numpy as np

from cabinet.shared.vision.arrays import Floats, Image

TRIED = 4  # of the known outlines, the best this many by a quick fit get a careful one
FITS = 3
FIT_STRIDE = 2  # every other point is enough to fit six numbers
# Another side of a pack is roughly this one stretched, so some stretch is allowed for; this much
# reluctance keeps a fit from explaining a dent away.
STIFFNESS = 0.01
HIDDEN_WEIGHT = 0.03  # of a point under the hand: enough to keep a fit from sliding away
WORST_SHARE = 0.08  # of the outline: a dent is local, and an average would drown it
PICTURE_SIDE = 320


@dataclass(frozen=True)
class Deviation:
    score: float  # in radii of the outline
    outline: Floats  # complex points
    expected: Floats  # the nearest known outline, laid over it
    distances: Floats  # from each point of `outline` to `expected`

    def picture(self, limit: float) -> Image:
        """Draws the known outline in grey, and this one from green to red (`limit` away)."""
        image = np.full((PICTURE_SIDE, PICTURE_SIDE, 3), 255, np.uint8)
        scale = 0.45 * PICTURE_SIDE / np.abs([self.outline, self.expected]).max()
        ours, known = (
            (np.c_[points.real, points.imag] * scale + PICTURE_SIDE / 2).astype(np.int32)
            for points in (self.outline, self.expected)
        )
        cv2.fillPoly(image, [known], (222, 222, 222), cv2.LINE_AA)
        for start, end, share in zip(
            ours, np.roll(ours, -1, 0), np.minimum(self.distances / limit, 1), strict=True
        ):
            colour = 40, int(170 * min(1, 2 - 2 * share)), int(230 * share)
            cv2.line(image, start.tolist(), end.tolist(), colour, 3, cv2.LINE_AA)
        return image


def deviation(outline: Floats, known: Floats, free: Floats | None = None) -> Deviation:
    """`outline` is (points,) and `known` (outlines, points), as `centred` gives them.

    Only the points that are `free` count. The others may be the edge of a hand.
    """
    known = np.vstack([known, known[:, ::-1].conj()])
    centred = known - known.mean(axis=1, keepdims=True)
    free = np.ones(len(outline), bool) if free is None else free
    # One transform tries every starting point, and the best match's phase is the turn.
    matches = np.fft.ifft(np.fft.fft(outline) * np.fft.fft(centred).conj())
    best = matches[np.arange(len(known)), np.abs(matches).argmax(axis=1)]
    power = (np.abs(centred) ** 2).sum(axis=1)
    order = np.argsort(-(np.abs(best) ** 2) / power)[:TRIED]
    starts = centred[order] * (best / power)[order, None] + outline.mean()
    fitted = _fit_affine(outline, free, starts)
    ours = np.broadcast_to(outline, fitted.shape)
    distances, (nearest, index) = (
        np.abs(ours - _nearest(ours, fitted)[0]) * free,
        _nearest(fitted, ours),
    )
    both = np.sort(np.hstack([distances, np.abs(fitted - nearest) * free[index]]))
    scores = both[:, -round(WORST_SHARE * both.shape[1]) :].mean(axis=1)
    least = scores.argmin()
    # No turn of a pack makes a new hollow in its outline, so one counts twice.
    hollow = max((_depths(outline) * free).max() - _depths(fitted[least]).max(), 0)
    return Deviation(float(scores[least] + hollow), outline, fitted[least], distances[least])


def _depths(outline: Floats) -> Floats:
    """Gives each point's distance from the convex hull."""
    corners = cv2.convexHull(np.c_[outline.real, outline.imag].astype(np.float32)).reshape(-1, 2)
    hull = corners @ np.array([1, 1j])
    sides = np.roll(hull, -1) - hull
    depths = np.abs(((outline[:, None] - hull) * sides.conj()).imag) / (np.abs(sides) + 1e-12)
    return np.asarray(depths.min(axis=1))


def _fit_affine(outline: Floats, free: Floats, starts: Floats) -> Floats:
    """Stretches and shifts each of the (outlines, points) onto the free part of `outline`."""
    terms = np.stack([starts, starts.conj(), np.ones_like(starts)], axis=2)
    some = terms[:, ::FIT_STRIDE]
    stiffness = np.diag([0, STIFFNESS * some.shape[1], 0])
    ours, weights = np.broadcast_to(outline, starts.shape), np.array([[1], [0], [0]])
    for _ in range(FITS):
        nearest, index = _nearest((some @ weights)[..., 0], ours)
        across = some.conj().transpose(0, 2, 1) * np.where(free[index], 1, HIDDEN_WEIGHT)[:, None]
        weights = np.linalg.solve(across @ some + stiffness, across @ nearest[..., None])
    return np.asarray((terms @ weights)[..., 0])


def _nearest(points: Floats, contours: Floats) -> tuple[Floats, Floats]:
    """Finds, for each row's points, the nearest places on its contour, and those corners."""
    ours, theirs = (
        np.stack([one.real, one.imag], 1).astype(np.float32) for one in (points, contours)
    )
    nearness = ours.transpose(0, 2, 1) @ theirs - (theirs**2).sum(axis=1, keepdims=True) / 2
    rows, index = np.arange(len(points))[:, None], nearness.argmax(axis=2)
    corner = contours[rows, index]
    step = (contours[rows, (index + 1) % contours.shape[1]] - contours[rows, index - 1]) / 2
    along = ((points - corner) * step.conj()).real / (np.abs(step) ** 2 + 1e-12)
    return np.asarray(corner + along.clip(-0.5, 0.5) * step), index
