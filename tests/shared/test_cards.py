"""A model folder whose card does not fit is refused as it loads."""

import json

import onnx
import pytest

from cabinet.services.behavior import actions, damage
from cabinet.services.detection.inference import detector
from cabinet.services.inspection import classifier
from cabinet.services.recognition import embedder
from cabinet.shared.errors import InputError
from cabinet.shared.settings import Settings
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE, Model, in_half_precision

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


def test_the_gpu_graph_keeps_boxes_in_32_bits():
    model = Model(detector.SHIPPED_MODEL)
    graph = onnx.load_from_string(in_half_precision(model.folder / MODEL_FILE, model.card["trunk"]))
    makers = {output: node for node in graph.graph.node for output in node.output}
    [node] = [one for one in graph.graph.node if one.op_type == "NonMaxSuppression"]
    while node.op_type != "Add":  # which sets each frame's boxes thousands of pixels apart
        node = makers[node.input[0]]
        assert node.op_type != "Cast" or node.attribute[0].i == onnx.TensorProto.FLOAT


def test_a_cut_card_and_a_folder_of_no_known_model_are_named(tmp_path):
    (folder := tmp_path / "shapes").mkdir()
    (folder / MODEL_FILE).symlink_to(classifier.SHIPPED_MODEL / MODEL_FILE)
    (folder / CARD_FILE).write_bytes((classifier.SHIPPED_MODEL / CARD_FILE).read_bytes()[:99])
    with pytest.raises(InputError, match=r"card\.json is cut short"):
        Model(folder)
    with pytest.raises(InputError, match="no folder named for a model"):
        Settings(model_dir=tmp_path).model_folder("shape", classifier.SHIPPED_MODEL)
