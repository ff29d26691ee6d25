"""Follows a hand through one leg of a reach, running the detector on crops at full resolution."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import cv2
import numpy as np

from cabinet.services.detection.inference.detector import Detection, Detector
from cabinet.services.detection.inference.geometry import border_gap, gap, in_regions, middle
from cabinet.services.detection.inference.window import Window
from cabinet.services.detection.reaches.edge import Edge
from cabinet.services.detection.reaches.streaks import Streak, Tip
from cabinet.shared.domain.contract import Polygon
from cabinet.shared.domain.findings import Box, Frame
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.batching import Batcher

INWARD_STEPS, OUTWARD_STEPS = (-1, -2, -3), (0, 1, 2, 3, 5)  # frames from the tip, at 10 fps
FURTHER_STEPS = (-4, -6)  # inwards, for as long as a border cuts off what is carried
BRIEF_STEPS = (0, 1, 2, -1)  # enough to see that a hand goes in empty
CUT_MARGIN = 0.015  # of a crop or frame; a box this near its border is probably cut by it
RESTING_MS = (450, 800)  # past the reach's other end, when goods may stand on the shelf untouched
RESTING_STEP = -100
BACKGROUND_MS = 900  # from the tip, by when the hand has left the crop or is far from its middle
LEAST_SCORE = 0.15
FOLLOWED_SCORE, FOLLOWED_LEVELS = 0.35, 10  # a crop moves only after what is this sure, and moving
CROP_SIZES = 1.9  # a crop's side, over that of the hand and its goods
MOST_ZOOM = 1.35  # from one crop to the next
GPU_BATCH = 32
KEPT_CROPS = 32  # so that a whole look does not repeat the brief one before it
Load = Callable[[Frame, int], Image | None]  # decodes a frame with a longer side of at least this


class CropDetector:
    """Runs the detector on crops. On a GPU, the crops of several workers go as one batch."""

    def __init__(self, detector: Detector) -> None:
        self.pixels = detector.sides["crops"]
        run = partial(detector.detect_all, least_score=LEAST_SCORE, use="crops")
        self._run = Batcher(run, GPU_BATCH) if detector.model.device == "cuda" else run
        self._found = lru_cache(KEPT_CROPS)(self._find)

    def _find(self, pixels: bytes) -> Sequence[Detection]:
        return self._run([np.frombuffer(pixels, np.uint8).reshape(self.pixels, self.pixels, 3)])[0]

    def detect(self, crop: Image, turned: bool = False) -> Sequence[Detection]:
        """If `turned`, the detector sees the crop upside down, and so makes other mistakes."""
        if not turned:
            return self._found(crop.tobytes())
        return [
            replace(one, box=1 - np.roll(one.box, 2), soft_mask=cv2.flip(one.soft_mask, -1))
            for one in self._run([cv2.flip(crop, -1)])[0]
        ]


@dataclass(frozen=True)
class LegPlan:
    """All that reading a leg depends on, so that a reading can be kept and used again."""

    tip: Tip
    frames: dict[int, Frame]  # by step; the hand is farther out at a higher one, in or out
    background: Frame
    resting: list[Frame]
    edge: Edge
    turned: bool = False  # for a second look

    @property
    def window(self) -> Window:
        """Places the first crop, a little out from the tip."""
        tip = self.tip
        return Window(tip.point + 0.2 * tip.side * np.array(tip.heading), tip.side)

    @property
    def box(self) -> Box:
        corners = self.window.place(np.array([0, 0, 1, 1])) / self.edge.size
        x1, y1, x2, y2 = corners.round(4).ravel().tolist()
        return x1, y1, x2, y2

    @property
    def brief(self) -> LegPlan:
        """Keeps only the frames nearest to the tip."""
        frames = {step: one for step, one in self.frames.items() if step in BRIEF_STEPS}
        return replace(self, frames=frames, resting=[])

    @property
    def key(self) -> object:
        return (
            self.tip.point,
            self.tip.side,
            self.tip.heading,
            self.frames,
            self.background,
            self.resting,
            self.turned,
        )


def plan_leg(
    tip: Tip, streak: Streak, frames: Sequence[Frame], frame_ms: float, edge: Edge
) -> LegPlan:
    """Picks frames close together at the tip, and farther apart away from it."""
    way = 1 if tip.type == "take" else -1
    power = np.interp(round(200 / frame_ms) * 5, (10, 30), (1, 1.45))
    rows = {
        step: tip.row + way * int(np.sign(step)) * round(abs(step) ** power)
        for step in (*OUTWARD_STEPS, *INWARD_STEPS, *FURTHER_STEPS)
    }
    background = np.clip(tip.row + way * round(BACKGROUND_MS / frame_ms), 0, len(frames) - 1)
    chosen = {step: frames[row] for step, row in rows.items() if 0 <= row < len(frames)}
    other_end = streak.first if tip.type == "take" else streak.last
    resting = (other_end - way * round(ms / frame_ms) for ms in RESTING_MS)
    return LegPlan(
        tip,
        chosen,
        frames[background],
        [frames[n] for n in resting if 0 <= n < len(frames)],
        edge,
    )


@dataclass(frozen=True)
class LegPoint:
    """A hand or a product in one crop of a leg."""

    step: int
    frame: Frame
    window: Window
    detection: Detection  # in fractions of the window
    motion: float  # grey levels by which it differs from the background
    colour: Floats

    @cached_property
    def box(self) -> Floats:
        return self.window.place(self.detection.box).ravel()

    @cached_property
    def centre(self) -> Floats:
        return np.array(middle(self.box))

    @cached_property
    def size(self) -> float:
        return float(np.sqrt(np.prod(self.box[2:] - self.box[:2]).clip(1e-8)))

    @property
    def score(self) -> float:
        return self.detection.score

    @property
    def is_followed(self) -> bool:
        return self.score >= FOLLOWED_SCORE and self.motion >= FOLLOWED_LEVELS

    def is_cut(self, frame_size: Floats) -> bool:
        return min(border_gap(self.detection.box), border_gap(self.box, frame_size)) < CUT_MARGIN


def follow_leg(
    plan: LegPlan, load: Load, detector: CropDetector, ignore: Sequence[Polygon]
) -> list[LegPoint]:
    """Looks from the tip outwards, and then from the tip inwards."""
    tip, size, pixels = plan.tip, plan.edge.size, detector.pixels
    needed = round(pixels / tip.side * size.max())
    background = load(plan.background, needed)

    def look(step: int, frame: Frame, window: Window) -> list[LegPoint]:
        if background is None or (image := load(frame, needed)) is None:
            return []
        crop, empty = window.cut(image, pixels), window.cut(background, pixels)
        found = _points(step, frame, window, crop, empty, detector.detect(crop, plan.turned))
        return [one for one in found if not in_regions(one.centre / size, ignore)]

    window = plan.window
    focus, points, carried = np.array(tip.point), list[LegPoint](), list[LegPoint]()
    resumed = window, focus
    for step, frame in plan.frames.items():
        if step in FURTHER_STEPS and not any(one.is_cut(size) for one in carried):
            break
        window, focus = resumed if step == INWARD_STEPS[0] else (window, focus)
        found = look(step, frame, window.within(size))
        carried = [one for one in found if one.is_followed and one.detection.label == "product"]
        points += found
        window, focus = _moved_on(window.within(size), focus, found, tip.side)
        resumed = (window, focus) if step == 0 else resumed
    if carried:  # it stays in view inside, so it may be seen standing there
        last = max(carried, key=lambda one: one.score * one.motion)
        length = np.ptp(last.box.reshape(2, 2), axis=0).max()
        deeper = Window(last.centre - 0.5 * length * np.array(tip.heading), min(2.6 * length, 1.1))
        for number, frame in enumerate(plan.resting):
            points += look(RESTING_STEP - number, frame, deeper.within(size))
    return points


def _points(
    step: int, frame: Frame, window: Window, crop: Image, empty: Image, found: Sequence[Detection]
) -> Iterator[LegPoint]:
    now, then = (cv2.resize(x, (48, 48), interpolation=cv2.INTER_AREA) + 8.0 for x in (crop, empty))
    difference = np.abs(now - then * np.median(now / then, axis=(0, 1))).max(axis=2)
    for one in found:
        if (inside := one.mask(48, 48) > 0).any():
            motion, colour = float(np.median(difference[inside])), now[inside].mean(axis=0)
            yield LegPoint(step, frame, window, one, motion, colour)


def _moved_on(
    window: Window, focus: Floats, found: Sequence[LegPoint], first_side: float
) -> tuple[Window, Floats]:
    """Frames the moving thing nearest to the last one, with whatever touches it."""
    moving = [one for one in found if one.is_followed]
    if not moving:
        return window, focus
    nearest = min(moving, key=lambda one: gap(one.box, np.tile(focus, 2)))
    boxes = np.array([x.box for x in moving if gap(x.box, nearest.box) < nearest.size / 4])
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    side = np.clip(
        CROP_SIZES * (high - low).max(), window.side / MOST_ZOOM, window.side * MOST_ZOOM
    )
    return Window((low + high) / 2, float(np.clip(side, 0.7 * first_side, 1.1))), (low + high) / 2
