"""Edge scans with their arms marked, from real and simulated visits, as training batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from cabinet.services.detection.reaches.edge import LINES, Edge, shelf_edge
from cabinet.services.detection.reaches.finder import background, network_input, usual_row
from cabinet.services.detection.reaches.scans import is_blind
from cabinet.services.detection.training.door_sweeps import add_door
from cabinet.shared.training.visits import LabelledReach, LabelledVisit
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.images import decode
from cabinet.simulation.scripts import MOUNTS, ORDINARY
from cabinet.simulation.sprites import one_of
from cabinet.simulation.stills import Stills

# People draw a region a little too deep or too shallow, so each scan has lines to choose from.
SPARE_LINES = LINES[1] + 0.015 * np.arange(-5, 5)
ON_EDGE = 4  # the line nearest to the edge itself
# From the deepest. There a shelf may hide an arm on all but the outermost line.
DEPTH_SHARES = (0.17, 0.1, 0.16, 0.33, 0.16, 0.08)
UNKNOWN = 2  # in a mask
PIECE = (64, 80)  # rows and points of a training sample
DIFFERENT_LEVELS = 26
SLACK = 3  # rows; a labelled reach begins and ends to within this
REAL_SHARE, DOOR_SHARE, LENT_SHARE = 0.55, 0.3, 0.45
DOORWAY = 0.07  # past the edge; there the door sweeps by, and no arm stays long
CLEAR_MS, SWING_MS = 1500, 4000  # from the nearest reach; from either end of the footage


@dataclass(frozen=True)
class MarkedScan:
    scan: Image  # (rows, points, spare lines, 3)
    empty: Image  # its background
    arms: Mask  # (rows, points)

    @cached_property
    def centres(self) -> tuple[Floats, Floats, Floats]:
        """Lists cells to cut samples round: on arms, on other things that differ, and none."""
        differs = cv2.absdiff(self.scan[:, :, ON_EDGE], self.empty[:, :, ON_EDGE]).max(axis=2)
        decoys = (
            (differs > DIFFERENT_LEVELS)
            & (self.arms == 0)
            & (self.scan.mean((1, 2, 3)) > 25)[:, None]
        )
        return np.argwhere(self.arms == 1), np.argwhere(decoys), np.zeros((0, 2))


class Batch(NamedTuple):
    scans: Tensor
    arms: Tensor


def _scanned(frames: Sequence[Image], edge: Edge, out: float = 0) -> tuple[Image, Image]:
    scan = np.array([edge.scan(frame, (SPARE_LINES + out).tolist()) for frame in frames])
    usual = usual_row(scan, ~np.array(list(map(is_blind, frames))))
    return scan, background(scan, usual).astype(np.uint8)


def simulated_scan(rng: Generator, stills: Stills) -> MarkedScan:
    size, fps = one_of(rng, ((320, 240), (352, 198))), one_of(rng, (10, 10, 15, 25, 30))
    film = stills.film(size, one_of(rng, MOUNTS), one_of(rng, list(ORDINARY)), fps)
    edge, frames, arms = shelf_edge(film.shelf, size[0] / size[1]), [], []  # type: ignore[arg-type]
    for frame in range(min(film.length, 200)):
        canvas = film.scene(frame)
        moving = np.array([0, *(255 * one.moving for one in canvas.placed)], np.uint8)
        arms.append(edge.scan(moving[canvas.owners], [0])[:, 0] > 127)
        frames.append(film.exposed(canvas.image, frame))
    return MarkedScan(*_scanned(frames, edge), np.array(arms, np.uint8))


def real_scans(visit: LabelledVisit) -> Iterator[MarkedScan]:
    """Gives the edge with its reaches marked, and then the doorway while the door swings."""
    pictures, reaches = visit.pictures(visit.camera), visit.reaches or []
    frames, times = [decode(x.data) for x in pictures], np.array([x.t_ms for x in pictures])
    edge = shelf_edge(visit.truth.cameras[visit.camera].shelf, frames[0].shape[1] / len(frames[0]))
    scan, empty = _scanned(frames, edge)
    arms = np.zeros(scan.shape[:2], np.uint8)
    for reach in reaches:
        _mark(arms, scan[:, :, ON_EDGE + 1].astype(int), empty[:, :, ON_EDGE + 1], edge, reach)
    yield MarkedScan(scan, empty, arms)
    lit = times[~np.array(list(map(is_blind, frames)))]
    swinging = np.minimum(times - lit.min(initial=times[-1]), lit.max(initial=0) - times) < SWING_MS
    for one in reaches:
        swinging &= (times < times[one.enters] - CLEAR_MS) | (times > times[one.leaves] + CLEAR_MS)
    if swinging.any():
        scan, empty = (one[swinging] for one in _scanned(frames, edge, DOORWAY))
        yield MarkedScan(scan, empty, np.zeros(scan.shape[:2], np.uint8))


def _mark(arms: Mask, line: Floats, empty: Image, edge: Edge, reach: LabelledReach) -> None:
    """Marks, within a labelled reach's frames, the most lasting patch that differs."""
    first, last = max(reach.enters - SLACK, 0), min(reach.leaves + SLACK, len(line) - 1)
    rows = slice(first, last + 1)
    backgrounds = empty[rows], line[max(first - SLACK, 0)], line[min(last + SLACK, len(line) - 1)]
    difference = np.min([np.abs(line[rows] - one).max(axis=2) for one in backgrounds], axis=0)
    # An arm has sharp sides, which the door's glare and a shadow lack.
    sharp = np.abs(np.gradient(line[rows] - empty[rows], axis=1)).max(axis=2)
    level = min(DIFFERENT_LEVELS, np.median(difference.max(axis=1)) / 2)
    differs = ndimage.binary_closing(np.pad(difference > level, 2), np.ones((3, 3)))[2:-2, 2:-2]
    patches, count = ndimage.label(differs & ~edge.on_border, np.ones((3, 3)))
    weights = ndimage.sum_labels(sharp.clip(max=30) ** 2, patches, range(1, count + 1))
    arm = patches == 1 + np.argmax(weights) if count else differs
    near = ndimage.binary_dilation(arm, np.ones((3, 5))) | (differs & edge.on_border)
    near |= differs & ndimage.binary_dilation(arm, np.ones((2 * SLACK + 1, 15)))
    near[~arm.any(axis=1)] |= arm.any(axis=0)  # where it faded
    arms[rows][near & (arms[rows] == 0)] = UNKNOWN
    arms[rows][arm] = 1


def batches(
    real: Sequence[MarkedScan],
    simulated: Sequence[MarkedScan],
    doors: bool,
    size: int,
    rng: Generator,
) -> Iterator[Batch]:
    weights = np.sqrt([len(one.arms) for one in real])

    def chosen() -> MarkedScan:
        if real and rng.random() < REAL_SHARE:
            return real[int(rng.choice(len(real), p=weights / weights.sum()))]
        return one_of(rng, simulated)

    while True:
        scans, arms = zip(
            *(_sample(rng, chosen(), chosen() if doors else None) for _ in range(size)), strict=True
        )
        yield Batch(torch.from_numpy(np.array(scans)), torch.from_numpy(np.array(arms)))


def _cut(rng: Generator, marked: MarkedScan, cells: Floats) -> tuple[Floats, Floats, Mask]:
    """Cuts a piece round one of the cells, stretched and flipped in time and along the edge."""
    rows, points = marked.arms.shape
    middle = cells[rng.integers(len(cells))] if len(cells) else rng.random(2) * (rows, points)
    steps = np.exp([rng.uniform(-0.9, 0.3), rng.uniform(-0.5, 0.5)]) * rng.choice([-1, 1], 2)
    down, along = (
        at + step * (np.arange(count) - count * rng.uniform(0.2, 0.8))
        for at, step, count in zip(middle, steps, PIECE, strict=True)
    )
    taken = np.ix_(down.round().astype(int).clip(0, rows - 1), along.round().astype(int) % points)
    line = rng.choice(len(DEPTH_SHARES), p=DEPTH_SHARES)
    scan, empty = (
        x[:, :, line : line + 5 : 2][taken].astype(np.float32) for x in (marked.scan, marked.empty)
    )
    return scan, empty, marked.arms[taken]


def _sample(rng: Generator, marked: MarkedScan, donor: MarkedScan | None) -> tuple[Floats, Mask]:
    """Cuts and recolours a piece. With a `donor`, it may get a door and one of that one's arms."""
    scan, empty, arms = _cut(rng, marked, marked.centres[rng.choice(3, p=(0.42, 0.5, 0.08))])
    if rng.random() < 0.3:
        _leave_overhanging(rng, scan, arms)
    if donor and rng.random() < DOOR_SHARE:
        arms[add_door(rng, scan, empty) & (arms == 1)] = UNKNOWN
    if donor and not arms.any() and rng.random() < LENT_SHARE:  # or doors would rule arms out
        lent, behind, arms = _cut(rng, donor, donor.centres[0])
        near = cv2.dilate(arms, np.ones((3, 5)))[..., None] > 0
        shown = near & (np.abs(lent - behind).max(axis=3) > DIFFERENT_LEVELS)
        scan[shown] = lent[shown]
        arms[(arms == 1) & ~shown.any(axis=2)] = UNKNOWN
    scan = empty + (scan - empty) * rng.choice([1, rng.uniform(0.45, 1)])
    colours = np.diag(np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.15, 3))).astype(np.float32)
    colours = colours[rng.permutation(3)] if rng.random() < 0.4 else colours
    scan, empty = (
        cv2.transform(x.reshape(PIECE[0], -1, 3), colours).reshape(x.shape).clip(0, 255)
        for x in (scan, empty)
    )
    scan += rng.uniform(0, 3) * rng.standard_normal(scan.shape, np.float32)
    return network_input(scan, empty), arms


def _leave_overhanging(rng: Generator, scan: Floats, arms: Mask) -> None:
    """Holds part of one row of an arm still before or after it, as a pack that sticks out is."""
    if rng.random() < 0.5:
        scan, arms = scan[::-1], arms[::-1]
    if len(rows := np.flatnonzero((arms == 1).any(axis=1))):
        row = one_of(rng, rows[-8:].tolist())
        covered = np.flatnonzero(arms[row] == 1)
        start = rng.integers(1 + len(covered) // 2)
        part = covered[start : start + max(len(covered) // 2, 3)]
        bare = arms[row:, part] != 1
        scan[row:, part] = np.where(bare[..., None, None], scan[row, part], scan[row:, part])
        arms[row:, part] *= ~bare
