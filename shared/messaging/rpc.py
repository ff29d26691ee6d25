"""Remote calls to the detection service: a request on a stream, and a wait for its reply."""

import uuid
from collections.abc import Sequence

from pydantic import TypeAdapter

from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Glimpse, Outline
from cabinet.shared.errors import UnavailableError
from cabinet.shared.messaging.messages import Request
from cabinet.shared.messaging.streams import PHOTOS
from cabinet.shared.storage.files import pack_frames
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import encode_jpeg, shrink
from cabinet.shared.vision.video import Picture

REPLY_SECONDS = 20
LOCATED_SIDE = 640  # pixels
GLIMPSES = TypeAdapter(list[Glimpse])


def locate(context: Context, image: Image) -> Outline:
    """Asks detection where the main product of a photo is."""
    photo = Picture(0, 0, encode_jpeg(shrink(image, LOCATED_SIDE), 95))
    return Outline.model_validate_json(_call(context, "locate", [photo]))


def follow(context: Context, pictures: Sequence[Picture]) -> list[Glimpse]:
    """Asks detection where the hands and what they hold are, in each frame of a clip."""
    return GLIMPSES.validate_json(_call(context, "follow", pictures))


def _call(context: Context, what: str, pictures: Sequence[Picture]) -> bytes:
    name = uuid.uuid4().hex
    frames, data = pack_frames(f"questions/{name}", pictures)
    request = Request.model_validate({"visit_id": name, "what": what, "frames": frames})
    context.files.write(frames[0].blob, data)
    try:
        context.bus.publish(PHOTOS, request)
        reply = context.bus.await_reply(request, REPLY_SECONDS)
    finally:
        context.files.remove(f"questions/{name}")
    if reply is None:
        raise UnavailableError("the detection service is not answering")
    return reply
