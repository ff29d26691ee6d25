"""The enrolled photos, and the gallery that each replica builds from them."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from threading import Lock

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from cabinet.services.recognition.embedder import Embedder
from cabinet.services.recognition.gallery import Gallery
from cabinet.services.recognition.modes import Modes, fit_enrolled
from cabinet.services.recognition.photos import is_blank, photos_of
from cabinet.services.recognition.sift import (
    LEAST_KEYPOINTS,
    MOST_PHOTOS,
    PrintMatch,
    extract_sift,
    match_print,
)
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Identity, Outline
from cabinet.shared.errors import ConflictError, NotFoundError, TooLargeError
from cabinet.shared.messaging.rpc import locate
from cabinet.shared.storage.candidates import KEPT_LOADED
from cabinet.shared.storage.database import count_of, count_up, upsert
from cabinet.shared.storage.files import UnreadableError, digest, photo_file
from cabinet.shared.storage.tables import GALLERY_VERSION, IS_ENROLLED, EmbeddingRow, Json, PhotoRow
from cabinet.shared.storage.visits import find_visit
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.crops import WHOLE_PICTURE, crop, decode_outline_mask
from cabinet.shared.vision.images import decode
from cabinet.shared.web.uploads import Upload

log = logging.getLogger(__name__)

MAX_PHOTOS_A_CALL = 200
CACHED_SKUS = 100  # SKUs, at up to 1.2 MB each


class Enrolment:
    def __init__(self, context: Context, embedder: Embedder, candidate: str | None = None) -> None:
        """With a `candidate`, the gallery also has that candidate's views."""
        self._context, self._database, self._files = context, context.database, context.files
        self._embedder, self._candidate = embedder, candidate
        self._is_ours = IS_ENROLLED | (PhotoRow.candidate == candidate)
        self._of_candidate = lru_cache(KEPT_LOADED)(partial(Enrolment, context, embedder))
        self._lock, self._version = Lock(), -1
        self._photos: dict[str, set[str]] = {}
        self._modes: dict[str, Modes] = {}
        self._gallery = Gallery({}, self._embedder.calibration)
        self._descriptors = lru_cache(CACHED_SKUS)(self._read_descriptors)

    def of(self, candidate: str | None) -> Enrolment:
        return self._of_candidate(candidate) if candidate else self

    def identify(
        self, views: Sequence[tuple[Image, Outline]], stocked: Collection[str] = ()
    ) -> tuple[Identity, Floats]:
        """Names the SKU that the views of one product show, and ranks the views, best first."""
        crops = [self._crop(*view) for view in views]
        if all(map(is_blank, crops)):
            return Identity(sku=None, confidence=0, candidates=[]), np.arange(len(views))
        embeddings = self._embedder.embed(crops, of_one_product=True)

        def rerank(skus: Sequence[str]) -> PrintMatch:
            image, outline = views[int(embeddings.fidelity.argmax())]
            seen = extract_sift(image, outline.corners)
            if len(seen) < LEAST_KEYPOINTS:
                return PrintMatch(*np.zeros((2, len(skus))))
            enrolled = ([row.id for row in self.photos(sku) if not row.candidate] for sku in skus)
            latest = (ids[-MOST_PHOTOS:] for ids in enrolled)
            return match_print(
                seen, list(map(self._descriptors, skus, map(tuple, latest), strict=True))
            )

        return self.gallery().identify(embeddings, stocked, rerank)

    def _crop(self, image: Image, outline: Outline) -> Image:
        hands = decode_outline_mask(outline.hand_mask)
        return self._embedder.treat_hand(crop(image, outline.corners), hands)

    def restored(self, image: Image, outline: Outline) -> Image:
        """Gives the product upright, with any hand on it painted over."""
        upright, hands = crop(image, outline.corners), decode_outline_mask(outline.hand_mask)
        return self._embedder.treat_hand(upright, hands, "restored")

    def _read_descriptors(self, sku: str, photo_ids: tuple[str, ...]) -> Floats:
        found = [np.zeros((0, 128), np.float32)]
        for photo_id in photo_ids:
            with suppress(NotFoundError):
                image, outline = self.photo(sku, photo_id)
                found.append(extract_sift(image, outline.corners))
        return np.concatenate(found)

    def locate(self, image: Image) -> Outline:
        return locate(self._context, image)

    def add(
        self,
        sku: str,
        uploads: Sequence[Upload],
        source: str | None = None,
        visit_id: str | None = None,
    ) -> int:
        """Enrols all of the photos or none, and says how many are new.

        They replace any that came from an earlier state of the file `source`. Those that were
        cut from a visit are erased with it.
        """
        if len(uploads) > MAX_PHOTOS_A_CALL:
            raise TooLargeError(
                f"{len(uploads)} photos came; send {MAX_PHOTOS_A_CALL} at most a call"
            )
        known, kept = {row.id: row.source for row in self.photos(sku)}, dict[str, bytes]()
        prefix = f"{self._candidate}/{sku}/" if self._candidate else f"{sku}/"
        files = {digest(prefix.encode() + upload.data): upload for upload in uploads}
        for file_id, upload in files.items():
            own = [photo_id for photo_id in known if photo_id.partition("-")[0] == file_id]
            if not own or not all(self._files.exists(photo_file(one)) for one in own):
                photos = enumerate(photos_of(upload))
                kept |= {f"{file_id}-{n}" if n else file_id: jpeg for n, jpeg in photos}
        rows, vectors = [], {}
        for photo_id, jpeg in kept.items():
            image = decode(jpeg)
            is_cut = visit_id or self._candidate
            outline = Outline(corners=WHOLE_PICTURE) if is_cut else self.locate(image)
            vectors[photo_id] = self._embedder.embed_enrolled(self._crop(image, outline))
            self._files.write(photo_file(photo_id), jpeg, durable=True)
            row = {"id": photo_id, "sku": sku, "outline": outline.model_dump(mode="json")}
            origin = {"source": source, "visit_id": visit_id, "candidate": self._candidate}
            rows.append(row | origin | {"added_at": time.time()})
        if rows:
            self._insert(rows, vectors, visit_id)
        for photo_id, came_from in known.items():
            if source and came_from == source and photo_id.partition("-")[0] not in files:
                self.remove(sku, photo_id)
        return len(rows)

    def _insert(
        self, rows: Sequence[Json], vectors: dict[str, Floats], visit_id: str | None
    ) -> None:
        try:
            with self._database.write() as session:
                if visit_id and find_visit(session, visit_id, lock=True).erased_at:
                    raise ConflictError(f'the footage of "{visit_id}" has been erased')
                session.execute(upsert(session, PhotoRow).values(rows).on_conflict_do_nothing())
                for photo_id, embedded in vectors.items():
                    self._store_embedding(session, photo_id, embedded)
                count_up(session, GALLERY_VERSION)
        except ConflictError, NotFoundError:
            for photo_id in vectors:
                self._files.remove(photo_file(photo_id))
            raise

    def photos(self, sku: str) -> list[PhotoRow]:
        with self._database.read() as session:
            query = select(PhotoRow).where(PhotoRow.sku == sku, self._is_ours)
            return list(session.scalars(query.order_by(PhotoRow.added_at, PhotoRow.id)))

    def photo(self, sku: str, photo_id: str) -> tuple[Image, Outline]:
        with self._database.read() as session:
            row = session.get(PhotoRow, photo_id)
        with suppress(FileNotFoundError, UnreadableError):
            if row and row.sku == sku:
                image = decode(self._files.read(photo_file(photo_id)))
                return image, Outline.model_validate(row.outline)
        raise NotFoundError(f'"{sku}" has no photo "{photo_id}"')

    def remove(self, sku: str, photo_id: str | None = None) -> None:
        """Removes one photo, or all of the SKU's."""
        query = delete(PhotoRow).where(PhotoRow.sku == sku)
        query = query.where(PhotoRow.id == photo_id) if photo_id else query
        with self._database.write() as session:
            removed = session.scalars(query.returning(PhotoRow.id)).all()
            count_up(session, GALLERY_VERSION)
        for name in removed:
            self._files.remove(photo_file(name))

    def version(self) -> int:
        """Counts the changes to the photos."""
        with self._database.read() as session:
            return count_of(session, GALLERY_VERSION)

    def gallery(self) -> Gallery:
        """Returns the gallery as of the last change that any replica committed."""
        with self._lock:
            with self._database.read() as session:
                version = count_of(session, GALLERY_VERSION)
                if version == self._version:
                    return self._gallery
                photos = defaultdict[str, set[str]](set)
                for sku, photo_id in session.execute(
                    select(PhotoRow.sku, PhotoRow.id).where(self._is_ours)
                ):
                    photos[sku].add(photo_id)
            modes = (
                (sku, self._modes.get(sku) if self._photos.get(sku) == ids else self._fit(sku))
                for sku, ids in sorted(photos.items())
            )
            self._modes = {sku: found for sku, found in modes if found is not None}
            self._photos = dict(photos)
            self._gallery, self._version = Gallery(self._modes, self._embedder.calibration), version
            return self._gallery

    def _fit(self, sku: str) -> Modes | None:
        ours = (EmbeddingRow.photo_id == PhotoRow.id) & (EmbeddingRow.model == self._embedder.key)
        query = select(PhotoRow.id, EmbeddingRow.vectors).outerjoin(EmbeddingRow, ours)
        with self._database.read() as session:
            query = query.where(PhotoRow.sku == sku, self._is_ours)
            rows = session.execute(query.order_by(~IS_ENROLLED, PhotoRow.id)).all()
        stored = (vectors or self._embed_again(sku, photo_id) for photo_id, vectors in rows)
        shape = -1, self._embedder.dimensions
        photos = [np.frombuffer(one, "<f2").reshape(shape) for one in stored if one]
        return fit_enrolled(np.array(photos, np.float32)) if photos else None

    def _embed_again(self, sku: str, photo_id: str) -> bytes:
        """Embeds and stores a photo that was enrolled under another model."""
        try:
            image, outline = self.photo(sku, photo_id)
        except NotFoundError as error:  # one lost photo must not stop every cabinet
            log.error("%s; enrol it again", error)
            return b""
        vectors = self._embedder.embed_enrolled(self._crop(image, outline))
        with self._database.write() as session:
            self._store_embedding(session, photo_id, vectors)
        return _pack_vectors(vectors)

    def _store_embedding(self, session: Session, photo_id: str, vectors: Floats) -> None:
        row = {
            "photo_id": photo_id,
            "model": self._embedder.key,
            "vectors": _pack_vectors(vectors),
        }
        session.execute(upsert(session, EmbeddingRow).values(row).on_conflict_do_nothing())


def _pack_vectors(vectors: Floats) -> bytes:
    return vectors.astype("<f2").tobytes()
