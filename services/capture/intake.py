"""Takes in a visit: its opening, its frames in any order and any number of times, its closing."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from typing import IO

from cabinet.services.capture.admission import Admission
from cabinet.services.capture.closing import Closing, check_counts
from cabinet.services.capture.uploads import FRAMES_A_BATCH, Packed, packed_pictures, packed_video
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Opening, Order, Setup
from cabinet.shared.domain.coverage import Stretch, missing_stretches
from cabinet.shared.domain.findings import Frame
from cabinet.shared.domain.money import exact
from cabinet.shared.errors import ConflictError, InputError, NotFoundError
from cabinet.shared.messaging.messages import FramesStored
from cabinet.shared.messaging.streams import FOOTAGE
from cabinet.shared.messaging.visit_state import (
    LATE_FOOTAGE_SECONDS,
    VisitState,
    conflict,
    video_conflict,
)
from cabinet.shared.storage.catalogue import (
    OLDEST_OPENING_SECONDS,
    current_setup,
    find_cabinet,
    main_currency,
)
from cabinet.shared.storage.database import upsert
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.files import digest
from cabinet.shared.storage.tables import Basis, SetupRow, VisitRow
from cabinet.shared.storage.visits import find_visit, footage_ended, setup_of
from cabinet.shared.vision.video import Picture
from cabinet.shared.web.auth import Caller

ANNOUNCED_EVERY = 8  # of frames that come one a request, to spare the stream
CLOCK_SLACK_SECONDS = 60  # by which a cabinet's clock may differ from ours
CLOSE_SLACK_SECONDS = 8  # that a close may take to get through, after the last upload


class Intake:
    def __init__(self, context: Context) -> None:
        self._settings, self._database = context.settings, context.database
        self._bus, self._files = context.bus, context.files
        self._admission = Admission(context)

    def open(self, opening: Opening) -> tuple[Order, bool]:
        """The visit's order, and whether this call created it."""
        with self._database.read() as session:
            self._admission.request(find_cabinet(session, opening.cabinet_id).id)
            if session.get(VisitRow, opening.visit_id) is None:
                self._admission.new_visit(session, opening.cabinet_id)
                self._files.check()
        with self._database.write() as session:
            cabinet = find_cabinet(session, opening.cabinet_id, lock=True)
            now = time.time()
            cabinet.last_seen = cabinet.last_seen if opening.test else now
            opened_at = _opened_at(opening, now)
            setup = current_setup(session, cabinet, opened_at if opened_at < now else None)
            body = setup.model_dump_json()
            setup_id = digest(body.encode())
            snapshot = upsert(session, SetupRow).values(id=setup_id, body=body)
            session.execute(snapshot.on_conflict_do_nothing())
            fresh = upsert(session, VisitRow).values(
                id=opening.visit_id,
                cabinet_id=cabinet.id,
                setup_id=setup_id,
                opening=opening.model_dump(mode="json"),
                kind=opening.kind,
                opened_at=opened_at,
                received_at=now,
                reference=opening.reference,
                deadline=now + self._settings.open_visit_seconds,
                deciding=False,
                sealed=False,
                basis=Basis.NOTHING,
                revision=0,
                status="pending",
                order=_pending_order(opening, setup, now, cabinet.shadow).model_dump(mode="json"),
            )
            created = session.scalar(fresh.on_conflict_do_nothing().returning(VisitRow.id))
            visit = find_visit(session, opening.visit_id)
            if Opening.model_validate(visit.opening) != opening:
                raise ConflictError(
                    f'visit "{visit.id}" was opened with other details; give each visit a new id'
                )
            return Order.model_validate(visit.order), created is not None

    def check_camera(self, caller: Caller, visit_id: str, camera: str) -> tuple[VisitRow, Setup]:
        with self._database.read() as session:
            visit = find_visit(session, visit_id, caller)
            setup = setup_of(session, visit)
        _require_cameras(visit, setup, [camera])
        self._admission.request(visit.cabinet_id)
        self._admission.upload(visit.cabinet_id)
        if not visit.sealed and time.time() > visit.received_at + LATE_FOOTAGE_SECONDS:
            raise ConflictError(f'visit "{visit_id}" is over a day old and takes no more footage')
        return visit, setup

    def add_frames(
        self, caller: Caller, visit_id: str, camera: str, pictures: Sequence[Picture]
    ) -> int:
        visit, setup = self.check_camera(caller, visit_id, camera)
        with self._uploading(visit, setup.cameras) as frames:
            distinct: dict[int, Picture] = {}
            for picture in pictures:
                if distinct.setdefault(picture.seq, picture) != picture:
                    raise conflict(camera, picture.seq)
            count = (visit.counts or {}).get(camera)
            frames += self._write(
                visit, packed_pictures(visit_id, camera, [*distinct.values()], count)
            )
            closed = self._index(visit, setup, camera, frames)
        if closed or visit.counts is not None:
            self._end_if_whole(visit_id, setup)
        return len(frames)

    def add_video(
        self, caller: Caller, visit_id: str, camera: str, file: IO[bytes], start_ms: int, fps: float
    ) -> int:
        """Nothing is indexed until the last frame has been read, so a bad file can be resent."""
        visit, setup = self.check_camera(caller, visit_id, camera)
        with self._uploading(visit, setup.cameras) as frames:
            for packed in packed_video(visit_id, camera, file, start_ms, fps):
                frames += self._write(visit, packed)
            closed = frames and self._index_segment(visit, setup, camera, frames)
        if closed or visit.counts is not None:
            self._end_if_whole(visit_id, setup)
        return len(frames)

    @contextmanager
    def _uploading(self, visit: VisitRow, cameras: Iterable[str]) -> Iterator[list[Frame]]:
        """Takes the frames that an upload has written, and removes them if it is refused."""
        written = list[Frame]()
        try:
            yield written
        except InputError as error:
            if isinstance(error, ConflictError):
                self._mark_refused(visit.id, error)
            if not written:
                raise
            listed = [
                *read_evidence(self._files, visit.id).frames.values(),
                *(VisitState(self._bus, visit.id).frames(name).values() for name in cameras),
            ]
            for blob in {x.blob for x in written} - {x.blob for one in listed for x in one}:
                self._files.remove(blob)
            raise

    def _mark_refused(self, visit_id: str, error: ConflictError) -> None:
        """Has checkout hold the order: the cabinet filmed something that will not be looked at."""
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.refusal is None:
                visit.refusal = str(error)
                visit.deadline = time.time() if visit.revision else visit.deadline

    def close(
        self, caller: Caller, visit_id: str, closing: Closing
    ) -> dict[str, list[int] | list[Stretch]]:
        """Gives the frames, or the stretches of video, that each camera has yet to send."""
        with self._database.read() as session:
            visit = find_visit(session, visit_id, caller)
            setup = setup_of(session, visit)
        self._admission.request(visit.cabinet_id)
        counts, locked_ms, now = closing.frames, closing.locked_ms, time.time()
        _require_cameras(visit, setup, counts)
        progress = VisitState(self._bus, visit_id)
        stored = {name: progress.stored(name) for name in setup.cameras}
        filmed = {name for name in setup.cameras if progress.spans(name)}
        if closing.stayed_locked and (any(counts.values()) or any(stored.values())):
            raise InputError("footage has come, so the visit cannot be closed as stayed_locked")
        if locked_ms is None and now - (progress.last_upload() or now) > CLOSE_SLACK_SECONDS:
            locked_ms = round(1000 * (now - visit.received_at - CLOSE_SLACK_SECONDS))
        known = {name: len(stored[name]) for name in filmed} | (visit.counts or {})
        try:
            with self._database.write() as session:
                visit = find_visit(session, visit_id, lock=True)
                check_counts(visit, counts, stored, filmed)
                if visit.counts is None:
                    visit.closed_at, visit.locked_ms = now, locked_ms
                    visit.stayed_locked = closing.stayed_locked
                    if visit.revision == 0 and not visit.deciding:
                        visit.deadline = now + self._settings.late_frames_seconds
                visit.counts = counts
        except ConflictError as error:
            if any(count > known.get(name, 0) for name, count in counts.items()):
                self._mark_refused(visit_id, error)
            raise
        if visit.sealed:
            return {}
        progress.mark_closed()  # for an upload that is under way
        missing = self._end_if_whole(visit_id, setup)
        # A camera that sent nothing is not waited for, but its video would still be taken.
        for name in (name for name in stored if not stored[name] and name not in counts):
            missing[name] = missing_stretches([], visit.locked_ms)
        return {name: lacking for name, lacking in missing.items() if lacking}

    def _write(self, visit: VisitRow, packed: Packed) -> list[Frame]:
        frames, data = packed
        if not visit.sealed:
            self._files.write(frames[0].blob, data)
        return frames

    def _decided_on(self, visit: VisitRow, camera: str) -> list[Frame] | None:
        """Lists what a sealed visit had from the camera. None if that has been erased."""
        frames = read_evidence(self._files, visit.id).frames.get(camera, [])
        return frames if frames or visit.stayed_locked else None

    def _index(self, visit: VisitRow, setup: Setup, camera: str, frames: Sequence[Frame]) -> bool:
        """Returns whether the visit is marked closed."""
        if visit.sealed:  # it has every frame, so this can only be a repeat
            kept = self._decided_on(visit, camera)
            known = {frame.seq: (frame.t_ms, frame.digest) for frame in kept or ()}
            for frame in frames if kept is not None else ():
                if known.get(frame.seq) != (frame.t_ms, frame.digest):
                    raise conflict(camera, frame.seq)
            return True
        closed = VisitState(self._bus, visit.id).store(camera, frames)
        self._announce(visit, setup, camera, sorted(frame.seq for frame in frames))
        return closed

    def _index_segment(
        self, visit: VisitRow, setup: Setup, camera: str, frames: Sequence[Frame]
    ) -> bool:
        if visit.sealed:
            kept = self._decided_on(visit, camera)
            known = {(frame.digest, frame.t_ms) for frame in kept or ()}
            if kept is not None and (frames[-1].digest, frames[-1].t_ms) not in known:
                raise video_conflict(camera, frames)
            return True
        progress = VisitState(self._bus, visit.id)
        closed = progress.store_segment(camera, frames)
        before = sum(one.frames for one in progress.spans(camera) if one.first < frames[0].t_ms)
        self._announce(visit, setup, camera, list(range(before, before + len(frames))))
        return closed

    def _announce(self, visit: VisitRow, setup: Setup, camera: str, seqs: list[int]) -> None:
        self._admission.count_frames(visit.cabinet_id, len(seqs))
        seqs = _announced(seqs)
        for start in range(0, len(seqs), FRAMES_A_BATCH):
            stored = FramesStored(
                visit_id=visit.id,
                name=camera,
                camera=setup.cameras[camera],
                kind=visit.opening["kind"],
                seqs=seqs[start : start + FRAMES_A_BATCH],
                skus=setup.skus,
                candidate=setup.candidate,
            )
            self._bus.publish(FOOTAGE, stored)

    def _end_if_whole(self, visit_id: str, setup: Setup) -> dict[str, list[int] | list[Stretch]]:
        """Hands a closed visit with all of its footage to detection, or says what is missing.

        An upload and a close each write first and then come here, so of two that race, the later
        sees both.
        """
        with self._database.read() as session:
            visit = find_visit(session, visit_id)
        if visit.counts is None or visit.sealed:
            return {}
        progress = VisitState(self._bus, visit_id)
        missing = {
            name: progress.missing(name, visit.counts.get(name, 0), visit.locked_ms)
            for name in setup.cameras
        }
        if any(missing.values()):
            return missing
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.revision == 0 and not visit.deciding:
                visit.deciding, visit.deadline = True, time.time() + self._settings.decision_seconds
        self._bus.publish(FOOTAGE, footage_ended(visit, setup))
        return {}


def _announced(seqs: list[int]) -> list[int]:
    """Gives the frames to tell detection of. It scans those between, and any others at the end."""
    if len(seqs) != 1:
        return seqs
    return [] if seqs[0] % ANNOUNCED_EVERY else [max(seqs[0] - ANNOUNCED_EVERY, 0), seqs[0]]


def _opened_at(opening: Opening, now: float) -> float:
    ago = now - opening.opened_at.timestamp() if opening.opened_at else 0
    return now - ago if CLOCK_SLACK_SECONDS < ago < OLDEST_OPENING_SECONDS else now


def _pending_order(opening: Opening, setup: Setup, now: float, shadow: bool) -> Order:
    currency = main_currency(setup)
    opened_at = opening.opened_at or datetime.fromtimestamp(round(now, 3), UTC)
    known = {"opened_at": opened_at, "currency": currency, "total": exact(Decimal(0), currency)}
    return Order.model_validate(
        opening.model_dump() | known | {"voided": opening.test, "shadow": shadow}
    )


def _require_cameras(visit: VisitRow, setup: Setup, names: Iterable[str]) -> None:
    for name in names:
        if name not in setup.cameras:
            raise NotFoundError(
                f'cabinet "{visit.cabinet_id}" had no camera "{name}" when this visit opened; '
                f"its cameras were: {', '.join(setup.cameras)}"
            )
