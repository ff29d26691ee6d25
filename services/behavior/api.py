"""The behaviour and damage models by themselves, over REST."""

import io
from base64 import b64encode
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request

from cabinet.services.behavior.actions import CLIP_FRAMES, FRAME_SIDE, ActionModel
from cabinet.services.behavior.damage import DamageModel, MaskedCrop
from cabinet.services.behavior.memory_bank import MemoryBank
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Behavior, Sku, Value
from cabinet.shared.errors import InputError, NotFoundError, TooLargeError
from cabinet.shared.messaging.rpc import follow, locate
from cabinet.shared.vision.images import decode, encode_png
from cabinet.shared.vision.subsampling import spread
from cabinet.shared.vision.video import Picture, numbering, video_pictures
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.uploads import (
    Upload,
    decoding,
    documented_body,
    is_multipart,
    read_parts,
    read_picture,
)

LONGEST_CLIP = 3000  # frames: two minutes
PHOTO_SIDE = 640  # pixels


class Watched(Value):
    behavior: Behavior
    scores: dict[Behavior, float]
    key_frames: list[int]  # their t_ms; empty unless it was a drink or a tear


class Judged(Value):
    damaged: bool
    score: float
    threshold: float
    heat_map: str  # a PNG in base64: the upright crop, coloured where it is damaged


def routes(
    context: Context, actions: ActionModel, damage: DamageModel, memory_bank: MemoryBank
) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["models"], dependencies=[OPERATOR_ONLY])

    def watch(body: bytes | Sequence[Upload], fps: float) -> Watched:
        if isinstance(body, bytes):
            pictures = []
            for picture in video_pictures(io.BytesIO(body), fps=fps):
                if picture.seq >= LONGEST_CLIP:
                    raise TooLargeError(f"the clip is past the limit of {LONGEST_CLIP:,} frames")
                pictures.append(picture)
        else:
            files = {one.name: one.data for one in body}
            if len(files) < len(body):
                raise InputError("some frames have the same name; name them {seq}_{t_ms}.jpg")
            pictures = [Picture(seq, t, files[name]) for name, seq, t in numbering([*files], fps)]
        chosen: list[Picture] = spread(pictures, CLIP_FRAMES)
        images = {one.seq: decode(one.data, f"frame {one.seq}", FRAME_SIDE) for one in chosen}
        action = actions.watch(follow(context, chosen), lambda frame: images[frame.seq])
        if action is None:
            scores: dict[Behavior, float] = {"no_purchase": 1}
            return Watched(behavior="no_purchase", scores=scores, key_frames=[])
        return Watched(
            behavior=action.behavior,
            scores={name: round(chance, 4) for name, chance in action.chances.items()},
            key_frames=[one.frame.t_ms for one in action.key_frames if action.harm > 0.5],
        )

    @router.post("/behavior", openapi_extra=documented_body("video/mp4", parts="frames"))
    async def behavior(
        request: Request, fps: Annotated[float, Query(ge=1, le=1000)] = 25
    ) -> Watched:
        """Says what a shopper did with one product, from a video as the body, or parts `frames`."""
        body = await (
            read_parts(request, "frames") if is_multipart(request) else read_picture(request)
        )
        return await decoding(watch, body, fps)

    def judge(sku: str, data: bytes) -> Judged:
        image, memory = decode(data, longest_side=PHOTO_SIDE), memory_bank.get(sku)
        if memory is None:
            raise NotFoundError(f'"{sku}" has no enrolled photos to compare with')
        masked_crop = MaskedCrop.outlined(image, locate(context, image))
        if not masked_crop.region.any():
            raise InputError("a hand hides all of the product")
        verdict = damage.judge(masked_crop, memory)
        return Judged(
            damaged=verdict.damaged,
            score=round(verdict.score, 6),
            threshold=verdict.threshold,
            heat_map=b64encode(encode_png(verdict.picture())).decode(),
        )

    @router.post("/damage/{sku}", openapi_extra=documented_body("image/jpeg", "image/png"))
    async def find_damage(sku: Sku, request: Request) -> Judged:
        """Finds where the product in a photo differs from that SKU's enrolled photos."""
        return await decoding(judge, sku, await read_picture(request))

    return router
