import time
from contextlib import contextmanager
from threading import Event, Thread

from helpers import eventually

from cabinet.shared.errors import UnavailableError
from cabinet.shared.messaging.backlog import backlog
from cabinet.shared.messaging.consumer import CHORE_SECONDS, MAX_DELIVERIES, Consumer
from cabinet.shared.messaging.messages import Request
from cabinet.shared.messaging.streams import BODY, DEAD_LETTERS, PHOTOS

KEY = PHOTOS.key(0)
GROUP = KEY, PHOTOS.reader


def send(bus, name):
    bus.publish(PHOTOS, Request(visit_id=name, what="locate", frames=[]))


@contextmanager
def consuming(bus, handle=lambda message: None, claim_seconds=0.2):
    """Yields the names of the messages handled, and the causes of those given up."""
    handled, abandoned, stop = [], [], Event()

    def record(message):
        handle(message)
        handled.append(message.visit_id)

    consumer = Consumer(
        bus, PHOTOS, KEY, record, claim_seconds, lambda message, cause: abandoned.append(cause)
    )
    thread = Thread(target=consumer, args=(stop,))
    thread.start()
    try:
        yield handled, abandoned
    finally:
        stop.set()
        thread.join()


def take_and_die(bus):
    bus.redis.xgroup_create(*GROUP, id=0)
    [[_, [(entry_id, _)]]] = bus.redis.xreadgroup(PHOTOS.reader, "dead", {KEY: ">"}, 1)
    return entry_id


def test_messages_sent_before_the_first_start_are_handled_then_trimmed(bus):
    for name in "abc":
        send(bus, name)
    with consuming(bus) as (handled, _):
        eventually(lambda: bus.redis.xlen(KEY) == 1)
        assert handled == ["a", "b", "c"]
        assert (backlog(bus, PHOTOS).messages, backlog(bus, PHOTOS).workers) == (0, 1)


def test_what_another_group_has_not_read_is_not_trimmed(bus):
    bus.redis.xgroup_create(KEY, "slow", id=0, mkstream=True)
    for name in "abc":
        send(bus, name)
    with consuming(bus) as (handled, _):
        eventually(lambda: len(handled) == 3)
    with consuming(bus) as (handled, _):  # a consumer tidies before it first reads
        send(bus, "d")
        eventually(lambda: handled)
    assert bus.redis.xlen(KEY) == 4


def test_a_dead_consumers_message_is_reclaimed(bus):
    send(bus, "a")
    take_and_die(bus)
    with consuming(bus) as (handled, _):
        assert eventually(lambda: handled) == ["a"]


def test_a_message_that_kills_its_workers_is_not_tried_again(bus):
    send(bus, "a")
    bus.redis.xclaim(*GROUP, "dead", 0, [take_and_die(bus)], retrycount=MAX_DELIVERIES)
    with consuming(bus) as (handled, abandoned):
        assert "died" in eventually(lambda: abandoned)[0]
    assert handled == []


def test_failing_and_unreadable_messages_become_dead_letters_and_hold_up_no_other(bus):
    tries = []

    def fail_on_poison(message):
        if message.visit_id == "poison":
            tries.append(message)
            raise ValueError("no good")

    send(bus, "poison")
    bus.redis.xadd(KEY, {BODY: b'{"version": 3, "visit_id": "new", "blob": ""}'})
    send(bus, "fine")
    with consuming(bus, fail_on_poison) as (handled, abandoned):
        assert eventually(lambda: abandoned) == ["ValueError: no good"]
    assert (handled, len(tries), bus.redis.xlen(DEAD_LETTERS)) == (["fine"], MAX_DELIVERIES, 2)
    assert bus.redis.xpending(*GROUP)["pending"] == 0


def test_an_outage_uses_up_no_deliveries(bus):
    outages = list(range(MAX_DELIVERIES + 1))

    def store(message):
        if outages:
            outages.pop()
            raise UnavailableError("the store is down")

    send(bus, "a")
    with consuming(bus, store) as (handled, abandoned):
        eventually(lambda: handled)
    assert (handled, abandoned) == (["a"], [])


def test_it_carries_on_after_redis_is_emptied_or_restarted(bus, redis_server):
    with consuming(bus) as (handled, _):
        send(bus, "a")
        eventually(lambda: handled)
        bus.redis.flushall()
        send(bus, "b")
        eventually(lambda: "b" in handled)
        redis_server.process.kill()
        redis_server.process.wait()
        redis_server.keep_running()
        send(bus, "c")
        assert eventually(lambda: "c" in handled)


def test_work_that_outlasts_the_claim_is_not_given_to_another(bus):
    send(bus, "long")
    with consuming(bus, lambda _: time.sleep(CHORE_SECONDS + 1), 1) as (handled, _):
        eventually(lambda: bus.redis.xinfo_groups(KEY) and bus.redis.xpending(*GROUP)["pending"])
        with consuming(bus, claim_seconds=1) as (taken_over, _):
            eventually(lambda: handled)
    assert taken_over == []
