"""A whole system of its own, for the demo, evaluation, benchmarks and tests."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from cabinet.client import Client
from cabinet.shared.errors import InputError
from cabinet.shared.web.auth import new_key


@dataclass(frozen=True)
class System:
    client: Client
    key: str
    process: subprocess.Popen[str]


@contextmanager
def running_system(folder: Path, settings: Mapping[str, str] | None = None) -> Iterator[System]:
    """Runs `cabinet up` on a free port, with its data and its log in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    key, log = new_key(), folder / "cabinet.log"
    command = [sys.executable, "-m", "cabinet", "up", "--port=0", f"--data-dir={folder / 'data'}"]
    environment = {**os.environ, "CABINET_OPERATOR_KEY": key, **(settings or {})}
    with (
        log.open("a") as errors,
        subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        try:
            greeting = process.stdout.readline() if process.stdout else ""
            client = Client(greeting.strip().rpartition(" ")[2], key)
            with client.http:
                if not greeting or not _is_ready(client):
                    raise InputError(f"the system did not start:\n{log.read_text()[-2000:]}")
                yield System(client, key, process)
        finally:
            process.terminate()


def _is_ready(client: Client) -> bool:
    """The port is open from the first, so this one request waits for the start."""
    with suppress(httpx.TransportError):
        return client.http.get("/readyz").is_success
    return False
