"""Request bodies: read only once the caller is known, and never past a limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cabinet.shared.errors import InputError

MEGABYTE = 1_000_000
JSON_LIMIT = 1 * MEGABYTE  # a range of 10,000 SKUs fits
PICTURES_LIMIT = 100 * MEGABYTE  # ten seconds of 1080p frames, or twenty phone photos
MAX_PARTS = 2000
HELD_LIMIT = 200 * MEGABYTE  # of all the pictures that one process is receiving
SMALL_BODY = 5 * MEGABYTE  # a second of frames; let through even past that

_DECODERS = CapacityLimiter(2)


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


class BodyLimit:
    """Stops a body at `JSON_LIMIT`, or at what its route has since allowed with `raise_limit`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._held = app, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(dict(scope.get("headers", ())).get(b"content-length", 0))
        received = held = 0

        async def limited() -> Message:
            nonlocal received, held
            limit, in_memory = scope.get("state", {}).get("body_limit", (JSON_LIMIT, False))
            if declared <= limit:
                message = await receive()
                size = len(message.get("body", b""))
                received, held = received + size, held + size * in_memory
                self._held += size * in_memory
            if max(declared, received) > limit:
                raise HTTPException(413, f"the body is over this call's {limit // MEGABYTE} MB")
            if self._held > HELD_LIMIT and held > SMALL_BODY:
                raise HTTPException(503, "too many large uploads are under way; repeat the call")
            return message

        try:
            await self._app(scope, limited, send)
        finally:
            self._held -= held


def raise_limit(request: Request, limit: int, in_memory: bool = True) -> None:
    request.state.body_limit = limit, in_memory


async def decoding[*Arguments, T](work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Runs work that holds whole pictures, off the event loop and only a few at a time."""
    return await to_thread.run_sync(work, *arguments, limiter=_DECODERS)


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def read_parts(request: Request, field: str | None) -> list[Upload]:
    """Reads the files of a multipart body. With `field`, each must be sent under that name."""
    raise_limit(request, PICTURES_LIMIT)
    uploads = []
    if is_multipart(request):
        async with request.form(max_files=MAX_PARTS) as form:
            for name, part in form.multi_items():
                if isinstance(part, UploadFile):
                    if field and name != field:
                        raise InputError(f'a file came in the part "{name}"; name it "{field}"')
                    uploads.append(Upload(part.filename or name, await part.read()))
    if not uploads:
        raise InputError(
            f'no files came; send multipart/form-data parts named "{field or "image"}"'
        )
    return uploads


async def read_picture(request: Request) -> bytes:
    """Reads one picture, as the body itself or as the only file of a multipart body."""
    if not is_multipart(request):
        raise_limit(request, PICTURES_LIMIT)
        return await request.body()
    uploads = await read_parts(request, None)
    if len(uploads) > 1:
        raise InputError(f"{len(uploads)} files came; this call takes one picture")
    return uploads[0].data


def documented_body(*media_types: str, parts: str | None = None) -> dict[str, Any]:
    """Describes, for OpenAPI, a body that the route reads itself."""
    binary = {"type": "string", "format": "binary"}
    content: dict[str, Any] = {media_type: {"schema": binary} for media_type in media_types}
    if parts:
        files = {parts: {"type": "array", "items": binary}}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": files}}
    return {"requestBody": {"required": True, "content": content}}
