"""Recognition on the streams: names each track of a visit."""

from collections.abc import Collection

from services.recognition.embedder import Embedder
from services.recognition.enrolment import Enrolment
from services.recognition.gallery import Gallery
from shared.context import Context
from shared.crops import crop
from shared.images import decode
from shared.messages import Findings, Track
from shared.streams import RECOGNISED


class RecognitionWorker:
    def __init__(self, context: Context, embedder: Embedder, enrolment: Enrolment) -> None:
        self._bus, self._files = context.bus, context.files
        self._embedder, self._enrolment = embedder, enrolment

    def handle(self, findings: Findings) -> None:
        gallery, stocked = self._enrolment.gallery(), set(findings.skus)
        tracks = [self._named(track, gallery, stocked) for track in findings.tracks]
        answers = {**findings.answers, "recognition": "ok" if tracks else "abstain"}
        self._bus.publish(
            RECOGNISED, findings.model_copy(update={"tracks": tracks, "answers": answers})
        )

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.publish(RECOGNISED, findings.failed("recognition", cause))

    def _named(self, track: Track, gallery: Gallery, stocked: Collection[str]) -> Track:
        crops = [
            crop(decode(self._files.read_frame(view.frame)), view.outline.corners)
            for view in track.views
        ]
        points = self._embedder.embed(crops)
        views = [track.views[index] for index in gallery.ranked(points)]
        return track.model_copy(
            update={"identity": gallery.identify(points, stocked), "views": views}
        )
