"""What is kept of every video frame: its edge, and whether the camera could see."""

from typing import Literal
from zlib import crc32

import cv2
import numpy as np
from pydantic import ConfigDict

from cabinet.services.detection.reaches.edge import shelf_edge
from cabinet.shared.domain.contract import Polygon, Value
from cabinet.shared.vision.arrays import Image

DECODED_SIDE = 320  # pixels of a frame's longer side, at least
THUMBNAIL = (32, 24)
# Grey levels between the picture's darkest and brightest parts, a burnt-in clock and lit corners
# aside. With the door shut, a hand over the lens or the exposure blown out, there are fewer.
LEAST_CONTRAST = 14
SPARED_SHARE = 0.06


class Scan(Value):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    state: Literal["clear", "blind", "unreadable"]
    aspect: float = 1  # width over height
    row: bytes = b""  # of the edge scan
    checksum: int = 0  # of the whole picture


def scan_frame(image: Image, shelf: Polygon) -> Scan:
    aspect = round(image.shape[1] / image.shape[0], 2)
    row = shelf_edge(shelf, aspect).scan(image).tobytes()
    return Scan(
        state="blind" if is_blind(image) else "clear",
        aspect=aspect,
        row=row,
        checksum=crc32(image.data),
    )


def is_blind(image: Image) -> bool:
    coarse = cv2.resize(image, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1]))
    thumbnail = cv2.resize(coarse, THUMBNAIL, interpolation=cv2.INTER_AREA)
    levels = np.sort(cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY), axis=None)
    spared = int(SPARED_SHARE * len(levels))
    return int(levels[-spared]) - int(levels[spared]) < LEAST_CONTRAST
