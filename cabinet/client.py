"""The REST API from Python. Every call is safe to repeat, so it repeats those that may yet work."""

import os
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from cabinet.shared.errors import InputError

if TYPE_CHECKING:
    from cabinet.shared.vision.video import Picture

DEFAULT_URL = "http://127.0.0.1:8000"
FRAMES_A_REQUEST = 25
RETRIED = {429, 502, 503, 504}

Json = dict[str, Any]


class RefusedError(InputError):
    def __init__(self, response: httpx.Response) -> None:
        is_problem = "problem+json" in response.headers.get("content-type", "")
        detail = response.json()["detail"] if is_problem else response.reason_phrase
        super().__init__(f"{detail} (HTTP {response.status_code})")
        self.status = response.status_code


def _address(path: Iterable[str]) -> str:
    return "/".join(["/v1", *(quote(segment, safe="") for segment in path)])


class Client:
    def __init__(self, url: str, key: str, patience_seconds: float = 10) -> None:
        self.url, self._patience = url.rstrip("/"), patience_seconds
        self.http = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=180
        )

    @classmethod
    def from_environment(cls) -> Self:
        key = os.environ.get("CABINET_OPERATOR_KEY")
        if not key:
            raise InputError("set CABINET_OPERATOR_KEY; `cabinet up` prints how when it starts")
        return cls(os.environ.get("CABINET_URL") or DEFAULT_URL, key.strip())

    def call(self, method: str, *path: str, **options: Any) -> Json:
        """`path` is the segments after /v1, each of them taken literally."""
        response = self._send(self.http.build_request(method, _address(path), **options))
        return dict(response.json()) if response.content else {}

    def download(self, file: Path, *path: str, **params: int) -> None:
        request = self.http.build_request("GET", _address(path), params=params, timeout=3600)
        with closing(self._send(request, stream=True)) as response, file.open("wb") as target:
            target.writelines(response.iter_bytes())

    def _send(self, request: httpx.Request, stream: bool = False) -> httpx.Response:
        until = time.monotonic() + self._patience
        while True:
            try:
                response = self.http.send(request, stream=stream)
            except httpx.TransportError as error:
                if time.monotonic() > until or isinstance(error, httpx.UnsupportedProtocol):
                    raise InputError(
                        f"cannot reach {self.url}: {error}. Start `cabinet up` or set CABINET_URL"
                    ) from error
                time.sleep(0.25)
                continue
            if response.is_success:
                return response
            response.read()
            if response.status_code not in RETRIED or time.monotonic() > until:
                raise RefusedError(response)
            time.sleep(float(response.headers.get("retry-after", 1)))

    def put_product(self, sku: str, name: str, price: str, currency: str) -> Json:
        return self.call(
            "PUT", "products", sku, json={"name": name, "price": price, "currency": currency}
        )

    def enrol(self, sku: str, photos: Iterable[tuple[str, bytes]]) -> Json:
        """`photos` are file names with their contents."""
        return self.call("POST", "gallery", sku, files=[("photos", photo) for photo in photos])

    def put_cabinet(
        self, cabinet_id: str, skus: Iterable[str], cameras: Mapping[str, Json]
    ) -> Json:
        return self.call(
            "PUT", "cabinets", cabinet_id, json={"skus": list(skus), "cameras": cameras}
        )

    def open_visit(self, cabinet_id: str, **details: object) -> str:
        opening = {"visit_id": str(uuid.uuid4()), "cabinet_id": cabinet_id, **details}
        return str(self.call("POST", "visits", json=opening)["visit_id"])

    def post_frames(self, visit_id: str, camera: str, pictures: Iterable[Picture]) -> int:
        """Returns the count to close the visit with."""
        remaining, count = iter(pictures), 0
        while batch := list(islice(remaining, FRAMES_A_REQUEST)):
            parts = [("frames", (f"{one.seq}_{one.t_ms}.jpg", one.data)) for one in batch]
            self.call("POST", "visits", visit_id, "frames", params={"camera": camera}, files=parts)
            count = max(count, *(one.seq + 1 for one in batch))
        return count

    def close_visit(self, visit_id: str, counts: Mapping[str, int], **details: object) -> Json:
        return self.call("POST", "visits", visit_id, "close", json={"frames": counts, **details})

    def order(self, visit_id: str, wait: float = 150) -> Json:
        return self.call("GET", "orders", visit_id, params={"wait": wait})

    def play(
        self, cabinet_id: str, footage: Mapping[str, Iterable[Picture]], **details: object
    ) -> Json:
        """A whole visit, as firmware would post it, and its order."""
        visit_id = self.open_visit(cabinet_id, **details)
        counts = {
            name: self.post_frames(visit_id, name, frames) for name, frames in footage.items()
        }
        self.close_visit(visit_id, counts)
        return self.order(visit_id)
