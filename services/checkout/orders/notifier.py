"""Lets a request wait for an order, whichever replica decides it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

from redis import RedisError

from cabinet.shared.messaging.streams import Bus
from cabinet.shared.storage.outages import REDIS_OUTAGES

CHANNEL = "orders"


class OrderNotifier:
    """A notification is only a hint: whoever waits also polls, in case one is lost."""

    def __init__(self, bus: Bus) -> None:
        self._redis = bus.redis
        self._waiting: dict[Callable[[], object], bytes] = {}

    def notify(self, visit_id: str) -> None:
        with suppress(*REDIS_OUTAGES):
            self._redis.publish(CHANNEL, visit_id)

    @contextmanager
    def listening(self, visit_id: str) -> Iterator[asyncio.Event]:
        notified = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, notified.set)
        self._waiting[wake] = visit_id.encode()
        try:
            yield notified
        finally:
            del self._waiting[wake]

    def relay(self, stop: Event) -> None:
        while not stop.is_set():
            with suppress(RedisError, *REDIS_OUTAGES), self._redis.pubsub() as channel:
                channel.subscribe(CHANNEL)
                while not stop.is_set():
                    if message := channel.get_message(ignore_subscribe_messages=True, timeout=0.5):
                        self._wake(message["data"])
            stop.wait(0.5)

    def _wake(self, visit_id: bytes) -> None:
        for wake, wanted in self._waiting.copy().items():
            if wanted == visit_id:
                wake()
