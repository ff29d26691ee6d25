"""Sends a folder or a ZIP file of named pictures to the gallery."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from cabinet.client import Client, Json
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.images import files_under, is_litter

LARGEST_BYTES = 99_000_000  # of one file: what a call may carry
AT_ONCE = 2  # calls
UTF8_FLAG = 0x800


@dataclass(frozen=True)
class NamedFile:
    name: str  # its path, from the folder or archive
    size: int
    read: Callable[[], bytes]


@contextmanager
def open_pictures(source: Path) -> Iterator[list[NamedFile]]:
    if source.is_dir():
        yield [
            NamedFile(file.relative_to(source).as_posix(), file.stat().st_size, file.read_bytes)
            for file in files_under(source)
        ]
        return
    try:
        archive = ZipFile(source)
    except BadZipFile as error:
        raise InputError(f"{source} is neither a folder nor a whole ZIP file") from error
    with archive:
        yield [
            NamedFile(_name(entry), entry.file_size, partial(archive.read, entry))
            for entry in archive.infolist()
            if not entry.is_dir() and not is_litter(PurePosixPath(entry.filename))
        ]


def _name(entry: ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so."""
    with suppress(UnicodeError):
        if not entry.flag_bits & UTF8_FLAG:
            return entry.filename.encode("cp437").decode()
    return entry.filename


def enrol_all(client: Client, files: Sequence[NamedFile]) -> Iterator[Json]:
    """Yields what became of each file."""

    def send(file: NamedFile) -> Json:
        try:
            if file.size > LARGEST_BYTES:
                raise ValueError(f"it is past the limit of {LARGEST_BYTES:,} bytes")
            part = "photos", (file.name, file.read())
        except (OSError, BadZipFile, RuntimeError, ValueError) as error:
            return {"file": file.name, "added": 0, "left_out": str(error)}
        return dict(client.call("POST", "gallery", files=[part])["files"][0])

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        yield from progress(pool.map(send, files), "Enrolling", len(files))
    finally:
        pool.shutdown(cancel_futures=True)
