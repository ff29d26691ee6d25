"""Joins calls from several threads into one, for a device that does a batch as fast as a single."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock


class Batcher[Item, Result]:
    """Nobody waits for a batch to fill: whoever gets the device takes all that have queued."""

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]], most: int) -> None:
        self._work, self._most, self._device = work, most, Lock()
        self._waiting = SimpleQueue[tuple[Item, Future[Result]]]()

    def __call__(self, items: Sequence[Item]) -> list[Result]:
        mine = [(item, Future[Result]()) for item in items]
        for entry in mine:
            self._waiting.put(entry)
        for _, result in mine:
            while not result.done():
                with self._device:
                    if not result.done():
                        self._run_one_batch()
        return [result.result() for _, result in mine]

    def _run_one_batch(self) -> None:
        batch = [self._waiting.get() for _ in range(min(self._most, self._waiting.qsize()))]
        try:
            results = self._work([item for item, _ in batch])
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)
