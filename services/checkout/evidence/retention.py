"""Footage shows faces, so as little of it is kept as a complaint needs, for no longer than set."""

import time
from collections.abc import Iterable

from sqlalchemy import select

from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Frame, Track
from cabinet.shared.errors import ConflictError
from cabinet.shared.storage.evidence import Evidence, read_evidence, write_evidence
from cabinet.shared.storage.files import Files, pack_frames, visit_folder
from cabinet.shared.storage.tables import ChangeRow, VisitRow
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.vision.crops import crop, natural_size
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.video import Picture

AROUND_EVENT_MS = 1000
VISITS_AT_ONCE = 200
DAY_SECONDS = 86400


def track_crop(files: Files, track: Track) -> bytes:
    """The best view of a track's product, as a JPEG."""
    view = track.views[0]
    image, corners = decode(files.read_frame(view.frame)), view.outline.corners
    return encode_jpeg(crop(image, corners, natural_size(image, corners)))


class Retention:
    def __init__(self, context: Context) -> None:
        self._database, self._files = context.database, context.files
        self._kept_seconds = context.settings.evidence_days * DAY_SECONDS

    def erase(self, visit_id: str) -> None:
        with self._database.write() as session:
            visit = find_visit(session, visit_id, lock=True)
            if visit.status == "pending":
                raise ConflictError(
                    "the order is still pending; erase its footage once it is decided"
                )
            # Sealed, so that late frames are dropped. Due again soon, for any that are under way.
            again = visit.footage != "erased"
            visit.footage, visit.sealed = "erased", True
            visit.footage_due = time.time() + 60 if again else visit.footage_due
        self._files.remove(visit_folder(visit_id))

    def apply_retention(self) -> None:
        due = (
            select(VisitRow)
            .where(VisitRow.footage_due <= time.time())
            .order_by(VisitRow.footage_due)
        )
        with self._database.read() as session:
            visits = session.scalars(due.limit(VISITS_AT_ONCE)).all()
        for visit in visits:
            self._retain(visit)

    def _retain(self, seen: VisitRow) -> None:
        changes = select(ChangeRow.at).filter_by(visit_id=seen.id).order_by(ChangeRow.number.desc())
        with self._database.read() as session:
            expiry = (session.scalar(changes.limit(1)) or seen.received_at) + self._kept_seconds
        footage = seen.footage
        if footage == "erased" or time.time() >= expiry:
            self._files.remove(visit_folder(seen.id))
            footage = "erased"
        elif footage == "whole" and seen.revision == 1 and seen.status == "settled":
            self._trim(seen.id)
            footage = "trimmed"
        with self._database.write() as session:
            visit = find_visit(session, seen.id, lock=True)
            visit.footage = visit.footage if visit.footage == "erased" else footage
            visit.sealed = visit.sealed or footage == "erased"
            if visit.footage_due == seen.footage_due:
                visit.footage_due = None if footage == "erased" else expiry

    def _trim(self, visit_id: str) -> None:
        """Keeps the frames round each leg, laden or not. Safe to repeat from any point."""
        evidence, folder = read_evidence(self._files, visit_id), visit_folder(visit_id)
        tracks = evidence.tracks
        times = [leg.t_ms for leg in evidence.legs]
        times += [crossing.t_ms for track in tracks for crossing in track.crossings]
        moved: dict[str, dict[int, Frame]] = {}
        for camera in evidence.frames:
            viewed = {
                v.frame.seq for track in tracks if track.camera == camera for v in track.views
            }
            moved[camera] = self._repack(
                f"{folder}/kept",
                (
                    frame
                    for frame in evidence.kept(camera)
                    if frame.seq in viewed
                    or any(abs(frame.t_ms - t) <= AROUND_EVENT_MS for t in times)
                ),
            )

        def now(camera: str, frame: Frame) -> Frame:
            return moved.get(camera, {}).get(frame.seq) or frame.model_copy(update={"blob": ""})

        def relinked(track: Track) -> Track:
            views = [
                v.model_copy(update={"frame": now(track.camera, v.frame)}) for v in track.views
            ]
            return track.model_copy(update={"views": views})

        frames = {name: [now(name, one) for one in all_] for name, all_ in evidence.frames.items()}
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
