"""What the services say to each other. Pixels travel by reference, never in a message."""

from typing import Annotated, Literal

from pydantic import Field

from cabinet.shared.domain.contract import Camera, Kind
from cabinet.shared.domain.findings import Frame, Message


class FramesStored(Message):
    type: Literal["frames"] = "frames"
    name: str
    camera: Camera
    kind: Kind
    seqs: list[int]
    skus: list[str] = []
    candidate: str | None = None


class FootageEnded(Message):
    """No more frames are to be waited for."""

    type: Literal["ended"] = "ended"
    kind: Kind
    cameras: dict[str, Camera]
    skus: list[str]
    counts: dict[str, int] | None  # what the firmware declared; None if it never closed the visit
    locked_ms: int | None = None  # the door stayed unlocked at least until then
    stayed_locked: bool = False
    candidate: str | None = None


class Request(Message):
    """Asks detection about stored pictures that belong to no visit. `visit_id` names the reply."""

    what: Literal["locate", "follow"]
    frames: list[Frame]


Footage = Annotated[FramesStored | FootageEnded, Field(discriminator="type")]
