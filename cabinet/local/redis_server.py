"""A child redis-server that only this user can reach."""

import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from redis import RedisError

from cabinet.shared.errors import InputError
from cabinet.shared.messaging.streams import connect

START_SECONDS = 60  # replaying a long append-only file takes a while


class LocalRedis:
    def __init__(self, folder: Path) -> None:
        if not shutil.which("redis-server"):
            raise InputError(
                "redis-server (7.0 or later) is not on PATH; install it with "
                "`apt-get install redis-server` or `brew install redis`"
            )
        self._folder = folder
        # Not in `folder`: a socket's path may be only about a hundred bytes long.
        self._socket = Path(tempfile.mkdtemp(prefix="cabinet-")) / "redis.sock"
        self.url = f"unix://{self._socket}"

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        address = self._folder / "address"
        # One that outlived a killed parent would go on writing to the same files.
        with suppress(OSError, RedisError, ValueError), connect(address.read_text()) as orphan:
            orphan.shutdown()
        address.write_text(self.url)
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self._socket.parent, ignore_errors=True)

    def keep_running(self) -> None:
        if self.process.poll() is not None:
            self._start()

    def _start(self) -> None:
        log = self._folder / "redis.log"
        options = {
            "port": "0",
            "unixsocket": str(self._socket),
            "dir": str(self._folder),
            "appendonly": "yes",
            "save": "",
            "logfile": str(log),
            "loglevel": "warning",
        }
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        # In a session of its own, so that Ctrl-C does not stop it before the workers are done.
        self.process = subprocess.Popen(["redis-server", *flags], start_new_session=True)
        until = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < until:
            with suppress(RedisError), connect(self.url) as redis:
                redis.ping()
                return
            time.sleep(0.01)
        self.process.kill()
        raise InputError(f"redis-server did not start; see {log}")
