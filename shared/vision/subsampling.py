"""Taking a few of many."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def subsample(items: Sequence[T], most: int | None) -> list[T]:
    """Picks at most `most` items, at equal steps from the first; all if there is no limit."""
    return list(items[:: max(1, len(items) // most)][:most] if most else items)
