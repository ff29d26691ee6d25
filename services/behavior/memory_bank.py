"""Keeps each SKU's memory of normal appearance, built from its enrolled photos."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
from sqlalchemy import func, select

from cabinet.services.behavior.damage import DamageModel, MaskedCrop, Memory
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Outline
from cabinet.shared.storage.database import count_of
from cabinet.shared.storage.files import photo_file
from cabinet.shared.storage.tables import GALLERY_VERSION, PhotoRow
from cabinet.shared.vision.images import decode

MOST_PHOTOS = 8  # of a SKU: the latest
KEPT_SKUS = 64  # at up to 3 MB each
PREPARED_AT_ONCE = 5
PHOTO_SIDE = 640  # pixels
type Photos = tuple[tuple[str, Outline], ...]  # each has its id


class MemoryBank:
    def __init__(self, context: Context, model: DamageModel) -> None:
        self._database, self._files, self._model = context.database, context.files, model
        self.of = lru_cache(KEPT_SKUS)(self._build)
        self._version, self._unprepared = 0, list[str]()

    def prepare(self) -> None:
        """Builds a few of the latest SKUs' memories, so that no shopper waits for that."""
        latest = (
            select(PhotoRow.sku).group_by(PhotoRow.sku).order_by(func.max(PhotoRow.added_at).desc())
        )
        with self._database.read() as session:
            if (version := count_of(session, GALLERY_VERSION)) != self._version:
                self._unprepared = list(session.scalars(latest.limit(KEPT_SKUS)))
                self._version = version
                return  # more photos may be on their way
        for sku in self._unprepared[:PREPARED_AT_ONCE]:
            self._unprepared.remove(sku)
            self.get(sku)

    def get(self, sku: str) -> Memory | None:
        """Returns the SKU's memory, building it if need be. None if it has no photos."""
        return self.of(self.photos(sku))

    def photos(self, sku: str) -> Photos:
        query = (
            select(PhotoRow)
            .filter_by(sku=sku, candidate=None)
            .order_by(PhotoRow.added_at.desc(), PhotoRow.id)
        )
        with self._database.read() as session:
            rows = session.scalars(query.limit(MOST_PHOTOS))
            return tuple((row.id, Outline.model_validate(row.outline)) for row in rows)

    def _build(self, photos: Photos) -> Memory | None:
        normal = []
        for photo_id, outline in photos:
            with suppress(FileNotFoundError):  # it was removed a moment ago
                image = decode(self._files.read(photo_file(photo_id)), longest_side=PHOTO_SIDE)
                normal.append(MaskedCrop.outlined(image, outline))
        memory = self._model.remember_held(normal)
        return memory and memory._replace(codes=memory.codes.astype(np.float16))
