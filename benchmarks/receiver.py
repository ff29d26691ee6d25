import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from standardwebhooks import Webhook


class Receiver(ThreadingHTTPServer):
    """A payment system on loopback. It answers 500 while `failing` is set."""

    failing = False
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.calls = f"http://127.0.0.1:{self.server_port}/hook", []

    def verified(self, secret, visit_id=None):
        events = [Webhook(secret).verify(body, headers) for headers, body in self.calls]
        return [event for event in events if visit_id in (None, event["data"]["visit_id"])]

    def ids(self, visit_id):
        ours = (
            headers
            for headers, body in self.calls
            if json.loads(body)["data"]["visit_id"] == visit_id
        )
        return [headers["webhook-id"] for headers in ours]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = (
            self.rfile.read(int(self.headers["content-length"])),
            500 if self.server.failing else 204,
        )
        self.server.calls.append((dict(self.headers), body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        Thread(target=receiver.serve_forever, daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
