"""The console: static files that call the same API as everyone else."""

from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from cabinet.shared.errors import NotFoundError

STATIC = Path(__file__).parent / "static"
FILES = {path.relative_to(STATIC).as_posix(): path for path in STATIC.rglob("*.*")}
POLICY = "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'"


def routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def page() -> FileResponse:
        return FileResponse(FILES["index.html"], headers={"Content-Security-Policy": POLICY})

    @router.get("/static/{name:path}")
    async def static(name: str) -> FileResponse:
        if name not in FILES:
            raise NotFoundError("there is no such file")
        return FileResponse(FILES[name], headers={"Content-Security-Policy": POLICY})

    return router
