"""Marks the arms in an edge scan, with small U-Nets that pass over light and shadows."""

from pathlib import Path

import numpy as np

from cabinet.services.detection.reaches.edge import LINES
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parents[1] / "reach_model"
DOORS = "doors"  # the second network's folder, inside the first's
CHANNELS = 8 * len(LINES)
MULTIPLE = 8  # that the network's strides need of both sides
CONTEXT = 32  # rows, each way
PADDING, WRAP = 8, 16  # rows repeated past the scan's ends; points repeated round the outline
MOST_ROWS = 320  # at once; each takes a quarter of a megabyte, which the runtime then keeps


def usual_row(scan: Image, lit: Floats) -> Floats:
    """Estimates a row of the (rows, points, lines, 3) scan with no arm in it."""
    rows = np.flatnonzero(lit) if lit.any() else np.arange(len(scan))
    return np.asarray(np.median(scan[rows[:: 1 + len(rows) // 100]], axis=0), np.float32)


def background(scan: Image, usual: Floats) -> Floats:
    """Gives the usual row at the exposure of each row of the scan."""
    gain = np.median((scan[:, ::4, 1] + 16.0) / (usual[::4, 1] + 16), axis=1).astype(np.float32)
    # Whole rows at a time: NumPy is slow along an axis as short as a pixel.
    levels = (usual + 16).ravel() * np.tile(gain, usual[..., 0].size) - 16
    return np.asarray(levels.clip(0, 255).reshape(scan.shape))


def network_input(scan: Floats, empty: Floats) -> Floats:
    """Gives (CHANNELS, rows, points): pixels, their difference from the background, and its edges.

    An arm has sharp sides and never rests, unlike a door's glare or a pack that overhangs.
    """
    difference = (scan - empty).transpose(2, 3, 0, 1).astype(np.float32, order="C")
    pixels = scan.transpose(2, 3, 0, 1).astype(np.float32) / 64 - 2
    slopes = [
        np.abs(np.diff(difference, axis=axis, prepend=difference.take([0], axis))).max(axis=1)
        for axis in (2, 3)
    ]
    parts = pixels, 2 * np.tanh(difference / 48), 3 * np.tanh(np.array(slopes) / 40)
    return np.concatenate([part.reshape(-1, *scan.shape[:2]) for part in parts])


class ArmFinder:
    """Runs two like networks. The second has learnt doors, and is less sure where an arm ends."""

    def __init__(self, model: Model) -> None:
        self._networks = model, model.beside(DOORS)

    def chances(self, scan: Image, usual: Floats) -> Floats:
        """Gives each network's (rows, points) chances that an arm or its load covers the edge."""
        (rows, points), parts = scan.shape[:2], []
        columns = np.arange(-WRAP, points + WRAP + -points % MULTIPLE) % points
        for start in range(0, rows, MOST_ROWS):
            end = min(start + MOST_ROWS, rows)
            low, high = max(start - CONTEXT, -PADDING), min(end + CONTEXT, rows + PADDING)
            taken = scan[np.arange(low, high + -(high - low) % MULTIPLE).clip(0, rows - 1)]
            pixels = network_input(taken, background(taken, usual))
            inputs = {"scans": pixels.take(columns, axis=2)[None]}
            both = np.array([one.run(inputs)[0][0] for one in self._networks])
            parts.append(both[:, start - low : end - low, WRAP : WRAP + points])
        return np.concatenate(parts, axis=1)
