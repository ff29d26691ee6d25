import io

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif
import pytest

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.crops import crop, enclosing_corners
from cabinet.shared.vision.images import check, decode, encode_jpeg, image_files

NOISE = np.random.default_rng(0).integers(0, 255, (64, 48, 3), np.uint8)


def test_every_ordinary_picture_decodes_upright_or_is_clearly_refused(data):
    refused = []
    for path in image_files(data("image-formats")):
        try:
            image = decode(path.read_bytes())
        except InputError:
            refused.append(path.name)
            continue
        assert check(path.read_bytes()) == image.shape[1::-1], path
        reference = PIL.ImageOps.exif_transpose(PIL.Image.open(path))
        if reference.mode in ("RGB", "L") and "transparency" not in reference.info:
            difference = cv2.absdiff(image, np.array(reference.convert("RGB"))[..., ::-1].copy())
            assert difference.mean() < 3, path
    assert [name for name in refused if "x12" not in name and "dnl" not in name] == []


def test_a_cut_off_jpeg_is_refused_even_if_its_thumbnail_is_whole():
    jpeg, thumbnail = encode_jpeg(NOISE), encode_jpeg(NOISE[:8, :8])
    comment = b"\xff\xfe" + (len(thumbnail) + 2).to_bytes(2) + thumbnail
    whole = jpeg[:2] + comment + jpeg[2:]
    assert check(whole + b"\0" * 100) == (48, 64)  # cameras pad their frames
    with pytest.raises(InputError, match="truncated"):
        check(whole[:-50])


def test_too_many_pixels_are_refused_from_the_header():
    jpeg = encode_jpeg(NOISE)
    size = jpeg.index(b"\xff\xc0") + 5
    with pytest.raises(TooLargeError, match="65000x65000"):
        decode(jpeg[:size] + (65000).to_bytes(2) * 2 + jpeg[size + 4 :])


@pytest.mark.parametrize("degrees", [0, 30, 90, 135, 250])
def test_a_crop_is_upright_and_unmirrored_however_the_product_lies(degrees):
    pack = cv2.resize(NOISE[:6, :4], (128, 192), interpolation=cv2.INTER_CUBIC)
    matrix = cv2.getRotationMatrix2D((64, 96), degrees, 1) + [[0, 0, 140], [0, 0, 60]]
    scene = cv2.warpAffine(pack, matrix, (420, 320))
    corners = enclosing_corners(cv2.findNonZero(scene.max(axis=2))) / (420, 320)
    found = crop(scene, corners)
    assert min(cv2.absdiff(pack, view.copy()).mean() for view in (found, found[::-1, ::-1])) < 8


SMOOTH = cv2.resize(NOISE[:4, :3], (96, 128), interpolation=cv2.INTER_CUBIC)


def saved(picture, kind, **options):
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(picture).save(file, quality=90)
    else:
        picture.save(file, kind, quality=95, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "HEIF", "BMP"])
def test_a_photo_of_any_usual_kind_decodes_alike_but_is_no_frame(kind):
    data = saved(PIL.Image.fromarray(SMOOTH[..., ::-1]), kind)
    assert cv2.absdiff(decode(data), SMOOTH).mean() < 4
    with pytest.raises(InputError, match="the photo"):
        decode(data[: len(data) * 2 // 3], "the photo")
    with pytest.raises(InputError, match="not a JPEG or PNG"):
        check(data)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_what_lies_under_transparent_pixels_is_not_seen(kind):
    cutout = np.dstack([SMOOTH, np.zeros(SMOOTH.shape[:2], np.uint8)])
    cutout[40:80, ..., 3] = 255
    image = decode(saved(PIL.Image.fromarray(cutout), kind, exact=True, lossless=True))
    assert (image[:40] == 255).all()
    assert (image[40:80] == SMOOTH[40:80, :, ::-1]).all()


def test_a_motion_photo_is_its_still():
    still = encode_jpeg(SMOOTH)
    assert (decode(still + b"\0\0\0\x18ftypmp42\xff\xda\0\0") == decode(still)).all()
