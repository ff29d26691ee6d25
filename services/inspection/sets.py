"""The shape sets that an operator has uploaded, as every replica sees them."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cabinet.services.inspection.classifier import SHIPPED_SET, ShapeSet
from cabinet.services.inspection.silhouettes import Silhouette
from cabinet.shared.context import Context
from cabinet.shared.errors import ConflictError, InputError, NotFoundError
from cabinet.shared.storage.files import digest
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE, Model
from cabinet.shared.web.uploads import Upload

SETS_IN_MEMORY = 16
TRIANGLE = Silhouette(np.array([[0.0, 0], [90, 0], [0, 60]]))


class ShapeSets:
    """A set's files are stored under their digest; a small file under its name points to them."""

    def __init__(self, context: Context, shipped: ShapeSet) -> None:
        self._files, self._shipped = context.files, shipped
        self._loaded = lru_cache(SETS_IN_MEMORY)(self._load)

    def get(self, name: str) -> ShapeSet:
        if name == SHIPPED_SET:
            return self._shipped
        try:
            return self._loaded(self._files.read(_pointer(name)).decode())
        except FileNotFoundError as error:
            raise NotFoundError(f'there is no shape set "{name}"; upload one with PUT') from error

    def put(self, name: str, uploads: Sequence[Upload]) -> ShapeSet:
        if name == SHIPPED_SET:
            raise ConflictError(f'"{name}" is the built-in set; choose another name')
        parts = {Path(upload.name).name: upload.data for upload in uploads}
        if parts.keys() != {MODEL_FILE, CARD_FILE}:
            raise InputError(
                f"send the {MODEL_FILE} and {CARD_FILE} that `cabinet train shape` wrote"
            )
        try:
            shapes = _open_files(parts)
            shapes.classify(TRIANGLE)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(
                "those files are not a shape set from `cabinet train shape`"
            ) from error
        folder = f"shapes/models/{digest(parts[CARD_FILE])}"
        for file, data in parts.items():
            self._files.write(f"{folder}/{file}", data, durable=True)
        self._files.write(_pointer(name), folder.encode(), durable=True)
        return shapes

    def remove(self, name: str) -> None:
        self._files.remove(_pointer(name))

    def _load(self, folder: str) -> ShapeSet:
        return _open_files(
            {file: self._files.read(f"{folder}/{file}") for file in (MODEL_FILE, CARD_FILE)}
        )


def _pointer(name: str) -> str:
    return f"shapes/names/{digest(name.encode())}"


def _open_files(parts: dict[str, bytes]) -> ShapeSet:
    with TemporaryDirectory() as folder:
        for file, data in parts.items():
            Path(folder, file).write_bytes(data)
        return ShapeSet(Model(Path(folder)))
