"""Runs one service, or all of them with their own Redis and SQLite."""

import fcntl
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import cv2
import uvicorn
from fastapi import APIRouter
from pydantic import SecretStr

from cabinet.local.backup import DATABASE, KEY_FILE
from cabinet.local.redis_server import LocalRedis
from cabinet.shared.context import Context, Service, Worker, every
from cabinet.shared.errors import InputError
from cabinet.shared.settings import Settings
from cabinet.shared.telemetry.logs import configure_logging
from cabinet.shared.web.auth import new_key
from cabinet.shared.web.server import create_app

SERVICES = ("capture", "detection", "recognition", "behavior", "inspection", "checkout")


def serve(
    settings: Settings, names: Sequence[str], listener: socket.socket, extra: Sequence[Worker] = ()
) -> None:
    if settings.operator_key is None:
        raise InputError("set CABINET_OPERATOR_KEY to a long random secret, the same everywhere")
    configure_logging(settings.log_level)
    cv2.setNumThreads(0)  # the parallel work is across visits
    context = Context(settings)
    context.database.migrate()
    services = [import_module(f"cabinet.services.{name}.app").build(context) for name in names]
    app = create_app(context, [*services, Service(APIRouter(), list(extra))])
    # uvicorn raises the signal again once it has stopped; as an exit it still runs our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=75,  # longer than a gateway's, so that it is never the one to hang up
    )
    uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def up(host: str, port: int, data_dir: Path) -> None:
    settings, data_dir = Settings(), data_dir.resolve()
    data_dir.mkdir(parents=True, exist_ok=True)
    data_dir.chmod(0o700)  # it holds footage, keys and webhook secrets
    with listen(host, port) as listener, _held(data_dir), LocalRedis(data_dir / "redis") as redis:
        print(f"Cabinet is starting at http://{host}:{listener.getsockname()[1]}", flush=True)
        local = {
            "operator_key": settings.operator_key or _generated_key(data_dir / KEY_FILE),
            "database_url": SecretStr(f"sqlite:///{data_dir / DATABASE}"),
            "redis_url": SecretStr(redis.url),
            "redis_cluster": False,
            "files_url": str(data_dir / "files"),
        }
        serve(settings.model_copy(update=local), SERVICES, listener, [every(1, redis.keep_running)])


@contextmanager
def _held(data_dir: Path) -> Iterator[None]:
    with (data_dir / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"another `cabinet up` is using {data_dir}") from error
        yield


def _generated_key(file: Path) -> SecretStr:
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(new_key() + "\n")
    print(f"For the other commands: export CABINET_OPERATOR_KEY=$(cat '{file}')", flush=True)
    return SecretStr(file.read_text().strip())
