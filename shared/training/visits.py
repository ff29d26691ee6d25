"""Reads labelled visits: DIR/visits/NAME/ with visit.json, reaches.json and the footage."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeInt

from cabinet.shared.domain.contract import Value
from cabinet.shared.storage.evidence import Truth
from cabinet.shared.training.recordings import read_label, read_recording
from cabinet.shared.vision.video import Picture

REACHES_FILE = "reaches.json"


class LabelledReach(Value):
    """One arm's stay in the cabinet, in frames of the visit's first camera."""

    enters: NonNegativeInt
    leaves: NonNegativeInt
    brought: NonNegativeInt  # things in the hand on its way in
    took: NonNegativeInt  # and on its way out
    views: list[tuple[int, float, float, float, float]] = []  # frame, and a product's pixel box


class ReachLabels(Value):
    reaches: list[LabelledReach]


@dataclass(frozen=True)
class LabelledVisit:
    folder: Path
    truth: Truth
    reaches: list[LabelledReach] | None  # None where nobody labelled them

    @property
    def camera(self) -> str:
        """Names the camera whose frames the reaches are counted in."""
        return next(iter(self.truth.cameras))

    def pictures(self, camera: str) -> list[Picture]:
        source = next(self.folder.glob(f"{camera}.*"), self.folder / camera)
        return list(read_recording(source, self.truth.fps))

    def footage(self) -> dict[str, list[Picture]]:
        return {camera: self.pictures(camera) for camera in self.truth.cameras}


def read_visits(source: Path) -> list[LabelledVisit]:
    """Reads the labels of each visit in a folder; there are none if it holds something else."""
    visits = []
    for file in sorted(source.glob("visits/*/visit.json")):
        labels = file.with_name(REACHES_FILE)
        reaches = read_label(labels, ReachLabels).reaches if labels.exists() else None
        visits.append(LabelledVisit(file.parent, read_label(file, Truth), reaches))
    return visits
