"""The chance that an order's items are exactly what left the cabinet."""

import math
from collections.abc import Sequence

from cabinet.services.checkout.billing.movements import SAME_FLAVOUR_ODDS, Movement

# What is put back is nearly always what was taken, which two blurred looks need not prove. A
# stranger may be swapped in, but hardly anyone brings another flavour of the same brand.
OURS_ODDS = 4.0


def _agreement(one: Movement, other: Movement) -> float:
    """The chance that both are the same SKU, from their looks alone."""
    theirs = {candidate.sku: candidate.score for candidate in other.identity.candidates}
    return sum(mine.score * theirs.get(mine.sku, 0) for mine in one.identity.candidates)


def _favoured(chance: float, favoured: float, odds: float) -> float:
    """`chance` is part of `favoured`, all of which is that much likelier than looks alone say."""
    return odds * chance / (odds * favoured + max(1 - favoured, 0))


def chances(movements: Sequence[Movement]) -> list[tuple[Movement, float]]:
    """Each movement that bears on the bill, and the chance that it was read rightly.

    A take and its return stand as one: if they are the same, it matters not which SKU.
    """
    out, parts = list[Movement](), list[tuple[Movement, float]]()
    for movement in movements:
        same = [one for one in out if one.sku == movement.sku is not None]
        if movement.type == "take":
            out.append(movement)
        elif not same:
            parts.append((movement, movement.identity.confidence))
        else:
            taken = max(same, key=lambda one: _agreement(one, movement))
            out.remove(taken)
            rivals = (_agreement(one, movement) for one in out if one.sku != movement.sku)
            agreed, rival = _agreement(taken, movement), max(rivals, default=0)
            ours = taken.identity.enrolled_chance * movement.identity.enrolled_chance
            same_flavour = _favoured(agreed / ours, (agreed + rival) / ours, SAME_FLAVOUR_ODDS)
            parts.append((movement, _favoured(ours, ours, OURS_ODDS) * same_flavour))
    return parts + [(movement, movement.identity.confidence) for movement in out]


def order_confidence(parts: Sequence[float]) -> float:
    return round(min(math.prod(parts), 0.9999), 4)
