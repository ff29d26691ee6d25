"""Shape sets over REST."""

import base64

from fastapi import APIRouter, Request
from pydantic import Field

from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.sets import ShapeSets
from cabinet.services.inspection.silhouettes import WORKING_SIDE, from_picture
from cabinet.shared.domain.contract import Identifier, Value
from cabinet.shared.vision.images import decode, encode_png
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.uploads import decoding, documented_body, read_parts, read_picture


class Taught(Value):
    classes: list[str]
    sha256: str


class Classified(Value):
    name: str | None = Field(serialization_alias="class", description="Null if unknown.")
    confidence: float
    candidates: dict[str, float]
    deviation: float = Field(description="From the likeliest class, in radii of the outline.")
    deviation_limit: float
    holes: int
    picture: str | None = Field(description="A base64 PNG of where the outline departs.")


def _describe_set(shapes: ShapeSet) -> Taught:
    return Taught(classes=shapes.classes, sha256=shapes.model.hash)


def routes(sets: ShapeSets) -> APIRouter:
    router = APIRouter(prefix="/v1/shapes", tags=["models"], dependencies=[OPERATOR_ONLY])

    @router.put("/{name}", openapi_extra=documented_body(parts="files"))
    async def put_set(name: Identifier, request: Request) -> Taught:
        """Stores the model.onnx and card.json that `cabinet train shape` wrote."""
        return _describe_set(await decoding(sets.put, name, await read_parts(request, None)))

    @router.get("/{name}")
    def get_set(name: Identifier) -> Taught:
        return _describe_set(sets.get(name))

    @router.delete("/{name}", status_code=204)
    def remove_set(name: Identifier) -> None:
        sets.remove(name)

    def classify_picture(name: str, data: bytes, picture: bool) -> Classified:
        shapes, silhouette = sets.get(name), from_picture(decode(data, longest_side=WORKING_SIDE))
        verdict = shapes.classify(silhouette)
        drawn = encode_png(verdict.deviation.picture(verdict.limit)) if picture else b""
        return Classified(
            name=verdict.name,
            confidence=verdict.chances[verdict.likeliest],
            candidates=verdict.chances,
            deviation=round(verdict.deviation.score, 4),
            deviation_limit=verdict.limit,
            holes=len(silhouette.holes),
            picture=base64.b64encode(drawn).decode() or None,
        )

    @router.post("/{name}", openapi_extra=documented_body("image/png", "image/jpeg"))
    async def classify(name: Identifier, request: Request, picture: bool = True) -> Classified:
        """Classifies a mask, or a photo on a plain ground. The set "packs" is built in."""
        return await decoding(classify_picture, name, await read_picture(request), picture)

    return router
