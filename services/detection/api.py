"""The detector by itself, over REST."""

from fastapi import APIRouter, Request

from cabinet.services.detection.inference.detector import Detector
from cabinet.shared.domain.contract import Value
from cabinet.shared.vision.crops import encode_mask
from cabinet.shared.vision.images import check, decode
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.uploads import decoding, documented_body, read_picture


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
    router = APIRouter(tags=["models"], dependencies=[OPERATOR_ONLY])

    @router.post("/v1/detect", openapi_extra=documented_body("image/jpeg", "image/png"))
    async def detect(request: Request) -> Detected:
        """Hands and products, best first. Boxes are in the upright picture's pixels."""
        return await decoding(detect_in, detector, await read_picture(request))

    return router
