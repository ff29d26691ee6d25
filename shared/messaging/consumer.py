"""The one stream consumer: at-least-once delivery, with a cap for messages that keep failing."""

import logging
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from pydantic import ValidationError
from redis.exceptions import ResponseError

from cabinet.shared.domain.findings import Message
from cabinet.shared.messaging.streams import BODY, DEAD_LETTERS, Bus, Stream
from cabinet.shared.storage.outages import OUTAGES, REDIS_OUTAGES, describe
from cabinet.shared.telemetry.logs import current_visit
from cabinet.shared.telemetry.metrics import MESSAGE_SECONDS, MESSAGES

log = logging.getLogger(__name__)

MAX_DELIVERIES = 3
DEAD_LETTERS_KEPT = 10_000
BLOCK_MS = 1000  # also how long a shutdown may wait for an idle consumer
CHORE_SECONDS = 2.0  # between rounds of reclaiming and trimming
OUTAGE_PAUSE_SECONDS = 0.5
FORGET_CONSUMER_MS = 3_600_000
LAST_ID = f"{2**63}-0"


class Consumer[M: Message]:
    """Feeds one partition to `handle`, which must store or publish its result before it returns.

    `give_up` hears of a message that goes to the dead letters, with the cause.
    """

    def __init__(
        self,
        bus: Bus,
        stream: Stream[M],
        key: str,
        handle: Callable[[M], None],
        claim_seconds: float,
        give_up: Callable[[M, str], None] = lambda message, cause: None,
    ) -> None:
        self._redis, self._stream, self._handle, self._give_up = bus.redis, stream, handle, give_up
        self._group = key, stream.reader
        self._name = f"{socket.gethostname()}-{uuid.uuid4().hex[:8]}"
        self._claim_ms = int(claim_seconds * 1000)
        self._held: bytes | None = None  # the entry that is being handled
        MESSAGE_SECONDS.labels(stream.reader)  # a series that starts above zero has no rate
        for outcome in ("ok", "error", "dead"):
            MESSAGES.labels(stream.reader, outcome)

    def __call__(self, stop: Event) -> None:
        Thread(target=self._renew_claims, args=(stop,), daemon=True).start()
        chores_due = 0.0
        while not stop.is_set():
            try:
                if time.monotonic() >= chores_due:
                    self._reclaim(stop)
                    self._trim_stream()
                    chores_due = time.monotonic() + CHORE_SECONDS
                self._read(stop)
            except OUTAGES as outage:
                log.warning("%s is waiting: %s", self._stream.reader, describe(outage))
                stop.wait(OUTAGE_PAUSE_SECONDS)
            except ResponseError as error:
                self._recreate_group(error, stop)
            except Exception:  # nothing restarts a thread, and its stream would stand still
                log.exception("%s could not read its stream", self._stream.reader)
                stop.wait(OUTAGE_PAUSE_SECONDS)

    def _renew_claims(self, stop: Event) -> None:
        """Keeps long work from being given to another consumer, for as long as this one lives."""
        while not stop.wait(self._claim_ms / 3000):
            with suppress(ResponseError, *REDIS_OUTAGES):
                if held := self._held:
                    self._set_idle(held, 0)

    def _recreate_group(self, error: ResponseError, stop: Event) -> None:
        """Makes the group in a new or emptied Redis, from 0 so that no message is skipped."""
        try:
            self._redis.xgroup_create(*self._group, id=0, mkstream=True)
        except (ResponseError, *REDIS_OUTAGES):
            log.warning("%s cannot read its stream: %s", self._stream.reader, error)
            stop.wait(OUTAGE_PAUSE_SECONDS)

    def _read(self, stop: Event) -> None:
        # One at a time: a crash is then held against the message that caused it and no other.
        key, group = self._group
        for _, entries in self._redis.xreadgroup(group, self._name, {key: ">"}, 1, BLOCK_MS):
            for entry_id, fields in entries:
                self._deliver(entry_id, fields.get(BODY, b""), 1, stop)

    def _reclaim(self, stop: Event) -> None:
        """Takes over what a dead or stuck consumer left unacknowledged."""
        for stale in self._redis.xpending_range(*self._group, "-", "+", 100, idle=self._claim_ms):
            wanted = [stale["message_id"]]
            if stop.is_set():
                return
            for entry_id, fields in self._redis.xclaim(
                *self._group, self._name, self._claim_ms, wanted
            ):
                self._deliver(entry_id, fields.get(BODY, b""), stale["times_delivered"] + 1, stop)

    def _deliver(self, entry_id: bytes, body: bytes, delivery: int, stop: Event) -> None:
        try:
            message = self._stream.codec.validate_json(body)
        except ValidationError as error:
            self._dead_letter(entry_id, body, f"unreadable message: {error.errors()[0]['msg']}")
            return
        token = current_visit.set(message.visit_id)
        try:
            if delivery > MAX_DELIVERIES:
                self._abandon(
                    entry_id, body, message, "its worker died each time that it was tried"
                )
            elif self._attempt(entry_id, message, stop):
                self._redis.xack(*self._group, entry_id)
                MESSAGES.labels(self._stream.reader, "ok").inc()
        except OUTAGES:
            raise
        except Exception as error:
            log.exception("%s failed on try %d", self._stream.reader, delivery)
            MESSAGES.labels(self._stream.reader, "error").inc()
            if delivery >= MAX_DELIVERIES:
                self._abandon(entry_id, body, message, f"{type(error).__name__}: {error}")
            else:
                self._set_idle(entry_id, self._claim_ms)
        finally:
            current_visit.reset(token)

    def _attempt(self, entry_id: bytes, message: M, stop: Event) -> bool:
        """Sits out an outage in place, so that it uses up none of the message's deliveries."""
        self._held = entry_id
        try:
            while True:
                try:
                    with MESSAGE_SECONDS.labels(self._stream.reader).time():
                        self._handle(message)
                    return True
                except OUTAGES as outage:
                    log.warning("%s is waiting: %s", self._stream.reader, describe(outage))
                    if stop.wait(OUTAGE_PAUSE_SECONDS):
                        return False
        finally:
            self._held = None

    def _set_idle(self, entry_id: bytes, idle_ms: int) -> None:
        """Holds on to a message or offers it up. JUSTID leaves its delivery count alone."""
        self._redis.xclaim(*self._group, self._name, 0, [entry_id], idle=idle_ms, justid=True)

    def _abandon(self, entry_id: bytes, body: bytes, message: M, cause: str) -> None:
        self._dead_letter(entry_id, body, cause)
        try:
            self._give_up(message, cause)
        except Exception:  # the visit's deadline still turns it into a review
            log.exception("%s could not report a dead letter", self._stream.reader)

    def _dead_letter(self, entry_id: bytes, body: bytes, cause: str) -> None:
        log.error("%s gave up on a message: %s", self._stream.reader, cause)
        letter = {"stream": self._stream.name, "cause": cause, BODY: body}
        self._redis.xadd(DEAD_LETTERS, letter, maxlen=DEAD_LETTERS_KEPT)
        self._redis.xack(*self._group, entry_id)
        MESSAGES.labels(self._stream.reader, "dead").inc()

    def _trim_stream(self) -> None:
        """Drops only what every group has read and acknowledged."""
        key = self._group[0]
        floors = []
        for group in self._redis.xinfo_groups(key):
            oldest = self._redis.xpending(key, group["name"])["min"] if group["pending"] else None
            floors.append(oldest or group["last-delivered-id"])
        if floors:
            floor = min(floors, key=lambda entry_id: [int(n) for n in entry_id.split(b"-")])
            self._redis.xtrim(key, minid=floor, approximate=False)
        # Reading our own history marks us as alive, which an empty blocking read does not.
        self._redis.xreadgroup(self._stream.reader, self._name, {key: LAST_ID}, 1)
        for consumer in self._redis.xinfo_consumers(*self._group):
            if not consumer["pending"] and consumer["idle"] > FORGET_CONSUMER_MS:
                self._redis.xgroup_delconsumer(*self._group, consumer["name"])
