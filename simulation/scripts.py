"""What a simulated shopper does, and so what the right bill is."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.random import Generator

from cabinet.simulation.sprites import one_of

# Stand-ins for SKUs: the shopper's own things, and a product taken under a cloth.
OWN, PHONE, BUNDLE = "(not ours)", "(phone)", "(bundle)"
Act = Literal["look", "read", "turn", "pass", "drink", "tear"]
Mount = Literal["overhead", "door", "front"]
MOUNTS: tuple[Mount, ...] = (
    "overhead",
    "door",
    "overhead",
    "front",
    "overhead",
)  # as often as used
# A "feint" turns back short of the shelf. "lifted" picks a product up inside, and sets it back.
Manner = Literal[
    "plain", "quick", "hesitant", "hidden", "both hands", "elsewhere", "feint", "lifted"
]
INNOCENT: tuple[Act, ...] = ("look", "read", "turn", "pass")
HARMFUL: tuple[Act, ...] = ("drink", "tear")


@dataclass(frozen=True)
class Trip:
    """One reach into the cabinet."""

    brings: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    act: Act | None = None  # what is then done with the first thing taken
    manner: Manner = "plain"
    sizes: tuple[float, ...] = ()  # of the things taken, where they are not the usual


@dataclass(frozen=True)
class Script:
    trips: Sequence[Trip] = ()
    fault: str | None = None  # "covered", "frozen" or "dropped": what befalls the camera
    holds: str | None = None  # what the other hand has all along, outside the cabinet
    glare: float = 0.25  # how strongly the door reflects the stock
    cameras: int = 1
    gloved: bool = False
    dark: bool = False  # the shopper's coat
    kind: Literal["sale", "restock"] = "sale"

    @property
    def net(self) -> dict[str, int]:
        units = Counter(sku for trip in self.trips for sku in trip.takes)
        units.subtract(sku for trip in self.trips for sku in trip.brings)
        return {sku: count for sku, count in sorted(units.items()) if count}

    @property
    def behavior(self) -> str:
        harmful = (trip.act for trip in self.trips if trip.act in HARMFUL)
        return next(harmful, None) or ("purchase" if self.net else "no_purchase")

    @property
    def needs_review(self) -> bool:
        spoilt = any(trip.act in HARMFUL and trip.takes[0] not in self.net for trip in self.trips)
        surplus = self.kind == "sale" and any(count < 0 for count in self.net.values())
        return (
            self.fault is not None
            or spoilt
            or surplus
            or not self.net.keys().isdisjoint((OWN, BUNDLE))
        )


def _take(sku: str, act: Act | None = None) -> Trip:
    return Trip(takes=(sku,), act=act)


def _and_back(sku: str, act: Act) -> Script:
    return Script([_take(sku, act), Trip(brings=(sku,))])


Scenario = Callable[[Generator, Sequence[str]], Script]  # given the stock in a random order
ORDINARY: dict[str, Scenario] = {
    "nothing": lambda rng, s: Script([Trip()] * int(rng.integers(3))),
    "one": lambda rng, s: Script([_take(s[0])]),
    "several": lambda rng, s: Script(
        [_take(str(rng.choice(s))) for _ in range(rng.integers(2, 6))]
    ),
    "same-twice": lambda rng, s: Script([_take(s[0])] * 2),
    "two-in-one-hand": lambda rng, s: Script([Trip(takes=(s[0], s[1]))]),
    "both-hands": lambda rng, s: Script([Trip(takes=(s[0], s[1]), manner="both hands")]),
    "put-back": lambda rng, s: _and_back(s[0], one_of(rng, INNOCENT)),
    "swap": lambda rng, s: Script([_take(s[0], "look"), Trip((s[0],), (s[1],))]),
    "other-shelf": lambda rng, s: Script(
        [_take(s[0], one_of(rng, INNOCENT)), Trip((s[0],), manner="elsewhere")]
    ),
    "quick-grab": lambda rng, s: Script([Trip(takes=(s[0],), manner="quick")]),
    "hesitating": lambda rng, s: Script([Trip(takes=(s[0],), manner="hesitant")]),
    "hidden": lambda rng, s: Script([Trip(takes=(s[0],), manner="hidden")]),
    "own-item": lambda rng, s: Script([_take(s[0])], holds=str(rng.choice([OWN, PHONE]))),
    "reflection": lambda rng, s: Script([Trip(takes=tuple(s[: int(rng.integers(2))]))], glare=0.5),
    "two-cameras": lambda rng, s: Script(
        [_take(one) for one in s[: int(rng.integers(1, 3))]], cameras=2
    ),
    "empty-then-one": lambda rng, s: Script([Trip(), _take(s[0])]),
    "second-thoughts": lambda rng, s: Script([_take(s[0]), Trip((s[0],), (s[0],))]),
    "feint": lambda rng, s: Script([_take(s[0]), Trip((s[0],), (s[0],), manner="feint")]),
    "lifted": lambda rng, s: Script([Trip((s[0],), (s[0],), manner="lifted")]),
    "used-and-kept": lambda rng, s: Script([_take(s[0], one_of(rng, INNOCENT + HARMFUL))]),
}
OTHERS: dict[str, Scenario] = {
    "restock": lambda rng, s: Script([Trip((one,)) for one in s[:3]], kind="restock"),
    "foreign-item": lambda rng, s: Script([_take(s[0]), Trip(brings=(OWN,))]),
    "unenrolled": lambda rng, s: Script([_take(OWN)]),
    "under-a-cloth": lambda rng, s: Script([_take(BUNDLE)]),
    "drink-and-return": lambda rng, s: _and_back(s[0], "drink"),
    "tear-and-return": lambda rng, s: _and_back(s[0], "tear"),
    "covered": lambda rng, s: Script([_take(s[0])], "covered"),
    "frozen": lambda rng, s: Script([_take(s[0])], "frozen"),
    "dropped": lambda rng, s: Script([_take(s[0])], "dropped"),
}
SCENARIOS = ORDINARY | OTHERS


def random_script(rng: Generator, scenario: str, skus: Sequence[str]) -> Script:
    return SCENARIOS[scenario](rng, [skus[n] for n in rng.permutation(len(skus)).tolist()])
