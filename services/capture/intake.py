"""Takes in a visit: its opening, its frames in any order and any number of times, its closing."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice

from cabinet.services.capture.admission import Admission
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Opening, Order, Setup
from cabinet.shared.domain.findings import Frame
from cabinet.shared.domain.money import exact
from cabinet.shared.errors import ConflictError, InputError, NotFoundError, TooLargeError
from cabinet.shared.messaging.messages import FramesStored
from cabinet.shared.messaging.streams import FOOTAGE
from cabinet.shared.messaging.visit_state import (
    LATE_FOOTAGE_SECONDS,
    VisitState,
    conflict,
)
from cabinet.shared.storage.catalogue import (
    OLDEST_OPENING_SECONDS,
    current_setup,
    find_cabinet,
    main_currency,
)
from cabinet.shared.storage.database import upsert
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.files import digest, pack_frames, visit_folder
from cabinet.shared.storage.tables import Basis, SetupRow, VisitRow
from cabinet.shared.storage.visits import expected_counts, find_visit, footage_ended, setup_of
from cabinet.shared.vision.images import check
from cabinet.shared.vision.video import MAX_FRAME_PIXELS, MAX_FRAMES, MAX_T_MS, Picture
from cabinet.shared.web.auth import Caller

ANNOUNCED_EVERY = 8  # of frames that come one a request, to spare the stream
FRAMES_A_BATCH = 25  # of a long upload: one stored object, and one short job for detection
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
                video_counts={},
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
            frames += self._write(visit, camera, list(distinct.values()))
            closed = self._index(visit, setup, camera, frames)
        if closed or visit.counts is not None:
            self._end_if_whole(visit_id, setup)
        return len(frames)

    def add_video(
        self, caller: Caller, visit_id: str, camera: str, pictures: Iterator[Picture]
    ) -> int:
        """Nothing is indexed until the last frame has been read, so a bad file can be resent."""
        visit, setup = self.check_camera(caller, visit_id, camera)
        with self._uploading(visit, setup.cameras) as frames:
            while batch := list(islice(pictures, FRAMES_A_BATCH)):
                frames += self._write(visit, camera, batch)
            known = visit.video_counts.get(camera) or (visit.counts or {}).get(camera)
            if known and known != len(frames):
                raise ConflictError(
                    f'camera "{camera}" has {known} frames; this video has {len(frames)}'
                )
            self._index(visit, setup, camera, frames)
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            visit.video_counts = {**visit.video_counts, camera: len(frames)}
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
        self, caller: Caller, visit_id: str, counts: dict[str, int], locked_ms: int | None
    ) -> dict[str, list[int]]:
        """The frames that are still missing, by camera."""
        with self._database.read() as session:
            visit = find_visit(session, visit_id, caller)
            setup = setup_of(session, visit)
        self._admission.request(visit.cabinet_id)
        _require_cameras(visit, setup, counts)
        stored, now = self._stored(visit_id, setup.cameras), time.time()
        idle = now - (VisitState(self._bus, visit_id).last_upload() or now)
        if locked_ms is None and idle > CLOSE_SLACK_SECONDS:
            locked_ms = round(1000 * (now - visit.received_at - CLOSE_SLACK_SECONDS))
        known = expected_counts(visit) or visit.video_counts
        try:
            with self._database.write() as session:
                visit = find_visit(session, visit_id, lock=True)
                _check_counts(visit, counts, stored)
                if visit.counts is None:
                    visit.closed_at, visit.locked_ms = now, locked_ms
                    if visit.revision == 0 and not visit.deciding:
                        visit.deadline = now + self._settings.late_frames_seconds
                visit.counts = counts
        except ConflictError as error:
            if any(count > known.get(name, 0) for name, count in counts.items()):
                self._mark_refused(visit_id, error)
            raise
        if visit.sealed:
            return {}
        VisitState(self._bus, visit_id).mark_closed()  # for an upload that is under way
        if self._end_if_whole(visit_id, setup):
            return {}
        stored = self._stored(visit_id, setup.cameras)
        expected = (expected_counts(visit) or {}).items()
        missing = {name: sorted(set(range(count)) - stored[name]) for name, count in expected}
        return {name: seqs for name, seqs in missing.items() if seqs}

    def _stored(self, visit_id: str, cameras: Iterable[str]) -> dict[str, set[int]]:
        return {camera: VisitState(self._bus, visit_id).stored(camera) for camera in cameras}

    def _write(self, visit: VisitRow, camera: str, pictures: Sequence[Picture]) -> list[Frame]:
        """Checks the pictures and stores them as one object."""
        count = (expected_counts(visit) or {}).get(camera) or visit.video_counts.get(camera)
        for picture in pictures:
            _check_picture(picture, camera, count)
        frames, data = pack_frames(f"{visit_folder(visit.id)}/frames", pictures)
        if not visit.sealed:
            self._files.write(frames[0].blob, data)
        return frames

    def _index(self, visit: VisitRow, setup: Setup, camera: str, frames: Sequence[Frame]) -> bool:
        """Returns whether the visit is marked closed."""
        if visit.sealed:  # it has every frame, so this can only be a repeat
            kept = read_evidence(self._files, visit.id).frames.get(camera, [])
            known = {frame.seq: (frame.t_ms, frame.digest) for frame in kept}
            for frame in frames:
                if known and known.get(frame.seq) != (frame.t_ms, frame.digest):
                    raise conflict(camera, frame.seq)
            return True
        closed = VisitState(self._bus, visit.id).store(camera, frames)
        self._admission.count_frames(visit.cabinet_id, len(frames))
        seqs = _announced(sorted(frame.seq for frame in frames))
        for start in range(0, len(seqs), FRAMES_A_BATCH):
            stored = FramesStored(
                visit_id=visit.id,
                name=camera,
                camera=setup.cameras[camera],
                kind=visit.opening["kind"],
                seqs=seqs[start : start + FRAMES_A_BATCH],
            )
            self._bus.publish(FOOTAGE, stored)
        return closed

    def _end_if_whole(self, visit_id: str, setup: Setup) -> bool:
        """Hands a closed visit with all of its frames to detection.

        An upload and a close each write first and then come here, so of two that race, the later
        sees both.
        """
        with self._database.read() as session:
            visit = find_visit(session, visit_id)
        counts, progress = expected_counts(visit), VisitState(self._bus, visit_id)
        if counts is None or visit.sealed:
            return visit.sealed
        if any(progress.stored_count(name) < count for name, count in counts.items()):
            return False
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.revision == 0 and not visit.deciding:
                visit.deciding, visit.deadline = True, time.time() + self._settings.decision_seconds
        self._bus.publish(FOOTAGE, footage_ended(visit, setup))
        return True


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


def _check_picture(picture: Picture, camera: str, count: int | None) -> None:
    name = f'frame {picture.seq} of camera "{camera}"'
    if picture.seq >= MAX_FRAMES:
        raise TooLargeError(f"{name} is past the limit of {MAX_FRAMES:,} frames; seq counts from 0")
    if picture.t_ms > MAX_T_MS:
        raise TooLargeError(
            f"{name} has t_ms {picture.t_ms}, past the limit of {MAX_T_MS:,}; count from unlocking"
        )
    if count and picture.seq >= count:
        raise ConflictError(f"{name} is past the {count} frames that the camera declared")
    check(picture.data, name, MAX_FRAME_PIXELS)


def _check_counts(visit: VisitRow, counts: dict[str, int], stored: Mapping[str, set[int]]) -> None:
    """A count that was too high may be lowered, for as long as the footage is not whole."""
    if (declared := expected_counts(visit)) is not None:
        given = {**visit.video_counts, **counts}
        if given == declared:
            return
        lowered = given.keys() == declared.keys() and all(
            len(stored[name]) <= given[name] <= declared[name] for name in given
        )
        if visit.sealed or not lowered:
            raise ConflictError(f"the visit was already closed with the counts {visit.counts}")
    for camera, seqs in stored.items():
        video = visit.video_counts.get(camera)
        count = counts.get(camera, video or 0)
        if video and count != video:
            raise ConflictError(f'the video of camera "{camera}" has {video} frames, not {count}')
        if seqs and max(seqs) >= count:
            raise InputError(
                f'camera "{camera}" sent seq {max(seqs)}, so "frames" must give it a count of at '
                f"least {max(seqs) + 1}"
            )
