"""Detection on the streams: looks at frames as they come, and links them when the footage ends."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

import numpy as np
from prometheus_client import Counter

from cabinet.services.detection import sampling, scenery
from cabinet.services.detection.crossings import Passage
from cabinet.services.detection.health import missing_frames, video_faults
from cabinet.services.detection.inference.detector import Detector, Use
from cabinet.services.detection.inference.glimpses import follow, glimpses_of
from cabinet.services.detection.inference.outlines import main_product
from cabinet.services.detection.looks import FAINT_SCORE, Detect, Look, look_at
from cabinet.services.detection.stills import between_photos, on_tray
from cabinet.services.detection.tracking import track_video
from cabinet.services.detection.views import as_track
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Camera, Kind, Reason, ReasonCode
from cabinet.shared.domain.findings import Findings, Frame, Glimpse, Track
from cabinet.shared.errors import InputError
from cabinet.shared.messaging.messages import Footage, FootageEnded, FramesStored, Question
from cabinet.shared.messaging.rpc import GLIMPSES
from cabinet.shared.messaging.streams import TRACKED
from cabinet.shared.messaging.visit_state import VisitState
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.batching import Batcher
from cabinet.shared.vision.images import decode

GPU_BATCH = 32
WAIT_SECONDS, MOST_WAITS = 0.015, 20  # for a look that another worker has claimed; it may be dead
FRAMES_LOOKED_AT = Counter("cabinet_frames_looked_at", "Frames that detection decoded")


def is_video(camera: Camera, kind: Kind) -> bool:
    return camera.mode == "video" and kind != "tray"


class DetectionWorker:
    def __init__(self, context: Context, detector: Detector) -> None:
        self._bus, self._files, self._detector = context.bus, context.files, detector
        self._detect: dict[Use, Detect] = {
            use: partial(detector.detect_all, least_score=FAINT_SCORE, use=use)
            for use in get_args(Use)
        }
        self._sides = {use: detector.longest_side(use) for use in self._detect}
        # A CPU gains nothing from a batch, and its workers run side by side.
        self._at_once = GPU_BATCH if detector.model.device == "cuda" else 1
        if self._at_once > 1:
            self._detect["frames"] = Batcher(self._detect["frames"], GPU_BATCH)
        for detect in self._detect.values():  # the first run lays out memory and picks kernels
            detect([np.zeros((9, 16, 3), np.uint8)])

    def handle(self, message: Footage) -> None:
        if isinstance(message, FramesStored):
            self._look_ahead(message)
        else:
            self._bus.publish(TRACKED, self._conclude(message))

    def give_up(self, message: Footage, cause: str) -> None:
        # Frames that failed on arrival are tried again when the footage ends, and reported then.
        if isinstance(message, FootageEnded):
            nothing = Findings(
                visit_id=message.visit_id, skus=message.skus, complete=False, answers={}
            )
            self._bus.publish(TRACKED, nothing.failed("detection", cause))

    def answer(self, question: Question) -> None:
        shown = self._pictures(question.frames, self._sides["frames"])
        if question.what == "follow":
            self._bus.reply(question, GLIMPSES.dump_json(follow(self._detector, shown)).decode())
        else:  # with no picture, whoever asked has stopped waiting and removed it
            for photo in shown.values():
                self._bus.reply(question, main_product(self._detector, photo).model_dump_json())

    def _look_ahead(self, message: FramesStored) -> None:
        """Looks at each run of frames that this upload has made whole."""
        if not is_video(message.camera, message.kind):
            return
        progress = VisitState(self._bus, message.visit_id)
        runs = sampling.whole_runs(message.seqs)
        frames = progress.frames(message.name, sorted({seq for run in runs for seq in run}))
        whole = [run for run in runs if all(seq in frames for seq in run)]
        if whole:
            self._sample(progress, message.name, message.camera, whole, frames, finish=False)

    def _sample(
        self,
        progress: VisitState,
        name: str,
        camera: Camera,
        runs: Sequence[Sequence[int]],
        frames: Mapping[int, Frame],
        finish: bool,
    ) -> dict[int, Look]:
        """Looks at what the runs want and no other worker has claimed.

        To `finish`, it then waits a moment for those workers, and does what they have left undone.
        """
        looks, waits = dict[int, Look](), 0
        while True:
            entries = progress.looks(name, [seq for seq in frames if seq not in looks])
            looks |= {seq: Look.model_validate_json(one) for seq, one in entries.items() if one}
            wanted = sorted({seq for run in runs for seq in sampling.wanted(run, looks)})
            free = [seq for seq in wanted if seq not in entries]
            if not (wanted if finish else free):
                return looks
            if mine := wanted if waits == MOST_WAITS else progress.claim_looks(name, free):
                fresh = self._look([frames[seq] for seq in mine], camera, "frames", looks)
                progress.record_looks(name, {look.seq: look.model_dump_json() for look in fresh})
            elif not free:
                waits += 1
                time.sleep(WAIT_SECONDS)

    def _pictures(self, frames: Iterable[Frame], side: int) -> dict[Frame, Image]:
        """Those that can be read."""
        shown = {}
        for frame in frames:
            with suppress(InputError, FileNotFoundError):
                shown[frame] = decode(self._files.read_frame(frame), longest_side=side)
        return shown

    def _look(
        self, frames: Sequence[Frame], camera: Camera, use: Use, known: Mapping[int, Look]
    ) -> list[Look]:
        glance = partial(sampling.needs_only_a_glance, looks=known)
        FRAMES_LOOKED_AT.inc(len(frames))
        looks = {one.seq: Look(seq=one.seq, t_ms=one.t_ms, state="unreadable") for one in frames}
        for start in range(0, len(frames), self._at_once):
            shown = self._pictures(frames[start : start + self._at_once], self._sides[use])
            looks |= {x.seq: x for x in look_at(self._detect[use], shown, camera.ignore, glance)}
        return list(looks.values())

    def _conclude(self, ended: FootageEnded) -> Findings:
        progress = VisitState(self._bus, ended.visit_id)
        if sealed := progress.sealed():
            return sealed
        tracks, reasons, complete = list[Track](), list[Reason](), ended.counts is not None
        glimpses: dict[str, list[Glimpse]] = {}
        if ended.counts is None:
            message = "the firmware never closed the visit, so its footage may not be whole"
            reasons.append(Reason(code=ReasonCode.NOT_CLOSED, message=message))
        for name, camera in ended.cameras.items():
            frames = progress.frames(name)
            count = None if ended.counts is None else ended.counts.get(name, 0)
            looks = self._all_looks(progress, name, camera, ended.kind, frames)
            reasons += missing_frames(name, count, frames, looks)
            complete = complete and bool(frames) and frames.keys() == set(range(count or 0))
            if frames:
                passages, doubts = self._read(name, camera, ended.kind, frames, looks)
                tracks += [as_track(passage, name, frames) for passage in passages]
                reasons += doubts
                returned = any(c.type == "return" for one in passages for c in one.crossings)
                if returned and ended.kind == "sale" and is_video(camera, ended.kind):
                    glimpses[name] = glimpses_of(looks, frames)
        findings = Findings(
            visit_id=ended.visit_id,
            skus=ended.skus,
            complete=complete,
            answers={"detection": "ok"},
            reasons=reasons,
            tracks=tracks,
            glimpses=glimpses,
        )
        return progress.seal(findings) if complete else findings

    def _all_looks(
        self,
        progress: VisitState,
        name: str,
        camera: Camera,
        kind: Kind,
        frames: Mapping[int, Frame],
    ) -> list[Look]:
        seqs = list(frames)
        if not is_video(camera, kind):
            return self._look(
                [frames[n] for n in sorted({*seqs[:1], *seqs[-1:]})], camera, "photos", {}
            )
        looks = self._sample(progress, name, camera, [seqs], frames, finish=True)
        return [looks[seq] for seq in seqs if seq in looks and looks[seq].state != "glanced"]

    def _read(
        self, name: str, camera: Camera, kind: Kind, frames: Mapping[int, Frame], looks: list[Look]
    ) -> tuple[list[Passage], list[Reason]]:
        if is_video(camera, kind):

            def picture(look: Look) -> Image | None:
                return self._pictures([frames[look.seq]], scenery.LONGEST_SIDE).get(
                    frames[look.seq]
                )

            passages, reasons = track_video(looks, camera, name, picture)
            return passages, video_faults(name, list(frames.values()), looks) + reasons
        needed = looks[-1:] if kind == "tray" else looks
        if any(look.state != "clear" for look in needed):
            message = f'camera "{name}" sent a photo that is dark, covered or unreadable'
            return [], [Reason(code=ReasonCode.CAMERA_BLINDED, message=message)]
        if kind == "tray":
            return on_tray(looks[-1], camera, name)
        if len(looks) < 2:
            message = f'camera "{name}" sent one photo; it must send one before and one after'
            return [], [Reason(code=ReasonCode.FRAMES_MISSING, message=message)]
        before, after = looks
        ends = frames[before.seq], frames[after.seq]
        first, last = self._pictures(ends, self._sides["frames"]).values()
        return between_photos((before, after), (first, last), camera, name)
