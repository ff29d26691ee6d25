"""What a detection model's card.json must say."""

from typing import Literal

from cabinet.shared.domain.contract import Value

FEATURES = "features"  # the folder, inside the detector's, of a frozen backbone
Use = Literal["crops", "frames", "photos"]  # a hand close up, a whole video frame, a still


class Design(Value):
    """All that it takes to build the network again."""

    preset: str
    wavelet: str
    classes: list[str]
    frozen: bool  # whether the backbone is a graph of its own, which training leaves alone


class DetectionCard(Value):
    design: Design
    sides: dict[Use, int]  # each kind of picture is scaled to the area of this square
