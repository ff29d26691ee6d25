"""The papers' pieces, each against an independent reference."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import cv2
import numpy as np
import pytest
import pywt
import torch
from helpers import eventually
from scipy.spatial.distance import cdist

from cabinet.services.behavior.damage import coreset, shallow_difference
from cabinet.services.detection.inference.card import Design
from cabinet.services.detection.training.augmentation import CHANGES
from cabinet.services.detection.training.network import Network
from cabinet.services.detection.training.train import stages
from cabinet.services.detection.training.wavelet import WaveletFilter
from cabinet.services.recognition.training.restoration import hausdorff
from cabinet.services.recognition.training.texture import Texture
from cabinet.shared.training.export import export
from cabinet.shared.vision.batching import Batcher
from cabinet.shared.vision.images import smear
from cabinet.shared.vision.runtime import Model

NOISE = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)


@pytest.mark.parametrize("bands", ["ll", "ll+hh"])
def test_the_exported_wavelet_filter_agrees_with_pywavelets(bands, tmp_path):
    pixels = np.float32(NOISE.transpose(2, 0, 1)[None] / 255)
    export(WaveletFilter(bands), [torch.from_numpy(pixels)], {"in": {}, "out": {}}, {}, tmp_path)
    low, (_, _, diagonal) = pywt.dwt2(pixels, "db4", "constant")
    kept = low, (None, None, diagonal if bands == "ll+hh" else None)

    [served] = Model(tmp_path).run({"in": pixels})

    np.testing.assert_allclose(served, pywt.idwt2(kept, "db4", "constant"), atol=1e-4)


def test_each_of_the_seven_augmentations_changes_a_copy():
    image = np.tile(NOISE, (4, 4, 1))
    changed = [change(np.random.default_rng(1), image) for change in CHANGES]
    assert [one.shape == image.shape and (one != image).any() for one in changed] == [True] * 7
    assert (image == np.tile(NOISE, (4, 4, 1))).all()


@pytest.mark.parametrize("preset", ["resnet50", "resnet101"])
def test_a_resnet_trains_its_heads_then_its_late_layers_then_all(preset):
    network = Network(
        Design(preset=preset, wavelet="ll", classes=["a", "b", "c"], frozen=False), pretrained=False
    ).eval()
    groups = stages(network, network)
    rates = [[group.share(done) for group in groups] for done in (0.1, 0.3, 0.9)]
    with torch.no_grad():
        *_, masks, _ = network(torch.zeros(1, 192, 192, 3, dtype=torch.uint8), torch.tensor(1.0))

    assert [np.count_nonzero(row) for row in rates] == [1, 2, 3]
    assert rates[2][0] == rates[0][0] / 10
    assert sum(len(group.parameters) for group in groups) == len(list(network.parameters()))
    assert masks.shape[1:] == (28, 28)


@pytest.mark.parametrize("stray", [(12, 9), (3, 14), (9, 16)])
def test_the_contour_loss_is_the_hausdorff_distance(stray):
    line = [(row, 8) for row in range(3, 17)]
    sets = torch.zeros(2, 1, 1, 20, 20)
    for drawn, points in zip(sets, (line, [*line, stray]), strict=True):
        drawn[0, 0, *np.transpose(points)] = 1
    exact = cdist([stray], line, "chebyshev").min()

    assert hausdorff(sets[0], sets[0]) == 0
    assert hausdorff(*sets) == hausdorff(*sets.flip(0))
    assert exact - 1 <= hausdorff(*sets) <= exact  # its maximum is a soft one


def test_the_texture_layer_counts_uniform_binary_patterns():
    grey = NOISE[:8, :8, 0] // 32
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    bits = np.array([np.roll(grey, (-y, -x), (0, 1)) > grey for y, x in ring])
    expected = np.where((bits != np.roll(bits, 1, 0)).sum(0) > 2, 9, bits.sum(0))
    pixels = torch.from_numpy(np.kron(grey, np.ones((2, 2), "f"))).expand(1, 3, -1, -1)
    patterns = Texture(cell=1)(pixels)[0].argmax(0).numpy()
    assert (patterns == expected)[1:-1, 1:-1].all()


def test_gathering_along_the_motion_forgives_its_blur_but_not_a_tear():
    sharp = cv2.resize(NOISE[:8, :8], (64, 64), interpolation=cv2.INTER_NEAREST)
    blurred, torn = smear(sharp, (12, 0)), smear(sharp, (12, 0))
    torn[20:36, 16:48] = 255 - torn[20:36, 16:48]
    plain, gathered, tear = (
        shallow_difference(picture, sharp, motion).max()
        for picture, motion in ((blurred, (0, 0)), (blurred, (12, 0)), (torn, (12, 0)))
    )
    assert gathered < plain / 2
    assert tear > 3 * gathered


def test_the_memory_keeps_a_rare_pattern():
    codes = np.repeat(np.eye(3, dtype=np.float32), [40, 4, 1], axis=0)
    assert sorted(coreset(codes, 3).argmax(axis=1)) == [0, 1, 2]


def test_calls_that_wait_for_the_device_share_a_batch_and_get_their_own_answers():
    batches, free = [], Event()

    def work(items):
        batches.append(sorted(items))
        free.wait()
        return [-item for item in items]

    batcher = Batcher(work, most=8)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(batcher, [1])]
        eventually(lambda: batches)
        calls += [pool.submit(batcher, items) for items in ([2, 3], [4])]
        eventually(lambda: batcher._waiting.qsize() == 3)
        free.set()
    assert [call.result() for call in calls] == [[-1], [-2, -3], [-4]]
    assert batches == [[1], [2, 3, 4]]


def test_a_failed_batch_fails_its_callers_and_no_later_one():
    batcher = Batcher(lambda items: [1 / item for item in items], most=8)
    with pytest.raises(ZeroDivisionError):
        batcher([1, 0])
    assert batcher([2]) == [0.5]
