"""Each SKU's normal look, from its enrolled photos."""

from contextlib import suppress
from functools import lru_cache

from sqlalchemy import select

from services.behavior.damage import DamageModel, Shown
from shared.arrays import Floats
from shared.context import Context
from shared.files import photo_file
from shared.images import decode
from shared.messages import Outline
from shared.tables import PhotoRow

MOST_PHOTOS = 8  # of a SKU: the latest
KEPT_SKUS = 24  # at up to 6 MB each
PHOTO_SIDE = 480  # pixels


class Memories:
    def __init__(self, context: Context, model: DamageModel) -> None:
        self._database, self._files, self._model = context.database, context.files, model
        self._built = lru_cache(KEPT_SKUS)(self._build)

    def of(self, sku: str) -> Floats | None:
        """None if it has no photos."""
        query = select(PhotoRow).filter_by(sku=sku).order_by(PhotoRow.added_at.desc(), PhotoRow.id)
        with self._database.read() as session:
            rows = session.scalars(query.limit(MOST_PHOTOS))
            photos = tuple((row.id, Outline.model_validate(row.outline)) for row in rows)
        return self._built(photos)

    def _build(self, photos: tuple[tuple[str, Outline], ...]) -> Floats | None:
        normal = []
        for photo_id, outline in photos:
            with suppress(FileNotFoundError):  # it was removed a moment ago
                image = decode(self._files.read(photo_file(photo_id)), longest_side=PHOTO_SIDE)
                normal.append(Shown.outlined(image, outline))
        return self._model.remember_held(normal)
