"""What was seen in a visit, for people who are signed in."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from fastapi import APIRouter, Response
from pydantic import NonNegativeInt
from sqlalchemy import select

from cabinet.services.checkout.evidence.retention import Retention, track_crop
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Identifier, Setup, Value
from cabinet.shared.domain.findings import Frame, Leg, Track
from cabinet.shared.errors import NotFoundError
from cabinet.shared.storage.evidence import read_evidence
from cabinet.shared.storage.files import edge_file
from cabinet.shared.storage.tables import VisitRow
from cabinet.shared.storage.visits import find_visit, setup_of
from cabinet.shared.vision.clips import annotated, write_video
from cabinet.shared.vision.images import PNG_START, shrink
from cabinet.shared.vision.video import Picture
from cabinet.shared.web.auth import OPERATOR_ONLY, STAFF, Staff

CLIP_SIDE = 960
VISITS_SEARCHED = 20  # for a frame to draw regions on


class Seen(Value):
    footage: str  # "whole", "trimmed" or "erased"
    erased_by: str | None
    erased_at: datetime | None
    setup: Setup
    frames: dict[str, list[tuple[int, int]]]  # the seq and t_ms of those kept, by camera
    legs: list[Leg]
    tracks: list[Track]


@contextmanager
def _if_kept(what: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, LookupError) as error:
        raise NotFoundError(f"{what} is not, or no longer, stored") from error


def _picture(data: bytes) -> Response:
    return Response(data, media_type="image/png" if data.startswith(PNG_START) else "image/jpeg")


def routes(context: Context, retention: Retention) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["evidence"], dependencies=[STAFF])
    files = context.files

    @router.get("/orders/{visit_id}/evidence")
    def get_evidence(visit_id: Identifier) -> Seen:
        with context.database.read() as session:
            visit = find_visit(session, visit_id)
            setup = setup_of(session, visit)
        evidence = read_evidence(files, visit_id)
        frames = {name: [(f.seq, f.t_ms) for f in evidence.kept(name)] for name in setup.cameras}
        return Seen(
            footage=visit.footage,
            erased_by=visit.erased_by,
            erased_at=datetime.fromtimestamp(visit.erased_at, UTC) if visit.erased_at else None,
            setup=setup,
            frames=frames,
            legs=evidence.legs,
            tracks=evidence.tracks,
        )

    @router.delete("/orders/{visit_id}/evidence", status_code=204, dependencies=[OPERATOR_ONLY])
    def erase_evidence(visit_id: Identifier, caller: Staff) -> None:
        """Erases the visit's footage for good. The order stays."""
        retention.erase(visit_id, caller.name)

    @router.get("/orders/{visit_id}/frames/{camera}/{seq}", response_class=Response)
    def get_frame(visit_id: Identifier, camera: Identifier, seq: int) -> Response:
        kept = {frame.seq: frame for frame in read_evidence(files, visit_id).kept(camera)}
        with _if_kept("that frame"):
            return _picture(files.read_frame(kept[seq]))

    @router.get("/orders/{visit_id}/edges/{camera}", response_class=Response)
    def get_edge(visit_id: Identifier, camera: Identifier) -> Response:
        """The shelf's edge through the whole visit, with a row for each frame."""
        with _if_kept("that camera's edge"):
            return _picture(files.read(edge_file(visit_id, camera)))

    @router.get("/orders/{visit_id}/crops/{track}", response_class=Response)
    def get_crop(visit_id: Identifier, track: NonNegativeInt) -> Response:
        """The product of the track at that place in the evidence's list."""
        with _if_kept("that track"):
            return _picture(track_crop(files, read_evidence(files, visit_id).tracks[track]))

    @router.get("/orders/{visit_id}/maps/{track}/{number}", response_class=Response)
    def get_map(visit_id: Identifier, track: NonNegativeInt, number: NonNegativeInt) -> Response:
        """A picture of where that track's product is damaged."""
        with _if_kept("that picture"):
            return _picture(
                files.read(read_evidence(files, visit_id).tracks[track].maps[number].blob)
            )

    @router.get("/orders/{visit_id}/clips/{camera}", response_class=Response)
    def get_clip(visit_id: Identifier, camera: Identifier) -> Response:
        """An MP4 with the tracks drawn on it, encoded for this call and not stored."""
        seen, frames = get_evidence(visit_id), read_evidence(files, visit_id).kept(camera)
        if not frames:
            raise NotFoundError(f'no frames of camera "{camera}" are stored')
        tracks, clip = [track for track in seen.tracks if track.camera == camera], io.BytesIO()
        pictures = (Picture(one.seq, one.t_ms, files.read_frame(one)) for one in frames)
        drawn = (
            (p.t_ms - frames[0].t_ms, annotated(p, seen.setup.cameras[camera], tracks))
            for p in pictures
        )
        with _if_kept("a frame"):
            write_video(clip, ((t_ms, shrink(image, CLIP_SIDE)) for t_ms, image in drawn))
        return Response(clip.getvalue(), media_type="video/mp4")

    @router.get("/cabinets/{cabinet_id}/frames/{camera}", response_class=Response)
    def get_recent_frame(cabinet_id: Identifier, camera: Identifier) -> Response:
        """A frame from the middle of a recent visit, to draw regions on."""
        recent = (
            select(VisitRow.id).filter_by(cabinet_id=cabinet_id).order_by(VisitRow.opened_at.desc())
        )
        with context.database.read() as session:
            visit_ids = session.scalars(recent.limit(VISITS_SEARCHED)).all()
        kept = (read_evidence(files, visit_id).kept(camera) for visit_id in visit_ids)
        frames: list[Frame] = next(filter(None, kept), [])
        with _if_kept("a recent frame of that camera"):
            return _picture(files.read_frame(frames[len(frames) // 2]))

    return router
