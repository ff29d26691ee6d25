"""Classifies what was done with a product, from the boxes and pixels of it and of the hands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import cv2
import numpy as np
from pydantic import BaseModel

from cabinet.shared.domain.contract import Behavior
from cabinet.shared.domain.findings import Frame, Glimpse
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "model"
BEHAVIORS: tuple[Behavior, ...] = get_args(Behavior)
HARMFUL = slice(2, None)  # of those
STEPS, NODES = 24, 3  # the product, then two hands
PATCH = 32  # pixels
SURROUNDINGS = 3.2  # product sizes across; enough to take in a face that it is raised to
LEAST_GLIMPSES = 2
LONGEST_GAP_MS = 400
CLIP_FRAMES = 60  # kept, of a clip that belongs to no visit
FRAME_SIDE = 320  # pixels; the patches hold no more
KEY_FRAMES = 3
PULLS_SLOWER = 2.5  # while two hands are on the product, steps come this many times as often
LEAST_SIZE = 0.035  # of a product's box, in the frame's mean side: 10 of the detector's pixels


class Clip(NamedTuple):
    """What the network reads. Lengths are in the frame's mean side, from its middle."""

    boxes: Floats  # (steps, nodes, 5): x, y, width, height, and 1 if it was seen
    seconds: Floats  # (steps,), from the first
    patches: Image  # (steps, nodes + 1, side, side, 3): each node, then the surroundings


@dataclass(frozen=True)
class Action:
    chances: dict[Behavior, float]
    key_frames: list[Glimpse]  # where harm is likeliest, in order

    @property
    def behavior(self) -> Behavior:
        return max(self.chances, key=self.chances.__getitem__)

    @property
    def harm(self) -> float:
        return sum(self.chances[name] for name in BEHAVIORS[HARMFUL])


def seen_ms(glimpses: Sequence[Glimpse]) -> Floats:
    """Gives each glimpse's time on a clock that stops while nothing is in view."""
    times = [one.frame.t_ms for one in glimpses]
    return np.diff(times, prepend=times[:1]).clip(max=LONGEST_GAP_MS).cumsum()


def steps_of(glimpses: Sequence[Glimpse]) -> list[Glimpse]:
    """Picks glimpses while a product was in view; none if that was too brief, or it too small."""
    boxes = np.array([one.product for one in glimpses if one.product]).reshape(-1, 2, 2)
    if len(boxes) < LEAST_GLIMPSES or np.median(np.diff(boxes, axis=1).prod(2)) < LEAST_SIZE**2:
        return []
    paces = [PULLS_SLOWER if one.two_handed else 1 for one in glimpses]
    times = (np.diff(seen_ms(glimpses), prepend=0) * paces).cumsum()
    held = [t for t, one in zip(times, glimpses, strict=True) if one.product]
    return [glimpses[np.abs(times - t).argmin()] for t in np.linspace(held[0], held[-1], STEPS)]


def clip_of(steps: Sequence[Glimpse], picture: Callable[[Frame], Image]) -> Clip:
    boxes = np.zeros((len(steps), NODES, 5), np.float32)
    patches = np.zeros((len(steps), NODES + 1, PATCH, PATCH, 3), np.uint8)
    images = {frame: picture(frame) for frame in {one.frame for one in steps}}
    last = np.array(next(one.product for one in steps if one.product))
    for glimpse, row, cut in zip(steps, boxes, patches, strict=True):
        image, last = images[glimpse.frame], np.array(glimpse.product or last)
        size = np.array(image.shape[1::-1])
        # The hand that is nearer to the product comes first.
        hands = sorted(glimpse.hands, key=lambda box: np.abs(box - last).sum())
        for node, box in enumerate(np.array([last, *hands])):
            low, high = np.reshape(box, (2, 2)) * size
            middle, extent = (low + high) / 2, high - low
            row[node] = *(np.r_[middle - size / 2, extent] / np.sqrt(size.prod())), 1
            cut[node] = _patch(image, middle, 1.2 * extent.max())
            if node == 0:
                cut[-1] = _patch(image, middle, SURROUNDINGS * np.sqrt(extent.prod()))
        row[0, 4] = glimpse.product is not None
    return Clip(boxes, seen_ms(steps).astype(np.float32) / 1000, patches)


def _patch(image: Image, middle: Floats, side: float) -> Image:
    scale = side / (2 * PATCH)
    placed = np.c_[np.eye(2) * scale, middle - side / 2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(image, placed, (2 * PATCH, 2 * PATCH), flags=flags)
    return cv2.resize(large, (PATCH, PATCH), interpolation=cv2.INTER_AREA)


class BehaviorCard(BaseModel):
    threshold: float  # the chance of harm above which a return is suspect


class ActionModel:
    def __init__(self, model: Model, card: BehaviorCard | None = None) -> None:
        """Reads the model's card. Training gives a `card` until the model's own is complete."""
        self.model = model
        self.threshold = (card or model.read_card(BehaviorCard)).threshold

    def watch(
        self, glimpses: Sequence[Glimpse], picture: Callable[[Frame], Image]
    ) -> Action | None:
        steps = steps_of(glimpses)
        return self.classify(steps, clip_of(steps, picture)) if steps else None

    def classify(self, steps: Sequence[Glimpse], clip: Clip) -> Action:
        inputs = {name: part[None] for name, part in clip._asdict().items()}
        chances, harm = (output[0] for output in self.model.run(inputs))
        # Of the frames that show harm, those in which the product moves least show it best.
        moves = np.linalg.norm(np.gradient(clip.boxes[:, 0, :2], axis=0), axis=1)
        merit = harm / (1 + 0.2 * moves / clip.boxes[:, 0, 2:4].mean(axis=1))
        best = [n for n in np.argsort(-merit)[:KEY_FRAMES] if merit[n] >= merit.max() / 2]
        keys = {steps[n].frame.t_ms: steps[n] for n in sorted(best)}
        return Action(dict(zip(BEHAVIORS, chances.tolist(), strict=True)), list(keys.values()))
