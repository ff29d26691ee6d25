"""What the detector saw in one frame, small enough to wait in Redis for the door to shut."""

from typing import Literal

import cv2
import numpy as np
from pydantic import ConfigDict

from services.detection.detector import LONGEST_SIDE, Detection, Detector
from services.detection.geometry import Region, middle
from shared.arrays import Image
from shared.contract import Camera, Value
from shared.messages import Box, Frame

FAINT_SCORE = 0.3  # enough to carry a track on, though not to start one
FIRM_SCORE = 0.5
# Grey levels between the picture's darkest and brightest parts, a burnt-in clock aside. With the
# door shut, a hand over the lens or the exposure blown out, there are fewer.
LEAST_CONTRAST = 14
THUMBNAIL = (48, 27)


class Thing(Value):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    label: str
    score: float
    box: Box
    tint: tuple[int, int, int] = (0, 0, 0)  # its mean colour, to keep crossing tracks apart
    mask: bytes = b""  # the detector's square mask, a bit a cell

    def detection(self) -> Detection:
        cells = np.unpackbits(np.frombuffer(self.mask, np.uint8)).astype(np.float32)
        square = cells.reshape(int(np.sqrt(len(cells))), -1)
        return Detection(self.label, self.score, np.array(self.box), square)


class Look(Value):
    seq: int
    t_ms: int
    state: Literal["clear", "blind", "unreadable"] = "clear"
    aspect: float = 1  # width over height
    things: list[Thing] = []

    @property
    def products(self) -> list[Thing]:
        return [thing for thing in self.things if thing.label == "product"]

    @property
    def hands(self) -> list[Thing]:
        return [thing for thing in self.things if thing.label == "hand"]


def look_at(detector: Detector, frame: Frame, image: Image, camera: Camera) -> Look:
    aspect = image.shape[1] / image.shape[0]
    if _is_blind(image):
        return Look(seq=frame.seq, t_ms=frame.t_ms, state="blind", aspect=aspect)
    ignored = [Region(polygon) for polygon in camera.ignore]
    things = [
        _thing(detection, image)
        for detection in detector.detect(image, FAINT_SCORE)
        if not any(region.depth(middle(detection.box)) >= 0 for region in ignored)
    ]
    return Look(seq=frame.seq, t_ms=frame.t_ms, aspect=aspect, things=things)


def _is_blind(image: Image) -> bool:
    coarse = cv2.resize(image, (LONGEST_SIDE // 2, LONGEST_SIDE * 9 // 32))
    grey = cv2.cvtColor(
        cv2.resize(coarse, THUMBNAIL, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY
    )
    levels = np.sort(grey, axis=None)
    spared = len(levels) // 25
    return int(levels[-spared]) - int(levels[spared]) < LEAST_CONTRAST


def _thing(detection: Detection, image: Image) -> Thing:
    x1, y1, x2, y2 = (detection.box * np.tile(image.shape[1::-1], 2)).astype(int)
    cells = (detection.soft_mask > 0.5).astype(np.uint8)
    window = cv2.resize(image[y1 : y2 + 1, x1 : x2 + 1], cells.shape)
    return Thing.model_validate(
        {
            "label": detection.label,
            "score": round(detection.score, 3),
            "box": detection.box.round(4).tolist(),
            "tint": [round(level) for level in cv2.mean(window, cells)[:3]],
            "mask": np.packbits(cells).tobytes(),
        }
    )
