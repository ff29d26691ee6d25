"""Outlines: teaching a set, asking it, and a crushed return."""

import base64
import json

import cv2
import numpy as np
import pytest
from helpers import codes, command, problem

from cabinet.services.inspection.signals import SPECTRUM, describe
from cabinet.services.inspection.silhouettes import from_picture
from cabinet.shared.vision.images import decode, encode_jpeg, encode_png
from cabinet.shared.vision.video import Picture
from cabinet.simulation import people
from cabinet.simulation.parts import draw_part
from cabinet.simulation.sprites import Canvas, centre, pose

CLASSES = [("plate", "plain"), ("plate", "notched"), ("plate", "wider hole"), ("gear", "plain")]


def part(group, change, seed, noise_db=None):
    return cv2.cvtColor(
        draw_part(np.random.default_rng(seed), group, change, noise_db), cv2.COLOR_GRAY2BGR
    )


def speckled(image):
    spots = np.random.default_rng(0).random(image.shape[:2]) < 0.004
    return np.where(spots[..., None], 255 - image, image)


AS_SHOWN = {
    "dark on light": lambda image: 255 - image,
    "grey edges": lambda image: cv2.GaussianBlur(image, (0, 0), 1.2),
    "specks": speckled,
    "red on green": lambda image: np.where(image > 125, (40, 40, 200), (40, 120, 40)).astype(
        np.uint8
    ),
    "mirrored and large": lambda image: cv2.resize(image[:, ::-1], None, fx=5, fy=5),
}


@pytest.fixture(scope="module")
def taught(tmp_path_factory, system):
    folder = tmp_path_factory.mktemp("parts")
    for number, (group, change) in enumerate(CLASSES * 20):
        images = folder / ("train" if number < 48 else "test") / f"{group} {change}"
        images.mkdir(parents=True, exist_ok=True)
        (images / f"{number}.png").write_bytes(encode_png(part(group, change, number, 25)))
    for words in (("train", "shape", folder, "--out"), ("upload-shapes", "parts")):
        result = command(*words, folder / "model", system=system)
        assert result.returncode == 0, result.stderr
    return folder


def classify(client, image, name="parts"):
    return client.call("POST", "shapes", name, content=encode_png(image))


def test_a_few_pictures_teach_near_identical_parts(taught):
    figures = json.loads(
        command("eval", "shape", taught, f"--model={taught / 'model'}", "--json").stdout
    )
    assert (figures["pictures"], figures["top1"]) == (32, 1)


@pytest.mark.parametrize("shown", AS_SHOWN.values(), ids=AS_SHOWN)
def test_a_part_is_known_however_it_is_shown(client, taught, shown):
    answer = classify(client, shown(part("plate", "notched", 999)))
    assert (answer["class"], answer["holes"]) == ("plate notched", 2)
    assert answer["deviation"] < answer["deviation_limit"]


def test_another_shape_is_unknown_and_the_picture_shows_where(client, taught):
    answer = classify(client, part("wrench", "plain", 1))
    assert answer["class"] is None
    assert (decode(base64.b64decode(answer["picture"])) == (40, 0, 230)).all(axis=2).any()


def test_any_number_of_holes_is_described_alike_at_any_turn():
    sieve = np.zeros((300, 300, 3), np.uint8)
    sieve[40:260, 20:280] = 255
    for number in range(9):
        cv2.circle(
            sieve, (60 + 75 * (number % 3), 80 + 70 * (number // 3)), 6 + 2 * number, (0, 0, 0), -1
        )
    one, turned = (from_picture(image) for image in (sieve, np.rot90(sieve).copy()))
    assert len(one.holes) == 9
    np.testing.assert_allclose(
        describe(one)["spectra"][SPECTRUM:], describe(turned)["spectra"][SPECTRUM:], atol=0.01
    )


def test_bad_input_names_its_cause(client, taught):
    blank = encode_png(np.zeros((64, 64), np.uint8))
    assert "is empty" in problem(client.http.post("/v1/shapes/parts", content=blank), 422)
    assert 'no shape set "nuts"' in problem(client.http.post("/v1/shapes/nuts", content=blank), 404)
    files = [("files", ("model.onnx", b"no")), ("files", ("card.json", b"{}"))]
    assert "not a shape set" in problem(client.http.put("/v1/shapes/parts", files=files), 422)
    assert len(client.call("GET", "shapes", "parts")["classes"]) == 4


def test_the_built_in_set_knows_a_bottle(client, shop):
    alpha = shop.packs["bottle-2"].render(np.random.default_rng(0))[..., 3]
    assert classify(client, np.pad(alpha, 20), "packs")["class"] == "bottle"


def filmed_return(sprite):
    """Lowered on to a shelf that is in view, and left there."""
    rng = np.random.default_rng(2)
    hand, pictures = people.drawn_hand(rng), []
    for seq in range(70):
        canvas = Canvas(np.full((360, 640, 3), (150, 160, 170), np.uint8))
        canvas.image[290:] = 225
        y = np.interp(seq, (6, 22), (-120, 215))
        canvas.paste(sprite, pose(centre(sprite), (320, y), 0.65))
        canvas.paste(hand.sprite, hand.posed((320, y - 75 - 14 * max(seq - 26, 0)), 110, 170))
        pictures.append(
            Picture(
                seq,
                seq * 40,
                encode_jpeg(cv2.add(canvas.image, rng.integers(0, 3, (360, 640, 3), np.uint8))),
            )
        )
    return pictures


def test_a_crushed_return_is_a_review_with_a_picture_and_a_whole_one_is_not(client, shop):
    whole = shop.packs["can-3"].render(np.random.default_rng(0))
    rows, columns = np.indices(whole.shape[:2], np.float32)
    waist = 1 - 0.55 * np.exp(-(((rows - len(whole) / 2) / 45) ** 2))
    middle = whole.shape[1] / 2
    crushed = cv2.remap(whole, (columns - middle) / waist + middle, rows, cv2.INTER_LINEAR)
    client.put_cabinet(
        "in-view", shop.packs, {"top": {"shelf": [[0, 0.3], [1, 0.3], [1, 1], [0, 1]]}}
    )

    fine, dented = (client.play("in-view", {"top": filmed_return(one)}) for one in (whole, crushed))

    assert (codes(fine), codes(dented)) == ({"surplus_return"}, {"surplus_return", "shape_changed"})
    assert decode(client.http.get(f"/v1/orders/{dented['visit_id']}/maps/0/0").content).shape == (
        320,
        320,
        3,
    )
