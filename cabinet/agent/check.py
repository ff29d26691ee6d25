"""Tries the server and each camera, and proposes shelf regions from a test reach."""

import io
import shlex
import time
from base64 import b64decode
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import dropwhile, pairwise
from pathlib import Path

import av
from av.video.codeccontext import VideoCodecContext

from cabinet.agent.config import CameraConfig, Config
from cabinet.agent.uplink import connect
from cabinet.agent.video import Coded, as_mpegts, cause_of, open_feed
from cabinet.client import Client
from cabinet.shared.errors import InputError

LEAST_RATE = 9.5  # frames a second
LONGEST_GAP_SECONDS, LONGEST_KEY_SECONDS = 0.3, 4.5


def check(config: Config, seconds: float, out: Path) -> bool:
    """Prints what it finds, and says whether the cabinet could sell."""
    client, faults = connect(config), list[str]()
    client.http.timeout = 120
    try:
        known = client.call("GET", "cabinets", config.cabinet, "range")["cameras"]
        faults += [f'the server has no camera "{x}"' for x in config.cameras.keys() - known]
        faults += [f'this file has no camera "{x}"' for x in known - config.cameras.keys()]
        faults += client.call("POST", "cabinets", config.cabinet, "heartbeat")["reasons"]
    except InputError as error:
        faults.append(str(error))
    print(
        f"Filming for {seconds:g} s. Reach twice into the shelf farthest from the camera.",
        flush=True,
    )
    out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(config.cameras)) as pool:
        films = {name: pool.submit(_film, one, seconds) for name, one in config.cameras.items()}
    for name, film in films.items():
        try:
            frames, video, described = film.result()
            faults += [f'camera "{name}" {one}' for one in _measure(name, frames, described)]
            _show(client, config.cabinet, name, video, out / f"{name}.jpg")
        except (av.FFmpegError, OSError) as error:
            faults.append(f'camera "{name}": {cause_of(error)}')
    print("\n".join(f"fault: {fault}" for fault in faults) or "No fault was found.")
    return not faults


def _film(camera: CameraConfig, seconds: float) -> tuple[list[Coded], bytes, str]:
    with open_feed(camera) as feed:
        frames, started, stream = list[Coded](), time.monotonic(), feed.stream
        for one in dropwhile(lambda one: not one.is_key, feed):
            frames.append(one)
            if seconds < (
                one.seconds - frames[0].seconds if camera.is_file else time.monotonic() - started
            ):
                break
        if len(frames) < 2:
            raise OSError(0, "it gave no whole frames")
        handling = "passed on" if feed.is_passed_on else "encoded here, which costs CPU"
        codec = stream.codec_context
        described = f"{codec.width}x{codec.height} {codec.name}, {handling}"
        return frames, as_mpegts(feed.codec, frames), described


def _measure(name: str, frames: list[Coded], described: str) -> list[str]:
    """Prints the rate that the frames really came at, whatever the camera declares."""
    times = sorted(one.seconds for one in frames)
    span = max(times[-1] - times[0], 0.001)
    rate, gap = (len(times) - 1) / span, max(b - a for a, b in pairwise(times))
    keys = span / sum(one.is_key for one in frames)
    kbit = sum(len(one.data) for one in frames) / 125 / span
    print(f"{name}: {described}; {rate:.1f} fps, {kbit:.0f} kbit/s, a key frame every {keys:.1f} s")
    checks = {
        "gives under 10 frames a second": rate < LEAST_RATE,
        f"paused for {gap:.1f} s": gap > LONGEST_GAP_SECONDS,
        "has key frames so far apart that bills will be slow": keys > LONGEST_KEY_SECONDS,
    }
    return [fault for fault, holds in checks.items() if holds]


def _show(client: Client, cabinet: str, name: str, video: bytes, picture: Path) -> None:
    try:
        proposal = client.call("POST", "regions", content=video)
    except InputError as error:
        _write_last_frame(video, picture)
        print(f"  Its picture is {picture}. No region is proposed: {error}")
        return
    picture.write_bytes(b64decode(proposal["picture"]))
    corners = " ".join(f"{x},{y}" for x, y in proposal["shelf"])
    command = "cabinet", "register", cabinet, f"--camera={name}", f"--shelf={corners}"
    print(f"  {picture} shows the proposed region. If its edge is on the shelves' front, run:")
    print(f"  {shlex.join(command)}")


def _write_last_frame(video: bytes, picture: Path) -> None:
    with av.open(io.BytesIO(video), "r") as container:
        [frame] = deque(container.decode(video=0), maxlen=1)
    encoder = VideoCodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj420p"
    encoder.time_base, encoder.qmax = Fraction(1), 4
    picture.write_bytes(b"".join(map(bytes, encoder.encode(frame) + encoder.encode())))
