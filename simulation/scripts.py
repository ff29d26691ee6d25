"""What a simulated shopper does, and so what the right bill is."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator

OWN = "(not ours)"  # stands for something that the shopper brought


@dataclass(frozen=True)
class Trip:
    """One reach of one hand."""

    brings: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    frames: int = 12  # that the way in, and again the way out, lasts
    depth: float = 1  # how far it goes; 1 is all the way into the shelf, out of the picture
    with_previous: bool = False  # the other hand, at the same time


@dataclass(frozen=True)
class Script:
    trips: Sequence[Trip] = ()
    fault: str | None = None  # "covered", "frozen" or "dropped": what befalls the camera

    @property
    def net(self) -> dict[str, int]:
        units = Counter(sku for trip in self.trips for sku in trip.takes)
        units.subtract(sku for trip in self.trips for sku in trip.brings)
        return {sku: count for sku, count in sorted(units.items()) if count}

    @property
    def needs_review(self) -> bool:
        return self.fault is not None or any(count < 0 for count in self.net.values())


def _several(rng: Generator, a: str, b: str) -> Script:
    return Script(
        [Trip(takes=(a if rng.random() < 0.5 else b,)) for _ in range(rng.integers(2, 6))]
    )


SCENARIOS: dict[str, Callable[[Generator, str, str], Script]] = {
    "nothing": lambda rng, a, b: Script([Trip()] * int(rng.integers(2))),
    "one": lambda rng, a, b: Script([Trip(takes=(a,))]),
    "several": _several,
    "same-twice": lambda rng, a, b: Script([Trip(takes=(a,))] * 2),
    "two-in-one-hand": lambda rng, a, b: Script([Trip(takes=(a, b))]),
    "both-hands": lambda rng, a, b: Script(
        [Trip(takes=(a,)), Trip(takes=(b,), with_previous=True)]
    ),
    "put-back": lambda rng, a, b: Script([Trip(takes=(a,)), Trip(brings=(a,))]),
    "swap": lambda rng, a, b: Script([Trip(takes=(a,)), Trip(brings=(a,), takes=(b,))]),
    "quick-grab": lambda rng, a, b: Script([Trip(takes=(a,), frames=6)]),
    "own-item": lambda rng, a, b: Script([Trip((OWN,), (OWN,), depth=0.3), Trip(takes=(a,))]),
    "foreign-item": lambda rng, a, b: Script([Trip(takes=(a,)), Trip(brings=(OWN,))]),
    "covered": lambda rng, a, b: Script([Trip(takes=(a,))], "covered"),
    "frozen": lambda rng, a, b: Script([Trip(takes=(a,))], "frozen"),
    "dropped": lambda rng, a, b: Script([Trip(takes=(a,))], "dropped"),
}


def random_script(rng: Generator, scenario: str, skus: Sequence[str]) -> Script:
    first, second = rng.permutation(len(skus))[:2]
    return SCENARIOS[scenario](rng, skus[first], skus[second])
