"""The things that go wrong in a fault run."""

import json
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

from benchmarks.deployment import Deployment
from benchmarks.processes import Program, wait_until
from cabinet.local.serving import SERVICES
from cabinet.services.recognition.embedder import SHIPPED_MODEL
from cabinet.shared.domain.findings import Findings
from cabinet.shared.messaging.streams import BODY, FOOTAGE, INSPECTED, connect
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE, file_hash

CLAIM_SECONDS = 3
UNSYNCED_SECONDS = 3  # of file writes that a power cut is taken to lose


def _kill(name: str, deployment: Deployment) -> None:
    program = deployment.programs[name][0]
    program.kill()
    time.sleep(1)
    program.start()


def _empty_redis(deployment: Deployment) -> None:
    deployment.redis().flushall()


def _pause_worker(deployment: Deployment) -> None:
    process = deployment.programs["detection"][0].process
    process.suspend()
    time.sleep(2 * CLAIM_SECONDS)
    process.resume()


def _poison(deployment: Deployment) -> None:
    redis = deployment.redis()
    redis.xadd(FOOTAGE.key(0), {BODY: b"\xff not JSON"})
    stray = Findings(visit_id="never-opened", skus=[], complete=True, answers={})
    redis.xadd(INSPECTED.key(0), {BODY: stray.model_dump_json()})


def _fail_over(deployment: Deployment) -> None:
    """Kills a master, and brings it back only once its replica has taken its place."""

    def masters(urls: list[str]) -> list[str]:
        return [url for url in urls if connect(url).info("replication")["role"] == "master"]

    urls = deployment.redis_urls
    victim = masters(urls)[-1]
    wait_until(lambda: "online" in str(connect(victim).info("replication")), "a replica in step")
    program = deployment.programs["redis"][urls.index(victim)]
    program.kill()
    wait_until(lambda: len(masters([url for url in urls if url != victim])) == 3, "the failover")
    program.start()


def _cut_power(deployment: Deployment) -> None:
    """Everything dies at once, and the last writes that were not synced never reach the disk."""
    stores = [*deployment.programs["redis"], *deployment.programs["postgres"]]
    services = [program for name in SERVICES for program in deployment.programs[name]]
    for program in (*services, *stores):
        program.kill()
    for blob in deployment.folder.glob("files/visits/*/*/frames/*"):
        if blob.stat().st_mtime > time.time() - UNSYNCED_SECONDS:
            blob.write_bytes(b"")
    for log in deployment.folder.glob("redis-*/appendonlydir/*.incr.aof"):
        log.write_bytes(log.read_bytes()[:-20_000])
    for program in stores:
        program.start()
    time.sleep(3)
    for program in services:
        program.start()


def write_opposite_model(folder: Path) -> None:
    """Writes a recogniser as good as the shipped one, but useless with that one's gallery."""
    shutil.copytree(SHIPPED_MODEL, folder)
    model = onnx.load(folder / MODEL_FILE)
    next(node for node in model.graph.node if "points" in node.output).output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Neg", ["before"], ["points"]))
    onnx.save(model, folder / MODEL_FILE)
    card = json.loads((folder / CARD_FILE).read_text()) | {"sha256": file_hash(folder / MODEL_FILE)}
    (folder / CARD_FILE).write_text(json.dumps(card))


def _roll_model(out: bool, deployment: Deployment) -> None:
    models = deployment.folder / "models"
    if out:
        write_opposite_model(models / "recognition")
    for program in deployment.programs["recognition"]:
        program.stop()
        program.environment["CABINET_MODEL_DIR"] = str(models) if out else ""
        program.start()
        recover(deployment)


def recover(deployment: Deployment) -> None:
    """Restarts what exits, as Compose and Kubernetes do, until all is ready."""

    def alive(program: Program) -> bool:
        if program.process.poll() is not None:
            program.start()
            return False
        return True

    programs = [program for group in deployment.programs.values() for program in group]
    wait_until(lambda: all([*map(alive, programs)]) and deployment.is_ready(), "recovery")


def faults(deployment: Deployment) -> dict[str, Callable[[Deployment], None]]:
    killed = (*SERVICES, "redis", "postgres", *(["s3"] if deployment.shape.s3 else []))
    return {
        **{f"kill {name}": partial(_kill, name) for name in killed},
        "empty Redis": _empty_redis,
        "pause a worker": _pause_worker,
        "roll a model out": partial(_roll_model, True),
        "roll it back": partial(_roll_model, False),
        **(
            {"fail over": _fail_over}
            if deployment.shape.redis_cluster
            else {"cut power": _cut_power}
        ),
        "poison": _poison,
    }
