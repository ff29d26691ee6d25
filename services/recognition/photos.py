"""From a file that an operator has, to the photos that are kept of it."""

import io

import cv2
import numpy as np

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import NotAPictureError, decode, encode_jpeg, shrink
from cabinet.shared.vision.video import video_pictures
from cabinet.shared.web.uploads import Upload

KEPT_SIDE = 1280  # pixels kept of a photo; encoding it afresh also drops its location data
SMALLEST_SIDE = 16
LEAST_CONTRAST = 2.0  # grey levels of deviation; a lens cap or an empty canvas has less
VIDEO_PHOTOS, LONGEST_VIDEO_MS = 8, 60_000  # of a product being turned


def is_blank(image: Image) -> bool:
    return bool(shrink(image, 128).std(axis=(0, 1)).max() < LEAST_CONTRAST)


def photos_of(upload: Upload) -> list[bytes]:
    """Gives a picture as one JPEG, and a video as several."""
    name = f'the photo "{upload.name}"'
    try:
        images = [decode(upload.data, name, KEPT_SIDE)]
    except NotAPictureError as error:
        try:
            images = _sharpest_frames(upload)
        except TooLargeError:
            raise
        except InputError:
            raise InputError(f"{error}, nor a whole video") from error
    if min(images[0].shape[:2]) < SMALLEST_SIDE:
        raise InputError(f"{name} is under {SMALLEST_SIDE} pixels on a side")
    if not (shown := [image for image in images if not is_blank(image)]):
        raise InputError(f"{name} is blank")
    return [encode_jpeg(shrink(image, KEPT_SIDE), 95) for image in shown]


def _sharpest_frames(upload: Upload) -> list[Image]:
    """Picks the sharpest frame of each equal stretch of a video."""
    frames = []
    for picture in video_pictures(io.BytesIO(upload.data)):
        if picture.t_ms > LONGEST_VIDEO_MS:
            limit = LONGEST_VIDEO_MS // 1000
            raise TooLargeError(f'the video "{upload.name}" is past the limit of {limit} s')
        frames.append(picture.data)
    sharpness = np.array(
        [cv2.Laplacian(decode(one, longest_side=320), cv2.CV_32F).var() for one in frames]
    )
    stretches = np.array_split(np.arange(len(frames)), min(VIDEO_PHOTOS, len(frames)))
    return [decode(frames[its[sharpness[its].argmax()]]) for its in stretches]
