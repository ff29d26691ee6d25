"""The damage model as it is served on a CPU, beside the full-precision one."""

import json
import shutil

import numpy as np

from cabinet.services.behavior.damage import HELD_SIZE, SHIPPED_MODEL, DamageModel, MaskedCrop
from cabinet.shared.vision.crops import WHOLE_PICTURE, crop
from cabinet.shared.vision.patches import SHIPPED_FEATURES
from cabinet.shared.vision.runtime import CARD_FILE, Model
from cabinet.simulation.damage import painted, tear


def scores(model, shop):
    rng, found = np.random.default_rng(0), []
    for pack in shop.packs.values():
        sprites = [crop(pack.render(rng), WHOLE_PICTURE, HELD_SIZE) for _ in range(4)]
        *normal, intact = (MaskedCrop(x[..., :3].copy(), x[..., 3] // 128) for x in sprites)
        torn = painted(intact.image, *tear(rng, intact.image, intact.region))
        memory = model.remember(normal)
        found += [model.judge(x, memory).score for x in (intact, MaskedCrop(torn, intact.region))]
    return np.array(found)


def test_scores_in_int8_stay_close_to_those_in_full_precision(shop, tmp_path):
    folder = shutil.copytree(SHIPPED_FEATURES, tmp_path / "features")
    card = json.loads((folder / CARD_FILE).read_bytes())
    del card["sha256_int8"]
    (folder / CARD_FILE).write_text(json.dumps(card))
    model = Model(SHIPPED_MODEL)

    served, full = (scores(DamageModel(model, backbone=x), shop) for x in (None, Model(folder)))

    apart = np.abs(served - full)
    assert 0 < apart.mean() < 0.07
    assert apart.max() < 0.25
