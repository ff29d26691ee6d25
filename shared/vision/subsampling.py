"""Taking a few of many."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def subsample(items: Sequence[T], most: int | None) -> list[T]:
    """Picks at most `most` items, at equal steps from the first; all if there is no limit."""
    return list(items[:: max(1, len(items) // most)][:most] if most else items)


def spread(items: Sequence[T], count: int) -> list[T]:
    """Picks at most `count` items, evenly spaced from the first to the last."""
    return [items[n] for n in np.unique(np.linspace(0, len(items) - 1, count).round().astype(int))]
