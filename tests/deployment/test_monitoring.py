"""The dashboards and alerts, against a real Prometheus."""

import json
import math
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from conftest import READ_ONLY_KEY
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard
from helpers import eventually

from cabinet.datasets.simulated import CAMERA

MONITORING = Path(__file__).parents[2] / "monitoring"
DASHBOARDS = sorted(MONITORING.glob("grafana/dashboards/*.json"))
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="no Prometheus on PATH")


@pytest.fixture
def query(client, tmp_path):
    """Asks a Prometheus that has the shipped configuration, but for where its targets are."""
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    [job] = config["scrape_configs"]
    del job["dns_sd_configs"], job["relabel_configs"]
    job["static_configs"] = [{"targets": [client.url.removeprefix("http://")]}]
    job["authorization"] = {"credentials": READ_ONLY_KEY}
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def ask(expression):
        try:
            answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression})
        except httpx.TransportError:
            return []
        series = answer.json()["data"]["result"] if answer.is_success else []
        return [value for one in series if not math.isnan(value := float(one["value"][1]))]

    flags = (
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    )
    with subprocess.Popen(
        ["prometheus", *flags], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as server:
        yield ask
        server.terminate()


@needs_prometheus
def test_every_dashboard_query_returns_data(client, query, one_take):
    eventually(lambda: query('up{job="cabinet"} == 1'), 60)
    client.play("shop", {CAMERA: one_take[1]})
    client.play("shop", {})
    panels = [panel for file in DASHBOARDS for panel in json.loads(file.read_text())["panels"]]
    asked = [target["expr"] for panel in panels for target in panel["targets"]]
    waiting = {one.replace("$__rate_interval", "5m").replace("$__range", "5m") for one in asked}
    assert len(waiting) == len(panels) > 20

    def all_answered():
        waiting.difference_update([one for one in waiting if query(one)])
        return not waiting

    eventually(all_answered)
    assert query('cabinet_stream_workers{stage="detection"}') == [2]


@needs_prometheus
def test_every_alert_fires_and_says_what_to_do():
    rules = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
    cases = MONITORING / "alerts.test.yml"
    result = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for rule in rules:
        assert f'"{rule["alert"]}"' in cases.read_text()
        assert rule["annotations"]["action"]


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part, strict=True))
    return whole == part


@pytest.mark.parametrize("file", DASHBOARDS, ids=lambda file: file.stem)
def test_a_dashboard_uses_only_what_grafanas_schema_has(file):
    register_default_plugins()
    ours = json.loads(file.read_text())
    understood = json.loads(JSONEncoder().encode(Dashboard.from_json(ours)))
    [source] = yaml.safe_load(
        (MONITORING / "grafana/provisioning/datasources/prometheus.yml").read_text()
    )["datasources"]
    assert holds(understood, ours)
    assert {panel["datasource"]["uid"] for panel in ours["panels"]} == {source["uid"]}
