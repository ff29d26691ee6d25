"""Footage shows faces, so as little of it is kept as a complaint needs, for no longer than set."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import delete, func, select, update

from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Frame, Track
from cabinet.shared.errors import ConflictError, UnavailableError
from cabinet.shared.storage.database import count_up
from cabinet.shared.storage.evidence import Evidence, read_evidence, write_evidence
from cabinet.shared.storage.files import Files, pack_frames, photo_file, visit_folder
from cabinet.shared.storage.tables import (
    GALLERY_VERSION,
    Basis,
    ChangeRow,
    CheckRow,
    PhotoRow,
    VisitRow,
)
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.vision.crops import crop, natural_size
from cabinet.shared.vision.images import encode_jpeg
from cabinet.shared.vision.video import Picture

log = logging.getLogger(__name__)

AROUND_EVENT_MS = 1000
VISITS_AT_ONCE = 200
DAY_SECONDS, RETRY_SECONDS = 86400, 60


def track_crop(files: Files, track: Track, rank: int = 0) -> bytes:
    """The best view of a track's product, or a later one, as a JPEG."""
    view = track.views[rank]
    image, corners = files.read_picture(view.frame), view.outline.corners
    return encode_jpeg(crop(image, corners, natural_size(image, corners)))


class Retention:
    def __init__(self, context: Context) -> None:
        self._database, self._files = context.database, context.files
        self._kept_seconds = context.settings.evidence_days * DAY_SECONDS

    def erase(self, visit_id: str, author: str) -> None:
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.status == "pending":
                raise ConflictError(
                    "the order is still pending; erase its footage once it is decided"
                )
            # Sealed, so that late frames are dropped. Due again soon, for any that are under way.
            again = visit.footage != "erased"
            visit.footage, visit.sealed = "erased", True
            if again:
                visit.erased_by, visit.erased_at = author, time.time()
            visit.footage_due = time.time() + RETRY_SECONDS if again else visit.footage_due
            cut = session.scalars(select(PhotoRow.id).filter_by(visit_id=visit_id)).all()
        self._files.remove(visit_folder(visit_id))
        for photo_id in cut:  # the files go first, so that a failure leaves rows to try again by
            self._files.remove(photo_file(photo_id))
        if cut:
            with self._database.write() as session:
                session.execute(delete(PhotoRow).filter_by(visit_id=visit_id))
                count_up(session, GALLERY_VERSION)

    def apply_retention(self) -> None:
        due = (
            select(VisitRow)
            .where(VisitRow.footage_due <= time.time())
            .order_by(VisitRow.footage_due)
        )
        with self._database.read() as session:
            visits = session.scalars(due.limit(VISITS_AT_ONCE)).all()
        for visit in visits:
            try:
                self._retain(visit)
            except (OSError, UnavailableError) as error:  # it must hold up no other visit's turn
                log.warning("the footage of %s is left for later: %s", visit.id, error)
                with self._database.write() as session:
                    again = update(VisitRow).filter_by(id=visit.id, footage_due=visit.footage_due)
                    session.execute(again.values(footage_due=time.time() + RETRY_SECONDS))

    def _retain(self, seen: VisitRow) -> None:
        changes = select(func.max(ChangeRow.at), func.count()).where(ChangeRow.visit_id == seen.id)
        with self._database.read() as session:
            changed_at, revisions = session.execute(changes).one()
            on_trial = bool(seen.order.get("shadow") or session.get(CheckRow, seen.id))
        expiry = (changed_at or seen.received_at) + self._kept_seconds
        undisputed = revisions <= 1 and seen.status == "settled" and seen.basis != Basis.PERSON
        footage = seen.footage
        if footage == "erased" or time.time() >= expiry:
            self._files.remove(visit_folder(seen.id))
            footage = "erased"
        elif footage == "whole" and undisputed and not on_trial:
            self._trim(seen.id)
            footage = "trimmed"
        with self._database.write() as session:
            visit = find_visit(session, seen.id, lock=True)
            visit.footage = visit.footage if visit.footage == "erased" else footage
            visit.sealed = visit.sealed or footage == "erased"
            if footage == "erased":  # nobody can check it now
                session.execute(update(CheckRow).filter_by(visit_id=seen.id).values(queued_at=None))
            if visit.footage_due == seen.footage_due:
                visit.footage_due = None if footage == "erased" else expiry

    def _trim(self, visit_id: str) -> None:
        """Keeps each reach's frames, or the video segments that hold them. Safe to repeat."""
        evidence, folder = read_evidence(self._files, visit_id), visit_folder(visit_id)
        tracks = evidence.tracks
        times = defaultdict[object, list[int]](list)
        for leg in evidence.legs:
            times[leg.t_ms if leg.reach is None else (leg.camera, leg.reach)].append(leg.t_ms)
        spans = [(min(its), max(its)) for its in times.values()]
        spans += [(one.t_ms, one.t_ms) for track in tracks for one in track.crossings]
        moved, segments = dict[str, dict[int, Frame]](), set[str]()
        for camera in evidence.frames:
            viewed = {
                v.frame.seq for track in tracks if track.camera == camera for v in track.views
            }
            wanted = [
                frame
                for frame in evidence.kept(camera)
                if frame.seq in viewed
                or any(
                    start - AROUND_EVENT_MS <= frame.t_ms <= end + AROUND_EVENT_MS
                    for start, end in spans
                )
            ]
            segments |= {frame.blob for frame in wanted if frame.packets}
            moved[camera] = self._repack(f"{folder}/kept", (x for x in wanted if not x.packets))

        def now(camera: str, frame: Frame) -> Frame:
            if frame.blob in segments:
                return frame
            return moved.get(camera, {}).get(frame.seq) or frame.model_copy(update={"blob": ""})

        def relinked(track: Track) -> Track:
            views = [
                v.model_copy(update={"frame": now(track.camera, v.frame)}) for v in track.views
            ]
            return track.model_copy(update={"views": views})

        frames = {name: [now(name, one) for one in all_] for name, all_ in evidence.frames.items()}
        listed = (frame for camera in evidence.frames for frame in evidence.kept(camera))
        for blob in {frame.blob for frame in listed if frame.packets} - segments:
            self._files.remove(blob)
        write_evidence(
            self._files,
            visit_id,
            Evidence(frames=frames, legs=evidence.legs, tracks=list(map(relinked, tracks))),
        )
        self._files.remove(f"{folder}/frames")

    def _repack(self, folder: str, frames: Iterable[Frame]) -> dict[int, Frame]:
        pictures = []
        for frame in frames:
            try:
                pictures.append(Picture(frame.seq, frame.t_ms, self._files.read_frame(frame)))
            except FileNotFoundError:
                continue
        packed, data = pack_frames(folder, pictures)
        if packed:
            self._files.write(packed[0].blob, data, durable=True)
        return {frame.seq: frame for frame in packed}
