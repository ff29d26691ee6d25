"""The store for frames, photos and evidence: a directory, or anything that fsspec can reach."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from cabinet.shared.domain.findings import Frame
from cabinet.shared.errors import UnavailableError
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import decode, encode_jpeg
from cabinet.shared.vision.segments import SegmentDecoder
from cabinet.shared.vision.video import Picture

PROBE = "visits/probe", bytes(2**16)  # about a frame
PROBE_KNOWN_SECONDS = 0.2


class UnreadableError(OSError):
    """One object cannot be read, though the store answers. Waiting will not help."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def visit_folder(visit_id: str) -> str:
    """Names the folder by a hash, so that no id can name another path, even if case is ignored."""
    name = digest(visit_id.encode())
    return f"visits/{name[:2]}/{name}"


def edge_file(visit_id: str, camera: str) -> str:
    return f"{visit_folder(visit_id)}/edges/{digest(camera.encode())}.jpg"


def photo_file(photo_id: str) -> str:
    return f"gallery/{photo_id[:2]}/{photo_id}.jpg"


def pack_frames(folder: str, pictures: Sequence[Picture]) -> tuple[list[Frame], bytes]:
    """Packs many pictures into one object, named for its content, and says where each lies."""
    digests = [digest(picture.data) for picture in pictures]
    blob = f"{folder}/{digest(''.join(digests).encode())}"
    offsets = accumulate((len(picture.data) for picture in pictures), initial=0)
    frames = [
        Frame(
            seq=one.seq, t_ms=one.t_ms, blob=blob, offset=at, length=len(one.data), digest=content
        )
        for one, at, content in zip(pictures, offsets, digests, strict=False)
    ]
    return frames, b"".join(picture.data for picture in pictures)


class Files:
    def __init__(self, url: str) -> None:
        self._system, self._root = url_to_fs(url, use_listings_cache=False)
        self._probed_at, self._decoder = float("-inf"), SegmentDecoder()

    def check(self) -> None:
        """Raises UnavailableError unless a frame could be stored now."""
        if time.monotonic() > self._probed_at + PROBE_KNOWN_SECONDS:
            self.write(*PROBE)
            self._probed_at = time.monotonic()

    @contextmanager
    def _reaching(self, name: str) -> Iterator[str]:
        try:
            yield f"{self._root}/{name}"
        except FileNotFoundError:
            raise
        except Exception as error:  # each back end has errors of its own
            self._probed_at = float("-inf")
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise UnavailableError(f"the file store is down or full: {cause}") from error

    def write(self, name: str, data: bytes, durable: bool = False) -> None:
        """Readers see all of the file or none. A `durable` one also outlives a power cut."""
        with self._reaching(name) as path:
            if not isinstance(self._system, LocalFileSystem):
                self._system.pipe_file(path, data)
                return
            unfinished = Path(f"{path}.{uuid.uuid4().hex}.partial")
            unfinished.parent.mkdir(parents=True, exist_ok=True)
            try:
                with unfinished.open("wb") as file:
                    file.write(data)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)

    def read(self, name: str, start: int | None = None, end: int | None = None) -> bytes:
        try:
            with self._reaching(name) as path:
                return bytes(self._system.cat_file(path, start=start, end=end))
        except UnavailableError as error:
            if name == PROBE[0]:
                raise
            self.check()
            self.read(PROBE[0], 0, 1)
            raise UnreadableError(f"the file store cannot read {name}") from error

    def exists(self, name: str) -> bool:
        with self._reaching(name) as path:
            return bool(self._system.exists(path))

    def read_picture(self, frame: Frame, longest_side: int | None = None) -> Image:
        """Decodes a frame. With `longest_side` it may be smaller, but not below that."""
        if frame.packets is None:
            return decode(self._uploaded(frame), longest_side=longest_side)
        read = partial(self._uploaded, frame)
        return self._decoder.picture(frame.blob, read, *frame.packets, longest_side)

    def read_frame(self, frame: Frame) -> bytes:
        """Gives a frame as it was uploaded, or as a JPEG if it was in compressed video."""
        return encode_jpeg(self.read_picture(frame)) if frame.packets else self._uploaded(frame)

    def _uploaded(self, frame: Frame) -> bytes:
        """Raises FileNotFoundError unless the store still has exactly what was uploaded."""
        data = self.read(frame.blob, frame.offset, frame.offset + frame.length)
        if digest(data) != frame.digest:
            raise FileNotFoundError(f"frame {frame.seq} is damaged in the file store")
        return data

    def remove(self, name: str) -> None:
        """Removes a file, or a folder with all in it, if it is there."""
        with suppress(FileNotFoundError), self._reaching(name) as path:
            self._system.rm(path, recursive=True)
            if self._system.find(path):  # S3 answers 200 even if it denies every key
                raise PermissionError(0, "it did not let the files be removed")
