"""A model folder whose card does not fit is refused as it loads."""

import json

import pytest

from cabinet.services.behavior import actions, damage
from cabinet.services.inspection import classifier
from cabinet.services.recognition import embedder
from cabinet.shared.errors import InputError
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE, Model

MODELS = {
    "recognition": (embedder.SHIPPED_MODEL, embedder.Embedder.load),
    "behavior": (actions.SHIPPED_MODEL, actions.ActionModel),
    "damage": (damage.SHIPPED_MODEL, damage.DamageModel),
    "shape": (classifier.SHIPPED_MODEL, classifier.ShapeSet),
}
HALF_A_POINT = {"can": {"limit": 0.1, "outlines": "5", "ideal": "0"}}


@pytest.mark.parametrize(
    ("name", "change", "field"),
    [
        ("recognition", {"calibration": {}}, "calibration.concentration"),
        ("recognition", {"treatments": [[0.1, "blurred"]]}, "treatments.0.1"),
        ("behavior", {"threshold": "high"}, "threshold"),
        ("damage", {"fusion": {"deep": 1}}, "fusion.bias"),
        ("shape", {"classes": HALF_A_POINT}, "classes.can.outlines"),
    ],
)
def test_the_refusal_names_the_field_and_the_command_that_mends_it(tmp_path, name, change, field):
    shipped, load = MODELS[name]
    (tmp_path / MODEL_FILE).symlink_to(shipped / MODEL_FILE)
    card = json.loads((shipped / CARD_FILE).read_bytes())
    (tmp_path / CARD_FILE).write_text(json.dumps(card | change))
    with pytest.raises(InputError, match=rf"\({field}: .*`cabinet train {name}`"):
        load(Model(tmp_path))
