"""Recognition on the streams: names each track of a visit."""

from functools import cache

from cabinet.services.recognition.enrolment import Enrolment
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Findings, Frame, Track
from cabinet.shared.messaging.streams import RECOGNISED
from cabinet.shared.vision.arrays import Image

FRAME_SIDE = 960  # pixels; a product then has about as many as its crop


class RecognitionWorker:
    def __init__(self, context: Context, enrolment: Enrolment) -> None:
        self._bus, self._files, self._enrolment = context.bus, context.files, enrolment

    def handle(self, findings: Findings) -> None:
        stocked = set(findings.skus)

        @cache
        def picture(frame: Frame) -> Image:
            return self._files.read_picture(frame, FRAME_SIDE)

        def named(track: Track) -> Track:
            shown = [(picture(view.frame), view.outline) for view in track.views]
            identity, ranked = self._enrolment.identify(shown, stocked)
            views = [track.views[index] for index in ranked]
            return track.model_copy(update={"identity": identity, "views": views})

        tracks = [named(track) for track in findings.tracks]
        answers = {**findings.answers, "recognition": "ok" if tracks else "abstain"}
        self._bus.publish(
            RECOGNISED, findings.model_copy(update={"tracks": tracks, "answers": answers})
        )

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.publish(RECOGNISED, findings.failed("recognition", cause))
