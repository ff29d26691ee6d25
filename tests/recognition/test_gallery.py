import numpy as np

from cabinet.services.recognition.gallery import (
    LARGE_GALLERY,
    USUAL_PROBE_COSINE,
    Calibration,
    Embeddings,
    Gallery,
)
from cabinet.services.recognition.modes import fit_enrolled, fit_modes, unit
from cabinet.services.recognition.probes import PROBES
from cabinet.services.recognition.sift import PrintMatch, extract_sift, match_print
from cabinet.shared.vision.crops import WHOLE_PICTURE
from cabinet.shared.vision.images import decode
from cabinet.simulation.goods import product_photos

COLA, CHIPS, ELSE, OTHER = np.eye(4, dtype=np.float32)
CALIBRATION = Calibration(38, 0.635, 16)


def gallery_of(photos):
    """Each photo is seen in one way."""
    modes = {sku: fit_modes(np.atleast_2d(some)[:, None]) for sku, some in photos.items()}
    return Gallery(modes, CALIBRATION)


GALLERY = gallery_of({"cola": COLA, "chips": CHIPS})


def named(views, stocked=(), gallery=GALLERY, **options):
    views = np.atleast_2d(views)
    return gallery.identify(Embeddings(views, np.full(len(views), 0.8)), stocked, **options)[0]


def like_cola(cosine):
    return cosine * COLA + np.sqrt(1 - cosine**2) * ELSE


def probed(photo, cosine=USUAL_PROBE_COSINE):
    probe = cosine * photo + np.sqrt(1 - cosine**2) * OTHER
    return fit_enrolled(np.array([[photo, *[probe] * len(PROBES)]]))


def test_a_product_whose_poor_views_stay_close_needs_a_closer_match():
    steady, fickle = (Gallery({"cola": probed(COLA, x)}, CALIBRATION) for x in (0.9, 0.7))
    assert named(like_cola(0.7), gallery=steady).sku is None
    assert named(like_cola(0.7), gallery=fickle).confidence > 0.9


def test_a_stranger_is_unknown():
    assert named(like_cola(0.4)).sku is None


def test_a_loose_match_is_not_enough_where_the_range_has_a_product_with_no_photos():
    assert named(like_cola(0.8), {"cola"}).confidence > 0.9
    assert named(like_cola(0.8), {"cola", "new"}).confidence < 0.9
    assert named(like_cola(0.95), {"cola", "new"}).confidence > 0.9


def test_a_product_with_a_sibling_needs_a_closer_match_than_one_with_no_rival():
    def with_rival(rival):
        return Gallery({"cola": probed(COLA), "rival": probed(rival, 1)}, CALIBRATION)

    alone, flavoured = with_rival(CHIPS), with_rival(unit(COLA + 0.6 * CHIPS))
    assert named(like_cola(0.75), gallery=alone).confidence > 0.9
    assert named(like_cola(0.75), gallery=flavoured).confidence < 0.7
    assert named(like_cola(0.5), gallery=alone).sku is None


def test_the_range_breaks_a_tie_but_does_not_hide_a_better_match():
    assert named(unit(COLA + CHIPS), {"chips"}).sku == "chips"
    assert named(COLA, {"chips"}).sku == "cola"


def test_a_stray_view_is_outvoted_but_a_view_of_another_product_is_a_doubt():
    assert named([COLA, COLA, COLA, OTHER]).confidence > 0.9
    assert named([COLA, COLA, COLA, CHIPS]).confidence <= 0.5


def test_views_that_err_in_different_ways_are_surer_together():
    views = [0.7 * COLA + 0.714 * error for error in (ELSE, OTHER)]
    assert named(views[0]).confidence < 0.9 < named(views).confidence


def test_what_varies_between_a_products_photos_counts_for_less_than_its_flavour():
    def seen(flavour, light):
        return unit(COLA + 0.2 * flavour * CHIPS + light * ELSE)

    in_shade = [seen(1, light) for light in (-0.6, -0.3, 0)]
    in_sun = [seen(-1, light) for light in (0, 0.3, 0.6)]
    view = seen(1, 0.5)
    assert view @ unit(sum(in_sun)) > view @ unit(sum(in_shade))
    assert named(view, gallery=gallery_of({"lime": in_shade, "plain": in_sun})).sku == "lime"


def test_only_a_close_call_is_reranked():
    def for_chips(skus):
        return PrintMatch(np.array([99.0 * (sku == "chips") for sku in skus]), np.zeros(len(skus)))

    assert named(unit(1.02 * COLA + CHIPS), rerank=for_chips).sku == "chips"
    assert named(COLA, rerank=for_chips).sku == "cola"


def test_sift_reranking_favours_the_product_whose_print_it_sees(shop):
    packs = list(shop.packs.values())[2:4]
    descriptors = [
        [extract_sift(decode(x), WHOLE_PICTURE) for x in product_photos(p)] for p in packs
    ]
    enrolled = [np.concatenate(found[1:]) for found in descriptors]
    matches = [match_print(found[0], enrolled) for found in descriptors]
    assert [int(one.against_rivals.argmax()) for one in matches] == [0, 1]


def test_print_that_two_flavours_share_speaks_for_a_third():
    brand, lime, plain, mango = unit(np.random.default_rng(0).normal(size=(4, 60, 128)))
    enrolled = [np.r_[brand, brand, lime], np.r_[brand, brand, plain]]
    true, stranger = (match_print(np.r_[brand, x], enrolled) for x in (lime, mango))
    assert true.against_strangers[0] > 0 > stranger.against_strangers.max()


def test_each_side_of_a_pack_gets_a_mode_as_tight_as_its_views():
    noise = np.random.default_rng(0).normal(0, 1, (40, 4)) * np.tile([[0.02], [0.12]], (20, 1))
    modes = fit_modes(unit(np.array([COLA, CHIPS] * 20) + noise)[:, None], most=2)
    tightness = dict(zip(modes.directions.argmax(axis=1), modes.tightness, strict=True))
    assert tightness[0] > tightness[1]


def test_a_large_gallery_finds_what_a_full_search_would():
    rng = np.random.default_rng(0)
    points = unit(rng.normal(size=(2 * LARGE_GALLERY, 128)).astype(np.float32))
    gallery = gallery_of({str(n): one for n, one in enumerate(points)})
    views = unit(points[:50] + rng.normal(0, 0.05, (50, 128)))
    assert [named(view, gallery=gallery).sku for view in views] == list(map(str, range(50)))
