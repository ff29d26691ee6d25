"""Where a camera hangs, and so what it sees of the stage. The shelf is at the picture's foot."""

from abc import ABC, abstractmethod
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.simulation import camera, people
from cabinet.simulation.backdrops import OPENING_MS
from cabinet.simulation.goods import Props
from cabinet.simulation.scripts import Mount
from cabinet.simulation.sprites import Canvas, centre, one_of, pose
from cabinet.simulation.staging import DEEP, EDGE, GONE, Stage, hand_length

DOOR_SHELF = np.array([(-0.5, EDGE), (1.5, EDGE), (1.5, 1.5), (-0.5, 1.5)])
HIDDEN_LEVEL = 0.7  # a hand on a lower shelf passes out of sight under the ones above


class Mounting(ABC):
    """A `second` camera hangs across from the first, so it sees the stage mirrored."""

    shelf: Floats  # a polygon, in fractions of the picture
    opening_ms = 720.0  # for the door to swing and the exposure to settle
    cast = 0.03  # how far the light's colour strays
    bulge = 0.0  # of a lens that bends each frame
    shadow = 0.0  # the darkness of an arm's
    fronts: Mask | None = None  # where the upper shelves hide a hand on a lower one

    def __init__(
        self, stage: Stage, props: Props, rng: Generator, size: tuple[int, int], second: bool
    ) -> None:
        self.size, self.mirror, self._face = np.array(size), 1 - 2 * second, stage.face
        self.tint = np.ones(3)  # of hands and goods, to match a real backdrop's light
        self._glare, self._shopper = stage.script.glare, people.shopper(rng, stage.script.dark)
        goods = list(props.goods.values())
        self._stock = [goods[n].render(rng) for n in rng.integers(len(goods), size=3)]
        self._glass = camera.glass(rng, self._stock)
        self._floor = camera.backdrop(rng, *size)
        if props.rooms:
            photo = cv2.resize(one_of(rng, props.rooms), size)
            self._floor = cv2.GaussianBlur(photo, (0, 0), size[1] / 300)
        self._furnish(props, rng, second)

    @abstractmethod
    def _furnish(self, props: Props, rng: Generator, second: bool) -> None: ...

    @abstractmethod
    def at(self, place: Floats, level: float) -> Floats:
        """Gives the pixel of a place on the stage, for a hand bound for a shelf at that level."""

    @abstractmethod
    def hand_length(self, place: Floats, level: float) -> float:
        """Gives a hand's length there, in pixels."""

    @abstractmethod
    def room(self, t_ms: float, sway: float) -> Image:
        """Draws all but the hands, that long after unlocking or before locking."""

    def shoulder(self, hand: int) -> Floats:
        return self.at(self._face + ((2 * hand - 1) * 0.13, 0.12), 0.5)

    def gain(self, t_ms: float) -> float:
        """Gives the exposure: dark, then washed out, while the door swings."""
        return float(np.interp(t_ms / self.opening_ms, (0.2, 0.5, 1), (0.02, 1.8, 1)))


class Door(Mounting):
    """A wide-angle camera over the door, close to the hands, with the shelves out of view."""

    shelf = DOOR_SHELF

    def _furnish(self, props: Props, rng: Generator, second: bool) -> None:
        shifted, zoom = (rng.normal(0.5, 0.04 * second), EDGE), rng.normal(1, 0.06 * second)
        self._view = np.diag([*self.size, 1]) @ pose((0.5, EDGE), shifted, zoom, 0, self.mirror)
        self.bulge = float(rng.choice([0.1, 0.2, 0.3]))
        self._build, self._lean = self.size[1] / 300 * rng.uniform(0.85, 1.15), rng.normal(0, 7)
        self._peopled = lru_cache(1)(self._with_shopper)

    def at(self, place: Floats, level: float) -> Floats:
        return np.asarray(self._view[:2] @ (*place, 1))

    def hand_length(self, place: Floats, level: float) -> float:
        return float(self._view[1, 1] * hand_length(place[1]))

    def _with_shopper(self, sway: float) -> Image:
        canvas, face = Canvas(self._floor.copy()), self.at(self._face + (sway, 0), 0)
        canvas.paste(self._shopper, pose((100, 62), face, self._build, self._lean))
        return canvas.image

    def room(self, t_ms: float, sway: float) -> Image:
        canvas = Canvas(self._peopled(sway).copy())
        swing = -25 - 50 * min(t_ms / self.opening_ms, 1) + 2 * np.sin(t_ms / 360)
        door = pose((0, 120), self.size * (0.02, 1), self.size[1] / 220, swing, 0.8)
        canvas.paste(self._glass, door, opacity=self._glare)
        return canvas.image


class Overhead(Mounting):
    """A fisheye looking straight down, with the shelves' fronts in view.

    A hand on the top shelf is seven times as large as one on the bottom shelf.
    """

    opening_ms, cast, shadow = float(OPENING_MS), 0.07, 0.15

    def _furnish(self, props: Props, rng: Generator, second: bool) -> None:
        width, height = self.size.tolist()
        self._real = one_of(rng, props.backdrops) if props.backdrops else None
        if self._real:
            self.shelf = self._real.shelf
            mean = np.array(cv2.mean(self._real.frames[-1])[:3])
            self.tint = (mean / mean.mean()) ** 0.5 * rng.uniform(0.7, 1.05)
        else:
            across, bow = np.linspace(0, 1, 7), rng.uniform(-0.2, 0.1)
            edge = rng.uniform(0.45, 0.62) + bow * (across - 0.5) ** 2
            self.shelf = np.r_[np.c_[across, edge], [(1, 2), (0, 2)]]
        region = np.zeros((height, width), np.uint8)
        cv2.fillPoly(region, [(self.shelf * self.size).astype(np.int32)], 1)
        self._edge, lip = region.argmax(axis=0), round(height * rng.uniform(0.02, 0.05))
        self.fronts = np.r_[np.zeros_like(region[:lip]), region[:-lip]]
        self._hinge, self._ajar = rng.choice([0.03, 0.97]), rng.uniform(55, 100)
        self._wobble = rng.uniform(0, 7), rng.uniform(300, 1200)
        self._rim = camera.vignette(width, height, rng.uniform(0.52, 0.7))
        self._cabinet = camera.bent(self._floor, 0.5, cv2.INTER_LINEAR)
        cv2.copyTo(self._shelves(rng), region, self._cabinet)
        self._bar = np.full((10, 200, 4), (*rng.uniform(200, 255, 3), 255), np.uint8)

    def _shelves(self, rng: Generator) -> Image:
        """Draws rows of stock behind lit rails, bowed to follow the edge."""
        width, height = self.size.tolist()
        flat = Canvas(np.full((height, width, 3), rng.uniform(10, 90), np.uint8))
        for x in np.arange(0.05, 1, rng.uniform(0.1, 0.2)):
            sprite = one_of(rng, self._stock)
            scale = 0.24 * height / len(sprite)
            flat.paste(sprite, pose(centre(sprite), (x * width, 0.24 * height), scale, 180))
        for top in np.sort(rng.uniform(0, 0.12, 6)) * height:
            flat.image[round(top) : round(top + 0.02 * height)] = rng.uniform(30, 255)
        x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (width, height)))
        return cv2.remap(flat.image, x, (y - self._edge).astype(np.float32), cv2.INTER_LINEAR)

    def at(self, place: Floats, level: float) -> Floats:
        ways = GONE, self._face[1], 0.47, EDGE, DEEP
        outwards = np.interp(
            place[1], ways, (0.7, 0.34, 0.1 + 0.12 * level, 0, -0.1 - 0.18 * level)
        )
        spread = np.interp(place[1], (self._face[1], EDGE), (0.6, 0.7 + 0.8 * level))
        x = self.size[0] * np.clip(0.5 + self.mirror * spread * (place[0] - 0.5), 0.08, 0.92)
        return np.array([x, self._edge[int(x)] - outwards * self.size[1]])

    def hand_length(self, place: Floats, level: float) -> float:
        near = 0.055 * 7**level
        return float(self.size[1] * np.interp(place[1], (0.3, EDGE), (0.09 + 0.08 * level, near)))

    def shoulder(self, hand: int) -> Floats:
        return self.at(self._face + ((2 * hand - 1) * 0.16, -0.15), 0.5)

    def room(self, t_ms: float, sway: float) -> Image:
        if self._real:
            return cv2.resize(self._real.at(t_ms), self.size.tolist())
        canvas, (amount, period) = Canvas(self._cabinet.copy()), self._wobble
        drift = self._face + (sway + 0.03 * np.sin(t_ms / 700), 0.03 * np.sin(t_ms / 450))
        canvas.paste(self._shopper, pose((100, 100), self.at(drift, 0), self.size[1] / 620, 180))
        swing = self._ajar * min(t_ms / self.opening_ms, 1) + amount * np.sin(t_ms / period)
        side, x = np.sign(0.5 - self._hinge), self._hinge * self.size[0]
        hinge, scale = (x, self._edge[int(x)] - 0.01 * self.size[1]), self.size[0] / 260
        canvas.paste(
            self._glass, pose((0, 180), hinge, scale, -side * swing, side), opacity=self._glare
        )
        canvas.paste(self._bar, pose((0, 10), hinge, scale, -side * swing, side), opacity=0.8)
        return cv2.multiply(canvas.image, self._rim, scale=1 / 255)

    def gain(self, t_ms: float) -> float:
        return 1 if self._real else super().gain(t_ms)


class Front(Mounting):
    """A camera facing one shelf. The goods stand in view, and hands lift them by their tops."""

    shadow = 0.25

    def _furnish(self, props: Props, rng: Generator, second: bool) -> None:
        self._hand, top = rng.uniform(0.22, 0.4), rng.uniform(0.2, 0.42)
        # A region is often drawn so tightly that it cuts through the stock's tops and sides.
        self._gripped = top + rng.uniform(-0.03, 0.12)
        left, right = rng.choice([0, 0.08], 2) * (1, -1) + (0, 1)
        self.shelf = np.array([(left, top), (right, top), (right, 1), (left, 1)])

    def at(self, place: Floats, level: float) -> Floats:
        down = np.interp(place[1], (GONE, self._face[1], DEEP), (-0.6, -0.25, self._gripped))
        return np.asarray(self.size * (0.5 + self.mirror * (place[0] - 0.5), down))

    def hand_length(self, place: Floats, level: float) -> float:
        return float(self._hand * self.size[1])

    def shoulder(self, hand: int) -> Floats:
        return np.asarray(self.size * (0.5 + self.mirror * (hand - 0.5) * 0.7, -1))

    def room(self, t_ms: float, sway: float) -> Image:
        return self._floor.copy()


MOUNTINGS: dict[Mount, type[Mounting]] = {"overhead": Overhead, "door": Door, "front": Front}
