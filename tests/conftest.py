import os
import uuid
from pathlib import Path

import pytest

from cabinet.client import Client
from cabinet.datasets.simulated import CAMERA, Shop
from cabinet.local.child import running_system
from cabinet.local.redis_server import LocalRedis
from cabinet.shared.messaging.streams import Bus, connect
from cabinet.simulation.visits import shelf_region

pytest_plugins = ["browsing"]
DATA = Path(os.environ.get("CABINET_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
READ_ONLY_KEY = "a-read-only-key-for-tests"
# These take longest, and so start first, that the workers may end together.
LONGEST_FILES = (
    "test_training",
    "test_deployment",
    "test_hard_visits",
    "test_cabinet_visits",
    "test_install",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in LONGEST_FILES)


@pytest.fixture(scope="session")
def data():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"the real data set {name} is not under CABINET_TEST_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def shop():
    return Shop(5, seed=0)


@pytest.fixture(scope="session")
def system(tmp_path_factory, shop):
    """One `cabinet up` for all tests, with the generated shop in cabinet "shop"."""
    settings = {"CABINET_READ_ONLY_KEY": READ_ONLY_KEY, "CABINET_AUDIT_SHARE": "0"}
    with running_system(tmp_path_factory.mktemp("system"), settings) as running:
        shop.stock(running.client, "shop")
        yield running


@pytest.fixture(scope="session")
def client(system):
    return system.client


@pytest.fixture
def cabinet(client, shop):
    """A new cabinet's id, and a client that holds its key."""
    name = f"cabinet-{uuid.uuid4().hex[:8]}"
    created = client.put_cabinet(name, shop.packs, {CAMERA: {"shelf": shelf_region()}})
    return name, Client(client.url, created["api_key"])


@pytest.fixture(scope="session")
def one_take(shop):
    """The SKU that an easy generated visit takes, and that visit's frames."""
    visit = shop.visit("one", 2)
    return next(iter(visit.basket)), list(visit.film.pictures())


@pytest.fixture
def redis_server(tmp_path):
    with LocalRedis(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def bus(redis_server):
    with connect(redis_server.url) as redis:
        yield Bus(redis)
