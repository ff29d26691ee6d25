"""The Redis streams between the services."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter
from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from shared.messages import Findings, Footage, LocateRequest, Message

M = TypeVar("M", bound=Message)

BODY = b"body"
DEAD_LETTERS = "stream:dead"
SOCKET_SECONDS = 5  # every blocking read must be shorter than this


@dataclass(frozen=True)
class Stream(Generic[M]):
    name: str
    reader: str  # the consumer group, named for the stage that it feeds
    codec: TypeAdapter[M]

    @property
    def key(self) -> str:
        return f"stream:{self.name}"


FOOTAGE: Stream[Footage] = Stream("footage", "detection", TypeAdapter(Footage))
PHOTOS = Stream("photos", "locating", TypeAdapter(LocateRequest))
TRACKED = Stream("tracked", "recognition", TypeAdapter(Findings))
RECOGNISED = Stream("recognised", "checkout", TypeAdapter(Findings))
PIPELINE: tuple[Stream[Any], ...] = (FOOTAGE, TRACKED, RECOGNISED)  # the way that a visit goes


def connect(url: str) -> Redis:
    return Redis.from_url(
        url,
        protocol=2,
        socket_timeout=SOCKET_SECONDS,
        socket_connect_timeout=1,
        retry=Retry(NoBackoff(), 1),  # once, for a connection that a restart left stale
    )


class Bus:
    def __init__(self, redis: Redis) -> None:
        # redis-py types every reply as "maybe awaitable", which says nothing.
        self.redis: Any = redis

    def publish(self, stream: Stream[M], message: M) -> None:
        self.redis.xadd(stream.key, {BODY: stream.codec.dump_json(message)})

    def reply(self, request: Message, answer: str) -> None:
        key = f"reply:{request.visit_id}"
        self.redis.pipeline(transaction=False).rpush(key, answer).expire(key, 60).execute()

    def await_reply(self, request: Message, seconds: int) -> bytes | None:
        for _ in range(seconds):
            if popped := self.redis.blpop([f"reply:{request.visit_id}"], 1):
                return bytes(popped[1])
        return None
