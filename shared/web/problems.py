"""Every error, as application/problem+json."""

from http import HTTPStatus

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from cabinet.shared.errors import InputError, explain
from cabinet.shared.storage.outages import OUTAGES, describe

RETRY_SECONDS = 2


def problem(error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    match error:
        case InputError():
            status, detail = error.status, str(error)
        case RequestValidationError():
            status, detail = 422, explain(error.errors())
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, dict(error.headers or {})
        case ClientDisconnect():
            status, detail = 400, "the connection closed before the whole body had come"
        case _ if isinstance(error, OUTAGES):
            status, detail = 503, f"{describe(error)}; repeat the call"
        case _:
            status, detail = 500, "an internal error; the service's log has the cause"
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503):
        headers["Retry-After"] = str(RETRY_SECONDS)
    body = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail.encode(errors="replace").decode(),
    }
    return JSONResponse(body, status, headers, "application/problem+json")


def answer_with_problems(app: FastAPI) -> None:
    known = (InputError, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, lambda _, error: problem(error))
