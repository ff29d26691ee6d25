"""Decides when the door unlocks, and films from then until it has locked again."""

import logging
import os
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread

from cabinet.agent.cameras import BEFORE_SECONDS, camera_for
from cabinet.agent.config import Config
from cabinet.agent.interface import Interface, Report, Unlock
from cabinet.agent.spool import Spool, Visit
from cabinet.agent.uplink import Uplink, connect
from cabinet.client import Client, Json
from cabinet.shared.errors import InputError

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS, TICK_SECONDS = 60, 0.2
STARTING_SECONDS = 10  # that cameras have to come up, before they are reported dead
LONGEST_VISIT_SECONDS = 29 * 60  # within the server's limit of frames
STALE_SECONDS = 10  # a shopper whose card was read longer ago may have left


class Controller:
    def __init__(self, config: Config) -> None:
        self._config, self._spool = config, Spool(config.spool, config.spool_mb)
        self._reports = SimpleQueue[tuple[float, Report]]()
        self._interface = Interface(
            config.socket, lambda x: self._reports.put((time.monotonic(), x))
        )
        self._uplink = Uplink(config, self._spool, self._interface.announce)
        self._cameras = [camera_for(*named) for named in config.cameras.items()]
        self._client, self._health_changed = connect(config), Event()
        self._sensors, self._started = Json(), time.monotonic()
        self._visit: Visit | None = None
        self._zero, self._was_opened = 0.0, False

    def run(self) -> None:
        threading.excepthook = _die
        for camera in self._cameras:
            camera.start()
        self._resume()
        for job in (self._interface.run, self._uplink.run, self._beat):
            Thread(target=job, daemon=True).start()
        log.info("listening on %s", self._config.socket)
        reported = self._health()
        while True:
            with suppress(Empty):
                self._handle(*self._reports.get(timeout=TICK_SECONDS))
            if self._visit and self._is_over():
                self._end(self._visit)
            if reported != (reported := self._health() | {"temperature_c": None}):
                self._health_changed.set()

    def _resume(self) -> None:
        """Goes on filming a visit that a restart broke into, until the door is reported shut."""
        for visit in (one for one in self._spool.visits() if not one.closing):
            if visit.zero is None:
                self._close(visit, {"stayed_locked": True})
            else:
                self._was_opened = True
                # A board with no battery may come up with its clock set back.
                filmed = max((x.last_ms / 1000 for x in self._spool.segments(visit)), default=0)
                self._film(visit, time.monotonic() - max(time.time() - visit.zero, filmed + 2))

    def _handle(self, at: float, report: Report) -> None:
        self._sensors |= report.model_dump(exclude={"unlock"}, exclude_none=True)
        self._was_opened |= report.door == "open"
        if self._visit and self._is_over():
            self._end(self._visit)
        if report.unlock and (reasons := self._unlock(report.unlock, at)):
            log.warning("the door stays locked: %s", "; ".join(reasons))
            self._interface.announce({"refused": reasons, "reference": report.unlock.reference})

    def _unlock(self, request: Unlock, at: float) -> list[str]:
        """Returns why not."""
        if reasons := self._obstacles(request):
            return reasons
        details = request.model_dump(mode="json", exclude_none=True)
        visit = Visit(
            opening={"visit_id": str(uuid.uuid4()), "cabinet_id": self._config.cabinet, **details}
        )
        saved = False
        try:
            answer = self._heartbeat(self._client)
            if request.kind == "sale" and not request.test and not answer["may_sell"]:
                return list(answer["reasons"])
            self._spool.save(visit)
            saved = True
            self._client.call("POST", "visits", json=visit.opening)
            if time.monotonic() - at > STALE_SECONDS:
                raise InputError("the server took too long to answer")
            if reasons := self._obstacles(request):
                raise InputError(reasons[0])
            zero, visit.zero = time.monotonic() - BEFORE_SECONDS, time.time() - BEFORE_SECONDS
            self._spool.save(visit)
        except (InputError, OSError, ValueError) as error:
            if saved:
                self._close(visit, {"stayed_locked": True})
            return [str(error)]
        self._was_opened = False
        self._film(visit, zero)
        self._interface.announce({"lock": "unlocked", "visit_id": visit.id})
        return []

    def _obstacles(self, request: Unlock) -> list[str]:
        dead = (one.name for one in self._cameras if not one.is_alive and request.kind == "sale")
        checks = {
            "a visit is under way": self._visit is not None,
            "the door has not been reported shut": self._sensors.get("door") != "shut",
            "the spool is full of footage that has yet to be sent": not self._spool.has_room(),
            **{f'camera "{name}" is dead': True for name in dead},
        }
        return [reason for reason, holds in checks.items() if holds]

    def _film(self, visit: Visit, zero: float) -> None:
        self._visit, self._zero = visit, zero
        for camera in self._cameras:
            camera.record(zero, partial(self._keep, visit, camera.name))

    def _keep(self, visit: Visit, camera: str, first_ms: int, last_ms: int, data: bytes) -> None:
        if first_ms < 1000 * LONGEST_VISIT_SECONDS:
            self._spool.keep(visit, camera, first_ms, last_ms, data)
            self._uplink.wake.set()

    def _is_over(self) -> bool:
        seconds = time.monotonic() - self._zero - BEFORE_SECONDS
        waited = self._was_opened or seconds > self._config.relock_seconds
        return self._sensors.get("door") == "shut" and waited

    def _end(self, visit: Visit) -> None:
        self._interface.announce({"lock": "locked", "visit_id": visit.id})
        locked = time.monotonic()
        end = min([camera.finish(locked) for camera in self._cameras])
        locked_ms = round(1000 * min(end - self._zero, 2 * LONGEST_VISIT_SECONDS))
        self._visit = None
        self._close(visit, {"locked_ms": locked_ms})

    def _close(self, visit: Visit, closing: Json) -> None:
        visit.closing = closing
        with suppress(OSError):  # with a full disk, it is still sent from memory
            self._spool.save(visit)
        self._uplink.wake.set()

    def _health(self) -> Json:
        starting = time.monotonic() - self._started < STARTING_SECONDS
        states = {one.name: "ok" if one.is_alive else "dead" for one in self._cameras}
        cameras = {name: state for name, state in states.items() if state == "ok" or not starting}
        return self._sensors | {"cameras": cameras}

    def _heartbeat(self, client: Client) -> Json:
        return client.call(
            "POST", "cabinets", self._config.cabinet, "heartbeat", json=self._health()
        )

    def _beat(self) -> None:
        client = connect(self._config)
        while True:
            self._health_changed.clear()
            try:
                answer = self._heartbeat(client)
            except (InputError, ValueError) as error:
                answer = {"may_sell": False, "reasons": [str(error)]}
                log.warning("the heartbeat failed: %s", error)
            self._interface.announce({key: answer[key] for key in ("may_sell", "reasons")})
            self._health_changed.wait(
                HEARTBEAT_SECONDS if answer["may_sell"] else HEARTBEAT_SECONDS / 6
            )


def _die(crash: threading.ExceptHookArgs) -> None:
    """With a thread lost, it is safer to be restarted: the lock then shuts, and the spool stays."""
    log.critical("a thread failed", exc_info=crash.exc_value)
    os._exit(1)
