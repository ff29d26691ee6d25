"""The local socket for the door, the lock and the card reader: one JSON object a line."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from threading import Lock, Thread
from typing import Literal

from pydantic import AwareDatetime, Field, ValidationError

from cabinet.agent.config import Section
from cabinet.client import Json
from cabinet.shared.errors import explain

LONGEST_LINE = 4096


class Unlock(Section):
    """A card was authorised, or staff have asked for the door."""

    kind: Literal["sale", "restock"] = "sale"
    reference: str | None = None
    authorized_amount: Decimal | None = None
    capture_by: AwareDatetime | None = None
    test: bool = False


class Report(Section):
    unlock: Unlock | None = None
    door: Literal["open", "shut"] | None = None
    temperature_c: float | None = Field(None, ge=-80, le=100)


class Interface:
    def __init__(self, path: Path, receive: Callable[[Report], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_socket():
            path.unlink()
        self._server = socket.socket(socket.AF_UNIX)
        self._server.bind(str(path))
        path.chmod(0o660)  # whoever can write to it can unlock the door
        self._server.listen()
        self._receive, self._lock, self._peers = receive, Lock(), list[socket.socket]()
        self._bolt: Json = {"lock": "locked"}

    def run(self) -> None:
        while True:
            Thread(target=self._serve, args=self._server.accept()[:1], daemon=True).start()

    def announce(self, message: Json) -> None:
        with self._lock:
            self._bolt = message if "lock" in message else self._bolt
            for peer in self._peers:
                _send(peer, message)

    def _serve(self, peer: socket.socket) -> None:
        with self._lock:
            self._peers.append(peer)
            _send(peer, self._bolt)
        with suppress(OSError), peer.makefile("rb") as lines:
            while line := lines.readline(LONGEST_LINE):
                try:
                    self._receive(Report.model_validate_json(line.strip() or "{}"))
                except ValidationError as error:
                    with self._lock:
                        _send(peer, {"error": explain(error.errors())})
        with self._lock, peer:
            self._peers.remove(peer)


def _send(peer: socket.socket, message: Json) -> None:
    """Hangs up on a peer that has stopped reading, so that it holds up no other."""
    line = json.dumps(message).encode() + b"\n"
    with suppress(OSError):
        with suppress(BlockingIOError):
            if peer.send(line, socket.MSG_DONTWAIT) == len(line):
                return
        peer.shutdown(socket.SHUT_RDWR)
