"""Train, resume, export, serve and evaluate each model, on a few generated pictures."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import command

from cabinet.child import running_system
from services.detection import detector
from services.detection.labels import Instance, LabelledImage, outlines, to_coco
from services.detection.training import network as detection_network
from services.detection.training.train import export_detector
from services.recognition.training import network as recognition_network
from shared.crops import WHOLE_PICTURE, crop
from shared.errors import InputError
from shared.images import encode_jpeg, image_files, read_image
from shared.runtime import Model
from simulation.scenes import Composer, Material
from simulation.visits import product_photos

QUICK = "--batch-size=4", "--workers=0"


def succeed(*words):
    result = command(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def in_torch(network, folder, prefix):
    weights = torch.load(folder / "checkpoint.pt")["average"]
    network.load_state_dict(
        {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
    )
    return network.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder, images = tmp_path_factory.mktemp("scenes"), []
    composer = Composer(Material(), np.random.default_rng(5))
    for number in range(24):
        scene, path = composer.scene(384, 224), folder / f"{number}.jpg"
        path.write_bytes(encode_jpeg(scene.image))
        seen = [one for one in scene.placed if one.mask.sum() > max(200, one.area / 3)]
        images.append(
            LabelledImage(path, 384, 224, [Instance(p.label, outlines(p.mask)) for p in seen])
        )
    (folder / "labels.json").write_text(json.dumps(to_coco(images, folder)))
    return folder / "labels.json"


@pytest.fixture(scope="module")
def trained_detector(scenes, tmp_path_factory):
    out = tmp_path_factory.mktemp("detection")
    for steps in (50, 60):
        succeed("train", "detection", scenes, f"--out={out}", f"--steps={steps}", *QUICK)
    return out


def load_detector(folder):
    return in_torch(detection_network.Network(pretrained=False), folder, "module.")


def assert_detector_parity(network, folder, images):
    """Returns how many things were found in each image."""
    served, found = Model(folder), []
    for image in images:
        pixels, _ = detector.fit_input(image)
        outputs = served.run({"image": pixels})
        for ours, theirs in zip(outputs, network(torch.from_numpy(pixels)), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=0.01)
        found.append(len(outputs[0]))
    return found


def test_training_resumes_from_its_checkpoint(trained_detector):
    history = (trained_detector / "losses.jsonl").read_text().splitlines()
    steps = [json.loads(line)["step"] for line in history]
    assert steps == sorted(steps)
    assert steps[-2:] == [50, 60]
    state = torch.load(trained_detector / "checkpoint.pt")
    assert state["average"]["n_averaged"] == 60


def test_onnx_agrees_with_torch_on_real_photos_of_any_shape(trained_detector, data):
    paths = [*image_files(data("groceries/test"))[::30], *image_files(data("snacks/test"))[:1]]
    network = load_detector(trained_detector)
    assert sum(assert_detector_parity(network, trained_detector, map(read_image, paths))) > 0


def test_onnx_agrees_with_torch_on_a_scene_and_on_nothing(trained_detector, scenes, tmp_path):
    network, served = load_detector(trained_detector), detector.Detector(Model(trained_detector))
    blank = np.full((360, 640, 3), 114, np.uint8)

    def best_score(image):
        return max((one.score for one in served.detect(image, 0)), default=0.1)

    scene = max(map(read_image, image_files(scenes.parent)), key=best_score)
    # So little training leaves faint guesses even on a blank; the cut-off goes above those.
    network.model.roi_heads.score_thresh = (best_score(scene) + best_score(blank)) / 2
    export_detector(network, scene, {}, tmp_path)

    busy, empty = assert_detector_parity(network, tmp_path, [scene, blank])

    assert (busy > 0, empty) == (True, 0)
    assert detector.Detector(Model(detector.SHIPPED_MODEL)).detect(blank, 0) == []


def test_evaluation_tells_the_shipped_detector_from_a_barely_trained_one(trained_detector, scenes):
    shipped = json.loads(succeed("eval", "detection", scenes, "--json"))
    barely = json.loads(
        succeed("eval", "detection", scenes, "--json", f"--model={trained_detector}")
    )
    assert shipped["box_ap50"] > 0.7 > barely["box_ap50"]
    assert shipped["mask_ap50"] > 0.6


def test_a_newly_trained_recogniser_takes_over_the_gallery(tmp_path, shop):
    for sku, pack in shop.packs.items():
        for number, photo in enumerate(product_photos(pack, 6)):
            folder = tmp_path / "photos" / ("train" if number < 5 else "test") / sku
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.jpg").write_bytes(photo)
    out, shown = tmp_path / "models/recognition", image_files(tmp_path / "photos/test")
    succeed(
        "train", "recognition", tmp_path / "photos", f"--out={out}", "--steps=20", "--batch-size=16"
    )

    crops = np.stack([crop(read_image(path), WHOLE_PICTURE) for path in shown])
    network = in_torch(recognition_network.Network(pretrained=False), out, "module.network.")
    np.testing.assert_allclose(
        Model(out).run({"crops": crops})[0], network(torch.from_numpy(crops)), atol=1e-4
    )
    figures = json.loads(
        succeed("eval", "recognition", tmp_path / "photos", "--json", f"--model={out}")
    )
    assert (figures["photos"], figures["top1"] >= 0.8) == (5, True)
    with running_system(tmp_path / "system") as old:
        shop.stock(old.client, "shop")
    with running_system(tmp_path / "system", {"CABINET_MODEL_DIR": str(out.parent)}) as new:
        enrolled = (tmp_path / "photos/train/can-3/0.jpg").read_bytes()
        assert (
            new.client.call("POST", "recognize", content=enrolled)["candidates"][0]["sku"]
            == "can-3"
        )
        assert Model(out).hash[:12] in new.client.http.get("/metrics").text


def test_a_model_that_is_not_the_one_on_its_card_is_refused(tmp_path):
    folder = shutil.copytree(detector.SHIPPED_MODEL, tmp_path / "model")
    with (folder / "model.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(InputError, match="does not match the hash"):
        Model(folder)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="has a GPU"
)
def test_asking_for_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        Model(detector.SHIPPED_MODEL, "cuda")
