"""What footage is kept, and for how long. The clock is moved; the stores are real."""

import time

import pytest

from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.services.checkout.evidence.retention import (
    AROUND_EVENT_MS,
    DAY_SECONDS,
    Retention,
    track_crop,
)
from cabinet.shared.context import Context
from cabinet.shared.settings import Settings
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.files import visit_folder


def test_settled_footage_is_trimmed_then_expires_but_a_review_keeps_all(tmp_path, shop, one_take):
    pictures = one_take[1]
    with running_system(tmp_path) as system:
        shop.stock(system.client, "shop")
        settled = system.client.play("shop", {CAMERA: pictures})
        review = system.client.play("shop", {CAMERA: pictures}, authorized_amount="0.01")
    files = tmp_path / "data/files"
    context = Context(
        Settings(database_url=f"sqlite:///{tmp_path}/data/cabinet.db", files_url=str(files))
    )

    def after(seconds):
        with pytest.MonkeyPatch.context() as patch:
            later = time.time() + seconds
            patch.setattr(time, "time", lambda: later)
            Retention(context).apply_retention()
        return [read_evidence(context.files, order["visit_id"]) for order in (settled, review)]

    trimmed, whole = after(60)
    [reach] = settled["reaches"]
    start, end = reach["enters_ms"] - AROUND_EVENT_MS, reach["leaves_ms"] + AROUND_EVENT_MS
    near = {one.seq for one in pictures if start <= one.t_ms <= end}
    kept = {frame.seq: context.files.read_frame(frame) for frame in trimmed.kept(CAMERA)}
    assert kept == {seq: pictures[seq].data for seq in near}
    assert track_crop(context.files, trimmed.tracks[0])
    assert not (files / visit_folder(settled["visit_id"]) / "frames").exists()
    assert len(whole.kept(CAMERA)) == len(pictures) > len(kept)

    assert after(29 * DAY_SECONDS) == [trimmed, whole]
    assert after(31 * DAY_SECONDS)[1] == whole
    assert not (files / visit_folder(settled["visit_id"])).exists()
