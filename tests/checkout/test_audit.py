"""Shadow mode, true baskets and audits, and the error rate that they measure."""

import io
import json
import time
import zipfile

import numpy as np
import pytest
from driving import look, may_decide, press, sees
from helpers import command, data_folder, eventually

from benchmarks.receiver import receiving
from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.services.checkout.audit.accuracy import rate
from cabinet.services.checkout.audit.truths import read_truths
from cabinet.services.checkout.evidence.retention import Retention
from cabinet.shared.context import Context
from cabinet.shared.errors import InputError
from cabinet.shared.settings import Settings


@pytest.fixture(scope="module")
def audited(tmp_path_factory, shop):
    """A system that audits all of a new cabinet's settled orders, and its payment system."""
    settings = {"CABINET_AUDIT_SHARE": "0.1"}
    with running_system(tmp_path_factory.mktemp("audit"), settings) as system, receiving() as heard:
        cameras = shop.stock(system.client, "live")["cameras"]
        system.client.put_cabinet("trial", shop.packs, cameras)
        system.client.call("PUT", "webhooks", "pay", json={"url": heard.url})
        yield system, heard


def test_from_shadow_visits_through_an_import_to_a_figure(audited, shop, one_take, tmp_path):
    (system, heard), (sku, pictures) = audited, one_take
    client, price = system.client, shop.prices[sku]
    client.call("PATCH", "cabinets", "trial", json={"shadow": True})
    right, wrong = (client.play("trial", {CAMERA: pictures}, reference=x) for x in ("r1", "r2"))
    (file := tmp_path / "old.csv").write_text(f"Reference;SKU;Qty\nr1;{sku};1\nr2;{sku};2\nr3;;\n")

    result = command("compare", file, system=system)

    assert (right["status"], right["total"], right["shadow"]) == ("settled", str(price), True)
    assert {"detection", "reaches", "recognition", "decision"} <= right["models"].keys()
    assert "1 agree, and 1 do not" in result.stdout
    assert f"{price} EUR was undercharged" in result.stdout
    assert "left out: r3: no visit" in result.stderr
    assert client.call("GET", "audits")["orders"] == [wrong]
    report = client.call("GET", "accuracy", params={"cabinet_id": "trial"})
    assert (report["wrong"]["share"], report["agreement"]["checked"]) == (0.5, 2)

    client.call("POST", "orders", wrong["visit_id"], "resolution", json={"revision": 1})
    assert client.call("GET", "accuracy", params={"cabinet_id": "trial"})["wrong"]["share"] == 0
    client.call("PATCH", "cabinets", "trial", json={"shadow": False})
    charged = client.play("trial", {})["visit_id"]
    eventually(lambda: heard.events())
    fed = client.call("GET", "changes")["changes"]
    assert [x["data"]["visit_id"] for x in heard.events()] == [charged]
    assert [x["order"]["visit_id"] for x in fed] == [charged]


def test_an_audit_keeps_the_footage_and_tells_payments_only_of_a_change(
    audited, one_take, blank_page
):
    (system, heard), pictures, page = audited, one_take[1], blank_page
    client, folder = system.client, data_folder(system)
    upheld, changed = (client.play("live", {CAMERA: pictures})["visit_id"] for _ in range(2))
    settings = Settings(database_url=f"sqlite:///{folder}/cabinet.db", files_url=f"{folder}/files")
    with pytest.MonkeyPatch.context() as patch:
        later = time.time() + 60
        patch.setattr(time, "time", lambda: later)
        Retention(Context(settings)).apply_retention()
    account = {"name": "auditor", "password": "a long password"}
    client.call("PUT", "users", "auditor", json=account | {"role": "reviewer"})
    page.request.post(f"{client.url}/v1/login", data=account)

    page.goto(f"{client.url}/#/audit/{upheld}")
    for visit_id, keys in ((upheld, "c"), (changed, "+c")):
        sees(page, f"visit {visit_id}")
        may_decide(page)
        press(page, *keys)

    sees(page, "Nothing needs a person")
    page.get_by_label("Cabinet").select_option("live")
    sees(page, "50% (1.26% to 98.74%; 2 checked)")
    look(page, "audit")
    assert (len(page.questions), client.order(upheld)["revision"]) == (1, 1)
    eventually(lambda: "order.corrected" in [event["type"] for event in heard.events()])
    export = zipfile.ZipFile(io.BytesIO(client.http.get("/v1/exports/reviewed.zip").content))
    for visit_id, units in ((upheld, 1), (changed, 2)):
        [reach] = json.loads(export.read(f"visits/{visit_id}/reaches.json"))["reaches"]
        assert (reach["brought"], reach["took"]) == (0, units)
        assert export.read(f"visits/{visit_id}/{CAMERA}/0_0.jpg") == pictures[0].data


def test_a_count_that_is_off_names_the_visits_that_may_explain_it(client, cabinet, one_take):
    (name, firmware), (sku, pictures) = cabinet, one_take
    slot = "cabinets", name, "stock", sku
    client.call("PATCH", *slot, json={"quantity": 5})
    sale = firmware.play(name, {CAMERA: pictures})["visit_id"]
    empty = firmware.play(name, {})["visit_id"]
    client.call("POST", "orders", empty, "resolution", json={"revision": 1})

    client.call("PATCH", *slot, json={"quantity": 5})

    assert [x["off_by"] for x in client.call("GET", *slot[:3])["stock"] if x["sku"] == sku] == [1]
    assert [x["visit_id"] for x in client.call("GET", *slot, "suspects")["orders"]] == [sale]


@pytest.mark.parametrize("injected", [0.002, 0.01, 0.05])
def test_the_interval_covers_a_known_rate_under_unequal_sampling(injected):
    rng, chances, covered = np.random.default_rng(0), np.r_[[0.2] * 1000, [0.02] * 19_000], []
    for _ in range(300):
        weights = 1 / chances[rng.random(len(chances)) < chances]
        wrong = rng.random(len(weights)) < injected
        low, high = rate(len(weights), weights.sum(), weights @ weights, weights @ wrong).interval
        covered.append(low <= injected <= high)
    assert np.mean(covered) >= 0.95


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("visit,reference,sku,quantity\na,b,cola,1", "each once"),
        ("visit,sku,quantity\na,cola,1.5", "row 2: the quantity"),
        ("visit,sku,quantity\na,,1", "row 2: it has no SKU"),
    ],
)
def test_a_true_basket_in_doubt_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_truths(text.encode(), "utf-8", ["cola"])
