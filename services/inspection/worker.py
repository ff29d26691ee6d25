"""Inspection on the streams: adds what outlines say to a visit's findings."""

from collections.abc import Sequence

from sqlalchemy import select

from cabinet.services.inspection import inspector
from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.refinement import refined
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Findings, Inspection, Map, Outline, Track, View
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.storage.tables import PhotoRow
from cabinet.shared.vision.images import encode_png

FRAME_SIDE = 640  # pixels
MOST_PHOTOS = 60  # of a SKU: the latest


class InspectionWorker:
    def __init__(self, context: Context, shapes: ShapeSet) -> None:
        self._bus, self._database, self._files = context.bus, context.database, context.files
        self._shapes = shapes

    def handle(self, findings: Findings) -> None:
        tracks = [self._inspect(track, findings, n) for n, track in enumerate(findings.tracks)]
        answer = "ok" if any(track.inspection for track in tracks) else "abstain"
        added = {"tracks": tracks, "answers": {**findings.answers, "inspection": answer}}
        self._bus.pass_on(findings.model_copy(update=added))

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.pass_on(findings.failed("inspection", cause))

    def _enrolled(self, sku: str) -> list[Outline]:
        query = (
            select(PhotoRow.outline)
            .filter_by(sku=sku, candidate=None)
            .order_by(PhotoRow.added_at.desc())
        )
        with self._database.read() as session:
            return list(map(Outline.model_validate, session.scalars(query.limit(MOST_PHOTOS))))

    def _refined(self, views: Sequence[View]) -> list[Outline]:
        return [refined(self._files.read_picture(x.frame, FRAME_SIDE), x.outline) for x in views]

    def _inspect(self, track: Track, findings: Findings, number: int) -> Track:
        if not track.needs_inspecting or not track.identity:
            return track
        enrolled = {sku: self._enrolled(sku) for sku in track.identity.rivals}
        change, maps = None, list(track.maps)
        if track.crossings[-1].type == "return" and (sku := track.identity.sku):
            way_out = _way_out(sku, findings.tracks)
            # A grip alone changes an outline, so a gripped return needs its way out to go by.
            views = inspector.usable_views(track, gripped=bool(way_out))
            if len(views) >= inspector.LEAST_VIEWS:
                returned, before = self._refined(views), self._refined(way_out)
                change = inspector.measure_change(returned, self._enrolled(sku), before)
        changed = change is not None and change.score > inspector.CRUSHED_DEVIATION
        if change and changed:
            blob = f"{visit_folder(findings.visit_id)}/maps/outline-{number}.png"
            self._files.write(blob, encode_png(change.typical.picture(inspector.CRUSHED_DEVIATION)))
            maps.append(Map(title="Damage to the outline", blob=blob))
        inspection = Inspection(
            form=inspector.classify_form(self._shapes, inspector.extract_clear_silhouettes(track)),
            fits=inspector.score_proportions(track, enrolled),
            deviation=round(change.score, 3) if change else None,
            changed=changed,
        )
        identity = track.identity.weighed(inspection.fits)
        return track.model_copy(
            update={"identity": identity, "inspection": inspection, "maps": maps}
        )


def _way_out(sku: str, tracks: Sequence[Track]) -> list[View]:
    return [
        view
        for track in tracks
        if track.identity and track.identity.sku == sku
        if [one.type for one in track.crossings] == ["take"]
        for view in inspector.usable_views(track)
    ]
