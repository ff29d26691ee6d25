"""Local programs that a benchmark starts, breaks and starts again."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_given: set[int] = set()


def free_port() -> int:
    """Finds a port below those of outgoing connections, so it is still free after a restart."""
    for port in range(20000 + os.getpid() % 80 * 100, 30000):
        if port not in _given:
            _given.add(port)
            with suppress(OSError), socket.create_server((HOST, port)):
                return port
    raise OSError("no port is free")


def wait_until(check: Callable[[], object], what: str, seconds: float = 120) -> None:
    until, failure = time.monotonic() + seconds, None
    while time.monotonic() < until:
        try:
            if check():
                return
        except Exception as error:  # whatever a server that is starting may throw
            failure = error
        time.sleep(0.2)
    raise TimeoutError(f"gave up waiting for {what}") from failure


def cpu_seconds(pid: int) -> float:
    """Sums the CPU time of a process and all that it started."""
    process = psutil.Process(pid)
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


class Program:
    def __init__(
        self,
        command: Sequence[object],
        folder: Path,
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.command, self.folder = [str(word) for word in command], folder
        self.environment, self._user = {**os.environ, **(environment or {})}, user
        self.start()

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = psutil.Popen(
                self.command,
                cwd=self.folder,
                env=self.environment,
                user=self._user,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def kill(self) -> None:
        """Sends SIGKILL to the program and all that it started."""
        with suppress(psutil.NoSuchProcess):
            self.process.suspend()
            family = [self.process, *self.process.children(recursive=True)]
            for member in family:
                member.kill()
            psutil.wait_procs(family, 10)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
