"""When footage cannot be trusted to have shown every reach."""

import numpy as np
import pytest

from cabinet.services.detection.reaches.camera import ScannedVideo
from cabinet.services.detection.reaches.health import missing_frames, video_faults
from cabinet.services.detection.reaches.scans import scan_frame
from cabinet.shared.domain.contract import Camera
from cabinet.shared.domain.findings import Frame

CAMERA = Camera(shelf=[(0, 0.5), (1, 0.5), (1, 1), (0, 1)])


def picture(mark):
    """A lit room (.), the door passing (/), darkness with lit corners (#), or another shape (|).

    Two thirds of the room may be under a black cover (b) or a grey one (g).
    """
    stripes = np.linspace(60, 120, 320) + 40 * (np.arange(320) // 8 % 2)
    image = np.tile(stripes.astype(np.uint8)[:, None], (400 if mark == "|" else 240, 1, 3))
    if mark in "bg":
        image[:, :213] = 4 if mark == "b" else 190
    if mark == "/":
        image[:, 100:220] = 250
    if mark == "#":
        image[:] = 3
        image[:20, :40] = image[:20, -40:] = 90
    return image


def faults(tenths):
    scans = {mark: scan_frame(picture(mark), CAMERA.shelf) for mark in set(tenths)}
    frames = {
        n: Frame(seq=n, t_ms=100 * n, blob="", offset=0, length=0, digest=str(n))
        for n in range(len(tenths))
    }
    live = {n: scans[mark].model_copy(update={"checksum": n}) for n, mark in enumerate(tenths)}
    video = ScannedVideo.of("top", CAMERA, frames, live)
    return [one.code for one in video_faults(video, list(frames.values()))]


@pytest.mark.parametrize(
    ("tenths", "blinded"),
    [
        ("#" * 6 + ".." + "#" * 6 + "." * 40 + "#" * 5 + "." + "#" * 8, False),
        ("#" * 39 + "." * 40, True),
        ("." * 40 + "#" * 39, True),
        ("#" * 39 + "." * 10 + "////" + "." * 20, True),
        ("." * 20 + "b" * 10 + "." * 20, True),
        ("." * 20 + "g" * 10 + "." * 20, True),
        ("." * 10 + "g" * 60 + "." * 10, True),
        ("b" * 40, True),
        ("." * 20 + "##" + "." * 20, False),
        ("." * 20 + "#" * 6 + "." * 20, True),
        ("." * 20 + "#" * 50, True),
        ("." * 20 + "////" + "#" * 80, False),
        ("#" * 80 + "////" + "." * 20, False),
        ("." * 20 + "////" + "#" * 80 + "." * 20, True),
        ("#" * 30, True),
        ("#" * 15 + ".." + "#" * 15, True),
    ],
)
def test_only_the_doors_own_darkness_is_allowed(tenths, blinded):
    assert faults(tenths) == ["camera_blinded"] * blinded


def test_frames_of_another_shape_count_as_missing():
    assert faults("." * 20 + "||" + "." * 20) == ["frames_missing"]


def test_frames_beyond_the_declared_count_are_never_taken_for_whole_footage():
    [reason] = missing_frames("top", 0, {0: None})
    assert reason.code == "frames_missing"
