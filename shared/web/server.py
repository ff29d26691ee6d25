"""Puts one service, or all of them, behind one HTTP application."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import APIRouter, Depends, FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cabinet.shared.context import Context, Service
from cabinet.shared.errors import UnavailableError
from cabinet.shared.telemetry.metrics import REQUEST_SECONDS, REQUESTS
from cabinet.shared.web.auth import Allow
from cabinet.shared.web.problems import answer_with_problems, problem
from cabinet.shared.web.uploads import BodyLimit

# Answers hold orders, keys and faces: nothing for a cache to keep or a browser to reinterpret.
PRIVATE = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


def create_app(context: Context, services: Sequence[Service]) -> FastAPI:
    stop = Event()
    workers = [worker for service in services for worker in service.workers]
    threads = [Thread(target=worker, args=(stop,), daemon=True) for worker in workers]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        for thread in threads:
            thread.start()
        yield
        stop.set()
        for thread in threads:  # each finishes the message that it holds
            await asyncio.to_thread(thread.join)
        context.close()

    app = FastAPI(title="Cabinet", version=version("cabinet"), lifespan=lifespan, redoc_url=None)
    app.state.context = context
    answer_with_problems(app)
    app.add_middleware(BodyLimit)
    app.add_middleware(MetricsMiddleware)
    for routes in (*(service.routes for service in services), _health(context, threads)):
        app.include_router(routes)
    return app


def _health(context: Context, threads: Sequence[Thread]) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    async def alive() -> dict[str, str]:
        """Fails when only a restart will help."""
        if not all(thread.is_alive() for thread in threads):
            raise UnavailableError("a worker has stopped")
        return {"status": "ok"}

    @router.get("/readyz", dependencies=[Depends(alive)])
    def ready() -> dict[str, str]:
        """Fails while Redis, the database or the file store cannot be used."""
        context.files.check()
        context.bus.redis.ping()
        with context.database.read() as session:
            session.execute(select(1))
        return {"status": "ok"}

    @router.get("/metrics", dependencies=[Depends(Allow("reader"))], response_class=Response)
    def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return router


class MetricsMiddleware:
    """Measures each request, and marks its answer private."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def record_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *PRIVATE]
            await send(message)

        try:
            await self._app(scope, receive, record_status)
        except asyncio.CancelledError:  # by a shutdown that has waited long enough
            if status == 500:
                await problem(UnavailableError("the service is restarting"))(
                    scope, receive, record_status
                )
            raise
        finally:
            if route := scope.get("route"):  # its template, so that no id becomes a label
                method = scope["method"] if status != 405 else "other"
                REQUESTS.labels(method, route.path, status).inc()
                REQUEST_SECONDS.labels(route.path).observe(time.perf_counter() - started)
