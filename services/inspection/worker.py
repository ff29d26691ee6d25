"""Inspection on the streams: adds what outlines say to a visit's findings."""

from collections.abc import Sequence

from sqlalchemy import select

from cabinet.services.inspection import inspector
from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.silhouettes import Silhouette
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Findings, Inspection, Map, Outline, Track
from cabinet.shared.messaging.streams import INSPECTED
from cabinet.shared.storage.files import visit_folder
from cabinet.shared.storage.tables import PhotoRow
from cabinet.shared.vision.images import encode_png

MOST_PHOTOS = 60  # of a SKU: the latest


class InspectionWorker:
    def __init__(self, context: Context, shapes: ShapeSet) -> None:
        self._bus, self._database, self._files = context.bus, context.database, context.files
        self._shapes = shapes

    def handle(self, findings: Findings) -> None:
        tracks = [self._inspect(track, findings, n) for n, track in enumerate(findings.tracks)]
        answer = "ok" if any(track.inspection for track in tracks) else "abstain"
        added = {"tracks": tracks, "answers": {**findings.answers, "inspection": answer}}
        self._bus.publish(INSPECTED, findings.model_copy(update=added))

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.publish(INSPECTED, findings.failed("inspection", cause))

    def _enrolled(self, sku: str) -> list[Outline]:
        query = select(PhotoRow.outline).filter_by(sku=sku).order_by(PhotoRow.added_at.desc())
        with self._database.read() as session:
            return list(map(Outline.model_validate, session.scalars(query.limit(MOST_PHOTOS))))

    def _inspect(self, track: Track, findings: Findings, number: int) -> Track:
        silhouettes = inspector.extract_clear_silhouettes(track)
        if not silhouettes or not track.crossings or not track.identity:
            return track
        enrolled = {sku: self._enrolled(sku) for sku in inspector.find_rivals(track.identity)}
        change, maps = None, list(track.maps)
        if track.crossings[-1].type == "return" and track.identity.sku:
            change = inspector.measure_change(
                silhouettes, self._intact(track.identity.sku, findings.tracks)
            )
        changed = change is not None and change.score > inspector.CRUSHED_DEVIATION
        if change and changed:
            blob = f"{visit_folder(findings.visit_id)}/maps/outline-{number}.png"
            self._files.write(blob, encode_png(change.picture(inspector.CRUSHED_DEVIATION)))
            maps.append(Map(title="Damage to the outline", blob=blob))
        inspection = Inspection(
            form=inspector.classify_form(self._shapes, silhouettes),
            fits=inspector.score_proportions(track, enrolled),
            deviation=round(change.score, 3) if change else None,
            changed=changed,
        )
        identity = track.identity.weighed(inspection.fits)
        return track.model_copy(
            update={"identity": identity, "inspection": inspection, "maps": maps}
        )

    def _intact(self, sku: str, tracks: Sequence[Track]) -> list[Silhouette]:
        """Collects the SKU's silhouettes from its photos and from its way out of the cabinet."""
        photos = (inspector.extract_silhouette(outline) for outline in self._enrolled(sku))
        taken = (
            track
            for track in tracks
            if track.identity
            and track.identity.sku == sku
            and [one.type for one in track.crossings] == ["take"]
        )
        return [
            *filter(None, photos),
            *(one for track in taken for one in inspector.extract_clear_silhouettes(track)),
        ]
