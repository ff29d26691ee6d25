"""How far behind each stage is, as Redis sees it."""

import time
from dataclasses import dataclass
from typing import Any

from redis.exceptions import ResponseError

from cabinet.shared.messaging.streams import PIPELINE, Bus, Stream
from cabinet.shared.storage.outages import REDIS_OUTAGES, describe

SILENT_WORKER_MS = 30_000  # an idle worker asks for messages every second


@dataclass(frozen=True)
class Backlog:
    messages: int = 0  # not yet read, or read and not yet acknowledged
    seconds: float = 0  # how long the oldest unread one has waited
    workers: int = 0


def backlog(bus: Bus, stream: Stream[Any]) -> Backlog:
    parts = [_partition(bus, key, stream.reader) for key in bus.keys(stream)]
    return Backlog(
        messages=sum(part.messages for part in parts),
        seconds=max(part.seconds for part in parts),
        workers=min(part.workers for part in parts),
    )


def _partition(bus: Bus, key: str, reader: str) -> Backlog:
    try:
        [group] = (one for one in bus.redis.xinfo_groups(key) if one["name"].decode() == reader)
        consumers = bus.redis.xinfo_consumers(key, reader)
    except REDIS_OUTAGES:
        raise
    except ResponseError, ValueError:  # no worker has made the stream or its group yet
        return Backlog()
    unread = bus.redis.xrange(key, b"(" + group["last-delivered-id"], "+", 1)
    return Backlog(
        messages=(group["lag"] or 0) + group["pending"],
        seconds=max(0, time.time() - int(unread[0][0].split(b"-")[0]) / 1000) if unread else 0,
        workers=sum(consumer["idle"] < SILENT_WORKER_MS for consumer in consumers),
    )


def pipeline_faults(bus: Bus, longest_seconds: float) -> list[str]:
    """Lists the reasons why a visit opened now would not be decided."""
    try:
        backlogs = {stream.reader: backlog(bus, stream) for stream in PIPELINE}
    except REDIS_OUTAGES as outage:
        return [describe(outage)]
    return [
        f"{stage} is {behind.seconds:.0f} s behind" if behind.workers else f"{stage} is not running"
        for stage, behind in backlogs.items()
        if not behind.workers or behind.seconds > longest_seconds
    ]
