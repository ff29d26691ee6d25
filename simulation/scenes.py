"""Training scenes: real photos, cut-outs and generated packs, put together as cabinets see them."""

from dataclasses import dataclass, field
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from shared.arrays import Floats, Image, Mask
from simulation import camera, people
from simulation.packs import Pack, random_pack
from simulation.people import Hand
from simulation.sprites import Canvas, Placed, Sprite, centre, pose

T = TypeVar("T")
HAND, PRODUCT = "hand", "product"


@dataclass(frozen=True)
class Photo:
    image: Image
    outlines: list[tuple[str, list[Floats]]]  # each thing's label and polygons


@dataclass
class Material:
    """The real pictures to draw on. Each inner list is one data set, and they are used equally."""

    photos: list[list[Photo]] = field(default_factory=list)
    products: list[list[Sprite]] = field(default_factory=list)
    hands: list[list[Hand]] = field(default_factory=list)


def pick(rng: Generator, groups: list[list[T]]) -> T:
    """A random item. A small set counts for more than its size, a large one for less."""
    weights = np.sqrt([len(group) for group in groups])
    group = groups[rng.choice(len(groups), p=weights / weights.sum())]
    return group[rng.integers(len(group))]


class Composer:
    """Makes one random scene after another."""

    def __init__(self, material: Material, rng: Generator) -> None:
        self._material, self._rng = material, rng
        self._drawn_hands = [[people.drawn_hand(rng) for _ in range(60)]]
        self._shoppers = [[people.shopper(rng) for _ in range(80)]]

    def scene(self, width: int, height: int) -> Canvas:
        rng = self._rng
        canvas = Canvas(camera.backdrop(rng, width, height))
        photographic = bool(self._material.photos) and rng.random() < 0.62
        if photographic:
            for x in (0.25, 0.75) if width > 1.3 * height and rng.random() < 0.5 else (0.5,):
                self._photo(canvas, x)
        if not photographic or rng.random() < 0.55:
            if rng.random() < 0.4:
                self._shopper(canvas)
            if rng.random() < 0.25:
                self._reflection(canvas)
            if rng.random() < (0.2 if photographic else 0.55):
                self._shelf(canvas)
            if rng.random() < 0.2:
                self._sleeve(canvas)
            for _ in range(rng.choice([0, 1, 1, 1, 2, 2])):
                self._reach(canvas)
        if rng.random() < 0.15:
            camera.stamp_clock(canvas.image, int(rng.integers(86400)))
        canvas.image = camera.degrade(rng, canvas.image)
        return canvas

    def _turn(self) -> float:
        rng = self._rng
        return float(rng.choice([0, 0, 0, 90, 180, 270, rng.uniform(0, 360)]) + rng.normal(0, 6))

    def _stretch(self) -> float:
        return float(np.exp(self._rng.normal(0, 0.1)) * self._rng.choice([-1, 1]))

    def _product(self) -> Sprite:
        rng = self._rng
        if self._material.products and rng.random() < 0.58:
            sprite = pick(rng, self._material.products)
            return sprite[..., [*rng.permutation(3), 3]] if rng.random() < 0.3 else sprite
        # No data set has many clear bottles, and they are the hardest thing a cabinet sells.
        clear = Pack(int(rng.integers(2**31)), "clear bottle")
        return (clear if rng.random() < 0.35 else random_pack(rng)).render(rng)

    def _photo(self, canvas: Canvas, x: float) -> None:
        rng, photo = self._rng, pick(self._rng, self._material.photos)
        side = min(canvas.size) * (rng.uniform(0.8, 2) if x == 0.5 else rng.uniform(0.7, 1.1))
        at = canvas.size * ((x, 0.5) + rng.normal(0, 0.1, 2))
        scale = side / np.sqrt(np.prod(photo.image.shape[:2]))
        where = pose(centre(photo.image), at, scale, self._turn(), self._stretch())
        canvas.paste(cv2.cvtColor(photo.image, cv2.COLOR_BGR2BGRA), where)
        for label, polygons in photo.outlines:
            moved = [cv2.transform(polygon[None], where[:2])[0] for polygon in polygons]
            mask: Mask = np.zeros(canvas.image.shape[:2], np.uint8)
            cv2.fillPoly(mask, [np.round(polygon).astype(np.int32) for polygon in moved], 1)
            canvas.placed.append(Placed(label, mask, sum(map(cv2.contourArea, moved))))

    def _shopper(self, canvas: Canvas) -> None:
        rng, sprite = self._rng, pick(self._rng, self._shoppers)
        scale = min(canvas.size) / 200 * rng.uniform(0.6, 1.6)
        at = rng.random(2) * canvas.size
        canvas.paste(sprite, pose(centre(sprite), at, scale, rng.uniform(0, 360), self._stretch()))

    def _reflection(self, canvas: Canvas) -> None:
        """Rows of stock, faint in a pane of glass. They get no label: nobody can take them."""
        rng = self._rng
        glass = camera.glass(rng, [self._product() for _ in range(3)])
        at, scale = rng.random(2) * canvas.size, rng.uniform(0.7, 2)
        where = pose(centre(glass), at, scale, rng.uniform(0, 360), rng.uniform(0.5, 1))
        canvas.paste(glass, where, opacity=rng.uniform(0.15, 0.5))

    def _sleeve(self, canvas: Canvas) -> None:
        """An arm whose hand is in the shelf, out of view: long and coloured, but no bottle."""
        rng = self._rng
        forearm, _ = people.arm(rng, pick(rng, self._drawn_hands))
        edge = rng.random(2)
        edge[rng.integers(2)] = rng.choice([-0.03, 1.03])
        dx, dy = (0.5 - edge) * canvas.size
        turn = np.degrees(np.arctan2(-dx, dy)) + rng.normal(0, 20)
        where = pose((32, 0), edge * canvas.size, rng.uniform(0.6, 2), turn, rng.uniform(0.4, 1))
        canvas.paste(forearm, where, motion=rng.normal(0, 3, 2))

    def _shelf(self, canvas: Canvas) -> None:
        rng, sprite = self._rng, self._product()
        size = min(canvas.size) * np.exp(rng.uniform(np.log(0.2), np.log(0.8)))
        row = pose((0, 0), canvas.size * rng.uniform(0.3, 0.7, 2), 1, self._turn())
        count, gap = rng.integers(1, 6), rng.choice([0.85, 1, 1.1, 1.6, 2.5])
        x = -count * size * 0.25 * gap
        for _ in range(count):
            sprite = self._product() if rng.random() < 0.4 else sprite
            scale = size / max(sprite.shape[:2])
            x += sprite.shape[1] * scale * gap / 2
            where = row @ pose(centre(sprite), (x, rng.normal(0, 3)), scale, rng.normal(0, 3))
            canvas.shadow(sprite, where, rng.normal(0, 8, 2), rng.uniform(0, 0.3))
            canvas.paste(sprite, where, PRODUCT)
            x += sprite.shape[1] * scale * gap / 2

    def _reach(self, canvas: Canvas) -> None:
        """An arm with a hand, mostly holding something by one end, and often half out of view."""
        rng = self._rng
        real = self._material.hands and rng.random() < 0.85
        hand = pick(rng, self._material.hands if real else self._drawn_hands)
        hand = people.retoned(hand, rng) if rng.random() < 0.5 else hand
        length = min(canvas.size) * np.exp(rng.uniform(np.log(0.15), np.log(0.55)))
        at, heading = canvas.size * rng.uniform(0, 1, 2), rng.uniform(0, 360)
        motion = rng.normal(0, length * rng.choice([0, 0.04, 0.1, 0.16, 0.24]), 2)
        where = hand.posed(at, length, heading, rng.random() < 0.5)
        forearm, joint = people.arm(rng, hand)
        layers = [(hand.sprite, where, HAND), (forearm, where @ joint, "")]
        if hand.held is not None and rng.random() < 0.5:
            layers.insert(0, (hand.held, where, PRODUCT))
        else:
            for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
                sprite = self._product()
                gripped = rng.choice([0.04, 0.12, 0.3, 0.5, 0.75])
                anchor = np.array(sprite.shape[1::-1]) * (rng.normal(0.5, 0.15), gripped)
                lean = (
                    rng.normal(180, 50) if gripped < 0.2 else rng.normal(rng.choice([90, 270]), 30)
                )
                scale = length * rng.uniform(0.8, 2.1) / max(sprite.shape[:2])
                held = pose(anchor, at, scale, heading + lean, self._stretch())
                layers.insert(0 if rng.random() < 0.75 else len(layers), (sprite, held, PRODUCT))
        offset, depth = rng.normal(0, length * 0.4, 2), rng.uniform(0, 0.35)
        for sprite, placement, _ in layers:
            canvas.shadow(sprite, placement, offset, depth)
        for sprite, placement, label in layers:
            canvas.paste(sprite, placement, label, motion)
