"""A camera's pictures as packets of H.264 or H.265, and runs of those as MPEG-TS."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext

from cabinet.agent.config import CameraConfig

PASSED_ON = {"h264", "hevc"}
TICKS = 90_000  # a second, in MPEG-TS
OPEN_SECONDS, READ_SECONDS = 10, 3
USUAL_RATE = 25


class Coded(NamedTuple):
    """One frame, in the order of decoding."""

    seconds: float
    data: bytes
    is_key: bool


class Feed:
    """An open camera."""

    def __init__(self, container: InputContainer, camera: CameraConfig) -> None:
        self._container, self._camera = container, camera
        self.stream = stream = container.streams.video[0]
        self.is_passed_on = stream.codec_context.name in PASSED_ON
        self.codec = stream.codec_context.name if self.is_passed_on else "h264"

    def __iter__(self) -> Iterator[Coded]:
        stream, latest = self.stream, -1 / USUAL_RATE
        step = 1 / float(stream.guessed_rate or USUAL_RATE)
        for packet in self._passed_on() if self.is_passed_on else self._encoded():
            if packet.size:  # a bare stream has no times, and RTSP none for its first frame
                tick = packet.time_base or stream.time_base or 0
                latest = latest + step if packet.pts is None else float(packet.pts * tick)
                yield Coded(latest, bytes(packet), packet.is_keyframe)

    def _passed_on(self) -> Iterator[av.Packet[Any]]:
        """Gives each key frame the stream's headers, so that a segment can start at any."""
        chain = f"{self.codec}_mp4toannexb,dump_extra"
        headed = av.BitStreamFilterContext(chain, self.stream)
        for packet in self._container.demux(self.stream):
            if packet.size:
                yield from headed.filter(packet)

    def _encoded(self) -> Iterator[av.Packet[Any]]:
        stream, rate = self.stream, 1000 * self._camera.kbit_a_second
        encoder = VideoCodecContext.create("libx264", "w")
        encoder.width, encoder.height = (
            stream.codec_context.width // 2 * 2,
            stream.codec_context.height // 2 * 2,
        )
        encoder.pix_fmt, encoder.time_base = "yuv420p", stream.time_base or Fraction(1, TICKS)
        encoder.framerate = stream.guessed_rate or Fraction(USUAL_RATE)
        encoder.gop_size = round(float(encoder.framerate))
        encoder.options = {
            "preset": "superfast",
            "tune": "zerolatency",
            "crf": "23",
            **dict.fromkeys(("maxrate", "bufsize"), str(rate)),
        }
        for frame in self._container.decode(stream):
            frame.pict_type = av.video.frame.PictureType.NONE  # or each JPEG would be a key frame
            yield from encoder.encode(frame)


@contextmanager
def open_feed(camera: CameraConfig) -> Iterator[Feed]:
    source = camera.source.get_secret_value()
    options = {"rtsp_transport": "tcp", "analyzeduration": "500000"}
    options |= {name: str(value) for name, value in camera.options.items()}
    kind = "v4l2" if source.startswith("/dev/") else None
    with av.open(source, "r", kind, options, timeout=(OPEN_SECONDS, READ_SECONDS)) as container:
        if not container.streams.video:
            raise OSError(0, "it gives no video")
        yield Feed(container, camera)


def cause_of(error: av.FFmpegError | OSError) -> str:
    """Leaves out the address, which may hold a password."""
    return str(error.strerror).replace("Immediate exit requested", "it stopped sending")


def as_mpegts(codec: str, frames: Sequence[Coded]) -> bytes:
    shown = [round(TICKS * (one.seconds - frames[0].seconds + 1)) for one in frames]
    # Each frame is decoded in its turn, and early enough for the one that is shown soonest.
    turns = [ticks + n for n, ticks in enumerate(sorted(shown))]
    lead = max(turn - ticks for turn, ticks in zip(turns, shown, strict=True))
    with av.open(file := io.BytesIO(), "w", "mpegts") as container:
        stream = container.add_mux_stream(codec)
        for one, ticks, turn in zip(frames, shown, turns, strict=True):
            packet = av.Packet(one.data)
            packet.stream, packet.time_base = stream, Fraction(1, TICKS)
            packet.pts, packet.dts, packet.is_keyframe = ticks, turn - lead, one.is_key
            container.mux(packet)
    return file.getvalue()
