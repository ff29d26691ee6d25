"""Checking, decoding and encoding JPEG and PNG pictures."""

import io
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, ImageFile, JpegImagePlugin, PngImagePlugin

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.arrays import Image

MAX_PIXELS = 64_000_000  # above a 50-megapixel phone photo; 192 MB once decoded
GREY = 114  # the level that models read as zero, so it pads and masks their pictures
SUFFIXES = {".jpg", ".jpeg", ".png"}
JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
PNG_START, PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"
SIDEWAYS = {5, 6, 7, 8}  # the EXIF orientations that swap width and height
REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}


def check(data: bytes, name: str = "the image", most_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Checks that a JPEG or PNG is whole without decoding it, and returns its upright size."""
    is_jpeg = data.startswith(JPEG_START)
    if not is_jpeg and not data.startswith(PNG_START):
        raise InputError(f"{name} is {'not a JPEG or PNG' if data else 'empty'}")
    # The last scan must be closed: an embedded thumbnail has an end marker of its own.
    whole = data.rfind(JPEG_END) > data.rfind(JPEG_SCAN) >= 0 if is_jpeg else PNG_END in data
    if not whole:
        raise InputError(f"{name} is truncated after {len(data)} bytes; send it again")
    reader = JpegImagePlugin.JpegImageFile if is_jpeg else PngImagePlugin.PngImageFile
    try:
        header: ImageFile.ImageFile = reader(io.BytesIO(data))
        sideways = "exif" in header.info and _orientation(header) in SIDEWAYS
    except (SyntaxError, OSError, ValueError) as error:
        raise InputError(f"{name} has a damaged or unsupported header: {error}") from error
    width, height = header.size
    if width * height > most_pixels:
        raise TooLargeError(f"{name} is {width}x{height}; the limit is {most_pixels:,} pixels")
    return (height, width) if sideways else (width, height)


def _orientation(header: ImageFile.ImageFile) -> object:
    return header.getexif().get(ExifTags.Base.Orientation)


def decode(data: bytes, name: str = "the image", longest_side: int | None = None) -> Image:
    """Decodes the picture upright. With `longest_side` it may be smaller, but not below that."""
    size = check(data, name)
    flag = cv2.IMREAD_COLOR
    if longest_side and data.startswith(JPEG_START):
        fitting = (mode for by, mode in REDUCTIONS.items() if max(size) // by >= longest_side)
        flag = next(fitting, flag)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flag)
    if image is None:
        raise InputError(f"{name} is damaged and cannot be decoded")
    return image


def encode_jpeg(image: Image, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def encode_png(image: Image) -> bytes:
    return cv2.imencode(".png", image)[1].tobytes()


def shrink(image: Image, longest_side: int) -> Image:
    height, width = image.shape[:2]
    scale = longest_side / max(height, width)
    if scale >= 1:
        return image
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def smear(picture: Image, motion: ArrayLike) -> Image:
    """Blurs along `motion`, the pixels travelled while the shutter was open."""
    dx, dy = np.asarray(motion, float) / 2
    reach = int(max(abs(dx), abs(dy)) + 0.5)
    if reach < 1:
        return picture
    if reach > 12:  # fine detail is lost anyway, and a large kernel is slow
        small = cv2.resize(picture, None, fx=0.5, fy=0.5) if min(picture.shape[:2]) > 1 else picture
        return cv2.resize(smear(small, (dx, dy)), picture.shape[1::-1])
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    ends = [(round(reach + side * dx), round(reach + side * dy)) for side in (-1, 1)]
    cv2.line(kernel, ends[0], ends[1], 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def read_image(path: Path, longest_side: int | None = None) -> Image:
    return decode(path.read_bytes(), str(path), longest_side)


def upright_size(path: Path) -> tuple[int, int]:
    return check(path.read_bytes(), str(path))


def image_files(folder: Path) -> list[Path]:
    """Lists the pictures under a folder, without the hidden files that desktops leave there."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    )
