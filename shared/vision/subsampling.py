"""Taking a few of many."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def subsample(items: Sequence[T], most: int | None) -> list[T]:
    """At most that many, at equal steps from the first. All of them if there is no limit."""
    return list(items[:: max(1, len(items) // most)][:most] if most else items)
