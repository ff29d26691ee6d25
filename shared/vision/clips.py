"""A visit's frames as a video, with what was seen drawn on them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import IO

import av
import cv2
import numpy as np

from cabinet.shared.domain.contract import Camera
from cabinet.shared.domain.findings import Track
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import decode
from cabinet.shared.vision.video import Picture

GREEN, AMBER, BLUE, WHITE = (90, 200, 60), (0, 170, 255), (255, 170, 40), (255, 255, 255)
LONGEST_HOLD_MS = 260  # a box is drawn for this long after the frame that it was seen in


def annotated(
    picture: Picture, camera: Camera, tracks: Sequence[Track], caption: str = ""
) -> Image:
    image = decode(picture.data)
    size, scale = np.array(image.shape[1::-1]), max(image.shape[:2]) / 1100
    thickness = max(1, round(2 * scale))

    def write(text: str, x: float, y: float, ink: tuple[int, int, int]) -> None:
        for shift, colour in ((1, (0, 0, 0)), (0, ink)):
            origin = int(x) + shift, int(max(y, 24 * scale)) + shift
            cv2.putText(
                image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.8 * scale, colour, thickness
            )

    cv2.polylines(image, [(np.array(camera.shelf) * size).astype(np.int32)], True, BLUE, thickness)
    happened = []
    for track in tracks:
        name = (track.identity and track.identity.sku) or "unknown"
        latest = bisect_right(track.sightings, picture.t_ms, key=lambda one: one.t_ms) - 1
        ended = picture.t_ms > track.sightings[-1].t_ms
        if (
            latest >= 0
            and not ended
            and picture.t_ms - track.sightings[latest].t_ms < LONGEST_HOLD_MS
        ):
            x1, y1, x2, y2 = (np.array(track.sightings[latest].box) * np.tile(size, 2)).astype(int)
            ink = GREEN if track.crossings else AMBER
            cv2.rectangle(image, (x1, y1), (x2, y2), ink, thickness)
            write(name, x1, y1 - 6, ink)
        happened += [
            (c.t_ms, f"{c.type} {name}") for c in track.crossings if c.t_ms <= picture.t_ms
        ]
    for line, (t_ms, text) in enumerate(sorted(happened)):
        write(f"{t_ms / 1000:.1f} s  {text}", 14 * scale, (80 + 32 * line) * scale, WHITE)
    write(caption, 14 * scale, size[1] - 14 * scale, WHITE)
    return image


def write_video(target: Path | IO[bytes], frames: Iterable[tuple[int, Image]]) -> None:
    """H.264 in MP4, from each frame's time in milliseconds and its picture."""
    if isinstance(target, Path):
        target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(target, "w", "mp4") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.codec_context.time_base = Fraction(1, 1000)
        latest = -1
        for t_ms, image in frames:
            if latest < 0:
                stream.codec_context.height, stream.codec_context.width = (
                    side + side % 2 for side in image.shape[:2]
                )
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = latest = max(t_ms, latest + 1)
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
