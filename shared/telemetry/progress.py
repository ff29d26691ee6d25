"""Progress bars, on standard error so that they never mix with a command's result."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import track


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    yield from track(items, description, total=total, console=Console(stderr=True))
