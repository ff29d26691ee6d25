import json

import numpy as np
import pytest

from cabinet.services.detection.datasets.labels import read_labelled, to_coco
from cabinet.shared.errors import InputError
from cabinet.shared.vision.images import encode_jpeg

TRIANGLE = [[20, 10], [100, 10], [100, 50]]


@pytest.fixture
def yolo(tmp_path):
    for part in ("images", "labels"):
        (tmp_path / "train" / part).mkdir(parents=True)
    (tmp_path / "train/images/a.jpg").write_bytes(encode_jpeg(np.zeros((100, 200, 3), np.uint8)))
    (tmp_path / "data.yaml").write_text("train: ../train/images\nnames: [cola, Hand]\n")
    (tmp_path / "train/labels/a.txt").write_bytes(
        b"\xef\xbb\xbf0 0.1 0.1 0.5 0.1 0.5 0.5\r\n\r\n1\t0.5 0.5 0.2 0.2\r\n"
    )
    return tmp_path


def summary(images):
    return [(one.kind, one.outlined, one.box.round().tolist()) for one in images[0].instances]


def test_the_three_formats_give_the_same_labels(yolo):
    expected = [("product", True, [20, 10, 100, 50]), ("hand", False, [80, 40, 120, 60])]
    images = read_labelled(yolo, "train")
    (yolo / "coco.json").write_text(json.dumps(to_coco(images, yolo)))
    shapes = [
        {"label": "cola", "points": TRIANGLE, "shape_type": "polygon"},
        {"label": "hand", "points": [[120, 60], [80, 40]], "shape_type": "rectangle"},
    ]
    labelme = {"imagePath": "a.jpg", "imageWidth": 200, "imageHeight": 100, "shapes": shapes}
    (yolo / "train/images/a.json").write_text(json.dumps(labelme))

    for source in (yolo, yolo / "train", yolo / "coco.json", yolo / "train/images"):
        read = read_labelled(source, "train")
        assert (summary(read), read[0].path) == (expected, yolo / "train/images/a.jpg")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("7 0.5 0.5 0.2 0.2", "class 7"),
        ("0 20 10 100 10 100 50", "fractions"),
        ("0 0.1 0.1 0.5 0.1 0.5", "x, y pairs"),
        ("0 0,5 0,5 0,2 0,2", "0,5"),
    ],
)
def test_a_bad_label_is_reported_with_its_file_and_line(yolo, line, cause):
    (yolo / "train/labels/a.txt").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=rf"a\.txt, line 2: .*{cause}"):
        read_labelled(yolo, "train")
