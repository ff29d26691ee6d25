"""Results that were worked out while a door was open, kept in Redis for when it shuts."""

import time
from collections.abc import Callable
from hashlib import sha256

from pydantic import TypeAdapter
from pydantic_core import to_json

from cabinet.shared.messaging.streams import Bus
from cabinet.shared.messaging.visit_state import MEMO, visit_key

KEPT_SECONDS = 600  # all of it can be worked out again from the frames
WAIT_SECONDS, MOST_WAITS = 0.015, 60  # for work that another worker has claimed; it may be dead


class Memo:
    """A result is known by its `inputs`, which must be all that it depends on."""

    def __init__(self, bus: Bus, visit_id: str) -> None:
        self._redis, self._key = bus.redis, visit_key(visit_id, MEMO)

    def claim(self, inputs: object) -> bool:
        """Says whether this worker is the first to take the work on."""
        return self._claimed(_name(inputs)) is None

    def get[T](
        self,
        inputs: object,
        codec: TypeAdapter[T],
        work: Callable[[], T],
        lasts: Callable[[T], bool] = lambda result: True,
    ) -> T:
        """Does the work, unless another worker has done it or is about to finish."""
        name = _name(inputs)
        for _ in range(MOST_WAITS):
            if entry := self._claimed(name):
                return codec.validate_json(entry)
            if entry is None:
                break
            time.sleep(WAIT_SECONDS)
        result, pipeline = work(), self._redis.pipeline(transaction=False)
        if lasts(result):
            pipeline.hset(self._key, name, codec.dump_json(result))
        else:
            pipeline.hdel(self._key, name)
        pipeline.expire(self._key, KEPT_SECONDS, nx=True).execute()
        return result

    def _claimed(self, name: str) -> bytes | None:
        """Gives the result; an empty one if it is under way; None if the claim is now ours."""
        pipeline = self._redis.pipeline(transaction=False).hsetnx(self._key, name, "")
        pipeline.expire(self._key, KEPT_SECONDS, nx=True).hget(self._key, name)
        ours, _, entry = pipeline.execute()
        return None if ours else entry


def _name(inputs: object) -> str:
    return sha256(to_json(inputs)).hexdigest()[:32]
