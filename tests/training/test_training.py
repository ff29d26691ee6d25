"""Train, resume, export, serve and evaluate each model, on a few generated pictures."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from forked import command

from cabinet.cli.model_options import served_embedder
from cabinet.local.child import running_system
from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import Instance, LabelledImage, outlines, to_coco
from cabinet.services.detection.inference import detector
from cabinet.services.detection.training import network as detection_network
from cabinet.services.detection.training.train import continued
from cabinet.services.recognition.training import network as recognition_network
from cabinet.services.recognition.training import train as recognition_training
from cabinet.shared.errors import InputError
from cabinet.shared.vision.crops import WHOLE_PICTURE, LabelledCrop, crop
from cabinet.shared.vision.images import decode, encode_jpeg, image_files, read_image
from cabinet.shared.vision.patches import SHIPPED_FEATURES, patch_features
from cabinet.shared.vision.runtime import MODEL_FILE, Model
from cabinet.simulation.damage import blemish
from cabinet.simulation.flavours import SWAPS
from cabinet.simulation.goods import product_photos
from cabinet.simulation.scenes import Composer, Material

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
        masks = ((one, scene.mask(index)) for index, one in enumerate(scene.placed))
        seen = [Instance(x.label, outlines(m)) for x, m in masks if m.sum() > max(200, x.area / 3)]
        images.append(LabelledImage(path, 384, 224, seen))
    (folder / "labels.json").write_text(json.dumps(to_coco(images, folder)))
    return folder / "labels.json"


@pytest.fixture(scope="module")
def trained_detector(scenes, tmp_path_factory):
    """Per SKU, with the wavelet filter, and in two runs."""
    out, named = tmp_path_factory.mktemp("detection"), scenes.with_name("named.json")
    named.write_text(scenes.read_text().replace('"product"', '"cola"'))
    for steps in (20, 30):
        options = "--per-sku", f"--steps={steps}"
        succeed("train", "detection", named, f"--out={out}", *options, *QUICK)
    return out


def evaluated(model, data, *options):
    return json.loads(succeed("eval", model, data, "--json", *options))


def features_of(served, images):
    return torch.from_numpy(patch_features(served.backbone, images))


@pytest.mark.long
def test_training_resumes_from_its_checkpoint(trained_detector):
    history = (trained_detector / "losses.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in history][-2:] == [20, 30]


@pytest.mark.long
def test_the_exported_detector_has_the_trained_weights(trained_detector, scenes):
    served = detector.Detector(Model(trained_detector))
    design = served.design
    exported = continued(served, design)
    trained = in_torch(detection_network.Network(design, False), trained_detector, "module.0.")
    images = read_image(scenes.with_name("0.jpg"))[None]
    inputs = torch.from_numpy(images), features_of(served, images)
    with torch.no_grad():
        ours, theirs = (network.levels(*inputs)[1][0] for network in (exported, trained))
    assert (ours - theirs).abs().mean() < 0.02 * theirs.abs().mean()
    assert (served.classes, design.wavelet) == (["arm", "cola", "hand"], "ll")


def test_onnx_agrees_with_torch_on_batches_of_any_shape_and_on_nothing(scenes):
    served = detector.Detector(Model(detector.SHIPPED_MODEL))
    network, least = continued(served, served.design), np.array(0.5, np.float32)
    wide = np.stack([read_image(path) for path in image_files(scenes.parent)[:3]])
    for images in (wide, wide[1:].swapaxes(1, 2).copy()):
        features = features_of(served, images)
        outputs = served.model.run(
            {"images": images, "least_score": least, "features": features.numpy()}
        )
        with torch.no_grad():
            expected = network(torch.from_numpy(images), torch.from_numpy(least), features)
        assert len(outputs[0]) > 1
        for ours, theirs in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=0.01)
    assert served.detect(np.full((360, 640, 3), 114, np.uint8), 0.3) == []


@pytest.mark.long
def test_evaluation_tells_the_shipped_detector_from_a_barely_trained_one(trained_detector, scenes):
    shipped = evaluated("detection", scenes)
    barely = evaluated("detection", scenes.with_name("named.json"), f"--model={trained_detector}")
    assert shipped["box_ap50"] > 0.7 > barely["box_ap50"]
    assert (shipped["mask_ap50"] > 0.6, barely["kinds"]) == (True, ["arm", "cola", "hand"])


@pytest.mark.long
def test_starting_from_the_served_detector_keeps_its_finds_under_new_classes(
    trained_detector, scenes, tmp_path
):
    named, options = scenes.with_name("named.json"), ("--start-from=served", f"--out={tmp_path}")

    refused = command("train", "detection", named, "--preset=resnet50", *options)
    succeed("train", "detection", named, "--per-sku", "--steps=3", *options, *QUICK)

    assert "dino preset, not resnet50" in refused.stderr
    assert evaluated("detection", named, f"--model={tmp_path}")["box_ap50_by_kind"]["cola"] > 0.6


@pytest.mark.long
def test_adapting_to_frames_with_no_hand_labelled_does_not_forget_hands(scenes, tmp_path):
    images = read_labelled(scenes, "train")
    for image in images:
        image.instances = [one for one in image.instances if one.kind == "product"]
    (tmp_path / "site.json").write_text(json.dumps(to_coco(images, tmp_path)))

    succeed("adapt", tmp_path / "site.json", f"--out={tmp_path / 'new'}", "--steps=20", *QUICK)

    old, new = (evaluated("detection", scenes, *x) for x in ([], [f"--model={tmp_path / 'new'}"]))
    assert new["box_ap50_by_kind"]["hand"] > old["box_ap50_by_kind"]["hand"] - 0.05
    assert Model(tmp_path / "new").hash != Model(detector.SHIPPED_MODEL).hash


def test_a_convolutional_preset_still_trains_and_serves(scenes, tmp_path):
    succeed("train", "detection", scenes, "--preset=slim", f"--out={tmp_path}", "--steps=2", *QUICK)
    served = detector.Detector(Model(tmp_path))
    assert served.backbone is None
    assert served.detect(read_image(scenes.with_name("0.jpg")), 0, "crops")


def test_a_detector_of_the_first_release_is_refused_with_the_command_that_remakes_it(tmp_path):
    folder = shutil.copytree(detector.SHIPPED_MODEL, tmp_path / "detection")
    card = json.loads((folder / "card.json").read_text())
    del card["design"]["frozen"]
    (folder / "card.json").write_text(json.dumps(card))
    with pytest.raises(InputError, match="cabinet train detection"):
        detector.Detector(Model(folder))


def test_the_int8_backbone_agrees_with_the_one_that_a_gpu_runs(scenes):
    folder, images = SHIPPED_FEATURES, read_image(scenes.with_name("1.jpg"))[None]
    [coarse] = Model(folder).run({"images": images})
    [fine] = onnxruntime.InferenceSession(folder / MODEL_FILE).run(None, {"images": images})
    assert np.corrcoef(coarse.ravel(), fine.ravel())[0, 1] > 0.95


@pytest.mark.long
def test_reaches_and_the_decision_are_learnt_from_labelled_visits(tmp_path):
    visits, models = tmp_path / "visits", tmp_path / "models"
    succeed(
        "simulate",
        "--visits=6",
        "--products=3",
        "--scenario=one",
        "--height=240",
        f"--out={visits}",
    )

    succeed(
        "train",
        "reaches",
        visits,
        f"--out={models / 'reaches'}",
        "--films=10",
        "--steps=300",
        "--batch-size=6",
    )
    succeed("train", "decision", visits, f"--out={models / 'decision'}")

    result = command(
        "eval", "visits", visits, "--json", settings={"CABINET_MODEL_DIR": str(models)}
    )
    figures = json.loads(result.stdout)
    assert figures["reaches"]["found"] == figures["reaches"]["labelled"] == 6
    assert figures["exact_baskets"]["share"] >= 0.5
    assert "reaches.json" in command("train", "reaches", models, f"--out={tmp_path}").stderr


@pytest.mark.long
def test_a_click_and_a_box_become_outlines(shop, tmp_path):
    photo = product_photos(shop.packs["can-3"])[0]
    (tmp_path / "a.jpg").write_bytes(photo)
    [found] = detector.Detector(Model(detector.SHIPPED_MODEL)).detect(decode(photo))
    shapes = [
        {"label": "can", "points": [[192, 150]], "shape_type": "point", "group_id": 1},
        {"label": "can", "points": [[192, 240]], "shape_type": "point", "group_id": 1},
        {
            "label": "can",
            "points": (384 * found.box).reshape(2, 2).tolist(),
            "shape_type": "rectangle",
        },
    ]
    labelme = {"imagePath": "a.jpg", "imageWidth": 384, "imageHeight": 384, "shapes": shapes}
    (tmp_path / "a.json").write_text(json.dumps(labelme))
    assert "cabinet label" in command("train", "detection", tmp_path, f"--out={tmp_path}").stderr

    succeed("label", tmp_path, f"--out={tmp_path / 'out/coco.json'}")

    [image], truth = read_labelled(tmp_path / "out/coco.json", "train"), found.mask(384, 384)
    masks = [one.mask(384, 384) for one in image.instances if one.name == "can" and one.outlined]
    assert [(mask & truth).sum() / (mask | truth).sum() > 0.8 for mask in masks] == [True, True]


@pytest.mark.long
def test_behaviour_is_learnt_from_a_folder_of_clips(tmp_path):
    clips, out = tmp_path / "clips", tmp_path / "behavior"
    shop = "--products=3", "--seed=8", "--mount=door"  # from overhead, some are too small to judge
    succeed("simulate", "--clips", "--visits=12", *shop, f"--out={clips}")
    succeed("train", "behavior", clips, f"--out={out}", "--steps=150", "--batch-size=8")
    figures = evaluated("behavior", clips, f"--model={out}")
    assert (figures["clips"], figures["simulated"], figures["top1"] > 0.5) == (12, True, True)
    (clips / "drink").rename(clips / "sip")
    assert "sip is not named" in command("eval", "behavior", clips).stderr


@pytest.mark.long
def test_damage_is_learnt_from_normal_pictures_alone(shop, tmp_path):
    rng, photo = np.random.default_rng(0), decode(product_photos(shop.packs["can-3"])[0])
    for number, part in enumerate(["train/good"] * 6 + ["test/good", "test/blot"] * 3):
        image = np.roll(photo, rng.integers(-4, 5, 2), (0, 1))
        for _ in range(3 * (part == "test/blot")):
            image = blemish(rng, image, np.ones(image.shape[:2], np.uint8), 255 - image)[0]
        (tmp_path / "data" / part).mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / part / f"{number}.jpg").write_bytes(encode_jpeg(image))
    succeed("train", "damage", tmp_path / "data", f"--out={tmp_path}", "--steps=12", *QUICK)
    figures = evaluated("damage", tmp_path / "data", f"--model={tmp_path}")
    assert figures == {"images": 6, "image_auroc": 1, "pixel_auroc": None}


@pytest.mark.long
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
    network = recognition_network.Network(recognition_network.Design(), pretrained=False)
    network = in_torch(network, out, "module.0.network.")
    np.testing.assert_allclose(
        Model(out).run({"crops": crops})[0], network(torch.from_numpy(crops))[0], atol=0.01
    )
    figures = evaluated("recognition", tmp_path / "photos", f"--model={out}")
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


def test_training_can_go_on_from_the_served_recogniser(shop):
    classes = [
        [LabelledCrop(sku, decode(one), np.array(WHOLE_PICTURE)) for one in product_photos(pack, 3)]
        for sku, pack in shop.packs.items()
    ]
    served = served_embedder()
    crops = np.stack([crop(found[0].image, WHOLE_PICTURE) for found in classes])

    learner = recognition_training.continued(served, classes)

    points = learner.network(torch.from_numpy(crops))[0].detach()
    np.testing.assert_allclose(points, served.model.run({"crops": crops})[0], atol=0.01)
    nearest = (learner.directions @ points.T).amax(1).argmax(0)
    assert nearest.tolist() == [number * len(SWAPS) for number in range(len(classes))]


def test_a_model_that_is_not_the_one_on_its_card_is_refused(tmp_path):
    folder = shutil.copytree(detector.SHIPPED_MODEL, tmp_path / "model")
    with (folder / MODEL_FILE).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(InputError, match="does not match the hash"):
        Model(folder)


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="has a GPU"
)
def test_asking_for_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="onnxruntime-gpu"):
        Model(detector.SHIPPED_MODEL, "cuda")
