"""Every route in the OpenAPI file, with every kind of key and with generated nonsense."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from conftest import READ_ONLY_KEY

from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system

OPEN = {"GET /healthz", "GET /readyz", "POST /v1/login"}
FIRMWARE = {
    "POST /v1/visits",
    "POST /v1/visits/{visit_id}/frames",
    "POST /v1/visits/{visit_id}/video",
    "POST /v1/visits/{visit_id}/close",
    "GET /v1/orders/{visit_id}",
    "GET /v1/orders/{visit_id}/tracks",
    "POST /v1/cabinets/{cabinet_id}/heartbeat",
    "GET /v1/cabinets/{cabinet_id}/range",
    "POST /v1/regions",
}
READER = {
    "GET /metrics",
    "GET /v1/orders",
    "GET /v1/orders/{visit_id}",
    "GET /v1/orders/{visit_id}/history",
    "GET /v1/reviews",
    "GET /v1/totals",
    "GET /v1/accuracy",
    "GET /v1/changes",
    "GET /v1/exports/orders.csv",
}


def reached(client, headers, cabinet_id):
    """The routes that do not turn the caller away, when they name that cabinet and its visit."""
    visit_id, routes = client.open_visit(cabinet_id), set()
    names = {"visit_id": visit_id, "cabinet_id": cabinet_id}
    for path, methods in client.http.get("/openapi.json").json()["paths"].items():
        url = re.sub(r"\{(\w+)\}", lambda found: names.get(found[1], "1"), path)
        for method in methods:
            body = names if path == "/v1/visits" else {}
            query = {"camera": CAMERA, "seq": 0, "t_ms": 0}
            answer = httpx.request(
                method, client.url + url, params=query, json=body, headers=headers
            )
            if answer.status_code not in (401, 403):
                routes.add(f"{method.upper()} {path}")
    return routes


def test_without_a_key_only_health_and_signing_in_answer(client):
    assert reached(client, {}, "shop") == OPEN
    assert reached(client, {"Cookie": "cabinet_login=x", "X-Cabinet-Console": "1"}, "shop") == OPEN


def test_a_cabinets_key_reaches_its_own_visits_and_nothing_else(client, cabinet):
    name, firmware = cabinet
    headers = {"Authorization": firmware.http.headers["Authorization"]}
    assert reached(client, headers, name) == OPEN | FIRMWARE
    assert reached(client, headers, "shop") == OPEN | {"POST /v1/regions"}  # it names no cabinet


def test_a_read_only_key_reaches_orders_and_metrics(client):
    assert reached(client, {"Authorization": f"Bearer {READ_ONLY_KEY}"}, "shop") == OPEN | READER


def test_no_key_is_stored_or_logged(system, cabinet):
    name, firmware = cabinet
    firmware.play(name, {})
    keys = [system.key, READ_ONLY_KEY, firmware.http.headers["Authorization"].split()[1]]
    folder = Path(system.process.args[-1].removeprefix("--data-dir=")).parent
    written = b"".join(
        file.read_bytes() for file in (folder / "cabinet.log", *folder.glob("data/cabinet.db*"))
    )
    assert name.encode() in written
    assert [key for key in keys if key.encode() in written] == []


@pytest.mark.long
def test_generated_requests_never_cause_a_server_error(tmp_path, shop, one_take):
    with running_system(tmp_path) as system:
        shop.stock(system.client, "shop")
        system.client.play("shop", {CAMERA: one_take[1]}, visit_id="v", authorized_amount="0.01")
        real = {"visit_id": "v", "cabinet_id": "shop", "camera": CAMERA, "sku": "can-3"}
        lines = [f'{name} = "{value}"' for name, value in real.items()]
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *lines]))
        result = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{system.client.url}/openapi.json",
                f"--header=Authorization: Bearer {system.key}",
                "--checks=not_a_server_error",
                "--phases=coverage,fuzzing",
                "--max-examples=10",
                "--seed=1",
                # Or it would make up addresses for the system to call.
                "--exclude-operation-id=put_webhook_v1_webhooks__name__put",
                "--suppress-health-check=all",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert result.returncode == 0, (
        result.stdout[-6000:] + (tmp_path / "cabinet.log").read_text()[-3000:]
    )


def test_serving_a_model_makes_no_telemetry_identifier(tmp_path):
    code = "from cabinet.services.detection.inference.detector import *; Model(SHIPPED_MODEL)"
    subprocess.run([sys.executable, "-c", code], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.rglob("*")) == []
