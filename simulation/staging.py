"""Plays a script out frame by frame: where each hand is, and what it holds and how.

Places are fractions of the picture. The shopper stands at its top; the shelf lies past its foot.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cabinet.shared.vision.arrays import Floats
from cabinet.simulation import people
from cabinet.simulation.damage import HARMS, painted
from cabinet.simulation.goods import Product
from cabinet.simulation.packs import Pack
from cabinet.simulation.scripts import BUNDLE, OWN, PHONE, Act, Mount, Script, Trip
from cabinet.simulation.sprites import Sprite, one_of

DEEP, GONE = 1.5, -0.28  # down the picture: a hand in the shelf, and one out of view behind
EDGE = 0.8  # of the shelf
LINED_UP = 0.4  # where a hand has come in front of its lane
MOMENT_MS = 40
ASPECT = 16 / 9
LENGTH = 1.45  # of a product, in hands
SWAY, SWAY_FRAMES = 0.04, 60
# Real reaches seen from overhead take about twice as long as a door camera's close view of them.
SLOWNESS: dict[Mount, float] = {"overhead": 2.2, "door": 1, "front": 1.7}
LANES = (0.14, 0.32, 0.5, 0.68, 0.86)  # of a shelf that is in view


@dataclass(frozen=True)
class Held:
    sku: str
    sprite: Sprite
    lean: float  # degrees clockwise from upright
    grip: float  # where the hand has it, from its top at 0 to its foot at 1
    size: float = 1
    on_top: bool = False  # between the camera and the hand


@dataclass
class Stock:
    """A product standing on the shelf, between two moments."""

    held: Held
    lane: float
    since: float = -np.inf
    until: float = np.inf


@dataclass(frozen=True)
class Moment:
    places: Floats  # (2, 2): each hand's
    held: tuple[tuple[Held, ...], tuple[Held, ...]]
    levels: tuple[float, float]  # the shelf that each is bound for, from 0 at the bottom to 1
    harming: bool = False  # the drinking or tearing itself
    sway: float = 0  # of the shopper, across the picture


def hand_length(down: float) -> float:
    """In picture heights. It shrinks to a third on the way from the shelf to the shopper."""
    return float(np.interp(down, (-0.1, 0.3, 1), (0.1, 0.17, 0.3)))


class Stage:
    def __init__(
        self, script: Script, goods: Mapping[str, Product], rng: Generator, mount: Mount = "door"
    ) -> None:
        self.script, self.mount, self._goods, self._rng = script, mount, goods, rng
        self.stock, self._levels = list[Stock](), [0.5, 0.5]
        self._lanes = rng.permutation(LANES).tolist()
        self.face = rng.normal((0.5, 0.13), (0.05, 0.02))
        self._rests = np.array([(self.face[0] + side * 0.3, GONE) for side in (-1, 1)])
        self._places, self._held = self._rests.copy(), [list[Held](), list[Held]()]
        self._main, self._pace = int(rng.integers(2)), rng.uniform(0.8, 1.3)
        self._lane, self._harming = rng.uniform(0.35, 0.65), False
        self.moments = [self._moment()]
        if script.holds:
            other = 1 - self._main
            self._held[other] = [self._pick(script.holds)]
            self._go(10, {other: (self._rests[other, 0], rng.uniform(0.15, 0.4))})
        for trip, later in zip(script.trips, [*script.trips[1:], Trip()], strict=False):
            self._trip(trip, keep=bool(set(trip.takes) & set(later.brings)))
        self._go(8 if script.trips else 30, dict(enumerate(self._rests)))
        for lane in self._lanes[:2] if mount == "front" else ():  # neighbours that nobody touches
            self.stock.append(Stock(self._pick(one_of(rng, list(goods))), lane))

    def dither(self, frames: int) -> None:
        """The shopper first stands choosing for so long, shifting from foot to foot."""
        sways = SWAY * np.sin(2 * np.pi * np.arange(-frames, 0) / SWAY_FRAMES)
        self.moments[:0] = [replace(self.moments[0], sway=sway) for sway in sways.tolist()]

    def _moment(self) -> Moment:
        held = tuple(self._held[0]), tuple(self._held[1])
        return Moment(self._places.copy(), held, (self._levels[0], self._levels[1]), self._harming)

    def _go(
        self, frames: float, to: Mapping[int, ArrayLike], turn: float = 0, ease: float = 1
    ) -> None:
        """Moves those hands, and turns what the main hand holds. The others only tremble."""
        start, count = self._places.copy(), max(2, round(frames))
        end = np.array([to.get(hand, start[hand]) for hand in (0, 1)], float)
        bow = self._rng.normal(0, 0.05, (2, 1)) * (end - start)[:, ::-1]
        for share in np.arange(1, count + 1) / count:
            along = share + ease * (share**2 * (3 - 2 * share) - share)
            tremble = self._rng.normal(0, 0.0015, (2, 2))
            self._places = start + (end - start) * along + bow * np.sin(np.pi * share) + tremble
            mine = self._held[self._main]
            mine[:] = [replace(one, lean=one.lean + turn / count) for one in mine]
            self.moments.append(self._moment())

    def _pick(self, sku: str, side: int | None = None, size: float = 1) -> Held:
        rng = self._rng
        made = {PHONE: people.phone, BUNDLE: people.bundle}
        own = Pack(int(rng.integers(2**31)), str(rng.choice(["bottle", "clear bottle"])))
        sprite = (
            made[sku](rng) if sku in made else (own if sku == OWN else self._goods[sku]).render(rng)
        )
        leans = {"door": (45, 110), "overhead": (20, 70) if side else (0, 95), "front": (0, 4)}
        lean = (side or rng.choice([-1, 1])) * rng.uniform(
            *leans["overhead" if side and self.mount == "front" else self.mount]
        )
        size *= rng.uniform(0.9, 1.15)
        if self.mount == "overhead" and not side and rng.random() < 0.5:  # in the palm
            return Held(sku, sprite, lean, rng.uniform(0.2, 0.45), size, on_top=True)
        if self.mount == "overhead" and not side and rng.random() < 0.3:  # mostly under the hand
            return Held(sku, sprite, lean, rng.uniform(0.35, 0.55), 0.8 * size)
        return Held(sku, sprite, lean, rng.uniform(0.08, 0.22), size)

    def _span(self, low: float, high: float) -> float:
        return self._rng.uniform(low, high) * self._pace

    def _choose_lanes(self, trip: Trip) -> dict[int, float]:
        rng = self._rng
        hands = (0, 1) if trip.manner == "both hands" else (self._main,)
        if self.mount == "front":
            free = self._lanes = self._lanes or rng.permutation(LANES).tolist()
            if len(free) >= len(hands):
                return dict(zip(hands, sorted(free.pop() for _ in hands), strict=True))
        if trip.manner == "both hands":
            return {0: rng.uniform(0.25, 0.38), 1: rng.uniform(0.62, 0.75)}
        if trip.manner == "elsewhere" or self.mount == "overhead":
            self._lane = 0.5 + np.sign(0.5 - self._lane) * rng.uniform(0.05, 0.28)
        return {self._main: self._lane + rng.normal(0, 0.03)}

    def _exchange(self, trip: Trip, lanes: dict[int, float]) -> None:
        """Sets down what the hands brought into the shelf, and picks up what they take."""
        rng, main, now = self._rng, self._main, len(self.moments)
        if trip.brings == trip.takes and trip.manner != "lifted":
            return
        for hand, lane in lanes.items():
            self.stock += [Stock(held, lane, since=now) for held in self._held[hand]]
            self._held[hand] = []
        if self.mount == "overhead":  # browsing
            self._fidget(
                int(rng.choice([6, 15, 30, 90], p=(0.3, 0.4, 0.22, 0.08))), tuple(lanes), 0.012
            )
        elif self.mount == "front" and trip.brings and trip.manner == "plain" and trip.takes:
            lanes |= self._choose_lanes(trip)
            self._go(12, {main: (lanes[main], DEEP)})
        for number, sku in enumerate(trip.takes):
            hand = number if trip.manner == "both hands" else main
            side = (1 - 2 * number) if len(trip.takes) > 1 and len(lanes) == 1 else None
            self._held[hand].append(self._pick(sku, side, *trip.sizes[number : number + 1]))
            self.stock.append(Stock(self._held[hand][-1], lanes[hand], until=len(self.moments)))
        if trip.manner == "lifted":
            for down in (DEEP - 0.2, DEEP):
                self._go(10, {main: (lanes[main], down)})
            self.stock.append(Stock(self._held[main].pop(), lanes[main], since=len(self.moments)))

    def _pass_by(self, lanes: dict[int, float], frames: float, on_the_way: bool) -> None:
        """Brings the hands in front of their lanes, so that they cross the edge fairly straight."""
        if on_the_way and self.mount != "door":
            share = abs(LINED_UP - self._places[self._main, 1]) / (DEEP - GONE)
            places = {hand: (x + self._rng.normal(0, 0.05), LINED_UP) for hand, x in lanes.items()}
            self._go(frames * share, places, ease=0.1)

    def _trip(self, trip: Trip, keep: bool) -> None:
        rng, main, lanes = self._rng, self._main, self._choose_lanes(trip)
        if not self._held[main]:
            self._held[main] = [self._pick(sku) for sku in trip.brings if trip.manner != "lifted"]
            self._levels = [rng.random()] * 2 if len(lanes) > 1 else self._levels
            self._levels[main] = self._levels[1 - main] if len(lanes) > 1 else rng.random()
        # Four fifths of the way is in view: six frames for a grab, and otherwise about twelve.
        frames = (7.5 if trip.manner == "quick" else rng.uniform(14, 22)) * SLOWNESS[self.mount]
        depth = 0.5 if trip.manner == "feint" else DEEP
        self._pass_by(lanes, frames, self._places[main, 1] < LINED_UP)
        share = (depth - self._places[main, 1]) / (DEEP - GONE)
        self._go(frames * share, {hand: (x, depth) for hand, x in lanes.items()}, ease=0.3)
        self._exchange(trip, lanes)
        self._go(rng.uniform(6, 18), {})
        if trip.manner == "hesitant":
            for down in (0.6, 0.95, 0.7, 0.9)[: rng.choice([2, 4])]:
                self._go(self._span(6, 11), {main: (lanes[main], down + rng.normal(0, 0.04))})
        elif trip.manner == "hidden":
            self._hide(lanes[main])
        if trip.act:
            self._go(frames * 0.8, {main: rng.normal((self.face[0], 0.45), (0.07, 0.05))}, ease=0.6)
            self._act(trip.act)
        elif keep:
            self._pass_by(lanes, frames, self._places[main, 1] > LINED_UP)
            self._go(frames * 0.4, {main: (lanes[main], 0.1)}, ease=0.6)
        if not keep:
            self._pass_by(lanes, frames, self._places[self._main, 1] > LINED_UP and not trip.act)
            share = (self._places[self._main, 1] - GONE) / (DEEP - GONE)
            away = {hand: self._rests[hand] for hand in ({self._main} if trip.act else lanes)}
            self._go(max(frames * share, 7), away, ease=0.2)
            for hand in away:
                self._held[hand] = []
            self._go(rng.uniform(2, 10), {})

    def _hide(self, lane: float) -> None:
        """The other arm passes over it."""
        main, other = self._main, 1 - self._main
        self._go(9, {main: (lane, 0.6), other: (self._rests[other, 0], 0.7)}, ease=0.5)
        self._go(self._span(6, 10), {other: (2 * lane - self._rests[other, 0], 0.85)})
        self._go(self._span(6, 10), {main: (lane, 0.5), other: self._rests[other]})

    def _along(self, share: float) -> Floats:
        """The place of a point down the held product's length."""
        held, at = self._held[self._main][0], self._places[self._main]
        reach = (share - held.grip) * LENGTH * held.size * hand_length(at[1])
        angle = np.radians(held.lean)
        return np.asarray(at + reach * np.array([-np.sin(angle) / ASPECT, np.cos(angle)]))

    def _change(self, **changes: object) -> None:
        self._held[self._main][0] = replace(self._held[self._main][0], **changes)  # type: ignore[arg-type]

    def _harm(self, act: Act) -> None:
        sprite = self._held[self._main][0].sprite
        region = cv2.erode(sprite[..., 3] // 20, np.ones((3, 3))).clip(0, 1)
        self._change(sprite=painted(sprite, *HARMS[act](self._rng, sprite, region)))

    def _fidget(self, frames: float, hands: tuple[int, ...], by: float, turn: float = 0) -> None:
        for _ in range(3):
            drift = self._rng.normal(0, by, 2)
            moved = {hand: self._places[hand] + drift for hand in hands}
            self._go(frames / 3, moved, self._rng.normal(0, turn))

    def _act(self, act: Act) -> None:
        rng, main, other = self._rng, self._main, 1 - self._main
        if act == "look":
            return self._fidget(self._span(8, 40), (main,), 0.015, 10)
        # Anything more starts by shifting the grip down, so that the top is free.
        for grip in np.linspace(self._held[main][0].grip, rng.uniform(0.6, 0.8), 3)[1:]:
            self._change(grip=float(grip))
            self._go(3, {}, -self._held[main][0].lean * rng.uniform(0.2, 0.5))
        if act in ("turn", "pass", "tear") or rng.random() < (0.7 if act == "drink" else 0.3):
            self._go(self._span(7, 11), {other: self._along(rng.uniform(0, 0.2))})
            self._fidget(self._span(6, 12), (main, other), 0.006)
        chest = self._places[main].copy()
        match act:
            case "read":
                near = self.face + rng.normal((0, 0.26), (0.05, 0.03))
                self._go(
                    self._span(6, 10), {main: near, other: self._rests[other]}, rng.normal(0, 30)
                )
                self._fidget(self._span(18, 45), (main,), 0.006, 8)
            case "turn":
                for _ in range(rng.integers(2, 5)):
                    self._go(
                        self._span(5, 9),
                        {other: self._along(rng.uniform(0, 0.3))},
                        rng.normal(0, 35),
                    )
                    self._go(3, {other: self._along(0.1)})
            case "pass":
                self._change(grip=0.12)
                self._held[other], self._held[main], self._main = self._held[main], [], other
                main, other = other, main
                self._fidget(self._span(6, 14), (main,), 0.03, 15)
            case "drink":
                self._drink()
            case "tear":
                self._tear()
        self._go(self._span(7, 11), {main: chest, other: self._rests[other]})
        return None

    def _drink(self) -> None:
        rng, main, other = self._rng, self._main, 1 - self._main
        if rng.random() < 0.6:  # the rest put the cap back on
            self._harm("drink")
        before = self._held[main][0].lean
        tilt = (1 - 2 * main) * rng.uniform(55, 150)
        self._change(lean=tilt)
        to_mouth = self.face + (0, 0.09) - self._along(0) + rng.normal(0, 0.008, 2)
        self._change(lean=before)
        away = {main: self._places[main] + to_mouth, other: self._rests[other]}
        self._go(self._span(7, 12), away, tilt - before)
        self._harming = True
        self._fidget(self._span(15, 45), (main,), 0.003, 5)
        self._harming = False
        self._go(4, {main: self._places[main] + (0, 0.05)}, (before - tilt) * rng.uniform(0.5, 1))

    def _tear(self) -> None:
        rng, main, other = self._rng, self._main, 1 - self._main
        self._harming = True
        for pull in range(rng.integers(2, 5)):
            angle, home = rng.normal(0, 0.6), self._places[main].copy()
            jerk = rng.uniform(0.05, 0.12) * np.array(
                [(2 * other - 1) * np.cos(angle), np.sin(angle)]
            )
            self._go(
                rng.uniform(3, 5),
                {other: self._along(0.05) + jerk, main: home - jerk / 4},
                rng.normal(0, 8),
            )
            if pull == 0:
                self._harm("tear")
            self._go(self._span(4, 8), {other: self._along(0.05), main: home})
        self._harming = False
        if rng.random() < 0.4:  # and eats some
            self._go(self._span(6, 9), {other: self.face + (0, 0.09)})
            self._go(self._span(4, 10), {})
