"""Generated footage of a staged visit, with the reaches that it shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.training.visits import LabelledReach
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation import camera, people
from cabinet.simulation.backdrops import turned
from cabinet.simulation.goods import Props
from cabinet.simulation.mountings import DOOR_SHELF, HIDDEN_LEVEL, MOUNTINGS
from cabinet.simulation.scripts import BUNDLE, PHONE
from cabinet.simulation.sprites import (
    ARM,
    HAND,
    PRODUCT,
    Canvas,
    Pose,
    Sprite,
    centre,
    one_of,
    pose,
)
from cabinet.simulation.staging import DEEP, GONE, LENGTH, MOMENT_MS, Held, Moment, Stage

CLOCK_SKEW_MS = 200  # at most, of any camera but the first
# Points of a sprite, in fractions of it, that stand for its whole outline.
OUTLINE = np.array([(0.2, 0.03), (0.8, 0.03), (0.2, 0.97), (0.8, 0.97), (0.5, 0.5)])


def shelf_region(quarter_turns: int = 0) -> list[list[float]]:
    """Gives the shelf's polygon for a door camera, turned anticlockwise that many times."""
    return list(turned(DOOR_SHELF, quarter_turns).round(3).tolist())


@dataclass(frozen=True)
class Layer:
    sprite: Sprite
    where: Pose
    label: str


class Film:
    """One camera's view of a staged visit. Each frame can be drawn by itself."""

    def __init__(
        self,
        stage: Stage,
        props: Props,
        rng: Generator,
        size: tuple[int, int] = (640, 360),
        quarter_turns: int = 0,
        second: bool = False,
        fps: float = 25,
    ) -> None:
        self._stage, self._turns, self.frame_ms = stage, quarter_turns, 1000 / fps
        self.mounting = mounting = MOUNTINGS[stage.mount](stage, props, rng, size, second)
        self._seed, self._skew = (
            int(rng.integers(2**31)),
            int(rng.integers(CLOCK_SKEW_MS + 1)) * second,
        )
        self._shutter = rng.uniform(0.12, 0.35) * (25 / fps) ** 0.5  # in moments
        self._light = np.exp(rng.normal(0, 0.1) + rng.normal(0, mounting.cast, 3))
        hand = one_of(rng, props.hands) if props.hands else people.drawn_hand(rng)
        gloved = stage.script.gloved
        self._hand = people.retoned(hand, rng, gloved) if gloved or rng.random() < 0.5 else hand
        self._sleeve = people.arm(rng, self._hand, stage.script.dark)[0]
        self._shadow_offset = rng.normal(0, 0.5, 2)  # in hands
        self._duration_ms = 2 * mounting.opening_ms + MOMENT_MS * len(stage.moments)
        self.length = round(self._duration_ms / self.frame_ms)
        harming = [self._time_of(n) for n, moment in enumerate(stage.moments) if moment.harming]
        self.harm_ms = (harming[0], harming[-1]) if harming else None

    @property
    def shelf(self) -> list[list[float]]:
        return list(turned(self.mounting.shelf, self._turns).round(3).tolist())

    def _time_of(self, index: int) -> int:
        return round(self.mounting.opening_ms + index * MOMENT_MS)

    def _index_of(self, frame: int) -> float:
        return (frame * self.frame_ms - self.mounting.opening_ms) / MOMENT_MS

    def _moment(self, index: float) -> Moment:
        moments = self._stage.moments
        index = min(max(index, 0), len(moments) - 1)
        before, after = moments[int(index)], moments[min(int(index) + 1, len(moments) - 1)]
        return replace(before, places=before.places + index % 1 * (after.places - before.places))

    def leg_frames(self) -> list[int]:
        """Lists frames in which a hand is near the edge, those with goods twice."""
        near, far = (0.8, DEEP) if self._stage.mount == "front" else (0.3, 1)
        return [
            round(self._time_of(index) / self.frame_ms)
            for index, moment in enumerate(self._stage.moments)
            for place, held in zip(moment.places, moment.held, strict=True)
            for _ in range((near < place[1] < far) * (1 + bool(held)))
        ]

    def reaches(self) -> list[LabelledReach]:
        """Lists each stay of a hand, or of what it holds, in the shelf region."""
        shelf, found = (self.mounting.shelf * self.mounting.size).astype(np.float32), []
        moments = [self._moment(self._index_of(frame)) for frame in range(self.length)]
        for hand in (0, 1):
            inside = [
                any(
                    cv2.pointPolygonTest(shelf, point, False) >= 0
                    for point in self._extremities(x, hand)
                )
                for x in moments
            ]
            for within, run in groupby(range(self.length), inside.__getitem__):
                first, *_, last = sorted([*run] * 2)
                if within:
                    brought, took = (len(moments[n].held[hand]) for n in (first - 1, last + 1))
                    found.append(
                        LabelledReach(enters=first, leaves=last, brought=brought, took=took)
                    )
        return sorted(found, key=lambda reach: reach.enters)

    def _extremities(self, moment: Moment, hand: int) -> list[list[float]]:
        points = list[list[float]]()
        if moment.places[hand, 1] < self._stage.face[1]:
            return points
        for layer in self._layers(moment, hand):
            own = OUTLINE * layer.sprite.shape[1::-1]
            if layer.label == HAND:
                own = np.array([1.25 * self._hand.grip - 0.25 * self._hand.wrist])
            if layer.label != ARM or layer.sprite is not self._sleeve:
                placed = own @ layer.where[:2, :2].T + layer.where[:2, 2]
                points += np.minimum(
                    placed, self.mounting.size - 1
                ).tolist()  # past it is still shelf
        return points

    def picture(self, frame: int, quality: int, covered: bool = False) -> Picture:
        data = encode_jpeg(self.frame(frame, covered), quality)
        return Picture(frame, self._stamp(frame), data)

    def _stamp(self, frame: int) -> int:
        return round(frame * self.frame_ms) + self._skew

    def pictures(self, quality: int = 80, every: int = 1) -> Iterator[Picture]:
        fault, data, seq = self._stage.script.fault, b"", 0
        for frame in range(0, self.length, every):
            index = self._index_of(frame)
            struck = 3 <= index < len(self._stage.moments) - 10
            if fault == "dropped" and struck:
                continue
            if fault != "frozen" or index <= 0:
                data = self.picture(frame, quality, fault == "covered" and struck).data
            yield Picture(seq, self._stamp(frame), data)
            seq += 1

    def _from_ends_ms(self, frame: int) -> float:
        return min(frame, self.length - 1 - frame) * self.frame_ms

    def scene(self, frame: int) -> Canvas:
        """Draws a frame as the lens sees it, unturned, with its hands and products labelled."""
        index, mounting = self._index_of(frame), self.mounting
        moment = self._moment(index)
        canvas = Canvas(mounting.room(self._from_ends_ms(frame), moment.sway))
        for stock in self._stage.stock if self._stage.mount == "front" else ():
            if stock.since <= int(index) < stock.until:
                layer = self._holding(stock.held, np.array([stock.lane, DEEP]), 0)
                canvas.paste(layer.sprite, layer.where, layer.label)
        for hand in sorted((0, 1), key=lambda hand: moment.levels[hand] - bool(moment.held[hand])):
            self._draw(canvas, index, hand)
        if mounting.bulge:
            camera.widen(canvas, mounting.bulge)
        return canvas

    def frame(self, frame: int, covered: bool = False) -> Image:
        return self.exposed(self.scene(frame).image, frame, covered)

    def exposed(self, image: Image, frame: int, covered: bool = False) -> Image:
        """Turns a scene into a frame: lit, turned, and with the camera's clock and noise."""
        gain = 0.03 if covered else self.mounting.gain(self._from_ends_ms(frame))
        image = cv2.transform(image, np.diag(self._light * gain))
        if self._turns % 4:
            image = cv2.rotate(image, 3 - self._turns % 4)
        camera.stamp_clock(image, self._seed % 86_000 + int(frame * self.frame_ms / 1000))
        patch = image[: image.shape[0] // 4]  # a live sensor never gives the same picture twice
        grain = np.random.default_rng([self._seed, frame]).integers(0, 4, patch.shape, np.uint8)
        cv2.add(patch, grain, patch)
        return image

    def _holding(self, held: Held, place: Floats, level: float) -> Layer:
        mounting, grip = self.mounting, centre(held.sprite) * (1, 2 * held.grip)
        scale = LENGTH * held.size * mounting.hand_length(place, level) / max(held.sprite.shape[:2])
        where = pose(grip, mounting.at(place, level), scale, mounting.mirror * held.lean)
        return Layer(held.sprite, where, ARM if held.sku in (PHONE, BUNDLE) else PRODUCT)

    def _layers(self, moment: Moment, hand: int) -> list[Layer]:
        """Lists the arm and what it holds, from back to front."""
        place, level, mounting = moment.places[hand], moment.levels[hand], self.mounting
        if place[1] < GONE + 0.03:
            return []
        at, length = mounting.at(place, level), mounting.hand_length(place, level)
        dx, dy = at - mounting.shoulder(hand)
        heading, reach = np.degrees(np.arctan2(dx, -dy)), np.hypot(dx, dy)
        where = self._hand.posed(at, length, heading, bool(hand))
        stretched = max(reach - 0.7 * length, 0.4 * length) / 230
        wrist = (where @ (*self._hand.wrist, 1))[:2]
        sleeve = pose((32, 7), wrist, stretched, heading, 0.45 * length / 32 / stretched)
        layers = [Layer(self._hand.sprite, where, HAND), Layer(self._sleeve, sleeve, ARM)]
        for held in moment.held[hand]:
            layers.insert(len(layers) * held.on_top, self._holding(held, place, level))
        return layers

    def _draw(self, canvas: Canvas, index: float, hand: int) -> None:
        moment, mounting = self._moment(index), self.mounting
        layers, level = self._layers(moment, hand), moment.levels[hand]
        if not layers:
            return
        before, after = (mounting.at(self._moment(index + n).places[hand], level) for n in (-1, 1))
        motion = (after - before) / 2 * self._shutter
        fronts, under = None if level > HIDDEN_LEVEL else mounting.fronts, canvas.copy()
        offset = self._shadow_offset * mounting.hand_length(moment.places[hand], level)
        for layer in layers if mounting.shadow else ():
            canvas.shadow(layer.sprite, layer.where, offset, mounting.shadow)
        for layer in layers:
            load = len(moment.held[hand]) if layer.label == HAND else None
            sprite = cv2.transform(layer.sprite, np.diag([*mounting.tint, 1]))
            canvas.paste(sprite, layer.where, layer.label, motion, load=load, moving=True)
        if fronts is not None:
            cv2.copyTo(under.image, fronts, canvas.image)
            cv2.copyTo(under.owners, fronts, canvas.owners)
