"""The Compose file without containers: its commands and settings, as processes on loopback."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fsspec
import httpx
import yaml

from benchmarks.processes import HOST, Program, free_port, wait_until
from cabinet.client import Client
from cabinet.local.serving import SERVICES
from cabinet.shared.messaging.streams import connect

ROOT = Path(__file__).parents[1]
VARIABLE = re.compile(r"\$\{(\w+)(?::\?[^}]*|:-([^}]*))?\}")
DATABASE_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def postgres_program(name: str) -> str | None:
    """Debian keeps the server's programs off PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return str(installed[-1]) if installed else shutil.which(name)


def can_deploy() -> bool:
    return bool(postgres_program("initdb") and shutil.which("caddy"))


@dataclass(frozen=True)
class Shape:
    replicas: int = 1
    redis_cluster: bool = False  # three masters, each with a replica
    s3: bool = False  # needs SeaweedFS's `weed` on PATH
    settings: Mapping[str, str] = field(default_factory=dict)


class Deployment:
    def __init__(self, folder: Path, shape: Shape) -> None:
        self.folder, self.shape = folder, shape
        self.programs: dict[str, list[Program]] = {}
        self.key = self._secret = secrets.token_hex(16)
        text = (ROOT / "docker-compose.yml").read_text()
        self._compose = yaml.safe_load(
            VARIABLE.sub(lambda found: found[2] or self._secret + "r" * ("READ" in found[1]), text)
        )["services"]
        self.settings: dict[str, str] = {
            **self._compose["capture"]["environment"],
            **shape.settings,
        }
        self.ports = {name: [free_port() for _ in range(shape.replicas)] for name in SERVICES}

    def start(self) -> None:
        self._start_postgres()
        self._start_redis()
        self._start_files()
        for name, ports in self.ports.items():
            for port in ports:
                words = [word.replace("0.0.0.0", HOST) for word in self._compose[name]["command"]]
                self._run(
                    name, [sys.executable, "-m", "cabinet", *words, "--port", port], self.settings
                )
        self.url = f"http://{HOST}:{free_port()}"
        upstreams = {
            name.upper(): " ".join(f"{HOST}:{port}" for port in ports)
            for name, ports in self.ports.items()
        }
        own = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self.folder))
        caddyfile = (
            (ROOT / "Caddyfile").read_text().replace("admin off", f"admin off\ndefault_bind {HOST}")
        )
        (self.folder / "Caddyfile").write_text(caddyfile)
        command = ["caddy", "run", "--config", self.folder / "Caddyfile"]
        self._run("gateway", command, {"CABINET_ADDRESS": self.url, **upstreams, **own})
        wait_until(self.is_ready, "the services")

    def client(self, key: str | None = None, patience_seconds: float = 120) -> Client:
        return Client(self.url, key or self.key, patience_seconds)

    def redis(self) -> Any:
        return connect(self.settings["CABINET_REDIS_URL"], self.shape.redis_cluster)

    def is_ready(self) -> bool:
        direct = [f"http://{HOST}:{port}" for ports in self.ports.values() for port in ports]
        return all(httpx.get(f"{url}/readyz").is_success for url in (*direct, self.url))

    def _run(
        self,
        name: str,
        command: list[Any],
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> None:
        siblings = self.programs.setdefault(name, [])
        siblings.append(
            Program(command, self.folder / f"{name}-{len(siblings)}", environment, user)
        )

    def _start_postgres(self) -> None:
        data, port, password = self.folder / "database", free_port(), self.folder / "password"
        data.mkdir(mode=0o700)
        password.write_text(self._secret)
        if DATABASE_USER:
            shutil.chown(data, DATABASE_USER)
        initdb = [f"{postgres_program('initdb')}", "-Ucabinet", "-Ascram-sha-256", "-EUTF8", "-N"]
        subprocess.run(
            [*initdb, f"--pwfile={password}", data],
            user=DATABASE_USER,
            cwd=data,
            check=True,
            capture_output=True,
        )
        server = [postgres_program("postgres"), "-D", data, "-h", HOST, "-p", port, "-k", data]
        self._run("postgres", server, user=DATABASE_USER)
        self._relocate("CABINET_DATABASE_URL", "postgres:5432", port)
        self.database_url = self.settings["CABINET_DATABASE_URL"].replace("+psycopg", "")
        create = [
            f"{postgres_program('psql')}",
            self.database_url.rsplit("/", 1)[0] + "/postgres",
            "-cCREATE DATABASE cabinet",
        ]
        wait_until(
            lambda: subprocess.run(create, capture_output=True).returncode == 0, "PostgreSQL"
        )

    def _start_redis(self) -> None:
        ports = [free_port() for _ in range(6 if self.shape.redis_cluster else 1)]
        self.redis_urls = [f"redis://:{self._secret}@{HOST}:{port}" for port in ports]
        for port, url in zip(ports, self.redis_urls, strict=True):
            command = [*self._compose["redis"]["command"], "--bind", HOST, "--port", port]
            if self.shape.redis_cluster:
                command += ["--cluster-enabled", "yes", "--cluster-port", free_port()]
                command += ["--cluster-node-timeout", 2000, "--masterauth", self._secret]
            self._run("redis", command)
            wait_until(connect(url).ping, "Redis")
        self._relocate("CABINET_REDIS_URL", "redis:6379", ports[0])
        if self.shape.redis_cluster:
            nodes = [f"{HOST}:{port}" for port in ports]
            create = [
                "redis-cli",
                "--cluster",
                "create",
                *nodes,
                "--cluster-replicas",
                "1",
                "--cluster-yes",
            ]
            subprocess.run(
                create,
                env={**os.environ, "REDISCLI_AUTH": self._secret},
                check=True,
                capture_output=True,
            )
            self.settings |= {"CABINET_REDIS_CLUSTER": "true", "CABINET_PARTITIONS": "4"}

    def _start_files(self) -> None:
        self.settings["CABINET_FILES_URL"] = str(self.folder / "files")
        if not self.shape.s3:
            return
        command = [
            "weed",
            "server",
            "-s3",
            "-dir=.",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            "-volume.max=50",
        ]
        ports = {part: free_port() for part in ("master", "volume", "filer", "s3")}
        for part, port in ports.items():
            command += [f"-{part}.port={port}", f"-{part}.port.grpc={free_port()}"]
        access = {"AWS_ACCESS_KEY_ID": "cabinet", "AWS_SECRET_ACCESS_KEY": self._secret}
        self._run("s3", [*command, "-master.volumeSizeLimitMB=200"], access)
        endpoint = f"http://{HOST}:{ports['s3']}"
        store = fsspec.filesystem("s3", endpoint_url=endpoint, key="cabinet", secret=self._secret)
        wait_until(lambda: store.mkdir("frames") or True, "S3")
        self.settings |= {
            **access,
            "AWS_ENDPOINT_URL": endpoint,
            "CABINET_FILES_URL": "s3://frames/cabinet",
        }

    def _relocate(self, setting: str, address: str, port: int) -> None:
        self.settings[setting] = self.settings[setting].replace(f"@{address}", f"@{HOST}:{port}")


@contextmanager
def deployed(shape: Shape) -> Iterator[Deployment]:
    with TemporaryDirectory(prefix="cabinet-") as name:
        Path(name).chmod(0o711)
        deployment = Deployment(Path(name), shape)
        try:
            deployment.start()
            yield deployment
        except BaseException:
            for log in sorted(Path(name).glob("*/log")):
                print(f"--- {log.parent.name}\n{log.read_text()[-1500:]}", file=sys.stderr)
            raise
        finally:
            for programs in deployment.programs.values():
                for program in programs:
                    program.kill()
