"""Takes the spool's visits to the server, however often the link fails."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from threading import Event

from cabinet.agent.config import Config
from cabinet.agent.spool import Segment, Spool, Visit
from cabinet.client import Client, Json, RefusedError
from cabinet.shared.errors import InputError

log = logging.getLogger(__name__)

STALL_SECONDS = 8  # with no byte moving
RETRY_SECONDS, REVIEW_SECONDS = 1, 20
KEPT_SECONDS = 24 * 3600  # the server takes late footage for as long
HOPELESS = {400, 404, 409, 413, 422}  # any other answer may be mended at the far end
# The reviews that closing again may decide.
RESENT_FOR = {"frames_missing", "not_closed", "camera_silent", "stage_silent", "stage_failed"}
MOST_RESENDS = 3  # once the server has it all; it has then failed for some other cause


def connect(config: Config) -> Client:
    client = Client(config.url, config.key.get_secret_value(), patience_seconds=0)
    client.http.timeout = STALL_SECONDS
    return client


class Uplink:
    def __init__(self, config: Config, spool: Spool, announce: Callable[[Json], None]) -> None:
        self._client, self._spool, self._announce = connect(config), spool, announce
        self.wake, self._fault = Event(), ""
        # All that is below may be forgotten, since every call is safe to repeat.
        self._sent, self._due = defaultdict[str, set[Path]](set), dict[str, float]()
        self._revisions, self._resends = dict[str, int](), defaultdict[str, int](int)

    def run(self) -> None:
        while True:
            self.wake.clear()
            # The visit under way comes first: its shopper is waiting.
            for visit in reversed(self._spool.visits()):
                if self._due.get(visit.id, 0) <= time.monotonic() and not self._try(visit):
                    time.sleep(RETRY_SECONDS)
                    break
            self.wake.wait(RETRY_SECONDS)

    def _try(self, visit: Visit) -> bool:
        try:
            self._advance(visit)
        except (InputError, OSError, ValueError) as error:  # a captive portal answers with a page
            if isinstance(error, RefusedError) and error.status in HOPELESS:
                log.error("visit %s is given up: %s", visit.id, error)
                self._forget(visit)
                return True
            if self._fault != (fault := str(error)):
                log.warning("uploads are waiting: %s", fault)
            self._fault = fault
            return False
        self._fault = ""
        return True

    def _advance(self, visit: Visit) -> None:
        closing, call = visit.closing, self._client.call  # read first: segments come before it
        if closing and visit.id not in self._sent:  # the opening may not have got through
            call("POST", "visits", json=visit.opening)
        segments = self._spool.segments(visit)
        for segment in segments:
            if segment.file not in self._sent[visit.id]:
                self._send(visit, segment)
        if not closing:
            return
        missing = call("POST", "visits", visit.id, "close", json=closing)["missing"]
        lacking = [
            one
            for one in segments
            for start, end in missing.get(one.camera, ())
            if start < one.last_ms and max(one.first_ms, 0) < end
        ]
        for segment in lacking:
            self._send(visit, segment)
        order = self._client.order(visit.id, wait=0 if missing and not lacking else 2)
        if order["status"] != "pending":
            self._conclude(visit, order)

    def _send(self, visit: Visit, segment: Segment) -> None:
        query = {"camera": segment.camera, "start_ms": segment.first_ms}
        data = segment.file.read_bytes()
        try:
            self._client.call("POST", "visits", visit.id, "video", params=query, content=data)
        except RefusedError as error:
            if error.status not in HOPELESS:
                raise
            log.error("visit %s: a segment was refused: %s", visit.id, error)
        self._sent[visit.id].add(segment.file)

    def _conclude(self, visit: Visit, order: Json) -> None:
        if self._revisions.get(visit.id) != order["revision"]:
            self._revisions[visit.id] = order["revision"]
            log.info("visit %s: %s", visit.id, order["status"])
            self._announce({"order": order})
        self._resends[visit.id] += 1
        mendable = RESENT_FOR.intersection(reason["code"] for reason in order["reasons"])
        expired = time.time() - (visit.zero or 0) > KEPT_SECONDS
        if not mendable or expired or self._resends[visit.id] > MOST_RESENDS:
            self._forget(visit)
        else:
            self._due[visit.id] = time.monotonic() + REVIEW_SECONDS * self._resends[visit.id] ** 3
            self._spool.save(visit.model_copy(update={"decided": True}))

    def _forget(self, visit: Visit) -> None:
        self._spool.remove(visit)
        for notes in (self._sent, self._due, self._revisions, self._resends):
            notes.pop(visit.id, None)
