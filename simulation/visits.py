"""Generated footage from a camera above the door: the shelf is out of the picture, at one edge."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation import camera, people
from cabinet.simulation.goods import Props
from cabinet.simulation.scripts import Script
from cabinet.simulation.sprites import HAND, PRODUCT, Canvas, centre, one_of, pose
from cabinet.simulation.staging import GONE, LENGTH, Stage, hand_length

FRAME_MS = 40
DOOR_FRAMES = 18  # dark, then washed out, while the door swings and the exposure settles
# Before any turn the shelf lies along the bottom edge, and reaches past it.
SHELF = np.array([(-0.5, 0.8), (1.5, 0.8), (1.5, 1.5), (-0.5, 1.5)])
CLOCK_SKEW_MS = 200  # at most, of any camera but the first


def shelf_region(quarter_turns: int = 0) -> list[list[float]]:
    """The shelf's polygon for footage turned anticlockwise that many times."""
    points = SHELF
    for _ in range(quarter_turns % 4):
        points = np.c_[points[:, 1], 1 - points[:, 0]]
    return list(points.round(3).tolist())


class Film:
    """One camera's view of a staged visit. Each frame can be drawn by itself."""

    def __init__(
        self,
        script: Script,
        stage: Stage,
        props: Props,
        rng: Generator,
        size: tuple[int, int] = (640, 360),
        quarter_turns: int = 0,
        second: bool = False,
    ) -> None:
        self._script, self._moments, self._turns = script, stage.moments, quarter_turns
        self._size, self._seed = np.array(size), int(rng.integers(2**31))
        # A second camera hangs across from the first, and sees a little more or less.
        self._view = np.diag([*size, 1]) @ pose(
            (0.5, 0.8),
            (rng.normal(0.5, 0.04 * second), 0.8),
            rng.normal(1, 0.06 * second),
            0,
            1 - 2 * second,
        )
        self._skew = int(rng.integers(CLOCK_SKEW_MS + 1)) * second
        self._shutter, self._bulge = rng.uniform(0.12, 0.35), float(rng.choice([0.1, 0.2, 0.3]))
        self._light = np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.03, 3))
        self._shoulders = [self._at(stage.face + (side * 0.13, 0.12)) for side in (-1, 1)]
        hand = one_of(rng, props.hands) if props.hands else people.drawn_hand(rng)
        self._hand = people.retoned(hand, rng) if rng.random() < 0.5 else hand
        self._sleeve = people.arm(rng, self._hand)[0]
        self._room = lru_cache(1)(self._furnish(props, stage, rng))
        goods = list(props.goods.values())
        self._glass = camera.glass(
            rng, [goods[n].render(rng) for n in rng.integers(len(goods), size=3)]
        )
        self._last_action = DOOR_FRAMES + len(self._moments)
        self.length = self._last_action + DOOR_FRAMES
        harming = [DOOR_FRAMES + n for n, moment in enumerate(self._moments) if moment.harming]
        self.harm_ms = (harming[0] * FRAME_MS, harming[-1] * FRAME_MS) if harming else None

    @property
    def first_take(self) -> int:
        """The frame in which a hand first brings something into view from the shelf."""
        return DOOR_FRAMES + next(
            index
            for index, (before, moment) in enumerate(pairwise(self._moments))
            for hand in (0, 1)
            if moment.held[hand] and moment.places[hand, 1] < 1.2 <= before.places[hand, 1]
        )

    def _at(self, place: Floats) -> Floats:
        return np.asarray(self._view[:2] @ (*place, 1))

    def _furnish(self, props: Props, stage: Stage, rng: Generator) -> Callable[[float], Image]:
        """The room, given how far the shopper has swayed."""
        width, height = self._size.tolist()
        image = camera.backdrop(rng, width, height)
        if props.rooms:
            photo = cv2.resize(one_of(rng, props.rooms), (width, height))
            image = cv2.GaussianBlur(photo, (0, 0), height / 300)
        scale = height / 300 * rng.uniform(0.85, 1.15)
        shopper, lean = people.shopper(rng), rng.normal(0, 7)

        def room(sway: float) -> Image:
            canvas = Canvas(image.copy())
            canvas.paste(shopper, pose((100, 62), self._at(stage.face + (sway, 0)), scale, lean))
            return canvas.image

        return room

    def pictures(self, quality: int = 80, every: int = 1) -> Iterator[Picture]:
        fault, data, seq = self._script.fault, b"", 0
        for frame in range(0, self.length, every):
            struck = DOOR_FRAMES + 3 <= frame < self._last_action - 10
            if fault == "dropped" and struck:
                continue
            if fault != "frozen" or frame <= DOOR_FRAMES:
                data = encode_jpeg(self.frame(frame, fault == "covered" and struck), quality)
            yield Picture(seq, frame * FRAME_MS + self._skew, data)
            seq += 1

    def _opened(self, frame: int) -> float:
        return min(frame, self.length - 1 - frame, DOOR_FRAMES) / DOOR_FRAMES

    def scene(self, frame: int) -> Canvas:
        """As the lens sees it, unturned, with its hands and products labelled."""
        canvas = self._straight(frame)
        camera.widen(canvas, self._bulge)
        return canvas

    def _straight(self, frame: int) -> Canvas:
        index = frame - DOOR_FRAMES
        sway = self._moments[min(max(index, 0), len(self._moments) - 1)].sway
        canvas, height = Canvas(self._room(sway).copy()), self._size[1]
        swing = -25 - 50 * self._opened(frame) + 2 * np.sin(frame / 9)
        door = pose((0, 120), self._size * (0.02, 1), height / 220, swing, 0.8)
        canvas.paste(self._glass, door, opacity=self._script.glare)
        if 0 <= index < len(self._moments):
            for hand in sorted((0, 1), key=lambda hand: not self._moments[index].held[hand]):
                self._draw(canvas, index, hand)
        return canvas

    def frame(self, frame: int, covered: bool = False) -> Image:
        gain = 0.03 if covered else np.interp(self._opened(frame), (0.2, 0.5, 1), (0.02, 1.8, 1))
        padded = cv2.cvtColor(self._straight(frame).image, cv2.COLOR_BGR2BGRA)  # bent twice as fast
        bent = cv2.cvtColor(camera.bent(padded, self._bulge, cv2.INTER_LINEAR), cv2.COLOR_BGRA2BGR)
        image = cv2.transform(bent, np.diag(self._light * gain))
        if self._turns % 4:
            image = cv2.rotate(image, 3 - self._turns % 4)
        camera.stamp_clock(image, self._seed % 86_000 + frame * FRAME_MS // 1000)
        patch = image[: image.shape[0] // 4]  # a live sensor never gives the same picture twice
        cv2.add(
            patch,
            np.random.default_rng([self._seed, frame]).integers(0, 4, patch.shape, np.uint8),
            patch,
        )
        return image

    def _draw(self, canvas: Canvas, index: int, hand: int) -> None:
        moment = self._moments[index]
        if moment.places[hand, 1] < GONE + 0.03:
            return
        at, mirror = self._at(moment.places[hand]), np.sign(self._view[0, 0])
        before, after = (
            self._moments[min(max(index + n, 0), len(self._moments) - 1)] for n in (-1, 1)
        )
        motion = (self._at(after.places[hand]) - self._at(before.places[hand])) / 2 * self._shutter
        length = self._view[1, 1] * hand_length(moment.places[hand, 1])
        for held in moment.held[hand]:
            grip = centre(held.sprite) * (1, 2 * held.grip)
            scale = LENGTH * held.size * length / max(held.sprite.shape[:2])
            canvas.paste(held.sprite, pose(grip, at, scale, mirror * held.lean), PRODUCT, motion)
        dx, dy = at - self._shoulders[hand]
        heading, reach = np.degrees(np.arctan2(dx, -dy)), np.hypot(dx, dy)
        where = self._hand.posed(at, length, heading, bool(hand))
        canvas.paste(self._hand.sprite, where, HAND, motion)
        stretched = max(reach - 0.7 * length, 0.4 * length) / 230
        wrist = (where @ (*self._hand.wrist, 1))[:2]
        canvas.paste(
            self._sleeve,
            pose((32, 7), wrist, stretched, heading, 0.45 * length / 32 / stretched),
            motion=motion / 2,
        )
