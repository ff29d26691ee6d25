"""The detector by itself, and proposed shelf regions, over REST."""

import io
from base64 import b64encode
from itertools import islice

from fastapi import APIRouter, Request

from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.reaches.proposal import propose_shelf
from cabinet.shared.domain.contract import Camera, Polygon, Value
from cabinet.shared.errors import TooLargeError
from cabinet.shared.vision.clips import annotated
from cabinet.shared.vision.crops import encode_mask
from cabinet.shared.vision.images import check, decode, encode_jpeg
from cabinet.shared.vision.video import video_pictures
from cabinet.shared.web.auth import OPERATOR_ONLY, Firmware
from cabinet.shared.web.uploads import decoding, documented_body, read_picture

LONGEST_TEST, TEST_SIDE = 2000, 160  # frames, and the pixels that each is read at


class RunLengths(Value):
    size: tuple[int, int]  # height, width
    counts: str


class Found(Value):
    label: str
    score: float
    box: list[float]
    mask: RunLengths
    sku: str | None  # only from a model that was trained on SKUs


class Detected(Value):
    detections: list[Found]


class Proposal(Value):
    shelf: Polygon
    frame: str  # a JPEG in base 64
    picture: str  # the same, with the region drawn on it


def propose_for(video: bytes) -> Proposal:
    pictures = list(islice(video_pictures(io.BytesIO(video)), LONGEST_TEST + 1))
    if len(pictures) > LONGEST_TEST:
        raise TooLargeError(f"the video is past the limit of {LONGEST_TEST:,} frames")
    shelf = propose_shelf(decode(one.data, longest_side=TEST_SIDE) for one in pictures)
    shown = pictures[len(pictures) // 2]
    plain, drawn = shown.data, encode_jpeg(annotated(shown, Camera(shelf=shelf), []))
    return Proposal(shelf=shelf, frame=b64encode(plain).decode(), picture=b64encode(drawn).decode())


def detect_in(detector: Detector, data: bytes) -> Detected:
    width, height = check(data)
    image = decode(data, longest_side=detector.longest_side("photos"))
    return Detected(
        detections=[
            Found(
                label=one.label,
                score=round(one.score, 4),
                box=(one.box * (width, height, width, height)).round(1).tolist(),
                mask=RunLengths(size=(height, width), counts=encode_mask(one.mask(width, height))),
                sku=one.name,
            )
            for one in detector.detect(image, 0.3, "photos")
        ]
    )


def routes(detector: Detector) -> APIRouter:
    router = APIRouter(tags=["models"])

    @router.post(
        "/v1/regions",
        openapi_extra=documented_body("video/mp4", "video/mp2t", "application/octet-stream"),
    )
    async def propose_region(request: Request, _: Firmware) -> Proposal:
        """Proposes a shelf region from a video of a test reach. Nothing is stored."""
        return await decoding(propose_for, await read_picture(request))

    @router.post(
        "/v1/detect",
        dependencies=[OPERATOR_ONLY],
        openapi_extra=documented_body("image/jpeg", "image/png"),
    )
    async def detect(request: Request) -> Detected:
        """Hands and products, best first. Boxes are in the upright picture's pixels."""
        return await decoding(detect_in, detector, await read_picture(request))

    return router
