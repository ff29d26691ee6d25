"""Taking a few of many."""

from collections.abc import Sequence

import numpy as np


def subsample[T](items: Sequence[T], most: int | None) -> list[T]:
    """Picks at most `most` items, at equal steps from the first; all if there is no limit."""
    return list(items[:: max(1, len(items) // most)][:most] if most else items)


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """Picks at most `count` items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[n] for n in places]
