"""What footage is kept, and for how long. The clock is moved; the stores are real."""

import time

import numpy as np
import pytest

from cabinet.datasets.simulated import CAMERA
from cabinet.local.child import running_system
from cabinet.services.capture.closing import Closing
from cabinet.services.capture.intake import Intake
from cabinet.services.checkout.catalogue.editing import put_cabinet
from cabinet.services.checkout.evidence.retention import (
    AROUND_EVENT_MS,
    DAY_SECONDS,
    Retention,
    track_crop,
)
from cabinet.services.checkout.orders.notifier import OrderNotifier
from cabinet.services.checkout.worker import CheckoutWorker
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Opening
from cabinet.shared.domain.findings import Findings, Leg
from cabinet.shared.settings import Settings
from cabinet.shared.storage.catalogue import CabinetConfig
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.storage.visits import find_visit, setup_of
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.video import Picture
from cabinet.simulation.visits import shelf_region


def test_settled_footage_is_trimmed_then_expires_but_a_review_keeps_all(tmp_path, shop, one_take):
    pictures = one_take[1]
    with running_system(tmp_path, {"CABINET_AUDIT_SHARE": "0"}) as system:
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


def test_a_deadline_keeps_the_footage_and_a_stale_result_replaces_nothing(tmp_path, redis_server):
    settings = Settings(
        database_url=f"sqlite:///{tmp_path}/cabinet.db",
        redis_url=redis_server.url,
        files_url=str(tmp_path / "files"),
    )
    context, caller = Context(settings), None
    context.database.migrate()
    with context.database.write() as session:
        put_cabinet(
            session, "c", CabinetConfig(skus=[], cameras={CAMERA: {"shelf": shelf_region()}})
        )
    intake, worker = Intake(context), CheckoutWorker(context, OrderNotifier(context.bus))
    intake.open(Opening(visit_id="v", cabinet_id="c"))
    intake.add_frames(caller, "v", CAMERA, [Picture(0, 0, encode_jpeg(np.zeros((9, 9, 3), "u1")))])
    intake.close(caller, "v", Closing(frames={CAMERA: 1}))

    def revision():
        with context.database.read() as session:
            return find_visit(session, "v").revision

    worker._expire("v")  # as a replica does that found it overdue just before another acted
    assert revision() == 0
    with pytest.MonkeyPatch.context() as patch:
        later = time.time() + settings.decision_seconds + 1
        patch.setattr(time, "time", lambda: later)
        worker.sweep()
    assert (revision(), len(read_evidence(context.files, "v").kept(CAMERA))) == (1, 1)

    legs = [Leg(camera=CAMERA, type="take", t_ms=0, reach=0, unseen=0.5)]
    whole = Findings(visit_id="v", skus=[], complete=True, answers={}, legs=legs)
    with context.database.read() as session:
        setup = setup_of(session, find_visit(session, "v"))
    for findings in (whole, whole.model_copy(update={"complete": False, "legs": []})):
        worker._settle(findings, setup)
    assert read_evidence(context.files, "v").legs == legs
