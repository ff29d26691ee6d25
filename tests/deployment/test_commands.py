"""The command line, as the README uses it."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from helpers import basket, command

from benchmarks.link import Link
from cabinet.datasets.simulated import CAMERA, Shop
from cabinet.local import demo
from cabinet.local.child import running_system
from cabinet.shared.domain.contract import ReasonCode
from cabinet.shared.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    out = tmp_path_factory.mktemp("simulated")
    options = "--visits=3", "--products=4", "--seed=4", "--scenario=one", "--scenario=covered"
    assert command("simulate", f"--out={out}", *options).returncode == 0
    return out


@pytest.mark.long
def test_the_demos_visit_is_billed_rightly_for_most_seeds(tmp_path):
    outcomes = []
    with running_system(tmp_path) as system:
        for seed in range(1, 6):
            shop = Shop(demo.PRODUCTS, seed)
            visit = demo.stage_visit(shop)
            shop.stock(system.client, "demo")
            system.client.put_cabinet("demo", shop.packs, visit.cameras)
            order = system.client.play("demo", {CAMERA: visit.film.pictures()})
            outcomes.append((order["status"] == "settled", basket(order) == visit.basket))
            for sku in shop.packs:
                system.client.call("DELETE", "gallery", sku)
    assert (True, False) not in outcomes
    assert sum(exact for _, exact in outcomes) >= 4
    assert sum(settled for settled, _ in outcomes) >= 2


def test_the_version_is_the_projects():
    project = tomllib.loads((DOCS.parent / "pyproject.toml").read_text())["project"]
    result = command("--version")
    assert (result.returncode, result.stdout) == (0, f"cabinet {project['version']}\n")


def test_enroll_register_and_replay_give_an_order(system, simulated, tmp_path):
    visit = simulated / "visits/00000-one"
    truth = json.loads((visit / "visit.json").read_text())
    [sku] = truth["basket"]
    shelf = " ".join(f"{x},{y}" for x, y in truth["cameras"]["top"]["shelf"])
    steps = [
        ("enroll", "typed", simulated / "gallery" / sku, "--price=2.5", "--currency=EUR"),
        ("register", "typed", "typed", f"--shelf={shelf}"),
        ("replay", visit / "top", "--cabinet=typed", f"--annotate={tmp_path / 'seen.mp4'}"),
    ]
    results = [command(*step, system=system) for step in steps]
    system.client.call("DELETE", "gallery", "typed")

    assert [result.stderr for result in results] == ["", "", ""]
    order = json.loads(results[-1].stdout)
    assert (order["status"], basket(order), order["total"]) == ("settled", {"typed": 1}, "2.50")
    assert (tmp_path / "seen.mp4").stat().st_size > 10_000


@pytest.mark.long
def test_simulated_visits_can_be_scored(simulated):
    figures = json.loads(command("eval", "visits", simulated, "--json").stdout)
    assert figures["simulated"]
    assert figures["scenario one"] == {"visits": 2, "exact": 2, "settled": 2, "wrong": 0}
    assert figures["scenario covered"]["settled"] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("replay", __file__, "--cabinet=shop"), "not an MP4 or MJPEG"),
        (("replay", __file__, "--cabinet=nope"), 'no cabinet "nope"'),
        (("enroll", "x", __file__), "not a JPEG or PNG"),
        (("serve", "till"), 'no service "till"'),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(system, words, cause):
    result = command(*words, system=system)
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_firmware_guides_script_gets_a_bill(cabinet, one_take, tmp_path):
    (name, firmware), (sku, pictures) = cabinet, one_take
    for picture in pictures:
        (tmp_path / f"{picture.seq}_{picture.t_ms}.jpg").write_bytes(picture.data)
    script = (DOCS / "firmware.md").read_text().split("```sh\n")[1].split("```")[0]
    key = firmware.http.headers["Authorization"].split()[1]
    link = Link(firmware.http.base_url.port)
    link.reset_share = 0.03
    variables = {"CABINET_URL": link.url, "CABINET_KEY": key, "CABINET_ID": name}

    output = subprocess.check_output(
        ["sh", "-ec", script], cwd=tmp_path, env=os.environ | variables
    )

    order = json.loads(output.splitlines()[-1])
    assert (order["status"], basket(order), order["reference"]) == ("settled", {sku: 1}, "pay_123")
    assert link.resets


def test_registering_one_camera_keeps_the_others(system):
    def register(*words):
        return json.loads(command("register", "many", *words, system=system).stdout)

    low, left = "0,0.8 1,0.8 1,1", "0,0 0.2,0 0,1"
    register("a", "--camera=top", f"--shelf={low}", "--camera=side", f"--shelf={left}")
    register(f"--ignore=side={low}", f"--ignore=side={left}")
    changed = register("--camera=side", f"--shelf={low}")
    assert changed["skus"] == ["a"]
    assert {name: len(x["ignore"]) for name, x in changed["cameras"].items()} == {
        "top": 0,
        "side": 2,
    }
    assert list(register("--remove=top")["cameras"]) == ["side"]


def test_the_docs_name_every_reason_and_setting():
    assert [
        code for code in ReasonCode if f"`{code}`" not in (DOCS / "orders.md").read_text()
    ] == []
    listed = (DOCS / "settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in listed] == []
