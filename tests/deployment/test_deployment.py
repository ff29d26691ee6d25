"""The Compose file's services as processes, on PostgreSQL, behind the real gateway."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import pytest
import s3fs
from alembic import command as alembic
from helpers import basket, command, eventually, problem

from benchmarks.breakage import recover
from benchmarks.deployment import Shape, can_deploy, deployed, postgres_program
from benchmarks.faults import SETTINGS, fault_run
from benchmarks.receiver import receiving
from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.local.serving import SERVICES
from cabinet.shared.storage.database import Database, count_up, migrations
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.storage.outages import SQL_OUTAGES
from cabinet.simulation.visits import shelf_region


@pytest.fixture(scope="module")
def deployment():
    if not can_deploy():
        pytest.skip("PostgreSQL and Caddy are not both installed")
    with deployed(Shape(settings=SETTINGS)) as running:
        yield running


@pytest.mark.parametrize(
    ("visits", "only"),
    [
        pytest.param(20, ("kill checkout", "empty Redis", "poison"), id="some faults"),
        pytest.param(60, (), id="every fault", marks=pytest.mark.long),
    ],
)
def test_no_fault_loses_an_order_or_makes_a_wrong_one(deployment, visits, only):
    figures = fault_run(deployment, visits, only)
    assert not any(figures["violations"].values()), figures
    assert figures["settled"] > figures["visits"] / 2
    assert figures["dead_letters"] >= 2


def test_the_schema_and_every_list_work_on_postgresql(deployment, shop):
    client = deployment.client()
    shop.stock(client, "listed")
    visit_id = client.play("listed", {})["visit_id"]
    client.call(
        "POST", "orders", visit_id, "resolution", json={"revision": 1, "items": {"can-3": 1}}
    )
    with Database(deployment.settings["CABINET_DATABASE_URL"]).engine.connect() as connection:
        alembic.check(migrations(connection))
    for path in (
        "cabinets",
        "products?q=CAN",
        f"orders?q={visit_id[:8]}",
        "orders?q=can-3",
        "orders?reason=camera_silent&kind=sale",
        "changes",
    ):
        assert client.http.get(f"/v1/{path}").json()[path.split("?")[0]], path
    assert visit_id in client.http.get("/v1/exports/orders.csv").text
    assert client.http.get("/v1/reviews").is_success
    totals = client.call("GET", "totals", params={"cabinet_id": "listed"})
    assert totals == {"orders": {"settled": 1}, "charged": {"EUR": str(shop.prices["can-3"])}}


def test_the_gateway_reaches_every_route_of_every_service(deployment, client):
    for path, methods in client.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            answer = httpx.request(method, deployment.url + path.replace("{", "").replace("}", ""))
            assert answer.status_code in (200, 401, 422), path


def test_a_full_redis_or_file_store_is_a_503_and_the_visit_goes_on(deployment, shop, one_take):
    (sku, pictures), client, redis = one_take, deployment.client(), deployment.redis()
    shop.stock(client, "full")
    visit_id, visits = client.open_visit("full"), deployment.folder / "files/visits"

    def upload():
        url = f"/v1/visits/{visit_id}/frames?camera={CAMERA}&seq=0&t_ms=0"
        answer = client.http.post(url, content=pictures[0].data)
        assert answer.headers["retry-after"]
        return problem(answer, 503)

    redis.config_set("maxmemory", 1)
    assert "Redis" in upload()
    redis.config_set("maxmemory", "1gb")
    visits.rename(visits.with_name("aside"))
    visits.touch()
    assert "file store" in upload()
    eventually(lambda: not client.call("POST", "cabinets", "full", "heartbeat")["may_sell"])
    eventually(lambda: client.http.get("/readyz").status_code == 503)
    opening = {"visit_id": "unrecorded", "cabinet_id": "full"}
    assert "file store" in problem(client.http.post("/v1/visits", json=opening), 503)
    visits.unlink()
    visits.with_name("aside").rename(visits)

    client.close_visit(visit_id, {CAMERA: client.post_frames(visit_id, CAMERA, pictures)})
    assert basket(client.order(visit_id)) == {sku: 1}


def test_a_postgresql_backup_restores_orders_keys_and_the_gallery(
    deployment, shop, one_take, tmp_path
):
    (sku, pictures), operator = one_take, deployment.client()
    firmware = deployment.client(shop.stock(operator, "restored")["api_key"])
    before = firmware.play("restored", {CAMERA: pictures})
    dump, url = tmp_path / "cabinet.dump", deployment.database_url
    subprocess.run(
        [postgres_program("pg_dump"), "--format=custom", f"--file={dump}", url], check=True
    )
    lost = firmware.play("restored", {})["visit_id"]
    voiding = "POST", "orders", before["visit_id"], "resolution"
    void = partial(operator.call, *voiding, json={"revision": 1, "void": True})
    forgotten = void()

    with ThreadPoolExecutor() as pool:
        direct = Client(f"http://127.0.0.1:{deployment.ports['checkout'][0]}", deployment.key)
        poll = pool.submit(direct.http.get, f"/v1/orders/{firmware.open_visit('restored')}?wait=60")
        for name in SERVICES:
            deployment.programs[name][0].stop()
    assert "restarting" in problem(poll.result(), 503)
    assert "not answering" in problem(operator.http.get("/v1/orders"), 503)
    subprocess.run([postgres_program("pg_restore"), "--clean", f"--dbname={url}", dump], check=True)
    deployment.redis().flushall()
    recover(deployment)

    assert firmware.order(before["visit_id"]) == before
    problem(firmware.http.get(f"/v1/orders/{lost}"), 404)
    assert void()["revision"] > forgotten["revision"]
    assert basket(firmware.play("restored", {CAMERA: pictures})) == {sku: 1}


def test_a_backup_of_a_running_system_starts_as_one(system, one_take, tmp_path):
    sku, pictures = one_take
    before = system.client.play("shop", {CAMERA: pictures})
    assert command("backup", tmp_path / "data", system.process.args[-1]).returncode == 0
    with running_system(tmp_path) as restored:
        assert restored.client.order(before["visit_id"]) == before
        assert restored.client.http.get(f"/v1/orders/{before['visit_id']}/crops/0").is_success
        order = restored.client.play("shop", {CAMERA: pictures})
    assert basket(order) == {sku: 1}
    assert order["revision"] > 10**6  # it may have been posted and revised since the backup


def test_a_frozen_replica_loses_its_locks(deployment):
    client, frozen = deployment.client(), Database(deployment.settings["CABINET_DATABASE_URL"])
    client.put_cabinet("locked", [], {CAMERA: {"shelf": shelf_region()}})
    with pytest.raises(SQL_OUTAGES), frozen.write() as session:
        count_up(session, "changes")
        order = client.play("locked", {})
    assert order["status"] == "needs_review"


@pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not on PATH")
@pytest.mark.long
def test_a_correction_and_an_erasure_go_through_webhooks_postgresql_and_s3(shop, one_take):
    if not can_deploy():
        pytest.skip("PostgreSQL and Caddy are not both installed")
    sku, pictures = one_take
    with deployed(Shape(s3=True)) as running, receiving() as receiver:
        client, settings = running.client(), running.settings
        shop.stock(client, "s3")
        secret = client.call("PUT", "webhooks", "pay", json={"url": receiver.url})["secret"]
        visit_id = client.play("s3", {CAMERA: pictures})["visit_id"]
        answers = {"revision": 1, "reaches": [{"took": {sku: 2}}]}
        client.call("POST", "orders", visit_id, "resolution", json=answers)
        eventually(lambda: len(receiver.calls) == 2)
        store = s3fs.S3FileSystem(
            key=settings["AWS_ACCESS_KEY_ID"],
            secret=settings["AWS_SECRET_ACCESS_KEY"],
            endpoint_url=settings["AWS_ENDPOINT_URL"],
            use_listings_cache=False,
        )
        folder = f"{settings['CABINET_FILES_URL']}/{visit_folder(visit_id)}"
        assert store.find(folder)

        client.call("DELETE", "orders", visit_id, "evidence")

        assert store.find(folder) == []
        assert client.call("GET", "orders", visit_id, "evidence")["erased_by"] == "operator key"
        heard = {event["type"]: basket(event["data"]) for event in receiver.verified(secret)}
        assert heard == {"order.settled": {sku: 1}, "order.corrected": {sku: 2}}
