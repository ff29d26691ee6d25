"""Videos as cameras and editors save them."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers import quiet

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision import video
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.video import video_pictures

FPS, FRAMES = 10, 30
SCENE = cv2.resize(np.random.default_rng(0).integers(0, 255, (3, 4, 3), np.uint8), (128, 96))


def frame(number):
    return np.roll(SCENE, 4 * number, axis=1)


def filmed(kind, codec="libx264", times=range(FRAMES), turn=None, **options):
    file = io.BytesIO()
    with av.open(file, "w", kind, options) as container:
        stream = container.add_stream(codec, FPS, quiet(codec))
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.bit_rate = (
            128,
            96,
            2_000_000,
        )
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if turn:
            stream.set_display_rotation(*turn)
        for number in times:
            picture = av.VideoFrame.from_ndarray(frame(number), "bgr24")
            picture.pts, picture.time_base = number, Fraction(1, FPS)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return file.getvalue()


def assert_shows(data, numbers, change=lambda image: image, **options):
    pictures = list(video_pictures(io.BytesIO(data), **options))
    assert [one.t_ms for one in pictures] == [100 * (n - numbers[0]) for n in numbers]
    for one, number in zip(pictures, numbers, strict=True):
        assert np.abs(decode(one.data).astype(int) - change(frame(number))).mean() < 4


@pytest.mark.parametrize(
    ("kind", "codec"),
    [
        *((kind, "libx264") for kind in ("mp4", "matroska", "mpegts", "avi", "h264")),
        ("hevc", "libx265"),
        ("mov", "mjpeg"),
    ],
)
def test_every_container_gives_the_same_frames_and_times(kind, codec):
    assert_shows(filmed(kind, codec), range(FRAMES))


def test_a_cameras_http_stream_is_read_between_its_headers():
    head = b"\r\n--123456\r\nContent-Type: image/jpeg\r\n\r\n"
    stream = b"".join(head + encode_jpeg(frame(n)) for n in range(FRAMES)) + b"\r\n--123456\r\n"
    assert_shows(stream, range(FRAMES), fps=FPS)


@pytest.mark.parametrize("codec", ["libx264", "mjpeg"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_and_mirrored_as_a_player_shows_it(codec, turns, mirrored):
    data = filmed("mov", codec, range(3), (90 * turns, mirrored))
    assert_shows(data, range(3), lambda image: np.rot90(image, turns)[:, :: -1 if mirrored else 1])


def test_frames_that_an_edit_hides_or_a_camera_dropped_are_not_missing():
    assert_shows(filmed("mp4", times=range(-8, FRAMES)), range(FRAMES))
    kept = [n for n in range(FRAMES) if n != 11]
    assert_shows(filmed("avi", "mjpeg", kept), kept)


@pytest.mark.parametrize("kind", ["matroska", "avi", "mp4"])
def test_a_video_cut_between_two_frames_is_refused(kind):
    data = filmed(kind, "mjpeg")
    with av.open(io.BytesIO(data)) as container:
        cut = [packet.pos for packet in container.demux()][FRAMES // 2]
    with pytest.raises(InputError, match="truncated"):
        list(video_pictures(io.BytesIO(data[:cut])))


def test_a_video_too_large_as_frames_is_refused_from_its_first_few(monkeypatch):
    monkeypatch.setattr(video, "MAX_DECODED_BYTES", 100 * len(encode_jpeg(SCENE)))
    decoded = []
    with pytest.raises(TooLargeError, match="as frames"):
        decoded.extend(video_pictures(io.BytesIO(filmed("mp4", times=range(300)))))
    assert len(decoded) < video.SAMPLED_FRAMES
