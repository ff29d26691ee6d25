import numpy as np

from services.recognition.gallery import Calibration, Gallery, fit_modes, unit

COLA, CHIPS, ELSE, OTHER = np.eye(4)
GALLERY = Gallery({"cola": COLA[None], "chips": CHIPS[None]}, Calibration(38, 0.635, 16))


def like_cola(cosine):
    return (cosine * COLA + np.sqrt(1 - cosine**2) * ELSE)[None]


def test_a_stranger_is_unknown():
    assert GALLERY.identify(like_cola(0.4)).sku is None


def test_a_loose_match_is_not_enough_where_the_range_has_a_product_with_no_photos():
    assert GALLERY.identify(like_cola(0.8), {"cola"}).confidence > 0.9
    assert GALLERY.identify(like_cola(0.8), {"cola", "new"}).confidence < 0.9
    assert GALLERY.identify(like_cola(0.95), {"cola", "new"}).confidence > 0.9


def test_the_range_breaks_a_tie_but_does_not_hide_a_better_match():
    assert GALLERY.identify(unit(COLA + CHIPS)[None], {"chips"}).sku == "chips"
    assert GALLERY.identify(COLA[None], {"chips"}).sku == "cola"


def test_a_stray_view_is_outvoted_but_a_view_of_another_product_is_a_doubt():
    assert GALLERY.identify(np.array([COLA, COLA, COLA, OTHER])).confidence > 0.9
    assert GALLERY.identify(np.array([COLA, COLA, COLA, CHIPS])).confidence <= 0.5


def test_each_side_of_a_pack_gets_a_mode():
    noise = np.random.default_rng(0).normal(0, 0.05, (10, 4))
    modes = fit_modes(unit(np.array([COLA, CHIPS] * 5) + noise))
    assert sorted(modes.argmax(axis=1)) == [0, 1]
