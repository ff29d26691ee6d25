"""A coarse mask, snapped to the picture's edges."""

import numpy as np

from cabinet.services.inspection.refinement import refined
from cabinet.shared.domain.findings import Outline
from cabinet.shared.vision.crops import MASK_SIZE, encode_mask

COARSE = Outline(
    corners=[(0.35, 0.25), (0.65, 0.25), (0.65, 0.75), (0.35, 0.75)],
    elongation=1.67,
    product_mask=encode_mask(np.ones(MASK_SIZE[::-1], np.uint8)),
)


def picture(left, right):
    image = np.random.default_rng(0).integers(170, 190, (200, 200, 3), np.uint8)
    image[50:150, left:right] //= np.uint8([4, 4, 1])
    return image


def test_a_mask_that_falls_short_grows_to_the_edges():
    corners = np.array(refined(picture(64, 136), COARSE).corners) * 200
    np.testing.assert_allclose([*corners.min(0), *corners.max(0)], [64, 50, 136, 150], atol=2)


def test_a_cut_that_strays_far_from_the_mask_is_dropped():
    assert refined(picture(55, 145), COARSE) == COARSE
