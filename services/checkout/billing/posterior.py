"""The chance of each basket, by a forward pass over what is outside the cabinet.

Each movement did not happen, or happened as one of its SKUs, or as an unknown product. Its own
chances are weighed by the fitted `Odds`, which know what a reading cannot: that what goes in is
nearly always something that came out. For example, after a sure take of cola, a return read as
even between cola and lemonade is six times likelier to be the cola.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field, PositiveFloat

from cabinet.services.checkout.billing.movements import SUREST, Movement
from cabinet.shared.domain.contract import Value

# Of a return that is not what is out, against one that is. It is set, not fitted: fraud is rare in
# any data and common where it pays. Above a ninth, it cannot overrule the recogniser and settle.
SWAP_SHARE = 1 / 6
BEAM = 64  # states
NEGLIGIBLE = 1e-6  # of a history
# The chances that the video and the shelf photos are wrong, however sure of themselves.
VIDEO_DOUBT, PHOTO_DOUBT = 0.005, 0.02

Net = frozenset[tuple[str | None, int]]  # units out, by SKU; None is any product that has no name


class Odds(Value):
    """The decision's model card."""

    steepness: PositiveFloat  # the power of a leg's own odds
    return_steepness: PositiveFloat  # in its place, on the way in during a sale
    sharpness: PositiveFloat  # and of the recogniser's chances
    take: PositiveFloat  # of an enrolled product
    put_back: PositiveFloat  # a return of something that is out
    stray: PositiveFloat  # a return while nothing is out, in a sale
    unknown: PositiveFloat  # a product that was never enrolled
    missed: float = Field(ge=0, lt=1)  # the chance of a mistake that no reading hints at


@dataclass(frozen=True)
class Step:
    """A movement, as one history has it."""

    movement: Movement
    happened: bool
    sku: str | None
    chance: float  # of that, given the steps before it


@dataclass(frozen=True)
class Belief:
    """All the histories that lead to one state, and the likeliest of them."""

    chance: float
    best_chance: float
    steps: tuple[Step, ...]


def infer(movements: Sequence[Movement], odds: Odds, sale: bool) -> dict[Net, Belief]:
    """Gives the likeliest state first. What the beam drops is missing from the chances' sum."""
    beliefs: dict[Net, Belief] = {frozenset(): Belief(1, 1, ())}
    for movement in movements:
        kept, after = sum(one.chance for one in beliefs.values()), defaultdict(list)
        for net, belief in beliefs.items():
            options = list(_options(movement, dict(net), odds, sale))
            total = sum(weight for _, _, weight in options)
            for happened, sku, weight in options:
                if belief.chance * weight < NEGLIGIBLE * total:
                    continue
                units = Counter(dict(net))
                units[sku] += happened * (1 if movement.type == "take" else -1)
                steps = (*belief.steps, Step(movement, happened, sku, weight / total))
                state = frozenset((name, count) for name, count in units.items() if count)
                after[state].append(
                    Belief(belief.chance * weight, belief.best_chance * weight, steps)
                )
        scale = kept / sum(one.chance for ways in after.values() for one in ways)
        merged = {state: _summed(ways, scale) for state, ways in after.items()}
        beliefs = dict(sorted(merged.items(), key=lambda entry: -entry[1].chance)[:BEAM])
    return beliefs


def _summed(ways: Sequence[Belief], scale: float) -> Belief:
    best = max(ways, key=lambda one: one.best_chance)
    return Belief(scale * sum(one.chance for one in ways), scale * best.best_chance, best.steps)


def _options(
    movement: Movement, net: Mapping[str | None, int], odds: Odds, sale: bool
) -> Iterator[tuple[bool, str | None, float]]:
    """Yields whether it happened, as which SKU, and how likely that is beside the others."""
    chance = min(movement.chance, SUREST)
    yield False, None, 1
    out = [sku for sku, units in net.items() if units > 0]
    weights: dict[str | None, float]
    if movement.skus is None:
        names = (movement.type == "return" and out) or [None]
        weights = dict.fromkeys(names, 1 / len(names))
    else:
        weights = {sku: score**odds.sharpness for sku, score in movement.skus.items() if score}
        weights[None] = odds.unknown * movement.stranger**odds.sharpness
        total = sum(weights.values())
        weights = {sku: weight / total for sku, weight in weights.items()}
    power = odds.return_steepness if sale and movement.type == "return" else odds.steepness
    for sku, weight in weights.items():
        if not sale:
            prior = 1.0
        elif movement.type == "take":
            # Being recognised speaks for a track, unless a piece of another would be so too.
            prior = 1 if sku in (None, movement.surer_sku) else odds.take
        else:
            prior = odds.put_back * (1 if sku in out else SWAP_SHARE) if out else odds.stray
        yield True, sku, (chance / (1 - chance)) ** power * prior * weight


def cross_checked(
    filmed: Mapping[Net, Belief], photographed: Mapping[Net, Belief]
) -> dict[Net, Belief]:
    """Weighs the video's states by the shelf photos'."""

    def weight(net: Net) -> float:
        video, photos = (one[net].chance if net in one else 0 for one in (filmed, photographed))
        return (video + VIDEO_DOUBT * photos) * (photos + PHOTO_DOUBT * video)

    total = sum(map(weight, {*filmed, *photographed}))
    return {net: Belief(weight(net) / total, x.best_chance, x.steps) for net, x in filmed.items()}


def taken(net: Net) -> Net:
    """Keeps the part of a state that is billed."""
    return frozenset((sku, units) for sku, units in net if units > 0)
