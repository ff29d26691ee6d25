"""Visits on disk, until the server has all that it needs of them. A folder for each."""

import fcntl
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from pydantic import BaseModel

from cabinet.shared.errors import InputError

log = logging.getLogger(__name__)

RECORD = "visit.json"
FREE_SHARE = 0.1  # of the spool, that a visit must find free


class Visit(BaseModel):
    opening: dict[str, Any]
    zero: float | None = None  # its t_ms 0, in seconds since 1970; None until the door unlocks
    closing: dict[str, Any] | None = None  # None until it has locked again
    decided: bool = False  # its footage is kept only in case the server asks for it

    @property
    def id(self) -> str:
        return str(self.opening["visit_id"])


class Segment(NamedTuple):
    file: Path
    camera: str
    first_ms: int
    last_ms: int


class Spool:
    def __init__(self, folder: Path, megabytes: float) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds faces
        self._folder, self._room, self._lock = folder, megabytes * 1e6, RLock()
        try:
            fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another agent is using {folder}") from error
        records = sorted(folder.glob(f"*/{RECORD}"), key=lambda file: file.stat().st_mtime)
        found = (Visit.model_validate_json(file.read_bytes()) for file in records)
        self._visits = {visit.id: visit for visit in found}
        self._used = sum(_bytes_in(folder / name) for name in self._visits)

    def visits(self) -> list[Visit]:
        with self._lock:
            return list(self._visits.values())

    def save(self, visit: Visit) -> None:
        with self._lock:
            _write(self._folder / visit.id / RECORD, visit.model_dump_json().encode())
            self._visits[visit.id] = visit

    def keep(self, visit: Visit, camera: str, first_ms: int, last_ms: int, data: bytes) -> None:
        """A segment that cannot be kept leaves a gap, which the server makes a review."""
        with self._lock:
            try:
                if not self._make_room(len(data)):
                    raise OSError(0, "the spool is full")
                _write(self._folder / visit.id / f"{first_ms}_{last_ms}_{camera}.ts", data)
                self._used += len(data)
            except OSError as error:
                log.error("visit %s lost footage: %s", visit.id, error.strerror)

    def segments(self, visit: Visit) -> list[Segment]:
        named = ((file, file.stem.split("_", 2)) for file in self._folder.glob(f"{visit.id}/*.ts"))
        found = (Segment(file, camera, int(a), int(b)) for file, (a, b, camera) in named)
        return sorted(found, key=lambda one: one.first_ms)

    def remove(self, visit: Visit) -> None:
        with self._lock, suppress(FileNotFoundError):
            self._visits.pop(visit.id, None)
            self._used -= _bytes_in(self._folder / visit.id)
            shutil.rmtree(self._folder / visit.id)

    def has_room(self) -> bool:
        with self._lock:
            return self._make_room(FREE_SHARE * self._room)

    def _make_room(self, size: float) -> bool:
        """Gives up the oldest visits that are decided, and never any other."""
        spare = [visit for visit in self._visits.values() if visit.decided]
        while size > min(self._room - self._used, shutil.disk_usage(self._folder).free):
            if not spare:
                return False
            self.remove(spare.pop(0))
        return True


def _bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.ts"))


def _write(file: Path, data: bytes) -> None:
    """After a power cut, the file is whole or absent."""
    file.parent.mkdir(exist_ok=True)
    with (partial := file.with_suffix(".partial")).open("wb") as opened:
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())
    partial.replace(file)
