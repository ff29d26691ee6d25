"""The options and helpers that the commands for training and measuring share."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from cabinet.services.detection.inference.detector import Detector
    from cabinet.services.recognition.embedder import Embedder
    from cabinet.shared.vision.runtime import Model

Data = Annotated[Path, Argument(exists=True)]
Sources = Annotated[list[Path], Argument(exists=True, help="One or more data sets.")]
Out = Annotated[Path, Option(help="For the checkpoint, the model and its card.")]
Steps = Annotated[int, Option(min=1)]
Minutes = Annotated[float | None, Option(min=0.01, help="Shorten the schedule to end by then.")]
BatchSize = Annotated[int, Option(min=2)]
Workers = Annotated[int, Option(min=0, help="Processes that make batches.")]
Hands = Annotated[
    list[Path] | None, Option(exists=True, help="Outlined hands, to use in place of drawn ones.")
]
Split = Annotated[str, Option(help="The part of DATA to read, if it has parts.")]
Folder = Annotated[Path | None, Option(help="A trained model's folder; the served one by default.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def load(name: str, shipped: Path, folder: Path | None) -> Model:
    from cabinet.shared.settings import Settings
    from cabinet.shared.vision.runtime import Model

    settings = Settings()
    return Model(
        folder or settings.model_folder(name, shipped), settings.device, settings.model_threads
    )


def served_detector(folder: Path | None = None) -> Detector:
    from cabinet.services.detection.inference.detector import SHIPPED_MODEL, Detector

    return Detector(load("detection", SHIPPED_MODEL, folder))


def served_embedder(folder: Path | None = None) -> Embedder:
    from cabinet.services.recognition.embedder import SHIPPED_MODEL, Embedder

    return Embedder.load(load("recognition", SHIPPED_MODEL, folder))


def card(name: str) -> dict[str, object]:
    return {"model": name, "command": shlex.join(["cabinet", *sys.argv[1:]])}


def report(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:28} {value}" for name, value in figures.items()))
