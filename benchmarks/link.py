"""A TCP proxy on loopback that behaves as a poor mobile link does."""

import random
import socket
import struct
import time
from contextlib import suppress
from threading import Thread

from benchmarks.processes import HOST

STALL_SECONDS = 12  # longer than the agent waits


class Link:
    def __init__(self, port: int) -> None:
        self._target, self._server = (HOST, port), socket.create_server((HOST, 0))
        self.url = f"http://{HOST}:{self._server.getsockname()[1]}"
        self.reset_share = self.stall_share = 0.0  # of the chunks that pass, either way
        self.is_cut, self.uploaded, self.resets, self.stalls = False, 0, 0, 0
        self._rng = random.Random(0)
        Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            near, far = self._server.accept()[0], socket.create_connection(self._target)
            for way in ((near, far, True), (far, near, False)):
                Thread(target=self._carry, args=way, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, upwards: bool) -> None:
        with suppress(OSError):
            while chunk := source.recv(2**16):
                draw = self._rng.random()
                if draw < self.reset_share:
                    self.resets += 1
                    break
                if draw > 1 - self.stall_share:
                    self.stalls += 1
                    time.sleep(STALL_SECONDS)
                if self.is_cut:  # nothing gets through, and nobody is told
                    while source.recv(2**16):
                        pass
                    break
                self.uploaded += len(chunk) * upwards
                sink.sendall(chunk)
        for end in (source, sink):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RD)
            end.close()
