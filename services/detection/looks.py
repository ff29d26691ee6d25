"""What the detector saw in one frame, small enough to wait in Redis for the door to shut."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import cv2
import numpy as np
from pydantic import ConfigDict

from cabinet.services.detection.inference.detector import Detection
from cabinet.services.detection.inference.geometry import Region, middle
from cabinet.shared.domain.contract import Polygon, Value
from cabinet.shared.domain.findings import Box, Frame
from cabinet.shared.messaging.visit_state import RUN_FRAMES
from cabinet.shared.vision.arrays import Image

FAINT_SCORE = 0.3  # enough to carry a track on, though not to start one
FIRM_SCORE = 0.5
# Grey levels between the picture's darkest and brightest parts, a burnt-in clock aside. With the
# door shut, a hand over the lens or the exposure blown out, there are fewer.
LEAST_CONTRAST = 14
THUMBNAIL = (48, 27)
Detect = Callable[[Sequence[Image]], Sequence[Sequence[Detection]]]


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
    model_config = Thing.model_config

    seq: int
    t_ms: int
    state: Literal["clear", "blind", "unreadable", "glanced"] = "clear"
    aspect: float = 1  # width over height
    things: list[Thing] = []
    thumbnail: bytes = b""  # of a clear frame that ends a run

    @property
    def products(self) -> list[Thing]:
        return [thing for thing in self.things if thing.label == "product"]

    @property
    def hands(self) -> list[Thing]:
        return [thing for thing in self.things if thing.label == "hand"]


def look_at(
    detect: Detect,
    shown: Mapping[Frame, Image],
    ignore: Sequence[Polygon],
    glance: Callable[[Frame, Image], bool] = lambda frame, thumbnail: False,
) -> list[Look]:
    """`detect` is given together the pictures that are not blind and need more than a glance."""
    thumbnails = {frame: _thumbnail(image) for frame, image in shown.items()}
    lit = [frame for frame, thumbnail in thumbnails.items() if not _is_blind(thumbnail)]
    clear = [frame for frame in lit if not glance(frame, thumbnails[frame])]
    found = dict(zip(clear, detect([shown[frame] for frame in clear]), strict=True))
    ignored, ends = list(map(Region, ignore)), [one for one in clear if not one.seq % RUN_FRAMES]
    return [
        Look(
            seq=frame.seq,
            t_ms=frame.t_ms,
            state="clear" if frame in found else "glanced" if frame in lit else "blind",
            aspect=image.shape[1] / image.shape[0],
            things=[
                _thing(detection, image)
                for detection in found.get(frame, ())
                if not any(region.depth(middle(detection.box)) >= 0 for region in ignored)
            ],
            thumbnail=thumbnails[frame].tobytes() if frame in ends else b"",
        )
        for frame, image in shown.items()
    ]


def _thumbnail(image: Image) -> Image:
    coarse = cv2.resize(image, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1]))
    return cv2.resize(coarse, THUMBNAIL, interpolation=cv2.INTER_AREA)


def _is_blind(thumbnail: Image) -> bool:
    levels = np.sort(cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY), axis=None)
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
