"""The detector and the leg reader that decide a visit: the served ones, or a candidate's."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from cabinet.services.detection.inference.detector import Detector
from cabinet.services.detection.reaches.following import CropDetector
from cabinet.services.detection.reaches.reader import LegReader
from cabinet.shared.context import Context
from cabinet.shared.storage.candidates import KEPT_LOADED, detector_folder, find_candidate
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE


@dataclass(frozen=True)
class Models:
    detector: Detector
    reader: LegReader

    @cached_property
    def crops(self) -> CropDetector:
        return CropDetector(self.detector)


class ModelStore:
    def __init__(self, context: Context, base: Models) -> None:
        self._database, self._files, self.base = context.database, context.files, base
        self._loaded = lru_cache(KEPT_LOADED)(self._load)

    def get(self, candidate: str | None) -> Models:
        return self._loaded(candidate) if candidate else self.base

    def _load(self, name: str) -> Models:
        with self._database.read() as session:
            reader = LegReader.model_validate(find_candidate(session, name).reader)
        with TemporaryDirectory() as folder:
            for file in (MODEL_FILE, CARD_FILE):
                Path(folder, file).write_bytes(self._files.read(f"{detector_folder(name)}/{file}"))
            served = self.base.detector
            return Models(Detector(served.model.beside(Path(folder)), served.backbone), reader)
