"""The likeliest basket, given every leg of every camera and the shelf photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cabinet.services.checkout.billing.movements import FilmedReach, filmed_reaches, movements_of
from cabinet.services.checkout.billing.posterior import (
    Belief,
    Net,
    Odds,
    Step,
    cross_checked,
    infer,
    taken,
)
from cabinet.shared.domain.contract import Camera, Kind
from cabinet.shared.domain.findings import Leg, Track


@dataclass(frozen=True)
class Basket:
    beliefs: dict[Net, Belief]
    reaches: list[FilmedReach]
    filmed: bool  # False where photos alone tell the visit
    contradicted: bool  # the likeliest change in the shelf photos is not the video's
    whole: bool  # whether what went in must be right too, as in a restock
    missed: float

    def chance_of(self, net: Net) -> float:
        same = (
            x
            for state, x in self.beliefs.items()
            if state == net or (not self.whole and taken(state) == taken(net))
        )
        return (1 - self.missed) * sum(one.chance for one in same)

    @cached_property
    def net(self) -> Net:
        return max(self.beliefs, key=lambda net: (self.chance_of(net), self.beliefs[net].chance))

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.beliefs[self.net].steps


def infer_basket(
    legs: Sequence[Leg],
    tracks: Sequence[Track],
    cameras: Mapping[str, Camera],
    kind: Kind,
    odds: Odds,
) -> Basket:
    """Video cameras may watch the same hand. Shelf cameras each watch a shelf of their own."""
    stills = sorted((leg for leg in legs if leg.reach is None), key=lambda leg: leg.type != "take")
    beliefs = infer([one for leg in stills for one in movements_of(leg, tracks)], odds, sale=False)
    filmed = kind != "tray" and any(camera.mode == "video" for camera in cameras.values())
    reaches, contradicted = filmed_reaches(legs, tracks), False
    if filmed:
        movements = [one for reach in reaches for one in reach.movements]
        movements.sort(key=lambda one: (one.t_ms - one.skew_ms, one.type == "take"))
        photos, beliefs = beliefs, infer(movements, odds, kind == "sale")
        if stills:
            contradicted = next(iter(photos)) != next(iter(beliefs))
            beliefs = cross_checked(beliefs, photos)
    reaches = [reach for reach in reaches if reach.is_plausible]
    return Basket(beliefs, reaches, filmed, contradicted, kind == "restock", odds.missed)
