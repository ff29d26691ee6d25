"""A cabinet's board on loopback: the agent, its door, and a camera that is served as RTSP."""

import json
import socket
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext

from benchmarks.processes import HOST, Program, free_port, wait_until
from cabinet.agent.video import TICKS, Coded
from cabinet.client import Json
from cabinet.shared.vision.arrays import Image

IDLE_FRAMES, NOISE_LEVELS = 4, 8


def encoded(images: Iterable[Image], fps: float, kbit: int = 1200) -> list[Coded]:
    """Encodes as an IP camera does: H.264 with a key frame each second, and no B-frames."""
    encoder, packets = VideoCodecContext.create("libx264", "w"), []
    encoder.time_base, encoder.gop_size = Fraction(1, TICKS), round(fps)
    encoder.framerate, encoder.pix_fmt = Fraction(round(fps)), "yuv420p"
    limit = dict.fromkeys(("maxrate", "bufsize"), f"{kbit}k")
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "threads": "1", **limit}
    for number, image in enumerate(images):
        if not number:
            encoder.height, encoder.width = image.shape[:2]
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = round(number * TICKS / fps)
        packets += encoder.encode(frame)
    return [Coded((one.pts or 0) / TICKS, bytes(one), one.is_keyframe) for one in packets]


@contextmanager
def rtsp_server(folder: Path) -> Iterator[str]:
    address = f"{HOST}:{free_port()}"
    others = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
    settings = {"rtspAddress": address, "rtspTransports": ["tcp"], "paths": {"all_others": {}}}
    folder.mkdir(parents=True)
    (folder / "mediamtx.yml").write_text(json.dumps(settings | others))
    server = Program(["mediamtx", "mediamtx.yml"], folder)
    try:
        wait_until(lambda: "[RTSP]" in (folder / "log").read_text(), "mediamtx", 10)
        yield f"rtsp://{address}"
    finally:
        server.kill()


class RtspCamera:
    """Shows a visit's first picture, with a sensor's noise, until it is told to play the visit."""

    def __init__(self, url: str, images: Sequence[Image], fps: float) -> None:
        noises = np.random.default_rng(0).integers(0, NOISE_LEVELS, (2, IDLE_FRAMES, 1, 1, 3))
        self._before, self._after = (
            encoded(((image + noise).clip(0, 255).astype(np.uint8) for noise in own), fps)
            for image, own in zip((images[0], images[-1]), noises, strict=True)
        )
        self.url, self._visit, self._fps, self._size = (
            url,
            encoded(images, fps),
            fps,
            images[0].shape,
        )
        self._idle, self._asked, self.played = self._before, Event(), Event()
        self.is_on = True
        Thread(target=self._publish, daemon=True).start()

    @property
    def seconds(self) -> float:
        return len(self._visit) / self._fps

    def rewind(self) -> None:
        self._idle = self._before

    def play(self) -> None:
        self.played.clear()
        self._asked.set()

    def _frames(self) -> Iterator[Coded]:
        while self.is_on:
            yield from self._idle
            if self._asked.is_set():
                self._asked.clear()
                yield from self._visit
                self._idle = self._after
                self.played.set()

    def _publish(self) -> None:
        with (
            suppress(BrokenPipeError),  # the server has been stopped
            av.open(self.url, "w", "rtsp", {"rtsp_transport": "tcp"}) as container,
        ):
            stream = container.add_mux_stream("h264", width=self._size[1], height=self._size[0])
            started = time.monotonic()
            for number, frame in enumerate(self._frames()):
                time.sleep(max(started + number / self._fps - time.monotonic(), 0))
                packet = av.Packet(frame.data)
                packet.stream, packet.time_base = stream, Fraction(1, TICKS)
                packet.pts = packet.dts = round(number * TICKS / self._fps)
                packet.is_keyframe = frame.is_key
                container.mux(packet)


class Board:
    """Runs the agent, and stands for the door, the lock and the card reader."""

    def __init__(self, folder: Path, url: str, cabinet: Json, source: str, extra: str = "") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._door = folder, "shut"
        settings = {"url": url, "cabinet": cabinet["id"], "key": cabinet["api_key"]}
        settings |= {"spool": "spool", "socket": "door.sock", "cameras.top.source": source}
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        (folder / "agent.toml").write_text(extra + "".join(lines))
        self.agent = Program([sys.executable, "-m", "cabinet", "agent", "agent.toml"], folder)
        self._heard = SimpleQueue[Json]()
        self._connect()

    def _connect(self) -> None:
        self._socket = peer = socket.socket(socket.AF_UNIX)
        wait_until(lambda: not peer.connect_ex(str(self.folder / "door.sock")), "the agent", 30)

        def listen() -> None:
            with suppress(OSError), peer:
                for line in peer.makefile():
                    self._heard.put(json.loads(line))

        Thread(target=listen, daemon=True).start()
        self.door(self._door)

    def report(self, **message: object) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def door(self, state: str) -> None:
        self._door = state
        self.report(door=state)

    def hear(self, *keys: str, seconds: float = 60) -> Json:
        """Waits for the next message that has one of those keys."""
        until = time.monotonic() + seconds
        while True:
            message = self._heard.get(timeout=max(until - time.monotonic(), 0))
            if message.keys() & keys:
                return message

    def unlock(self, **details: object) -> Json:
        """Gives the message that unlocked the door, or the one that says why not."""
        self.report(unlock=details)
        while (answer := self.hear("lock", "refused")).get("lock") == "locked":
            pass
        return answer

    def restart(self) -> None:
        self.agent.kill()
        self.agent.start()
        self._connect()
