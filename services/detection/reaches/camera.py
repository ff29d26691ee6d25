"""From one video camera's scans to its legs and tracks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np

from cabinet.services.detection.inference.geometry import iou
from cabinet.services.detection.reaches.cues import Cues, LegCues, measure_leg
from cabinet.services.detection.reaches.edge import LINES, Edge, shelf_edge
from cabinet.services.detection.reaches.finder import ArmFinder, usual_row
from cabinet.services.detection.reaches.following import (
    CropDetector,
    LegPlan,
    Load,
    follow_leg,
    plan_leg,
)
from cabinet.services.detection.reaches.reader import LegReader
from cabinet.services.detection.reaches.scans import Scan
from cabinet.services.detection.reaches.streaks import (
    Streak,
    bridged,
    covered_outside,
    find_streaks,
    surely_seen,
    without_doors,
    without_still,
)
from cabinet.shared.domain.contract import Camera
from cabinet.shared.domain.findings import Frame, Leg, Track
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.images import encode_jpeg

LEAST_CHANCE = 0.02  # a track under this is not worth recognising, and joins the unseen
SAME_PRODUCT_IOU = 0.45
UNREAD_CHANCE = 0.5  # that a hand carried something, where its leg could not be read
KEPT_MS = 500  # in less, a hand cannot put away what it has just brought out


@dataclass(frozen=True)
class ScannedVideo:
    name: str
    camera: Camera
    frames: Sequence[Frame]  # in order, and all of one shape
    scans: Sequence[Scan]

    @classmethod
    def of(
        cls, name: str, camera: Camera, frames: Mapping[int, Frame], scans: Mapping[int, Scan]
    ) -> ScannedVideo:
        """Keeps the frames that could be read, and that are shaped as most of them are."""
        readable = {seq: scans[seq] for seq in frames if scans[seq].state != "unreadable"}
        aspects = [scan.aspect for scan in readable.values()]
        usual = max(set(aspects), key=aspects.count, default=1)
        kept = sorted(seq for seq, scan in readable.items() if scan.aspect == usual)
        return cls(name, camera, [frames[n] for n in kept], [scans[n] for n in kept])

    @property
    def edge(self) -> Edge:
        return shelf_edge(self.camera.shelf, self.scans[0].aspect)

    @cached_property
    def rows(self) -> Image:
        pixels = np.frombuffer(b"".join(scan.row for scan in self.scans), np.uint8)
        return pixels.reshape(len(self.scans), -1, len(LINES), 3)

    @cached_property
    def lit(self) -> Floats:
        return np.array([scan.state == "clear" for scan in self.scans], bool)

    @cached_property
    def usual(self) -> Floats:
        return usual_row(self.rows, self.lit)

    @cached_property
    def frame_ms(self) -> float:
        steps = np.diff([frame.t_ms for frame in self.frames])
        return float(np.clip(np.median(steps), 15, 200)) if len(steps) else 40

    def streaks(self, finder: ArmFinder, start: int = 0) -> list[Streak]:
        """Finds the streaks from the row `start` on."""
        rows, lit = self.rows[start:], self.lit[start:]
        if not lit.any():
            return []
        chances = finder.chances(rows, self.usual) * lit[:, None]
        first, second = without_still(chances, rows, self.usual, self.frame_ms)
        arms = bridged(without_doors(first, chances[1]), second)
        found = find_streaks(np.pad(arms, ((start, 0), (0, 0))), self.edge, self.frame_ms)
        if found or start:
            return found
        # With no reach the visit would settle at nothing, so the second network is heard alone.
        arms = surely_seen(second, covered_outside(rows, self.usual), self.frame_ms)
        return find_streaks(arms, self.edge, self.frame_ms)

    def plans(self, streak: Streak) -> list[LegPlan]:
        return [plan_leg(tip, streak, self.frames, self.frame_ms, self.edge) for tip in streak.tips]

    def measure(self, plan: LegPlan, detector: CropDetector, load: Load) -> LegCues:
        lost = list[int]()

        def checked(frame: Frame, side: int) -> Image | None:
            if (image := load(frame, side)) is None:
                lost.append(frame.seq)
            return image

        points = follow_leg(plan, checked, detector, self.camera.ignore)
        return measure_leg(points, plan, self.name).model_copy(update={"lost": lost})

    def edge_picture(self) -> bytes:
        """Draws the edge scan as a JPEG, with a row for each frame. Every reach is a streak."""
        return encode_jpeg(np.ascontiguousarray(self.rows[:, :, 1]), 80)

    def streak_cues(
        self, streak: Streak, streaks: Sequence[Streak], legs: Sequence[LegCues]
    ) -> list[Cues]:
        """Measures the streak, for each of its tips. `legs` are what was seen at those."""
        # A small streak beside a larger one is its shadow or reflection, unless it has a hand.
        shares = (streak.area / other.area for other in streaks if streak.goes_with(other))
        handless = 1 - max(leg.hand_chance for leg in legs)
        ghostly = (1 - min(shares, default=1)) * handless
        cues = []
        for tip in streak.tips:
            # A tip in mid-streak is more often something that grazes the edge than a second arm.
            late = streak.last - tip.row if tip.type == "take" else tip.row - streak.first
            cues.append(
                {
                    "faint": min(10 * (1 - streak.strength), 2) * handless,
                    "accompanying": max(ghostly, float(np.tanh(late * self.frame_ms / 500)) ** 3),
                    "flare": float(np.tanh(np.log(tip.flare))),
                    "lasting": float(np.tanh((streak.last - streak.first) * self.frame_ms / 700)),
                }
            )
        return cues

    def is_cut_off(self, plan: LegPlan) -> bool:
        """Says whether the footage ends or goes dark at the tip, where the hand may still be."""
        beyond = plan.tip.row + (1 if plan.tip.type == "take" else -1)
        return not (0 <= beyond < len(self.lit) and self.lit[beyond])


def _first_looks(
    plans: Sequence[LegPlan],
    about: Callable[[Sequence[LegCues]], list[Cues]],
    reader: LegReader,
    measured: Callable[[LegPlan], LegCues],
) -> list[LegCues]:
    """Stops early at a hand that plainly goes in empty. One that comes out is always followed."""
    brief = [measured(x.brief if x.tip.type == "return" else x) for x in plans]
    return [
        cues if plan.tip.type == "take" or reader.read(cues, of_streak).is_empty else measured(plan)
        for plan, cues, of_streak in zip(plans, brief, about(brief), strict=True)
    ]


def read_streak(
    video: ScannedVideo,
    streaks: Sequence[Streak],
    number: int,
    reader: LegReader,
    measured: Callable[[LegPlan], LegCues],
) -> list[tuple[Leg, list[Track]]]:
    """Reads the legs of one of the streaks, looking twice at any that is in doubt."""
    streak, plans = streaks[number], video.plans(streaks[number])
    about = partial(video.streak_cues, streak, streaks)
    seen, legs = _first_looks(plans, about, reader, measured), []
    for plan, cues, of_streak in zip(plans, seen, about(seen), strict=True):
        reading = reader.read(cues, of_streak)
        if reading.is_doubtful:
            again = measured(replace(plan, turned=True))
            reading = reading.pooled_with(reader.read(again, of_streak))
        carried, unseen = reading.chances[:-1], reading.chances[-1]
        unseen = 1 - (1 - unseen) * np.prod(1 - carried[carried < LEAST_CHANCE])
        leg = Leg(
            camera=video.name,
            type=plan.tip.type,
            t_ms=video.frames[plan.tip.row].t_ms,
            reach=number,
            box=plan.box,
            hand_seen=cues.hand_chance > 0.5,
            unseen=max(unseen, UNREAD_CHANCE * streak.strength * video.is_cut_off(plan)),
        )
        tracks = [
            track.crossing(leg, chance)
            for track, chance in zip(reading.tracks, carried.tolist(), strict=True)
            if chance >= LEAST_CHANCE
        ]
        legs.append((leg, tracks))
    return legs


def read_legs(
    video: ScannedVideo,
    streaks: Sequence[Streak],
    reader: LegReader,
    measured: Callable[[LegPlan], LegCues],
) -> list[tuple[Leg, list[Track]]]:
    """Reads every leg. A streak with nothing in it may still be a reach, so none is dropped."""
    legs = [
        leg
        for number in range(len(streaks))
        for leg in read_streak(video, streaks, number, reader, measured)
    ]
    for tracks, twin in list(_seen_twice(legs)):
        tracks[:] = [track for track in tracks if track is not twin]
    return [(_doubted(leg, tracks, legs), tracks) for leg, tracks in legs]


def _doubted(leg: Leg, tracks: Sequence[Track], legs: Sequence[tuple[Leg, list[Track]]]) -> Leg:
    """Allows for what the other legs say that this one must have carried."""
    own = [x for x, _ in legs if x.reach == leg.reach]
    if leg.type == "take":  # two hands that went in apart may come out as one
        hands = sum(x.type == "return" and x.hand_seen for x in own)
        expected = float(hands) if hands > sum(x.type == "take" for x in own) else 0
    else:
        just_out = (
            sum(track.chance for track in its)
            for x, its in legs
            if x.type == "take" and x.reach != leg.reach and 0 <= leg.t_ms - x.t_ms <= KEPT_MS
        )
        stays = max(x.t_ms for x in own) - leg.t_ms > KEPT_MS  # or it only brushed the edge
        expected = max(just_out, default=0) * leg.hand_seen * stays
    lacking = min(expected - sum(track.chance for track in tracks), 1)
    return leg.model_copy(update={"unseen": max(leg.unseen, UNREAD_CHANCE * lacking)})


def _seen_twice(legs: Sequence[tuple[Leg, list[Track]]]) -> Iterator[tuple[list[Track], Track]]:
    """Yields the less likely of two tracks of one product.

    Two hands side by side are each in the other's crops, and a streak that breaks has two tips.
    """
    for (one, ours), (other, theirs) in combinations(legs, 2):
        for mine, twin in product(ours, theirs) if one.type == other.type else ():
            if _shared(mine, twin) > SAME_PRODUCT_IOU:
                yield (ours, mine) if mine.chance < twin.chance else (theirs, twin)


def _shared(one: Track, other: Track) -> float:
    """Gives two tracks' mean overlap, over the time that both last."""
    times, boxes = [x.t_ms for x in one.sightings], np.array([x.box for x in one.sightings])
    overlaps = [
        iou(np.array([np.interp(point.t_ms, times, side) for side in boxes.T]), point.box)
        for point in other.sightings
        if times[0] <= point.t_ms <= times[-1]
    ]
    return float(np.mean(overlaps)) if overlaps else 0
