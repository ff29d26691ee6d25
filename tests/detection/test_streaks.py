"""From a shelf region to its edge, and from a marked edge scan to reaches, with no model."""

import numpy as np
import pytest

from cabinet.services.detection.reaches.edge import shelf_edge
from cabinet.services.detection.reaches.streaks import (
    bridged,
    find_streaks,
    surely_seen,
    without_still,
)

UPPER_HALF = [(0, -1), (1, -1), (1, 0.5), (0, 0.5)]
WHOLE_FRAME = [(0, 0), (1, 0), (1, 1), (0, 1)]
ASPECT, ROWS, FRAME_MS = 4 / 3, 100, 100


@pytest.mark.parametrize(
    ("shelf", "outwards"),
    [
        (UPPER_HALF, (0, 1)),
        (UPPER_HALF[::-1], (0, 1)),
        ([(0, 0.8), (1, 0.8), (1, 1), (0, 1)], (0, -1)),
        ([(-1, 1), (2, 1), (2, 2), (-1, 2)], (0, -1)),
        ([(0.7, -1), (2, -1), (2, 2), (0.7, 2)], (-1, 0)),
    ],
    ids=["above", "drawn the other way round", "up to the border", "out of view", "at one side"],
)
def test_the_edge_faces_away_from_the_shelf(shelf, outwards):
    edge = shelf_edge(shelf, ASPECT)
    real = ~edge.on_border
    np.testing.assert_allclose(edge.normals[real].mean(axis=0), outwards, atol=0.05)


def test_the_scan_of_a_frame_is_the_same_at_any_size():
    ramp = np.linspace(0, 255, 1280, dtype=np.uint8)[None, :, None].repeat(960, 0).repeat(3, 2)
    edge = shelf_edge(UPPER_HALF, ASPECT)
    assert np.abs(edge.scan(ramp).astype(int) - edge.scan(ramp[::4, ::4].copy())).max() <= 2


def streaks(*arms, shelf=UPPER_HALF):
    """Each arm is its first and last row, and the point that it covers in each of those."""
    edge = shelf_edge(shelf, ASPECT)
    chances = np.zeros((ROWS, len(edge.points)), np.float32)
    for first, last, start, end in arms:
        for row, point in enumerate(np.linspace(start, end, last - first + 1), first):
            chances[row, np.linalg.norm(edge.points - point, axis=1) < 0.035] = 0.9
    return find_streaks(chances, edge, FRAME_MS)


def legs(found):
    return [sorted((tip.row, tip.type) for tip in streak.tips) for streak in found]


LEFT, MIDDLE, RIGHT, TOP = (0.3, 0.5), (0.66, 0.5), (1, 0.5), (0.66, 0.025)
CASES = {
    "nothing": ([], []),
    "one reach": ([(10, 30, LEFT, LEFT)], [[(10, "return"), (30, "take")]]),
    "a grab in one frame": ([(10, 10, LEFT, LEFT)], [[(10, "return"), (10, "take")]]),
    "swinging wider than the arm": ([(10, 18, LEFT, RIGHT)], [[(10, "return"), (18, "take")]]),
    "lost for a frame": (
        [(10, 19, LEFT, LEFT), (21, 30, LEFT, LEFT)],
        [[(10, "return"), (30, "take")]],
    ),
    "one after another": (
        [(10, 30, LEFT, LEFT), (50, 60, LEFT, LEFT)],
        [[(10, "return"), (30, "take")], [(50, "return"), (60, "take")]],
    ),
    "both hands": (
        [(10, 30, LEFT, LEFT), (12, 32, RIGHT, RIGHT)],
        [[(10, "return"), (30, "take")], [(12, "return"), (32, "take")]],
    ),
    "arms that cross": (
        [(10, 50, LEFT, RIGHT), (14, 60, RIGHT, LEFT)],
        [[(10, "return"), (14, "return"), (50, "take"), (60, "take")]],
    ),
    "a thumb that enters beside the fingers": (
        [(10, 30, MIDDLE, MIDDLE), (11, 13, (0.8, 0.5), (0.7, 0.5))],
        [[(10, "return"), (30, "take")]],
    ),
    "going deeper, past the frame's border": (
        [(10, 30, MIDDLE, MIDDLE), (15, 25, TOP, TOP)],
        [[(10, "return"), (30, "take")]],
    ),
    "in from the frame's border alone": ([(15, 25, TOP, TOP)], [[(15, "return"), (25, "take")]]),
}


@pytest.mark.parametrize(("arms", "expected"), CASES.values(), ids=CASES)
def test_each_way_in_and_out_is_one_leg(arms, expected):
    assert legs(streaks(*arms)) == expected


@pytest.mark.parametrize("corner", [(0.025, 0.025), (1.3, 0.025), (1.3, 0.975), (0.025, 0.975)])
def test_an_arm_is_not_split_where_the_outline_closes(corner):
    assert len(streaks((10, 30, corner, corner), shelf=WHOLE_FRAME)) == 1


def test_a_leg_is_read_on_the_side_where_the_hand_is_in_view():
    [across], [at_border] = streaks((10, 30, MIDDLE, MIDDLE)), streaks((10, 30, TOP, TOP))
    assert {tip.heading for tip in across.tips + at_border.tips} == {(0, 1)}


def test_an_arm_that_one_network_loses_for_a_while_is_one_reach():
    edge = shelf_edge(UPPER_HALF, ASPECT)
    place = np.linalg.norm(edge.points - MIDDLE, axis=1) < 0.035
    first, second = np.zeros((2, ROWS, len(place)))
    first[10:20, place] = first[30:40, place] = first[60:70, place] = 0.9
    second[5:45, place] = second[55:90, place] = 0.9

    found = find_streaks(bridged(first, second), edge, FRAME_MS)

    assert [(one.first, one.last) for one in found] == [(10, 39), (60, 69)]


def test_one_network_alone_is_believed_where_it_is_sure_of_an_arm_for_some_time():
    edge = shelf_edge(UPPER_HALF, ASPECT)
    place = np.linalg.norm(edge.points - MIDDLE, axis=1) < 0.035
    chances = np.zeros((ROWS, len(place)))
    chances[10:20, place] = chances[30:33, place] = 0.95
    chances[45:60, place] = 0.7
    covered = chances > 0
    chances[70:, place] = 0.95  # an emptied place

    found = find_streaks(surely_seen(chances, covered, FRAME_MS), edge, FRAME_MS)

    assert [(one.first, one.last) for one in found] == [(10, 19)]


def test_a_pack_left_on_the_edge_does_not_join_two_reaches():
    edge = shelf_edge(UPPER_HALF, ASPECT)
    place = np.linalg.norm(edge.points - MIDDLE, axis=1) < 0.035
    chances, scan = np.zeros((ROWS, len(place))), np.full((ROWS, len(place), 3, 3), 90, np.uint8)
    chances[10:90, place], scan[10:90, place, :2] = 0.9, 200
    for first in (10, 70):
        scan[first : first + 20 : 2, place] = 170

    found = find_streaks(without_still(chances[None], scan, scan[0], FRAME_MS)[0], edge, FRAME_MS)

    assert [(one.first, round(one.last, -1)) for one in found] == [(10, 30), (70, 90)]
    scan[10:90, place, 2] = 200  # an arm at rest goes on outwards
    assert (
        len(find_streaks(without_still(chances[None], scan, scan[0], FRAME_MS)[0], edge, FRAME_MS))
        == 1
    )
