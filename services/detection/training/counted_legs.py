"""Finds a labelled visit's legs as the service does, and gives each its labelled count."""

from collections.abc import Sequence
from typing import NamedTuple

from cabinet.services.detection.reaches.camera import ScannedVideo
from cabinet.services.detection.reaches.finder import ArmFinder
from cabinet.services.detection.reaches.following import LegPlan, Load
from cabinet.services.detection.reaches.scans import DECODED_SIDE, scan_frame
from cabinet.services.detection.reaches.streaks import Streak
from cabinet.shared.domain.findings import Frame
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.training.visits import LabelledVisit
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.video import Picture

SLACK_MS = 450  # between a labelled leg and the tip that is found for it


class CountedStreak(NamedTuple):
    streak: Streak
    plans: list[LegPlan]
    counts: list[int | None]  # of things carried; None where the labels do not say


def count_legs(
    visit: LabelledVisit, pictures: Sequence[Picture], finder: ArmFinder
) -> tuple[ScannedVideo, Load, list[CountedStreak]]:
    camera, reaches = visit.truth.cameras[visit.camera], visit.reaches or []
    frames = {one.seq: one for one in pack_frames("", pictures)[0]}
    data = {one.seq: one.data for one in pictures}

    def load(frame: Frame, side: int) -> Image:
        return decode(data[frame.seq], longest_side=side)

    scans = {n: scan_frame(load(one, DECODED_SIDE), camera.shelf) for n, one in frames.items()}
    video, counted = ScannedVideo.of("", camera, frames, scans), []
    streaks, slack = video.streaks(finder), SLACK_MS / video.frame_ms
    unclaimed = [
        *(("return", one.enters, one.brought) for one in reaches),
        *(("take", one.leaves, one.took) for one in reaches),
    ]
    # Each labelled leg goes to one tip, and the largest streaks choose first.
    for streak in sorted(streaks, key=lambda one: -one.area):
        # The labels say nothing of a tip where a true streak has merely broken.
        false = not any(x.enters <= streak.last and streak.first <= x.leaves for x in reaches)
        unlabelled = 0 if false or any(map(streak.goes_with, streaks)) else None
        plans, counts = video.plans(streak), list[int | None]()
        for tip, plan in zip(streak.tips, plans, strict=True):
            near = [x for x in unclaimed if x[0] == tip.type and abs(x[1] - tip.row) <= slack]
            counts.append(None if video.is_cut_off(plan) else near[0][2] if near else unlabelled)
            if near:
                unclaimed.remove(near[0])
        counted.append(CountedStreak(streak, plans, counts))
    return video, load, counted
