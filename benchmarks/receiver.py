"""A payment system on loopback, to send webhooks to."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from standardwebhooks import Webhook

from cabinet.client import Json


class Receiver(ThreadingHTTPServer):
    failing = False  # it answers 500 while this is set
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.calls: list[tuple[dict[str, str], bytes]] = []

    def events(self) -> list[Json]:
        """Returns each call's body, with its id."""
        return [json.loads(body) | {"id": headers["webhook-id"]} for headers, body in self.calls]

    def verified(self, secret: str) -> list[Json]:
        return [Webhook(secret).verify(body, headers) for headers, body in self.calls]


class Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        body, status = self.rfile.read(length), 500 if self.server.failing else 204
        if len(body) == length:
            self.server.calls.append((dict(self.headers), body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, format: str, *_: object) -> None:
        """Says nothing."""


@contextmanager
def receiving() -> Iterator[Receiver]:
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
