"""What a decided visit keeps beside its frames: their index, and what was seen in them."""

from typing import Literal

from shared.contract import Value
from shared.files import Files, visit_folder
from shared.messages import Frame, Track


class Evidence(Value):
    version: Literal[1] = 1
    frames: dict[str, list[Frame]] = {}
    tracks: list[Track] = []


def write_evidence(files: Files, visit_id: str, evidence: Evidence) -> None:
    files.write(f"{visit_folder(visit_id)}/evidence.json", evidence.model_dump_json().encode())


def read_evidence(files: Files, visit_id: str) -> Evidence:
    """Empty where there is none."""
    try:
        return Evidence.model_validate_json(files.read(f"{visit_folder(visit_id)}/evidence.json"))
    except FileNotFoundError:
        return Evidence()
