"""What a service is given, and what it hands back to be run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Semaphore

from fastapi import APIRouter

from cabinet.shared.domain.findings import Findings, Message
from cabinet.shared.messaging.consumer import Consumer
from cabinet.shared.messaging.streams import Bus, Stream, connect
from cabinet.shared.settings import Settings
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.files import Files
from cabinet.shared.storage.outages import OUTAGES, describe
from cabinet.shared.telemetry.metrics import MODELS
from cabinet.shared.vision.runtime import Model, fingerprint

log = logging.getLogger(__name__)

Worker = Callable[[Event], None]  # runs on a thread of its own until the event is set


@dataclass(frozen=True)
class Service:
    routes: APIRouter
    workers: list[Worker] = field(default_factory=list)


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        redis = connect(settings.redis_url.get_secret_value(), settings.redis_cluster)
        self.bus = Bus(redis, settings.partitions)
        self.database = Database(settings.database_url.get_secret_value())
        self.files = Files(settings.files_url)
        self.models = dict[str, str]()  # each loaded model's fingerprint

    def load_model(self, name: str, shipped: Path) -> Model:
        settings = self.settings
        folder = settings.model_folder(name, shipped)
        model = Model(folder, settings.device, settings.model_threads)
        self.models[name] = fingerprint(folder)
        MODELS.labels(name, model.hash[:12], model.provider).set(1)
        log.info("loaded the %s model %s on %s", name, model.hash[:12], model.provider)
        return model

    def consumers[M: Message](
        self,
        stream: Stream[M],
        handle: Callable[[M], None],
        give_up: Callable[[M, str], None] = lambda message, cause: None,
    ) -> list[Worker]:
        """Makes a consumer for each partition and worker. At most `workers` are busy at once."""
        workers, claim_seconds = self.settings.workers, self.settings.claim_seconds
        turns = Semaphore(workers)

        def in_turn(message: M) -> None:
            if isinstance(message, Findings):
                message = message.model_copy(update={"models": message.models | self.models})
            with turns:
                handle(message)

        return [
            Consumer(self.bus, stream, key, in_turn, claim_seconds, give_up)
            for key in self.bus.keys(stream) * workers
        ]

    def close(self) -> None:
        self.bus.redis.close()
        self.database.engine.dispose()


def every(seconds: float, chore: Callable[[], object]) -> Worker:
    """Makes a worker that repeats a chore, whatever became of it the last time."""

    def run(stop: Event) -> None:
        while not stop.is_set():
            try:
                chore()
            except OUTAGES as outage:
                log.warning("a chore is waiting: %s", describe(outage))
            except Exception:
                log.exception("a chore failed")
            stop.wait(seconds)

    return run
