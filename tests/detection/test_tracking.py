"""From boxes to crossings, with no pixels."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cabinet.services.detection.health import missing_frames, video_faults
from cabinet.services.detection.looks import Look, Thing, look_at
from cabinet.services.detection.sampling import needs_only_a_glance, wanted, whole_runs
from cabinet.services.detection.tracking import track_video
from cabinet.shared.domain.contract import Camera
from cabinet.shared.domain.findings import Frame

IN_VIEW = Camera(shelf=[(0, 0.5), (1, 0.5), (1, 1), (0, 1)])
OUT_OF_VIEW = Camera(shelf=[(-1, 1), (2, 1), (2, 2), (-1, 2)])


def thing(label, x, y, score):
    return Thing(
        label=label, score=score, box=tuple(np.clip((x - 0.08, y - 0.1, x + 0.08, y + 0.1), 0, 1))
    )


def mover(start, ys, x=0.5, hand=True, score=0.95, unseen=()):
    """A product at each of those heights, one a frame."""
    return {
        seq: [thing("product", x, y, score), *([thing("hand", x, y - 0.08, 0.9)] if hand else [])]
        for seq, y in enumerate(ys, start)
        if seq not in unseen
    }


def film(*movers, length=100):
    return [
        Look(
            seq=seq, t_ms=seq * 40, things=[one for moving in movers for one in moving.get(seq, [])]
        )
        for seq in range(length)
    ]


def outcome(looks, camera, picture=lambda look: None):
    passages, reasons = track_video(looks, camera, "top", picture)
    crossings = sorted((c for passage in passages for c in passage.crossings), key=lambda c: c.t_ms)
    suspicions = [passage.suspicion for passage in passages if passage.suspicion]
    return (
        [crossing.type for crossing in crossings] + suspicions + [reason.code for reason in reasons]
    )


OUT, IN = np.linspace(0.95, 0.1, 12), np.linspace(0.1, 0.95, 12)
STANDING = mover(0, [0.8] * 20, hand=False)

CASES = {
    "a take": ([mover(10, OUT)], IN_VIEW, ["take"]),
    "a return": ([mover(10, IN)], IN_VIEW, ["return"]),
    "a take from a shelf out of view": ([mover(10, OUT)], OUT_OF_VIEW, ["take"]),
    "a return to a shelf out of view": ([mover(10, IN)], OUT_OF_VIEW, ["return"]),
    "a six-frame grab": ([mover(10, np.linspace(0.95, 0.1, 6))], OUT_OF_VIEW, ["take"]),
    "out and back": ([mover(10, [*OUT, *IN])], IN_VIEW, ["take", "return"]),
    "both hands": ([mover(10, OUT, 0.2), mover(11, OUT, 0.8)], IN_VIEW, ["take", "take"]),
    "two in one hand": ([mover(10, OUT, 0.43), mover(10, OUT, 0.57)], IN_VIEW, ["take", "take"]),
    "out, and back only faintly": (
        [mover(10, [*OUT, *[0.1] * 30]), mover(52, IN, score=0.45)],
        IN_VIEW,
        ["take", "unseen_item"],
    ),
    "out, and faintly back to a shelf out of view": (
        [mover(10, [*OUT, *[0.1] * 30]), mover(52, np.linspace(0.1, 1.05, 12), score=0.45)],
        Camera(shelf=[(-1, 0.8), (2, 0.8), (2, 2), (-1, 2)]),
        ["take", "unseen_item"],
    ),
    "one after another": ([mover(10, OUT), mover(45, OUT)], OUT_OF_VIEW, ["take", "take"]),
    "hidden at the edge": ([mover(10, OUT, unseen=range(14, 19))], IN_VIEW, ["take"]),
    "lost while heading out": ([STANDING, mover(20, np.linspace(0.8, 0.55, 5))], IN_VIEW, ["take"]),
    "one product boxed twice": ([mover(10, OUT), mover(10, OUT, 0.51)], IN_VIEW, ["take"]),
    "trembling on the edge": (
        [mover(0, 0.5 + 0.01 * (-1) ** np.arange(100), hand=False)],
        IN_VIEW,
        [],
    ),
    "stock hidden by an arm": (
        [mover(0, [0.8] * 100, hand=False, unseen=range(20, 70))],
        IN_VIEW,
        [],
    ),
    "a reflection in the door": ([mover(10, OUT, hand=False, score=0.6)], IN_VIEW, []),
    "a likely product with no hand": ([mover(10, OUT, hand=False, score=0.75)], IN_VIEW, ["faint"]),
    "a plain product with no hand": ([mover(10, OUT, hand=False)], IN_VIEW, ["unclear_movement"]),
    "glimpsed once in a hand": ([mover(10, [0.5])], OUT_OF_VIEW, ["held"]),
    "a faint one beside a clear one": (
        [mover(10, OUT, 0.43), mover(10, OUT, 0.57, score=0.55)],
        IN_VIEW,
        ["take", "take", "unclear_movement"],
    ),
    "a faint one twice beside a clear one": (
        [mover(10, OUT, 0.43), mover(15, OUT[5:7], 0.57, score=0.55)],
        IN_VIEW,
        ["take", "take", "unclear_movement"],
    ),
    "one product on two tracks that meet in a frame": (
        [mover(10, OUT[:7], 0.43), mover(16, OUT[4:], 0.57)],
        IN_VIEW,
        ["take", "unclear_movement"],
    ),
    "something faint in a hand": (
        [mover(10, OUT, score=0.55)],
        IN_VIEW,
        ["take", "unclear_movement"],
    ),
    "the shopper's own bottle": ([mover(10, np.linspace(0.1, 0.2, 30))], OUT_OF_VIEW, ["held"]),
    "a cuff on the first reach": ([mover(10, IN[:4], score=0.75)], OUT_OF_VIEW, []),
    "gone from under a hand": ([STANDING, mover(20, [0.8] * 9)], IN_VIEW, ["unexplained_change"]),
    "moved along the shelf": (
        [STANDING, mover(20, [0.8] * 9), mover(60, [0.8] * 40, 0.1)],
        IN_VIEW,
        [],
    ),
}


@pytest.mark.parametrize(("movers", "camera", "expected"), CASES.values(), ids=CASES)
def test_movements_are_read_rightly(movers, camera, expected):
    assert outcome(film(*movers), camera) == expected


@pytest.mark.parametrize("ys", [[*IN, *OUT], [*OUT, *IN]])
def test_a_hand_that_turns_back_may_hold_another_product(ys):
    passages, _ = track_video(film(mover(10, ys)), IN_VIEW, "top", lambda look: None)
    assert sorted([c.type for c in passage.crossings] for passage in passages) == [
        ["return"],
        ["take"],
    ]


def sample(looks, runs):
    seen = {}
    for run in runs:
        while seqs := wanted(run, seen):
            seen |= {seq: looks[seq] for seq in seqs}
    return seen


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 60), st.integers(0, 20), st.randoms())
def test_a_product_in_view_for_six_frames_is_followed_in_any_order(start, after, random):
    too_faint = start, start + 5
    moving = mover(start, np.linspace(0.9, 0.1, 6), hand=False, unseen=too_faint)
    looks = film(moving, length=start + 6 + after)
    everything = range(len(looks))
    early = [run for run in whole_runs(everything) if run[-1] < len(looks)]
    random.shuffle(early)

    seen = sample(looks, [everything])

    assert seen.keys() >= set(range(start + 1, start + 5))
    assert sample(looks, [*early, everything]).keys() == seen.keys()


def test_a_still_shelf_costs_one_frame_in_four():
    looks = film(mover(0, [0.8] * 97, hand=False), length=97)
    assert sorted(sample(looks, [range(97)])) == list(range(0, 97, 4))


def frame_at(seq, step_ms=40):
    return Frame(seq=seq, t_ms=seq * step_ms, blob="", offset=0, length=0, digest=str(seq))


def room(light=1.0, shopper=0):
    picture = np.tile(np.linspace(60, 160, 320, dtype=np.float32)[:, None], (180, 1, 3))
    picture[20:90, 100 + shopper : 200 + shopper] = 30
    return (picture * light).astype(np.uint8)


def painted(picture, *things):
    for one in things:
        x1, y1, x2, y2 = (np.array(one.box) * (320, 180, 320, 180)).astype(int)
        picture[y1:y2, x1:x2] = 230
    return picture


@pytest.mark.parametrize(
    ("pictures", "step_ms", "state"),
    [
        ([room(1), room(1.2), room(1.4)], 40, "glanced"),
        ([room(shopper=0), room(shopper=10), room(shopper=20)], 40, "glanced"),
        ([room(), painted(room(), thing("hand", 0.8, 0.7, 1)), room()], 40, "clear"),
        ([room(), room(0.02), room()], 40, "blind"),
        ([room(), room(), room()], 100, "clear"),
    ],
    ids=["exposure drifts", "shopper sways", "hand darts by", "lens covered", "slow camera"],
)
def test_the_middle_of_a_run_is_spared_the_detector_unless_it_differs(pictures, step_ms, state):
    def nothing(images):
        return [[] for _ in images]

    first, middle, last = (frame_at(seq, step_ms) for seq in (0, 4, 8))
    ends = {x.seq: x for x in look_at(nothing, {first: pictures[0], last: pictures[2]}, ())}
    [look] = look_at(nothing, {middle: pictures[1]}, (), partial(needs_only_a_glance, looks=ends))
    assert look.state == state


def outcome_on_film(detected, shown):
    """The detector saw `detected`, in pictures that hold `shown`."""
    looks = film(*detected)
    for look in looks:
        look.things[:] = [x.model_copy(update={"mask": b"\xff" * 8}) for x in look.things]

    def picture(look):
        return painted(room(), *(one for moving in shown for one in moving.get(look.seq, [])))

    return outcome([x.model_copy(update={"aspect": 16 / 9}) for x in looks], OUT_OF_VIEW, picture)


def only(label, moving):
    return {seq: [x for x in things if x.label == label] for seq, things in moving.items()}


def test_a_piece_of_the_room_beside_a_passing_hand_is_no_product():
    seen = {
        seq: [thing("hand", 0.5, y, 0.9), thing("product", 0.66, y, 0.85)]
        for seq, y in enumerate(OUT, 30)
    }
    assert outcome_on_film([seen], [seen]) == ["take"]
    assert outcome_on_film([seen], [only("hand", seen)]) == []


def test_a_product_that_the_detector_misses_in_a_hand_is_a_review():
    hand = {seq: [thing("hand", 0.5, y, 0.9)] for seq, y in enumerate(OUT, 30)}
    left, right = (
        {seq: [thing("product", x, y + 0.03, 0.95) for x in xs] for seq, y in enumerate(OUT, 30)}
        for xs in ([0.34], [0.66, 0.74])
    )
    assert outcome_on_film([hand], [hand, left]) == ["unseen_item"]
    assert outcome_on_film([hand, left], [hand, left]) == ["take"]
    assert outcome_on_film([hand, left], [hand, left, right]) == ["take", "unseen_item"]


@pytest.mark.parametrize(
    ("tenths", "blinded"),
    [
        ("#" * 10 + ".." + "#" * 8 + "." * 40 + "#" * 5 + "." + "#" * 10, False),
        ("." * 20 + "##" + "." * 20, False),
        ("." * 20 + "#" * 6 + "." * 20, True),
        ("." * 20 + "#" * 50, True),
        ("#" * 30, True),
        ("#" * 15 + ".." + "#" * 15, True),
    ],
)
def test_only_the_doors_own_darkness_is_allowed(tenths, blinded):
    states = {"#": "blind", ".": "clear"}
    looks = [Look(seq=n, t_ms=n * 100, state=states[mark]) for n, mark in enumerate(tenths)]
    frames = [frame_at(n, 100) for n in range(len(looks))]
    assert [one.code for one in video_faults("top", frames, looks)] == ["camera_blinded"] * blinded


def test_frames_beyond_the_declared_count_are_never_taken_for_whole_footage():
    [reason] = missing_frames("top", 0, {0: None}, [])
    assert reason.code == "frames_missing"
