import base64
import json

import cv2
import numpy as np
import pytest

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.services.detection.datasets.labels import to_coco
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


PICTURE = np.zeros((100, 200, 3), np.uint8)
BOX = "0 0.5 0.5 0.2 0.2\n"
YOLO_LAYOUTS = {
    "labels beside the pictures": ("train: train/images", "train/images/a.jpg", "train/images"),
    "a list of folders": ("train: [images/x]", "images/x/a.jpg", "labels/x"),
    "a path key": ("path: set\ntrain: images/train", "set/images/train/a.jpg", "set/labels/train"),
    "Roboflow's API": ("train: mine/train/images", "train/images/a.jpg", "train/labels"),
    "WebP": ("train: train/images", "train/images/a.webp", "train/labels"),
}


@pytest.mark.parametrize(("config", "picture", "labels"), YOLO_LAYOUTS.values(), ids=YOLO_LAYOUTS)
def test_yolo_folders_are_read_as_their_tools_lay_them_out(tmp_path, config, picture, labels):
    for folder in (tmp_path / labels, (tmp_path / picture).parent):
        folder.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(tmp_path / picture, PICTURE)
    (tmp_path / labels / "a.txt").write_text(BOX)
    (tmp_path / "data.yaml").write_text(f"{config}\ntest:\nnames: [cola]\n")

    for source in (tmp_path, tmp_path / "data.yaml"):
        assert summary(read_labelled(source, "train")) == [("product", False, [80, 40, 120, 60])]
    with pytest.raises(InputError, match='no "test" part'):
        read_labelled(tmp_path, "test")


def test_a_file_that_is_left_out_is_named(yolo, caplog):
    (yolo / "train/images/b.gif").write_bytes(b"GIF89a")
    assert len(read_labelled(yolo, "train")) == 1
    assert "b.gif is left out" in caplog.text


def write_coco(file, name, *crowds, size=(200, 100)):
    mask = {"size": [100, 200], "counts": [2010, *[30, 70] * 40, 13990]}
    file.parent.mkdir(exist_ok=True)
    data = {
        "images": [{"id": 1, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 1, "name": "cola"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "segmentation": mask, "iscrowd": crowd}
            for crowd in crowds
        ],
    }
    file.write_text(json.dumps(data))
    return file


@pytest.mark.parametrize(
    ("file", "name"),
    [("result.json", "images\\default\\a.jpg"), ("annotations/instances_default.json", "a.jpg")],
    ids=["Label Studio on Windows", "CVAT"],
)
def test_coco_pictures_are_found_where_their_tools_put_them(tmp_path, file, name):
    (tmp_path / "images/default").mkdir(parents=True)
    cv2.imwrite(tmp_path / "images/default/a.jpg", PICTURE)
    [image] = read_labelled(write_coco(tmp_path / file, name, 0), "test")
    assert image.read().shape == PICTURE.shape


def test_labels_for_another_size_of_picture_are_refused(tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", PICTURE)
    [image] = read_labelled(write_coco(tmp_path / "c.json", "a.jpg", 0, size=(100, 200)), "test")
    with pytest.raises(InputError, match=r"is 200x100.*declare 100x200"):
        image.read()


def test_masks_marked_as_crowds_are_named(tmp_path, caplog):
    read_labelled(write_coco(tmp_path / "c.json", "a.jpg", 0, 1), "test")
    assert '1 masks are "iscrowd"' in caplog.text
    with pytest.raises(InputError, match='every label is "iscrowd"'):
        read_labelled(write_coco(tmp_path / "c.json", "a.jpg", 1, 1), "test")


def test_a_labelme_group_is_one_thing_and_its_picture_may_be_embedded(tmp_path):
    parts = TRIANGLE, [[x + 90, y] for x, y in TRIANGLE]
    labelme = {
        "imagePath": "gone.jpg",
        "imageData": base64.b64encode(encode_jpeg(PICTURE)).decode(),
        "imageWidth": 200,
        "imageHeight": 100,
        "shapes": [{"label": "cola", "group_id": 0, "points": part} for part in parts],
    }
    (tmp_path / "a.json").write_text(json.dumps(labelme))
    images = read_labelled(tmp_path, "train")
    assert summary(images) == [("product", True, [20, 10, 190, 50])]
    assert images[0].read().shape == PICTURE.shape
