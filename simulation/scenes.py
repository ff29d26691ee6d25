"""Training scenes: real photos, cut-outs and generated packs, put together as cabinets see them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import enclosing_corners, standing
from cabinet.shared.vision.images import GREY
from cabinet.simulation import camera, people
from cabinet.simulation.backdrops import Backdrop
from cabinet.simulation.packs import Pack, random_pack
from cabinet.simulation.people import Hand
from cabinet.simulation.sprites import (
    ARM,
    HAND,
    PRODUCT,
    Canvas,
    Placed,
    Pose,
    Sprite,
    centre,
    one_of,
    pose,
)

IGNORE = "(ignore)"
MOST_CLUTTER = 0.12  # of a room's photo: the goods and hands that are painted out of it
MOST_PLACED = 230  # a scene numbers its things in one byte
KEPT_PACKS = 120  # rendering one costs as much as half a scene, so each is used a few times
# Photos in a scene: the side of each, as a share of the scene's shorter one, and their centres.
SINGLE, PAIR = ((0.5, 0.5),), ((0.25, 0.5), (0.75, 0.5))
FOUR = tuple((x, y) for x in (0.25, 0.75) for y in (0.25, 0.75))
LAYOUTS = ((1.1, SINGLE), (0.8, PAIR), (0.6, FOUR), (0.6, FOUR))
WIDE_LAYOUTS = ((1.3, SINGLE), (0.9, PAIR), (0.9, PAIR))


@dataclass(frozen=True)
class Photo:
    image: Image
    owners: Mask  # which of the things shows at each pixel, from 1
    things: list[Placed]

    @cached_property
    def room(self) -> Image | None:
        """With its things painted out, if they are few and it is lit."""
        clutter = cv2.dilate(self.owners, np.ones((15, 15))).clip(0, 1)
        if clutter.mean() > MOST_CLUTTER or self.image.mean() < 60:
            return None
        image, hole = (cv2.resize(one, None, fx=0.5, fy=0.5) for one in (self.image, clutter))
        return cv2.inpaint(image, hole, 3, cv2.INPAINT_TELEA)

    def paste(self, canvas: Canvas, where: Pose) -> None:
        image, size = self.image, canvas.image.shape[1::-1]
        growth, first = abs(np.linalg.det(where)), len(canvas.placed)
        if first + len(self.things) > MOST_PLACED:
            return
        seen = where
        if growth < 0.3:  # warping alone would alias
            image, seen = cv2.pyrDown(image), where @ np.diag([2, 2, 1])
        cv2.warpAffine(image, seen[:2], size, canvas.image, 1, cv2.BORDER_TRANSPARENT)
        owners = self.owners + (self.owners > 0) * np.uint8(first) if first else self.owners
        cv2.warpAffine(owners, where[:2], size, canvas.owners, 0, cv2.BORDER_TRANSPARENT)
        canvas.placed += [replace(thing, area=thing.area * growth) for thing in self.things]


@dataclass
class Material:
    """The real pictures to draw on. Each inner list is one data set, and they are used equally."""

    photos: list[list[Photo]] = field(default_factory=list)
    products: list[list[Sprite]] = field(default_factory=list)
    hands: list[list[Hand]] = field(default_factory=list)
    frames: list[list[Photo]] = field(default_factory=list)  # of real visits
    backdrops: list[Backdrop] = field(default_factory=list)

    @property
    def shares(self) -> tuple[float, float, float]:
        """How often to train on close-ups, whole frames and photos."""
        return (0.66, 0.1, 0.24) if self.frames else (0.45, 0.1, 0.45)

    @property
    def rooms(self) -> list[Image]:
        return [one.room for group in self.photos for one in group if one.room is not None]


def pick[T](rng: Generator, groups: list[list[T]]) -> T:
    """A random item. A small set counts for more than its size, a large one for less."""
    weights = np.sqrt([len(group) for group in groups])
    group = groups[rng.choice(len(groups), p=weights / weights.sum())]
    return one_of(rng, group)


class Composer:
    """Makes one random scene after another."""

    def __init__(self, material: Material, rng: Generator) -> None:
        self._material, self._rng, self._rooms = material, rng, material.rooms
        self._drawn_hands = [[people.drawn_hand(rng) for _ in range(60)]]
        self._shoppers = [[people.shopper(rng) for _ in range(80)]]
        self._packs: dict[tuple[bool, int], Sprite] = {}

    def scene(self, width: int, height: int) -> Canvas:
        rng = self._rng
        canvas = Canvas(camera.backdrop(rng, width // 2, height // 2))
        canvas = Canvas(cv2.resize(canvas.image, (width, height)))
        wide = width > 1.5 * height  # a video frame; anything squarer stands for a photo
        photographic = bool(self._material.photos) and rng.random() < (0.6 if wide else 0.85)
        if photographic:
            share, places = one_of(rng, WIDE_LAYOUTS if wide else LAYOUTS)
            for place in places:
                self._photo(canvas, place, share)
        if not photographic or rng.random() < (0.7 if wide else 0.3):
            if rng.random() < (0.45 if wide else 0.1):
                self._shopper(canvas)
            if rng.random() < 0.25:
                self._reflection(canvas)
            if rng.random() < (0.2 if photographic else 0.45):
                self._shelf(canvas)
            if rng.random() < (0.15 if wide else 0.6):
                self._strewn(canvas)
            if rng.random() < 0.2:
                self._sleeve(canvas)
            for _ in range(rng.choice([0, 1, 1, 1, 2, 2] if wide else [0, 0, 1])):
                self._reach(canvas)
        if rng.random() < 0.2:
            camera.widen(canvas, float(rng.choice([0.15, 0.3, 0.5])))
        if rng.random() < 0.15:
            camera.stamp_clock(canvas.image, int(rng.integers(86400)))
        canvas.image = camera.degrade(rng, canvas.image)
        return canvas

    def photo(self, width: int, height: int, share: float) -> Canvas:
        """Composes a piece, `share` of the side, of a still: mostly a real one, much as it is."""
        rng = self._rng
        if not self._material.photos or rng.random() < 0.22:
            return self.scene(width, height)
        canvas = Canvas(np.full((height, width, 3), GREY, np.uint8))
        photo, stretch = pick(rng, self._material.photos), self._stretch()
        scale = width / share / np.sqrt(np.prod(photo.image.shape[:2])) * rng.uniform(0.7, 1.3)
        at = canvas.size * rng.normal(0.5, 0.1, 2)
        turn = self._turn(photo) if rng.random() < 0.25 else 0
        photo.paste(canvas, pose(centre(photo.image), at, scale, turn, stretch))
        if rng.random() < 0.15:
            self._strewn(canvas)
        canvas.image = camera.relight(rng, canvas.image, 0.04)
        return canvas

    def close_up(self, side: int) -> Canvas:
        """Composes what a leg's crop may show: a hand with or without goods, or nothing of note."""
        rng, material, chance = self._rng, self._material, self._rng.random()
        if material.frames and chance < 0.55:
            photo = pick(rng, material.frames)
            return self.zoom(self._regripped(photo) if rng.random() < 0.42 else photo, side, 0.2)
        if material.photos and chance > 0.85:
            return self.zoom(pick(rng, material.photos), side)
        canvas = Canvas(camera.backdrop(rng, side, side))
        if material.backdrops and rng.random() < 0.6:
            frame = one_of(rng, one_of(rng, material.backdrops).frames)
            self._zoomed(canvas, Photo(frame, np.zeros(frame.shape[:2], np.uint8), []))
        elif self._rooms and rng.random() < 0.6:
            room = one_of(rng, self._rooms)
            canvas = Canvas(cv2.resize(np.rot90(room, int(rng.integers(4))), (side, side)))
        elif material.photos and rng.random() < 0.25:
            self._photo(canvas, SINGLE[0], 1.3)
        for often, add in ((0.22, self._shopper), (0.12, self._reflection), (0.1, self._shelf)):
            if rng.random() < often:
                add(canvas)
        if rng.random() < 0.15:
            self._sleeve(canvas)
        for _ in range(rng.choice([0, 1, 2], p=(0.08, 0.8, 0.12))):
            self._reach(canvas, close=True)
        canvas.image = camera.coarsen(rng, camera.degrade(rng, canvas.image, 0.12), 0.5)
        return canvas

    def zoom(self, photo: Photo, side: int, coarse: float = 0.25) -> Canvas:
        """Crops round one of a picture's hands or products, turned any way."""
        canvas = Canvas(np.full((side, side, 3), GREY, np.uint8))
        self._zoomed(canvas, photo)
        canvas.image = camera.degrade(self._rng, canvas.image, 0.12)
        canvas.image = camera.coarsen(self._rng, canvas.image, coarse)
        return canvas

    def _zoomed(self, canvas: Canvas, photo: Photo) -> None:
        rng, size = self._rng, np.array(photo.image.shape[1::-1])
        wanted = [n + 1 for n, one in enumerate(photo.things) if one.label not in (IGNORE, ARM)]
        middle, extent = size * rng.uniform(0.1, 0.9, 2), min(size) * rng.uniform(0.25, 1)
        if wanted and rng.random() < 0.9:
            box = np.array(
                cv2.boundingRect(np.asarray(photo.owners == one_of(rng, wanted), np.uint8))
            )
            if box[2:].any():
                extent = max(box[2:].max() * np.exp(rng.uniform(0.3, 1.7)), 0.15 * min(size))
                extent = min(extent, min(size))
                middle = box[:2] + box[2:] / 2 + rng.normal(0, 0.14 * extent, 2)
        middle, scale = middle.clip(0.4 * extent, size - 0.4 * extent), canvas.size[0] / extent
        photo.paste(
            canvas, pose(middle, canvas.size / 2, scale, self._turn(photo), self._stretch())
        )

    def _regripped(self, photo: Photo) -> Photo:
        """Puts other goods in a real hand, under its real fingers, or puts a glove on it."""
        rng, canvas = self._rng, Canvas(photo.image.copy())
        canvas.owners, canvas.placed = photo.owners.copy(), list(photo.things)
        light = np.array(cv2.mean(photo.image)[:3])
        light = np.diag([*((light / light.mean()) ** 0.7 * rng.uniform(0.45, 1.1)), 1])
        hands, gloved = np.zeros_like(photo.owners), rng.random() < 0.25
        for index, thing in enumerate(photo.things):
            mask = np.asarray(photo.owners == index + 1, np.uint8)
            hands |= mask * (thing.label == HAND)
            if gloved or thing.label == IGNORE or thing.load or mask.sum() < 40:
                continue
            corners, sprite = standing(enclosing_corners(cv2.findNonZero(mask))), self.product()
            middle, across, down = (
                corners.mean(axis=0),
                corners[1] - corners[0],
                corners[3] - corners[0],
            )
            if thing.label == HAND:
                where = self._under(sprite, middle, 1.1 * float(np.linalg.norm(down)))
                canvas.placed[index] = replace(thing, load=1)
            else:
                where = np.eye(3)
                where[:2, :2] = 1.15 * np.c_[across / sprite.shape[1], down / sprite.shape[0]]
                where[:2, 2] = middle - where[:2, :2] @ centre(sprite)
                canvas.placed[index] = Placed(IGNORE, 0)  # any of the old one that still shows
            canvas.paste(cv2.transform(sprite, light), where, PRODUCT, down * rng.uniform(0, 0.15))
        worn = photo.image
        if gloved and hands.any():
            worn = cv2.transform(
                worn, np.diag(people.glove(rng) / (8 + worn[hands > 0].mean(axis=0)))
            )
        canvas.paste(
            np.dstack([worn, cv2.GaussianBlur(hands * 255, (3, 3), 0.7)]), np.eye(3), opacity=0.99
        )
        cv2.copyTo(photo.owners, hands, canvas.owners)
        return Photo(canvas.image, canvas.owners, canvas.placed)

    def _turn(self, photo: Photo | None = None) -> float:
        rng = self._rng
        if photo and not all(thing.outlined for thing in photo.things):  # a turned box is too large
            return float(rng.choice([0, 0, 90, 180, 270]))
        return float(rng.choice([0, 0, 0, 90, 180, 270, rng.uniform(0, 360)]) + rng.normal(0, 6))

    def _stretch(self) -> float:
        return float(np.exp(self._rng.normal(0, 0.1)) * self._rng.choice([-1, 1]))

    def product(self) -> Sprite:
        rng = self._rng
        if self._material.products and rng.random() < 0.58:
            sprite = pick(rng, self._material.products)
            sprite = sprite[..., [*rng.permutation(3), 3]] if rng.random() < 0.3 else sprite
            if rng.random() < 0.06:  # as if of frosted plastic
                sprite = cv2.transform(sprite, np.diag([1, 1, 1, rng.uniform(0.55, 0.85)]))
            return sprite
        # No data set has many clear bottles, and they are the hardest thing a cabinet sells.
        clear, place = rng.random() < 0.35, int(rng.integers(KEPT_PACKS))
        if (clear, place) not in self._packs or rng.random() < 0.2:
            pack = Pack(int(rng.integers(2**31)), "clear bottle") if clear else random_pack(rng)
            self._packs[clear, place] = pack.render(rng)
        return self._packs[clear, place]

    def _photo(self, canvas: Canvas, place: tuple[float, float], share: float) -> None:
        rng, photo = self._rng, pick(self._rng, self._material.photos)
        side = min(canvas.size) * share * rng.uniform(0.75, 1.5)
        at = canvas.size * (place + rng.normal(0, 0.08 * share, 2))
        scale = side / np.sqrt(np.prod(photo.image.shape[:2]))
        photo.paste(
            canvas, pose(centre(photo.image), at, scale, self._turn(photo), self._stretch())
        )

    def _shopper(self, canvas: Canvas) -> None:
        rng, sprite = self._rng, pick(self._rng, self._shoppers)
        scale = min(canvas.size) / 200 * rng.uniform(0.6, 1.6)
        at = rng.random(2) * canvas.size
        canvas.paste(sprite, pose(centre(sprite), at, scale, rng.uniform(0, 360), self._stretch()))

    def _reflection(self, canvas: Canvas) -> None:
        """Rows of stock, faint in a pane of glass. They get no label: nobody can take them."""
        rng = self._rng
        glass = camera.glass(rng, [self.product() for _ in range(3)])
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
        rng, sprite = self._rng, self.product()
        size = min(canvas.size) * np.exp(rng.uniform(np.log(0.2), np.log(0.8)))
        row = pose((0, 0), canvas.size * rng.uniform(0.3, 0.7, 2), 1, self._turn())
        count, gap = rng.integers(1, 6), rng.choice([0.85, 1, 1.1, 1.6, 2.5])
        x = -count * size * 0.25 * gap
        for _ in range(count):
            sprite = self.product() if rng.random() < 0.4 else sprite
            scale = size / max(sprite.shape[:2])
            x += sprite.shape[1] * scale * gap / 2
            where = row @ pose(centre(sprite), (x, rng.normal(0, 3)), scale, rng.normal(0, 3))
            canvas.shadow(sprite, where, rng.normal(0, 8, 2), rng.uniform(0, 0.3))
            canvas.paste(sprite, where, PRODUCT)
            x += sprite.shape[1] * scale * gap / 2

    def _strewn(self, canvas: Canvas) -> None:
        """Goods laid down anyhow, as on a tray, some over others."""
        rng = self._rng
        size = min(canvas.size) * np.exp(rng.uniform(np.log(0.12), np.log(0.65)))
        for _ in range(rng.integers(1, 5)):
            sprite, at = self.product(), canvas.size * rng.uniform(0.1, 0.9, 2)
            scale = size * rng.uniform(0.7, 1.3) / max(sprite.shape[:2])
            where = pose(centre(sprite), at, scale, rng.uniform(0, 360), self._stretch())
            canvas.shadow(sprite, where, rng.normal(0, size / 20, 2), rng.uniform(0, 0.35))
            canvas.paste(sprite, where, PRODUCT)

    def hand(self) -> Hand:
        rng = self._rng
        real = self._material.hands and rng.random() < 0.85
        hand = pick(rng, self._material.hands if real else self._drawn_hands)
        return people.retoned(hand, rng) if rng.random() < 0.5 else hand

    def _under(self, sprite: Sprite, palm: Floats, length: float) -> Pose:
        """Places goods that are gripped from above, so that only their ends show."""
        rng = self._rng
        scale = length * rng.uniform(0.85, 1.4) / max(sprite.shape[:2])
        at = palm + rng.normal(0, 0.13 * length, 2)
        return pose(centre(sprite), at, scale, rng.uniform(0, 360), self._stretch())

    def _arm(self, hand: Hand, where: Pose) -> list[tuple[Sprite, Pose, str]]:
        forearm, joint = people.arm(self._rng, hand)
        longer = np.exp(self._rng.uniform(-1, 0.9))  # towards the lens, it is foreshortened
        to_shoulder = pose((32, 0), (32, 0), longer, stretch=1 / longer)
        return [(hand.sprite, where, HAND), (forearm, where @ joint @ to_shoulder, "")]

    def _reach(self, canvas: Canvas, close: bool = False) -> None:
        """An arm with a hand, mostly holding something by one end, and often half out of view."""
        rng = self._rng
        hand = self.hand()
        length = min(canvas.size) * np.exp(rng.uniform(np.log(0.12), np.log(0.5)))
        at, heading = canvas.size * rng.uniform(0, 1, 2), rng.uniform(0, 360)
        if close:
            length, at = (
                min(canvas.size) * rng.uniform(0.2, 0.48),
                canvas.size * rng.uniform(0.25, 0.75, 2),
            )
        motion = rng.normal(0, length * rng.choice([0, 0.04, 0.1, 0.16, 0.24]), 2)
        where = hand.posed(at, length, heading, rng.random() < 0.5)
        layers = self._arm(hand, where)
        if hand.held is not None and rng.random() < 0.35:
            layers.insert(0, (hand.held, where, PRODUCT))
        else:
            for _ in range(rng.choice([0, 1, 2], p=(0.36, 0.46, 0.18))):
                sprite, label = self.product(), PRODUCT
                if rng.random() < 0.08:
                    sprite, label = one_of(rng, (people.phone, people.bundle))(rng), ARM
                gripped = rng.choice([0.04, 0.12, 0.3, 0.5, 0.75])
                anchor = np.array(sprite.shape[1::-1]) * (rng.normal(0.5, 0.15), gripped)
                lean = (
                    rng.normal(180, 50) if gripped < 0.2 else rng.normal(rng.choice([90, 270]), 30)
                )
                scale = length * rng.uniform(0.7, 2.1) / max(sprite.shape[:2])
                held = pose(anchor, at, scale, heading + lean, self._stretch())
                if rng.random() < 0.15:
                    palm = (where @ (*(0.6 * hand.grip + 0.4 * hand.wrist), 1))[:2]
                    layers.insert(0, (sprite, self._under(sprite, palm, length), label))
                    continue
                layers.insert(0 if rng.random() < 0.65 else len(layers), (sprite, held, label))
                if rng.random() < 0.12:  # the other hand has its far end
                    end = (held @ (sprite.shape[1] / 2, 0.85 * sprite.shape[0], 1))[:2]
                    other = hand.posed(end, length, heading + rng.normal(0, 35), True)
                    layers += self._arm(hand, other)
        offset, depth = rng.normal(0, length * 0.4, 2), rng.uniform(0, 0.35)
        for sprite, placement, _ in layers:
            canvas.shadow(sprite, placement, offset, depth)
        load = sum(label in (PRODUCT, ARM) for _, _, label in layers)
        for sprite, placement, label in layers:
            canvas.paste(sprite, placement, label, motion, load=load if label == HAND else None)
