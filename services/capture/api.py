"""The calls that firmware makes during a visit."""

from functools import partial
from tempfile import TemporaryFile
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from cabinet.services.capture.closing import Closing
from cabinet.services.capture.intake import Intake
from cabinet.shared.domain.contract import Identifier, Opening, Order, Value
from cabinet.shared.domain.coverage import Stretch
from cabinet.shared.errors import InputError
from cabinet.shared.vision.video import FRAME_NAME, MAX_T_MS, Picture
from cabinet.shared.web.auth import Firmware
from cabinet.shared.web.uploads import (
    MEGABYTE,
    Upload,
    documented_body,
    is_multipart,
    raise_limit,
    read_parts,
    read_picture,
)

VIDEO_LIMIT = 500 * MEGABYTE  # half an hour at 2 Mbit/s
VIDEOS_AT_ONCE = 4  # the rest wait on disk, and hold up no frames
SEGMENT_BYTES = MEGABYTE  # a smaller video waits behind no long one
Milliseconds = Annotated[int, Query(ge=-60_000, le=MAX_T_MS)]  # a key frame may be that far back


class Closed(Value):
    missing: dict[str, list[int] | list[Stretch]]  # seqs, or stretches of video


class Stored(Value):
    stored: int


def _numbered(upload: Upload) -> Picture:
    named = FRAME_NAME.fullmatch(upload.name)
    if not named:
        raise InputError(f'the frame "{upload.name}" must be named {{seq}}_{{t_ms}}.jpg')
    return Picture(int(named[1]), int(named[2]), upload.data)


def routes(intake: Intake) -> APIRouter:
    router = APIRouter(prefix="/v1/visits", tags=["visits"])
    video_decoders = CapacityLimiter(VIDEOS_AT_ONCE)

    @router.post("", status_code=201)
    def open_visit(opening: Opening, caller: Firmware, response: Response) -> Order:
        """Opens a visit and answers with its order, pending for now. A repeat answers 200."""
        caller.require_cabinet(opening.cabinet_id)
        order, is_new = intake.open(opening)
        response.status_code = 201 if is_new else 200
        return order

    @router.post(
        "/{visit_id}/frames",
        status_code=202,
        openapi_extra=documented_body("image/jpeg", "image/png", parts="frames"),
    )
    async def post_frames(
        visit_id: Identifier,
        camera: Identifier,
        request: Request,
        caller: Firmware,
        seq: Annotated[int | None, Query(ge=0)] = None,
        t_ms: Annotated[int | None, Query(ge=0)] = None,
    ) -> Stored:
        """Stores one picture as the body, or many as parts `frames` named `{seq}_{t_ms}.jpg`."""
        if seq is not None and t_ms is not None:
            pictures = [Picture(seq, t_ms, await read_picture(request))]
        elif is_multipart(request):
            pictures = [_numbered(upload) for upload in await read_parts(request, "frames")]
        else:
            raise InputError("a frame sent as the body needs both seq and t_ms in the query")
        stored = await run_in_threadpool(intake.add_frames, caller, visit_id, camera, pictures)
        return Stored(stored=stored)

    @router.post(
        "/{visit_id}/video",
        status_code=202,
        openapi_extra=documented_body(
            "video/mp4", "video/mp2t", "video/x-motion-jpeg", "application/octet-stream"
        ),
    )
    async def post_video(
        visit_id: Identifier,
        camera: Identifier,
        request: Request,
        caller: Firmware,
        start_ms: Milliseconds = 0,
        fps: Annotated[float, Query(ge=1, le=240)] = 25,
    ) -> Stored:
        """Stores a recording, or one segment of it. `fps` is for a file that carries no times."""
        await run_in_threadpool(intake.check_camera, caller, visit_id, camera)
        with TemporaryFile() as file:
            if is_multipart(request):
                await run_in_threadpool(file.write, await read_picture(request))
            else:
                raise_limit(request, VIDEO_LIMIT, in_memory=False)
                async for chunk in request.stream():
                    await run_in_threadpool(file.write, chunk)
            job = partial(intake.add_video, caller, visit_id, camera, file, start_ms, fps)
            limiter = video_decoders if file.tell() > SEGMENT_BYTES else None
            stored = await to_thread.run_sync(job, limiter=limiter)
        return Stored(stored=stored)

    @router.post("/{visit_id}/close")
    def close_visit(visit_id: Identifier, caller: Firmware, closing: Closing) -> Closed:
        """Declares how many frames each camera sent, and answers with what has not come."""
        return Closed(missing=intake.close(caller, visit_id, closing))

    return router
