"""The Redis streams between the services."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

from pydantic import TypeAdapter
from redis import Redis, RedisCluster
from redis.backoff import NoBackoff
from redis.connection import DefaultParser
from redis.exceptions import ConnectionError, ReadOnlyError, TimeoutError
from redis.retry import Retry

from cabinet.shared.domain.findings import STAGES, Findings, Message
from cabinet.shared.messaging.messages import Footage, Request

BODY = b"body"
DEAD_LETTERS = "stream:dead"
SOCKET_SECONDS = 5  # every blocking read must be shorter than this
# A Redis that cannot save, or has lost its replicas, refuses writes. redis-py has no class for it.
DefaultParser.EXCEPTION_CLASSES.update(MISCONF=ReadOnlyError, NOREPLICAS=ReadOnlyError)


@dataclass(frozen=True)
class Stream[M: Message]:
    name: str
    reader: str  # the consumer group, named for the stage that it feeds
    codec: TypeAdapter[M]

    def key(self, partition: int) -> str:
        return f"stream:{self.name}:{partition}"


FOOTAGE: Stream[Footage] = Stream("footage", "detection", TypeAdapter(Footage))
PHOTOS = Stream("photos", "locating", TypeAdapter(Request))
TRACKED = Stream("tracked", "recognition", TypeAdapter(Findings))
RECOGNISED = Stream("recognised", "behavior", TypeAdapter(Findings))
WATCHED = Stream("watched", "inspection", TypeAdapter(Findings))
INSPECTED = Stream("inspected", "checkout", TypeAdapter(Findings))
# A visit's way.
PIPELINE: tuple[Stream[Any], ...] = (FOOTAGE, TRACKED, RECOGNISED, WATCHED, INSPECTED)


def connect(url: str, cluster: bool = False) -> Any:
    """Makes a client. It is untyped, because redis-py calls every reply "maybe awaitable"."""
    return (RedisCluster if cluster else Redis).from_url(
        url,
        protocol=2,
        socket_timeout=SOCKET_SECONDS,
        socket_connect_timeout=1,
        max_connections=1000,
        # Once, on a new connection: the old one may be stale, or lead to a demoted master.
        retry=Retry(NoBackoff(), 1, (ConnectionError, TimeoutError, ReadOnlyError)),
    )


class Bus:
    """Each stream is split by visit into `partitions` keys, which a cluster spreads out."""

    def __init__(self, redis: Any, partitions: int = 1) -> None:
        self.redis, self.partitions = redis, partitions

    def keys[M: Message](self, stream: Stream[M]) -> list[str]:
        return [stream.key(partition) for partition in range(self.partitions)]

    def publish[M: Message](self, stream: Stream[M], message: M) -> None:
        key = stream.key(crc32(message.visit_id.encode()) % self.partitions)
        self.redis.xadd(key, {BODY: stream.codec.dump_json(message)})

    def pass_on(self, findings: Findings) -> None:
        """Sends findings to the next stage that has something to judge. The others abstain."""
        for stage, stream in zip(STAGES[1:], (TRACKED, RECOGNISED, WATCHED), strict=True):
            if stage not in findings.answers:
                if findings.has_work_for(stage):
                    return self.publish(stream, findings)
                answers = {**findings.answers, stage: "abstain"}
                findings = findings.model_copy(update={"answers": answers})
        return None if findings.provisional else self.publish(INSPECTED, findings)

    def reply(self, request: Message, answer: str) -> None:
        key = f"reply:{request.visit_id}"
        self.redis.pipeline(transaction=False).rpush(key, answer).expire(key, 60).execute()

    def await_reply(self, request: Message, seconds: int) -> bytes | None:
        for _ in range(seconds):
            if popped := self.redis.blpop([f"reply:{request.visit_id}"], 1):
                return bytes(popped[1])
        return None
