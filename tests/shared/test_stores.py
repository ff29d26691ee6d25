"""What is an outage, and what is not."""

from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem
from helpers import eventually

from cabinet.local.backup import back_up
from cabinet.local.redis_server import LocalRedis
from cabinet.shared.errors import InputError, UnavailableError
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.files import Files, UnreadableError
from cabinet.shared.storage.outages import OUTAGES


def test_one_unreadable_object_is_not_an_outage(tmp_path):
    (tmp_path / "looped").symlink_to("looped")
    with pytest.raises(UnreadableError):
        Files(str(tmp_path)).read("looped")
    with pytest.raises(UnavailableError):
        Files(str(tmp_path / "looped")).read("anything")


def test_an_erasure_that_leaves_the_files_is_not_a_success(tmp_path, monkeypatch):
    files = Files(str(tmp_path))
    files.write("visit/frame", b"a face")
    monkeypatch.setattr(LocalFileSystem, "rm", lambda *_, **__: None)  # as S3 does when it denies
    with pytest.raises(UnavailableError, match="removed"):
        files.remove("visit")


def test_a_redis_that_cannot_save_is_an_outage(bus, tmp_path):
    (tmp_path / "redis/dump.rdb/in-the-way").mkdir(parents=True)
    bus.redis.config_set("save", "3600 1")
    bus.redis.bgsave()
    eventually(lambda: bus.redis.info("persistence")["rdb_last_bgsave_status"] == "err")
    with pytest.raises(OUTAGES, match="snapshots"):
        bus.redis.set("a", 1)
    bus.redis.config_set("save", "")


def test_a_failover_behind_one_address_needs_no_restart(bus, redis_server, tmp_path):
    address = Path(redis_server.url.removeprefix("unix://"))
    bus.redis.replicaof("127.0.0.1", 0)
    with LocalRedis(tmp_path / "promoted") as promoted:
        address.unlink()
        address.symlink_to(promoted.url.removeprefix("unix://"))
        assert bus.redis.set("a", 1)


def test_a_failed_backup_leaves_nothing_and_a_whole_one_keeps_the_key(tmp_path):
    data = tmp_path / "data"
    Database(f"sqlite:///{data}/cabinet.db").migrate()
    (data / "operator.key").write_text("secret")
    (data / "files").mkdir()
    (data / "files/looped").symlink_to("looped")
    with pytest.raises(InputError, match="backup failed"):
        back_up(data, tmp_path / "copy")
    assert list(tmp_path.iterdir()) == [data]

    (data / "files/looped").unlink()
    back_up(data, tmp_path / "copy")
    assert (tmp_path / "copy/operator.key").read_text() == "secret"
