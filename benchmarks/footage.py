"""Visits at 720p to time the system with, and firmware that posts them."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal

import av
import cv2

from cabinet.client import Client, Json
from cabinet.datasets.simulated import CAMERA, Shop
from cabinet.shared.training.visits import read_visits
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.video import Picture

HEIGHT, FRAMES = 720, 250  # a simulated visit has at least so many
CODING = {"preset": "superfast", "tune": "zerolatency", "maxrate": "1200k", "bufsize": "1200k"}
type Form = Literal["frames", "segments", "single frames"]
FORMS: tuple[Form, ...] = ("frames", "segments")


@dataclass(frozen=True)
class Film:
    name: str
    cameras: dict[str, Json]
    pictures: Sequence[Picture]

    @cached_property
    def seconds(self) -> list[list[Picture]]:
        return [list(some) for _, some in groupby(self.pictures, lambda one: one.t_ms // 1000)]

    @cached_property
    def segments(self) -> list[bytes]:
        """Codes each second as H.264 in MPEG-TS, as the agent does."""
        fps = Fraction(1000 * (len(self.pictures) - 1), self.pictures[-1].t_ms)
        return [_segment(some, fps.limit_denominator(100)) for some in self.seconds]

    def decoding_seconds(self, form: Form) -> float:
        """Times what any program pays to have every frame as pixels."""
        segments, started = self.segments if form == "segments" else [], time.process_time()
        for picture in () if segments else self.pictures:
            decode(picture.data)
        for segment in segments:
            with av.open(io.BytesIO(segment), "r") as container:
                container.streams.video[0].codec_context.thread_count = 1
                for frame in container.decode(video=0):
                    frame.to_ndarray(format="bgr24", threads=1)
        return time.process_time() - started


def _segment(pictures: Sequence[Picture], fps: Fraction) -> bytes:
    images = [decode(one.data) for one in pictures]
    with av.open(file := io.BytesIO(), "w", "mpegts") as container:
        stream = container.add_stream("libx264", fps, CODING)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return file.getvalue()


def real_films(folder: Path) -> list[Film]:
    """Reads labelled visits, and enlarges those that are smaller."""
    films = []
    for visit in read_visits(folder):
        pictures = visit.pictures(visit.camera)
        height, width = decode(pictures[0].data).shape[:2]
        if height < HEIGHT:
            size = round(width * HEIGHT / height / 2) * 2, HEIGHT
            large = (encode_jpeg(cv2.resize(decode(one.data), size), 80) for one in pictures)
            pictures = [Picture(x.seq, x.t_ms, y) for x, y in zip(pictures, large, strict=True)]
        cameras = {CAMERA: visit.truth.cameras[visit.camera].model_dump()}
        films.append(Film(visit.folder.name, cameras, pictures))
    return films


def simulated_films(shop: Shop, scenarios: Sequence[str]) -> list[Film]:
    visits = (shop.visit(name, n, HEIGHT, frames=FRAMES) for n, name in enumerate(scenarios))
    return [Film(one.scenario, one.cameras, list(one.film.pictures())) for one in visits]


class Firmware:
    def __init__(self, operator: Client, cabinet: str, skus: Sequence[str], film: Film) -> None:
        key = operator.put_cabinet(cabinet, skus, film.cameras)["api_key"]
        self._cabinet, self._client, self.film = cabinet, Client(operator.url, key, 120), film

    def post(self, form: Form, locks_at: float | None = None) -> float:
        """Posts a second a request, and returns the seconds from closing to the order.

        It goes in real time if told when, on the monotonic clock, the door is to lock.
        """
        client, film = self._client, self.film

        def wait_for(picture: Picture) -> None:
            early = (film.pictures[-1].t_ms - picture.t_ms) / 1000
            time.sleep(max(0, (locks_at or 0) - early - time.monotonic()))

        wait_for(film.pictures[0])
        visit = "visits", client.open_visit(self._cabinet)
        single = [[one] for one in film.pictures]
        for number, some in enumerate(single if form == "single frames" else film.seconds):
            wait_for(some[-1])
            if form == "frames":
                client.post_frames(visit[1], CAMERA, some)
            elif form == "segments":
                query = {"camera": CAMERA, "start_ms": some[0].t_ms}
                client.call("POST", *visit, "video", params=query, content=film.segments[number])
            else:
                query = {"camera": CAMERA, "seq": some[0].seq, "t_ms": some[0].t_ms}
                client.call("POST", *visit, "frames", params=query, content=some[0].data)
        closed = time.monotonic()
        client.close_visit(visit[1], {} if form == "segments" else {CAMERA: len(film.pictures)})
        self.order = client.order(visit[1])
        assert self.order["status"] != "pending"
        return time.monotonic() - closed
