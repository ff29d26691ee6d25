"""Two looks at one leg, with no model."""

import numpy as np
import pytest

from cabinet.services.detection.reaches.reader import Reading


def look(*tracks, unseen=0.002):
    return Reading([f"track {n}" for n in range(len(tracks))], np.array([*tracks, unseen]))


def test_only_a_leg_that_may_be_miscounted_is_looked_at_again():
    assert not look().is_doubtful
    assert not look(0.99, 0.99).is_doubtful
    assert look(0.99, 0.1).is_doubtful
    assert look(unseen=0.3).is_doubtful


def test_only_a_plainly_empty_hand_ends_a_look_early():
    assert look().is_empty
    assert not any(one.is_empty for one in (look(0.99), look(0.03, 0.03), look(unseen=0.1)))


def test_a_thing_that_one_look_alone_finds_keeps_half_of_its_chance():
    pooled = look(0.99, 0.15).pooled_with(look(0.99))
    assert pooled.chances == pytest.approx([0.99, 0.076, 0.001])


def test_a_track_in_one_look_and_an_unseen_thing_in_the_other_are_one_load():
    pooled = look(unseen=0.7).pooled_with(look(0.9))
    assert pooled.tracks == ["track 0"]
    assert pooled.chances[0] > 0.7
    assert pooled.chances[1] < 0.01


def test_an_empty_second_look_leaves_a_load_in_doubt():
    assert look(0.6).pooled_with(look()).chances[0] >= 0.3
