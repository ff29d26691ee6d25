"""Recognition on the streams: names each track of a visit."""

from functools import cache, partial

from pydantic import TypeAdapter

from cabinet.services.recognition.enrolment import Enrolment
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Findings, Frame, Identity, Track
from cabinet.shared.messaging.memo import Memo
from cabinet.shared.storage.candidates import CANDIDATE
from cabinet.shared.vision.arrays import Image

FRAME_SIDE = 960  # pixels; a product then has about as many as its crop
NAMED = TypeAdapter(tuple[Identity, list[int]])


class RecognitionWorker:
    def __init__(self, context: Context, enrolment: Enrolment) -> None:
        self._bus, self._files, self._enrolment = context.bus, context.files, enrolment
        self._models = context.models

    def handle(self, findings: Findings) -> None:
        stocked, enrolment = set(findings.skus), self._enrolment.of(findings.models.get(CANDIDATE))
        memo = Memo(self._bus, findings.visit_id)
        known = findings.skus, enrolment.version(), self._models["recognition"]

        @cache
        def picture(frame: Frame) -> Image:
            return self._files.read_picture(frame, FRAME_SIDE)

        def identify(track: Track) -> tuple[Identity, list[int]]:
            shown = [(picture(view.frame), view.outline) for view in track.views]
            identity, ranked = enrolment.identify(shown, stocked)
            return identity, ranked.tolist()

        def named(track: Track) -> Track:
            identity, ranked = memo.get((track.views, known), NAMED, partial(identify, track))
            views = [track.views[index] for index in ranked]
            return track.model_copy(update={"identity": identity, "views": views})

        tracks = [named(track) for track in findings.tracks]
        answers = {**findings.answers, "recognition": "ok"}
        self._bus.pass_on(findings.model_copy(update={"tracks": tracks, "answers": answers}))

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.pass_on(findings.failed("recognition", cause))
