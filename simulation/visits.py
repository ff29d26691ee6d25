"""Generated footage from a camera above the door: the shelf is out of the picture, at one edge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from shared.arrays import Floats, Image
from shared.images import encode_jpeg
from shared.video import Picture
from simulation import camera, people
from simulation.packs import FORMS, Pack, random_pack
from simulation.people import Hand
from simulation.scripts import Script, Trip
from simulation.sprites import Canvas, Pose, Sprite, centre, pose

FRAME_MS = 40
DOOR_FRAMES = 20  # dark, then washed out, while the door swings and the exposure settles
SHUTTER = 0.3  # of a frame's time
# Before any turn the shelf lies along the bottom edge, and reaches past it.
SHELF = np.array([(-0.5, 0.8), (1.5, 0.8), (1.5, 1.5), (-0.5, 1.5)])
NEAR, FAR = 1.55, 0.12  # a hand's place down the picture: deep in the shelf, and at the shopper


def shelf_region(quarter_turns: int = 0) -> list[list[float]]:
    """The shelf's polygon for footage turned anticlockwise that many times."""
    points = SHELF
    for _ in range(quarter_turns % 4):
        points = np.c_[points[:, 1], 1 - points[:, 0]]
    return list(points.round(3).tolist())


def generated_range(count: int, seed: int) -> dict[str, Pack]:
    """Products of every form, by SKU."""
    rng, forms = np.random.default_rng([seed, 1]), list(FORMS)
    packs = (Pack(int(rng.integers(2**31)), forms[n % len(forms)]) for n in range(count))
    return {f"{pack.form.replace(' ', '-')}-{n + 1}": pack for n, pack in enumerate(packs)}


def product_photos(pack: Pack, count: int = 5) -> list[bytes]:
    """The pack on a table, as an operator would photograph it."""
    rng, photos = np.random.default_rng(pack.seed), []
    for _ in range(count):
        canvas, sprite = Canvas(camera.backdrop(rng, 384, 384)), pack.render(rng)
        where = pose(centre(sprite), (192, 192), rng.uniform(0.9, 1.15), rng.normal(0, 6))
        canvas.shadow(sprite, where, rng.normal(0, 10, 2), 0.3)
        canvas.paste(sprite, where)
        photos.append(encode_jpeg(canvas.image))
    return photos


@dataclass(frozen=True)
class Reach:
    """A trip, staged."""

    trip: Trip
    start: int
    dwell: int
    across: tuple[float, float]  # its place across the picture, at the shopper and at the shelf
    hand: Hand
    arm: tuple[Sprite, Pose]
    brought: list[Sprite]
    taken: list[Sprite]
    lean: float

    @property
    def end(self) -> int:
        return self.start + 2 * self.trip.frames + self.dwell

    def depth_at(self, frame: float) -> float:
        """From 0 at the shopper to the trip's depth and back."""
        travelled = min(frame - self.start, self.end - frame) / self.trip.frames
        return float(np.clip(travelled, 0, 1)) * self.trip.depth

    def place_at(self, frame: float) -> Floats:
        depth = self.depth_at(frame)
        return np.array(
            [np.interp(depth, (0, 1), self.across), np.interp(depth, (0, 1), (FAR, NEAR))]
        )


class Film:
    def __init__(
        self,
        script: Script,
        stock: Mapping[str, Pack],
        rng: Generator,
        size: tuple[int, int] = (640, 360),
        quarter_turns: int = 0,
    ) -> None:
        self._script, self._rng, self._turns = script, rng, quarter_turns
        room = Canvas(camera.backdrop(rng, *size))
        shopper = people.shopper(rng)
        room.paste(
            shopper, pose((100, 120), room.size * (0.5, 0.02), size[1] / 230, rng.normal(180, 9))
        )
        self._room = room.image
        self._glass = camera.glass(rng, [pack.render(rng) for pack in list(stock.values())[:3]])
        self._reaches = self._stage(stock)
        self.last_action = max((reach.end for reach in self._reaches), default=45)
        self.length = self.last_action + DOOR_FRAMES + 8
        self._clock = int(rng.integers(86_000))

    def _stage(self, stock: Mapping[str, Pack]) -> list[Reach]:
        rng, reaches = self._rng, list[Reach]()
        hand, own = people.drawn_hand(rng), random_pack(rng)
        arm, trips = people.arm(rng, hand), self._script.trips
        for index, trip in enumerate(trips):
            start = max((reach.end for reach in reaches), default=DOOR_FRAMES) + rng.integers(8, 20)
            across = rng.uniform(0.4, 0.6), rng.uniform(0.3, 0.7)
            if trip.with_previous:
                start, across = reaches[-1].start + rng.integers(4), (0.68, 0.75)
            elif any(later.with_previous for later in trips[index + 1 : index + 2]):
                across = 0.32, 0.25
            brought, taken = (
                [stock.get(sku, own).render(rng) for sku in skus]
                for skus in (trip.brings, trip.takes)
            )
            dwell, lean = int(rng.integers(8, 22)), rng.choice([-1, 1]) * rng.uniform(50, 110)
            reaches.append(Reach(trip, int(start), dwell, across, hand, arm, brought, taken, lean))
        return reaches

    def pictures(self) -> Iterator[Picture]:
        fault, data, seq = self._script.fault, b"", 0
        struck = self._reaches[0].start if fault else self.length
        for frame in range(self.length):
            if fault == "dropped" and struck <= frame < self._reaches[0].end:
                continue
            if fault != "frozen" or frame <= struck:
                covered = fault == "covered" and struck <= frame < self._reaches[0].end
                data = encode_jpeg(self._frame(frame, covered), 80)
            yield Picture(seq, frame * FRAME_MS, data)
            seq += 1

    def _frame(self, frame: int, covered: bool) -> Image:
        canvas = Canvas(self._room.copy())
        opened = min(frame, self.length - 1 - frame, DOOR_FRAMES) / DOOR_FRAMES
        hinge = canvas.size * (0.02, 1)
        swing = pose(
            (0, 180), hinge, canvas.size[1] / 220, -25 - 50 * opened + np.sin(frame / 9), 0.8
        )
        canvas.paste(self._glass, swing @ pose((0, 0), (0, 60), 1), opacity=0.3)
        for reach in self._reaches:
            if reach.start <= frame <= reach.end:
                _draw_reach(canvas, reach, frame)
        gain = float(np.interp(opened, (0.2, 0.5, 1), (0.02, 1.8, 1)))
        image = camera.expose(canvas.image, 0.03 if covered else gain, self._rng.uniform(0, 3))
        image = np.ascontiguousarray(np.rot90(image, self._turns))
        camera.stamp_clock(image, self._clock + frame * FRAME_MS // 1000)
        patch = image[: image.shape[0] // 4]  # a live sensor never gives the same picture twice
        cv2.add(patch, self._rng.integers(0, 4, patch.shape, np.uint8), patch)
        return image


def _draw_reach(canvas: Canvas, reach: Reach, frame: int) -> None:
    at = reach.place_at(frame) * canvas.size
    motion = (reach.place_at(frame + 0.5) - reach.place_at(frame - 0.5)) * canvas.size * SHUTTER
    length = canvas.size[1] * float(np.interp(reach.depth_at(frame), (0, 0.6), (0.14, 0.3)))
    heading = 180 - 60 * (reach.across[1] - reach.across[0])
    held = reach.brought if frame < (reach.start + reach.end) / 2 else reach.taken
    for index, sprite in enumerate(held):
        grip = np.array(sprite.shape[1::-1]) * (0.5, 0.15)
        lean = reach.lean if index == 0 else -reach.lean
        canvas.paste(sprite, pose(grip, at, 1.35 * length / sprite.shape[0], lean), motion=motion)
    where = reach.hand.posed(at, length, heading)
    forearm, joint = reach.arm
    canvas.paste(reach.hand.sprite, where, motion=motion)
    to_shoulder = pose((32, 0), (32, 0), 2.4, stretch=1 / 2.4)
    canvas.paste(forearm, where @ joint @ to_shoulder, motion=motion)
