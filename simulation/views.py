"""Upright crops of one product, as a cabinet's camera and detector might deliver them."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE, LabelledCrop, standing, warp
from cabinet.shared.vision.images import smear
from cabinet.simulation import camera, people
from cabinet.simulation.people import Hand
from cabinet.simulation.sprites import Canvas, Sprite, cut_out, one_of, pose

IN_FLIGHT_SHARE = 0.55  # of a cabinet's views; the rest are of goods at rest
TINY_SHARE, TINY_HEIGHTS = 0.35, (20, 90)  # pixels: goods from the lower shelves, seen from above
# The most of its length that an outline lacks: an end under the hand, or all but an end where the
# hand is round its middle or the frame cuts it off.
LOST_SHARES = (0.45, 0.45, 0.7)
Retouch = Callable[[Image], Image]


def crop_of_sprite(name: str, sprite: Sprite) -> LabelledCrop:
    """A picture with transparency, which `Views` lays on a new backdrop each time."""
    framed = cv2.copyMakeBorder(sprite, 32, 32, 32, 32, cv2.BORDER_CONSTANT)
    height, width = sprite.shape[:2]
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)]) + 32.0
    return LabelledCrop(name, framed, corners / framed.shape[1::-1])


def gripped(rng: Generator, crop: Image, hand: Hand, share: float) -> tuple[Image, Mask]:
    """The crop with a hand come in from one side until it hides that share, and the hand's mask."""
    size, heading = np.array(crop.shape[1::-1]), rng.uniform(0, 360)
    towards = np.array([np.sin(np.radians(heading)), -np.cos(np.radians(heading))])
    mirrored, aside = rng.random() < 0.5, rng.normal(0, 0.1, 2)
    coarse = cv2.resize(hand.sprite[..., 3], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    low, high = 0.0, 1.0
    for _ in range(7):  # the farther in, the nearer the lens and so the larger
        depth = (low + high) / 2
        at = size * (0.5 + aside + towards * (1.5 * depth - 0.6))
        where = hand.posed(at, size[1] * (0.7 + 1.1 * depth), heading, mirrored)
        small = np.diag([0.25, 0.25]) @ where[:2] @ np.diag([4, 4, 1])
        hidden = cv2.warpAffine(coarse, small, (size // 4).tolist()).mean() / 255
        low, high = (depth, high) if hidden < share else (low, depth)
    canvas = Canvas(crop.copy())
    canvas.paste(hand.sprite, where, "hand")
    return canvas.image, canvas.mask(0)


class Views:
    def __init__(self, rng: Generator, hands: Sequence[Hand] = ()) -> None:
        self._rng = rng
        self._hands = [*hands, *(people.drawn_hand(rng) for _ in range(max(12, len(hands) // 30)))]
        self._backdrops = [camera.backdrop(rng, *CROP_SIZE) for _ in range(300)]

    def hand(self) -> Hand:
        return one_of(self._rng, self._hands)

    def photographed(self, source: LabelledCrop, retouch: Retouch | None = None) -> Image:
        """As when it is enrolled: sharp and whole."""
        crop = self._cut(source, retouch, False, 0)
        return camera.relight(self._rng, crop, 0.04)

    def seen(self, source: LabelledCrop, retouch: Retouch | None = None) -> tuple[Image, Mask]:
        """As in a visit, with the mask of the hand over it."""
        rng = self._rng
        flying = rng.random() < IN_FLIGHT_SHARE
        # In flight it smears by up to half of its width, and its outline grows with the smear.
        motion = rng.normal(0, (20, 12)) if flying else rng.normal(0, 4, 2) * (rng.random() < 0.3)
        view = self._cut(source, retouch, flying, abs(motion[0]) / 500)
        hidden: Mask = np.zeros(view.shape[:2], np.uint8)
        if rng.random() < 0.65:
            hand = self.hand()
            if rng.random() < 0.4:
                hand = people.retoned(hand, rng, gloved=rng.random() < 0.3)
            view, hidden = gripped(rng, view, hand, rng.uniform(0.03, 0.45 if flying else 0.6))
        cast = rng.choice([0.06, 0.06, 0.16])  # some cabinets are lit by coloured lamps
        if rng.random() < TINY_SHARE:
            return self._tiny(view, motion / 2, cast), hidden
        if rng.random() < (0.6 if flying else 0.25):
            by = rng.uniform(0.25, 0.7)
            small = cv2.resize(cv2.blur(view, (2, 2)), None, fx=by, fy=by)
            view, motion = cv2.resize(smear(small, motion * by), CROP_SIZE), np.zeros(2)
        return camera.degrade(rng, smear(view, motion), cast), hidden

    def _tiny(self, view: Image, motion: Floats, cast: float) -> Image:
        """Shrinks a view to a few compressed pixels, and enlarges it as a served crop is."""
        rng = self._rng
        height = np.exp(rng.uniform(*np.log(TINY_HEIGHTS)))
        size = round(height * rng.uniform(0.4, 0.8)), round(height)
        small = cv2.resize(view, size, interpolation=cv2.INTER_AREA)
        small = camera.relight(rng, smear(small, motion * size / CROP_SIZE), cast, extreme=True)
        return cv2.resize(camera.compressed(small, int(rng.integers(55, 95))), CROP_SIZE)

    def _cut(
        self, source: LabelledCrop, retouch: Retouch | None, flying: bool, slack: float
    ) -> Image:
        rng, image = self._rng, source.image
        corners = standing(source.corners * image.shape[1::-1])
        if source.mask is not None and rng.random() < 0.5:
            image = cut_out(image, source.mask)
        margin = corners + 0.15 * (2 * corners - np.roll(corners, 1, 0) - np.roll(corners, -1, 0))
        upright = warp(image, margin, (166, 250))
        if retouch:
            upright[29:-29, 19:-19, :3] = retouch(np.ascontiguousarray(upright[29:-29, 19:-19, :3]))
        sides = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
        crop = warp(upright, self._misplaced(flying, slack, sides[1] / sides[0]))
        if crop.shape[2] == 3:
            return crop
        canvas = Canvas(one_of(rng, self._backdrops).copy())
        canvas.paste(crop, np.eye(3))
        return canvas.image

    def _misplaced(self, flying: bool, slack: float, elongation: float) -> Floats:
        """A detector's rectangle is loose, tight or askew, and a hand may hide one end."""
        rng = self._rng
        left, top, right, bottom = rng.normal((-slack, 0, 1 + slack, 1), (0.06, 0.04, 0.06, 0.04))
        if rng.random() < (0.6 if flying else 0.3):
            lost = rng.uniform(0, rng.choice(LOST_SHARES))
            top, bottom = (top + lost, bottom) if rng.random() < 0.5 else (top, bottom - lost)
        shares = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) - 0.5
        tilt = rng.normal(0, 14 if rng.random() < 0.12 else 6 if flying else 2.5)
        turned = (shares * (1, elongation)) @ pose((0, 0), (0, 0), 1, tilt)[:2, :2].T
        corners = (turned / (1, elongation) + 0.5) * CROP_SIZE + (19, 29)
        squarish = elongation * (bottom - top) < 1.3 * (right - left)
        turns = rng.integers(4) if squarish else 2 * rng.integers(2)
        return np.asarray(np.roll(corners, turns, axis=0))
