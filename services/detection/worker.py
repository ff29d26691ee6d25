"""Detection on the streams: scans frames as they come, and reads each reach once it is over."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from prometheus_client import Counter
from pydantic import TypeAdapter

from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.inference.glimpses import follow, while_out
from cabinet.services.detection.inference.outlines import main_product
from cabinet.services.detection.inference.photos import read_photos
from cabinet.services.detection.models import Models, ModelStore
from cabinet.services.detection.reaches.alignment import skews_ms
from cabinet.services.detection.reaches.camera import ScannedVideo, read_legs, read_streak
from cabinet.services.detection.reaches.cues import LegCues
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import BACKGROUND_MS, LegPlan
from cabinet.services.detection.reaches.health import missing_frames, missing_video, video_faults
from cabinet.services.detection.reaches.reader import ReachCard
from cabinet.services.detection.reaches.scans import DECODED_SIDE, Scan, scan_frame
from cabinet.services.detection.reaches.streaks import Streak
from cabinet.services.detection.state import DetectionState
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Camera, Kind, Reason, ReasonCode
from cabinet.shared.domain.coverage import missing_stretches
from cabinet.shared.domain.findings import Findings, Frame, Leg, Track
from cabinet.shared.errors import InputError
from cabinet.shared.messaging.messages import Footage, FootageEnded, FramesStored, Request
from cabinet.shared.messaging.rpc import GLIMPSES
from cabinet.shared.messaging.visit_state import VisitState
from cabinet.shared.storage.candidates import CANDIDATE
from cabinet.shared.storage.files import UnreadableError, edge_file
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.runtime import Model

SEARCH_EVERY, SEARCHED_FRAMES = 16, 600  # while the door is open: how often, and how far back
QUIET_ROWS = 8  # with no arm in them, each side of where the next search starts
LEG_CUES = TypeAdapter(LegCues)
Legs = list[tuple[Leg, list[Track]]]
FRAMES_LOOKED_AT = Counter("cabinet_frames_looked_at", "Frames that detection decoded")


def is_video(camera: Camera, kind: Kind) -> bool:
    return camera.mode == "video" and kind != "tray"


class DetectionWorker:
    def __init__(self, context: Context, detector: Detector, reaches: Model) -> None:
        self._bus, self._files, self._fingerprints = context.bus, context.files, context.models
        self._detector, self._finder = detector, ArmFinder(reaches)
        self._models = ModelStore(context, Models(detector, reaches.read_card(ReachCard).reader))

    def handle(self, message: Footage) -> None:
        if isinstance(message, FootageEnded):
            self._bus.pass_on(self._conclude(message))
        elif is_video(message.camera, message.kind):
            self._work_ahead(message)

    def give_up(self, message: Footage, cause: str) -> None:
        # Frames that failed on arrival are tried again when the footage ends, and reported then.
        if isinstance(message, FootageEnded):
            nothing = Findings(
                visit_id=message.visit_id, skus=message.skus, complete=False, answers={}
            )
            self._bus.pass_on(nothing.failed("detection", cause))

    def answer(self, request: Request) -> None:
        side = self._detector.longest_side("frames")
        if request.what == "follow":
            glimpses = follow(self._detector, request.frames, partial(self._load, side=side))
            self._bus.reply(request, GLIMPSES.dump_json(glimpses).decode())
        else:  # with no picture, whoever asked has stopped waiting and removed it
            for photo in self._pictures(request.frames, side).values():
                self._bus.reply(request, main_product(self._detector, photo).model_dump_json())

    def _load(self, frame: Frame, side: int) -> Image | None:
        FRAMES_LOOKED_AT.inc()
        with suppress(InputError, FileNotFoundError, UnreadableError):
            return self._files.read_picture(frame, side)
        return None

    def _pictures(self, frames: Iterable[Frame], side: int) -> dict[Frame, Image]:
        """Decodes the frames, skipping any that cannot be read."""
        return {one: image for one in frames if (image := self._load(one, side)) is not None}

    def _scans(
        self, state: DetectionState, name: str, camera: Camera, frames: Mapping[int, Frame]
    ) -> dict[int, Scan]:
        """Gives each frame's scan, making those that no worker has."""
        known, fresh = state.scans(name, frames), {}
        for seq in sorted(frames.keys() - known.keys()):
            image = self._load(frames[seq], DECODED_SIDE)
            fresh[seq] = (
                Scan(state="unreadable") if image is None else scan_frame(image, camera.shelf)
            )
        # A frame that the store has lost may be sent again.
        state.keep_scans(name, {frames[n]: x for n, x in fresh.items() if x.state != "unreadable"})
        return known | fresh

    def _work_ahead(self, message: FramesStored) -> None:
        """Only fills the caches, so that the order and timing of uploads cannot change a bill."""
        visit, state = (
            VisitState(self._bus, message.visit_id),
            DetectionState(self._bus, message.visit_id),
        )
        name, first, last = message.name, min(message.seqs), max(message.seqs)
        arrived = sorted({*message.seqs, *range(max(first, last - SEARCH_EVERY), last)})
        self._scans(state, name, message.camera, visit.frames(name, arrived))
        if first // SEARCH_EVERY == last // SEARCH_EVERY:
            return
        # Where frames come faster than they are read, the latest message searches for all.
        if visit.is_closed() or visit.frames(name, [last + SEARCH_EVERY]):
            return
        recent = range(max(last - SEARCHED_FRAMES, 0), last + 1)
        frames = visit.frames(name, recent)
        if len(frames) == len(recent):
            scans = self._scans(state, name, message.camera, frames)
            video = ScannedVideo.of(name, message.camera, frames, scans)
            if legs := self._read_ended_reaches(message, state, video):
                findings = self._begin_findings(message).model_copy(update={"provisional": True})
                self._add_legs(findings, state, video, legs, message.kind)
                self._bus.pass_on(findings)

    def _read_ended_reaches(
        self, message: FramesStored, state: DetectionState, video: ScannedVideo
    ) -> Legs:
        """Reads those that no worker has. A return is judged by its take, so that comes with it."""
        if not video.frames:
            return []
        start = bisect_left(video.frames, state.searched(video.name), key=lambda one: one.seq)
        ended_ms = video.frames[-1].t_ms - BACKGROUND_MS
        ended = bisect_left(video.frames, ended_ms, key=lambda one: one.t_ms)
        streaks, quiet = video.streaks(self._finder, start), max(ended - QUIET_ROWS, 0)
        for streak in reversed(streaks):
            if quiet <= streak.last + QUIET_ROWS:
                quiet = max(min(quiet, streak.first - QUIET_ROWS), 0)
        state.keep_searched(video.name, video.frames[max(quiet, min(start, ended))].seq)
        models, legs = self._models.get(message.candidate), Legs()
        measured = partial(self._measured, models, state, video)

        def is_over(streak: Streak) -> bool:
            return streak.last < ended and not any(map(video.is_cut_off, video.plans(streak)))

        for number, streak in enumerate(streaks):
            if is_over(streak) and state.memo.claim([x.key for x in video.plans(streak)]):
                legs += read_streak(video, streaks, number, models.reader, measured)
        carried_in = (x.crossings for leg, tracks in legs if leg.type == "return" for x in tracks)
        if message.kind == "sale" and any(carried_in):
            streaks = list(filter(is_over, video.streaks(self._finder)))
            return read_legs(video, streaks, models.reader, measured)
        return legs

    def _measured(
        self, models: Models, state: DetectionState, video: ScannedVideo, plan: LegPlan
    ) -> LegCues:
        work = partial(video.measure, plan, models.crops, self._load)
        # A frame that was lost may be sent again.
        return state.memo.get((video.name, plan.key), LEG_CUES, work, lambda cues: not cues.lost)

    def _begin_findings(self, message: Footage) -> Findings:
        candidate = {CANDIDATE: message.candidate} if message.candidate else {}
        return Findings(
            visit_id=message.visit_id,
            skus=message.skus,
            complete=False,
            answers={"detection": "ok"},
            models=self._fingerprints | candidate,
        )

    def _add_legs(
        self, findings: Findings, state: DetectionState, video: ScannedVideo, legs: Legs, kind: Kind
    ) -> None:
        """Also follows the hands through the time for which a sale's returns were out."""
        findings.add_legs(legs)
        watched, count = while_out([track for _, tracks in legs for track in tracks], video.frames)
        if watched and kind == "sale":
            load = partial(self._load, side=self._detector.longest_side("frames"))
            work = partial(follow, self._detector, watched, load, count)
            findings.glimpses[video.name] = state.memo.get((watched, count), GLIMPSES, work)

    def _conclude(self, ended: FootageEnded) -> Findings:
        visit, state = (
            VisitState(self._bus, ended.visit_id),
            DetectionState(self._bus, ended.visit_id),
        )
        if sealed := state.sealed():
            return sealed
        findings, models = self._begin_findings(ended), self._models.get(ended.candidate)
        complete = ended.counts is not None
        if ended.counts is None:
            message = "the firmware never closed the visit, so its footage may not be whole"
            findings.reasons.append(Reason(code=ReasonCode.NOT_CLOSED, message=message))
        sent = {name: visit.frames(name) for name in ended.cameras}
        if ended.stayed_locked and not any(sent.values()):
            return findings.model_copy(update={"complete": True})
        videos = {
            name: ScannedVideo.of(name, one, sent[name], self._scans(state, name, one, sent[name]))
            for name, one in ended.cameras.items()
            if sent[name] and is_video(one, ended.kind)
        }
        streaks = {name: video.streaks(self._finder) for name, video in videos.items()}
        skews = skews_ms(videos, streaks)
        ends = (x.t_ms - skews[name] for name in videos for x in sent[name].values())
        end_ms = max([ended.locked_ms or 0, *ends])
        for name, camera in ended.cameras.items():
            frames, segments = sent[name], visit.spans(name)
            count = (
                None
                if ended.counts is None
                else ended.counts.get(name, len(frames) if segments else 0)
            )
            if stretches := segments and missing_stretches(segments, ended.locked_ms):
                findings.reasons.append(missing_video(name, stretches))
                complete = False
            findings.reasons.extend(missing_frames(name, count, frames))
            complete = complete and bool(frames) and frames.keys() == set(range(count or 0))
            if video := videos.get(name):
                lost = self._read_video(
                    models, findings, state, video, streaks[name], skews[name], ended.kind
                )
                faults = video_faults(video, list(frames.values()), end_ms, lost, skews[name])
                findings.reasons.extend(faults)
            elif frames:
                self._read_photos(findings, name, camera, ended.kind, list(frames.values()))
        findings = findings.model_copy(update={"complete": complete})
        return state.seal(findings, list(ended.cameras)) if complete else findings

    def _read_video(
        self,
        models: Models,
        findings: Findings,
        state: DetectionState,
        video: ScannedVideo,
        streaks: Sequence[Streak],
        skew: int,
        kind: Kind,
    ) -> set[int]:
        """Adds a camera's legs to the findings. Returns the frames that they needed in vain."""
        lost = set[int]()

        def measured(plan: LegPlan) -> LegCues:
            cues = self._measured(models, state, video, plan)
            lost.update(cues.lost)
            return cues

        if video.frames:
            self._files.write(edge_file(findings.visit_id, video.name), video.edge_picture())
        legs = read_legs(video, streaks, models.reader, measured)
        legs = [(leg.model_copy(update={"skew_ms": skew}), tracks) for leg, tracks in legs]
        self._add_legs(findings, state, video, legs, kind)
        return lost

    def _read_photos(
        self, findings: Findings, name: str, camera: Camera, kind: Kind, frames: Sequence[Frame]
    ) -> None:
        needed = frames[-1:] if kind == "tray" else [frames[0], *frames[1:][-1:]]
        shown = self._pictures(needed, self._detector.longest_side("photos"))
        legs, reasons = read_photos(self._detector, needed, shown, name, camera, kind == "tray")
        findings.add_legs(legs)
        findings.reasons.extend(reasons)
