"""What a decided visit keeps beside its frames: their index, and what was seen in them."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat

from cabinet.shared.domain.contract import Body, Camera, Kind, Value
from cabinet.shared.domain.findings import Frame, Leg, Track
from cabinet.shared.storage.files import Files, visit_folder


class Evidence(Value):
    version: Literal[1] = 1
    frames: dict[str, list[Frame]] = {}
    legs: list[Leg] = []
    tracks: list[Track] = []

    def kept(self, camera: str) -> list[Frame]:
        """The frames whose pictures are still stored. The rest stay listed, to know a repeat by."""
        return [frame for frame in self.frames.get(camera, []) if frame.blob]


class Truth(Body):
    """What really happened in a labelled visit: its visit.json."""

    cameras: dict[str, Camera]
    basket: dict[str, NonNegativeInt]
    kind: Kind = "sale"
    needs_review: bool = False
    unnamed: NonNegativeInt = 0  # things taken that are in no gallery
    scenario: str = "all"
    simulated: bool = False
    fps: PositiveFloat = 25


def write_evidence(files: Files, visit_id: str, evidence: Evidence) -> None:
    files.write(
        f"{visit_folder(visit_id)}/evidence.json", evidence.model_dump_json().encode(), durable=True
    )


def read_evidence(files: Files, visit_id: str) -> Evidence:
    """Empty where there is none."""
    try:
        return Evidence.model_validate_json(files.read(f"{visit_folder(visit_id)}/evidence.json"))
    except FileNotFoundError:
        return Evidence()
