"""Checking, decoding and encoding pictures. Frames are JPEG or PNG; photos may be other kinds."""

import io
from pathlib import Path, PurePath

import cv2
import numpy as np
import PIL.Image
from numpy.typing import ArrayLike
from pi_heif import register_heif_opener
from PIL import ExifTags, ImageOps, JpegImagePlugin, PngImagePlugin

from cabinet.shared.errors import InputError, TooLargeError
from cabinet.shared.vision.arrays import Image

MAX_PIXELS = 64_000_000  # above a 50-megapixel phone photo; 192 MB once decoded
GREY = 114  # the level that models read as zero, so it pads and masks their pictures
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".jpe", ".png", ".webp", ".avif", ".heic", ".heif", ".bmp"}
PHOTO_FORMATS = ("WEBP", "AVIF", "HEIF", "BMP")  # besides those of frames
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"
PNG_START, PNG_END = b"\x89PNG", b"IEND\xaeB`\x82"
SIDEWAYS = {5, 6, 7, 8}  # the EXIF orientations that swap width and height
REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}
DAMAGE = (SyntaxError, OSError, ValueError, EOFError, RuntimeError)  # as the decoders report it

register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = (
    None  # every header is held to a lower limit here, which names the size
)


class NotAPictureError(InputError):
    pass


def check(data: bytes, name: str = "the image", most_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """Checks that a JPEG or PNG is whole without decoding it, and returns its upright size."""
    if not data.startswith((JPEG_START, PNG_START)):
        raise NotAPictureError(f"{name} is {'not a JPEG or PNG' if data else 'empty'}")
    return _upright_size(_header(data, name, most_pixels))


def _header(data: bytes, name: str, most_pixels: int = MAX_PIXELS) -> PIL.Image.Image:
    file, header = io.BytesIO(data), PIL.Image.Image()
    end = JPEG_END if data.startswith(JPEG_START) else PNG_END * data.startswith(PNG_START)
    try:
        if end == JPEG_END:
            header = JpegImagePlugin.JpegImageFile(file)
        elif end:
            header = PngImagePlugin.PngImageFile(file)
        else:
            header = PIL.Image.open(file, formats=PHOTO_FORMATS)
        _upright_size(header)
    except PIL.UnidentifiedImageError as error:
        kinds = "not a JPEG or PNG, nor a whole WebP, AVIF, HEIC or BMP"
        raise NotAPictureError(f"{name} is {kinds if data else 'empty'}") from error
    except DAMAGE as error:
        if end in data:
            raise InputError(f"{name} has a damaged or unsupported header: {error}") from error
    # Searched from the header's end: a thumbnail before it has an end marker of its own, and a
    # motion photo has a video after the picture's.
    if end and data.rfind(end, file.tell()) < 0:
        raise InputError(f"{name} is truncated after {len(data)} bytes; send it again")
    width, height = header.size
    if width * height > most_pixels:
        raise TooLargeError(f"{name} is {width}x{height}; the limit is {most_pixels:,} pixels")
    return header


def _upright_size(header: PIL.Image.Image) -> tuple[int, int]:
    turned = "exif" in header.info and header.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS
    return (header.height, header.width) if turned else header.size


def decode(data: bytes, name: str = "the image", longest_side: int | None = None) -> Image:
    """Decodes the picture upright. With `longest_side` it may be smaller, but not below that."""
    header, flag = _header(data, name), cv2.IMREAD_COLOR
    if header.format in PHOTO_FORMATS or header.has_transparency_data:
        return _on_white(header, name)
    if longest_side and data.startswith(JPEG_START):
        fitting = (x for by, x in REDUCTIONS.items() if max(header.size) // by >= longest_side)
        flag = next(fitting, flag)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flag)
    if image is None:
        raise InputError(f"{name} is damaged and cannot be decoded")
    return image


def _on_white(header: PIL.Image.Image, name: str) -> Image:
    """Decodes it as a viewer shows it. Under transparent pixels may lie what was cut away."""
    try:
        shown = ImageOps.exif_transpose(header).convert("RGBA")
    except DAMAGE as error:
        raise InputError(f"{name} is truncated or damaged: {error}") from error
    ground = PIL.Image.new("RGB", shown.size, "white")
    ground.paste(shown, mask=shown)
    return cv2.cvtColor(np.asarray(ground), cv2.COLOR_RGB2BGR)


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
    return _upright_size(_header(path.read_bytes(), str(path)))


def is_litter(path: PurePath) -> bool:
    """Says whether a desktop, and not a person, put the file in its folder or archive."""
    return (
        path.name.startswith(".")
        or path.name.lower() in ("thumbs.db", "desktop.ini")
        or "__MACOSX" in path.parts
    )


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and not is_litter(path))


def image_files(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.suffix.lower() in SUFFIXES]
