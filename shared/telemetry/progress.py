"""Progress bars, on standard error so that they never mix with a command's result."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    yield from track(items, description, total=total, console=Console(stderr=True))
