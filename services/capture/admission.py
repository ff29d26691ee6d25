"""Decides whom to turn away under load: a noisy cabinet first, open visits last."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from threading import Lock

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from cabinet.shared.context import Context
from cabinet.shared.errors import TooManyError, UnavailableError
from cabinet.shared.messaging.backlog import backlog
from cabinet.shared.messaging.streams import PIPELINE
from cabinet.shared.storage.tables import VisitRow

BURST_SECONDS = 10  # of its rate, that a cabinet may save up
# Four cameras in real time. A cabinet may send faster, to catch up, while nobody is waiting.
FAIR_FRAMES_A_SECOND = 100
CROWDED_SECONDS = 1  # a backlog at which the fair rate begins to hold
OPEN_VISITS_FACTOR = 4  # the backlog at which open visits are refused too, in `max_backlog_seconds`
BACKLOG_KNOWN_SECONDS = 0.25


@dataclass
class Bucket:
    """What a cabinet has used of its rate, draining as time passes."""

    used: float = 0
    at: float = field(default_factory=time.monotonic)

    def overflows(self, rate: float, amount: float) -> bool:
        now, room = time.monotonic(), rate * BURST_SECONDS
        self.used = min(max(self.used - rate * (now - self.at), 0) + amount, 2 * room)
        self.at = now
        return self.used > room


class Admission:
    """Each replica counts for itself, so a cabinet's limits grow with their number."""

    def __init__(self, context: Context) -> None:
        self._settings, self._bus, self._lock = context.settings, context.bus, Lock()
        self._requests, self._frames = (
            defaultdict[str, Bucket](Bucket),
            defaultdict[str, Bucket](Bucket),
        )
        self._behind, self._asked_at = 0.0, float("-inf")

    def request(self, cabinet_id: str) -> None:
        rate = self._settings.max_requests_a_second
        with self._lock:
            if self._requests[cabinet_id].overflows(rate, 1):
                raise TooManyError(f'cabinet "{cabinet_id}" is over its {rate} requests a second')

    def new_visit(self, session: Session, cabinet_id: str) -> None:
        most = self._settings.max_open_visits
        pending = select(func.count()).where(
            VisitRow.cabinet_id == cabinet_id, VisitRow.status == "pending"
        )
        if (session.scalar(pending) or 0) >= most:
            raise TooManyError(f'cabinet "{cabinet_id}" has {most} visits open; close them first')
        self._admit(cabinet_id, self._settings.max_backlog_seconds)

    def upload(self, cabinet_id: str) -> None:
        self._admit(cabinet_id, OPEN_VISITS_FACTOR * self._settings.max_backlog_seconds)

    def count_frames(self, cabinet_id: str, frames: int) -> bool:
        """Counts the frames, and tells whether the cabinet is now over its fair rate."""
        with self._lock:
            return self._frames[cabinet_id].overflows(FAIR_FRAMES_A_SECOND, frames)

    def _admit(self, cabinet_id: str, longest_seconds: float) -> None:
        if time.monotonic() > self._asked_at + BACKLOG_KNOWN_SECONDS:
            self._behind = max(backlog(self._bus, stream).seconds for stream in PIPELINE)
            self._asked_at = time.monotonic()
        if self._behind > CROWDED_SECONDS and self.count_frames(cabinet_id, 0):
            raise TooManyError(
                f'cabinet "{cabinet_id}" is over its {FAIR_FRAMES_A_SECOND} frames a second '
                "while others wait"
            )
        if self._behind > longest_seconds:
            raise UnavailableError(f"the services are {self._behind:.0f} s behind")
