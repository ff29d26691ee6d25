"""Commands that label data, and train and measure models."""

import json
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from services.detection.detector import Detector
    from shared.runtime import Model

app = typer.Typer()
train = typer.Typer(help="Train a model and export it as ONNX.", no_args_is_help=True)
evaluate = typer.Typer(help="Measure a model, through its served ONNX form.", no_args_is_help=True)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="eval")

Data = Annotated[Path, Argument(exists=True)]
Sources = Annotated[list[Path], Argument(exists=True, help="One or more data sets.")]
Out = Annotated[Path, Option(help="For the checkpoint, the model and its card.")]
Steps = Annotated[int, Option(min=1)]
BatchSize = Annotated[int, Option(min=2)]
Workers = Annotated[int, Option(min=0, help="Processes that make batches.")]
Split = Annotated[str, Option(help="The part of DATA to read, if it has parts.")]
Folder = Annotated[Path | None, Option(help="A trained model's folder; the served one by default.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def _load(name: str, shipped: Path, folder: Path | None) -> "Model":
    from shared.runtime import Model
    from shared.settings import Settings

    settings = Settings()
    return Model(
        folder or settings.model_folder(name, shipped), settings.device, settings.model_threads
    )


def _detector(folder: Path | None = None) -> "Detector":
    from services.detection.detector import SHIPPED_MODEL, Detector

    return Detector(_load("detection", SHIPPED_MODEL, folder))


def _card(name: str) -> dict[str, object]:
    return {"model": name, "command": shlex.join(["cabinet", *sys.argv[1:]])}


def _report(figures: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures))
    else:
        print("\n".join(f"{name:28} {value}" for name, value in figures.items()))


@app.command()
def label(
    data: Data,
    out: Annotated[Path, Option(help="The COCO file to write.")],
    split: Split = "train",
    held: Annotated[
        bool, Option(help="DATA is unlabelled photos of products held in a hand.")
    ] = False,
) -> None:
    """Have SAM 2 and DETR outline boxes, and add the hands and stray goods that DATA leaves out."""
    from services.detection.training import labelling

    print(f"Wrote {labelling.label(data, out, split, held)} model-labelled images to {out}")


@train.command("detection")
def train_detection(
    data: Sources,
    out: Out,
    steps: Steps = 6000,
    batch_size: BatchSize = 16,
    learning_rate: float = 1.5e-3,
    workers: Workers = 1,
    seed: int = 0,
) -> None:
    """Hands and products, from YOLO, COCO or LabelMe outlines."""
    from services.detection.training.train import train
    from shared.training.loop import Plan

    train(data, Plan(steps, batch_size, learning_rate, seed, workers), _card("detection"), out)
    print(f"Wrote the model to {out}")


@train.command("recognition")
def train_recognition(
    data: Sources,
    out: Out,
    steps: Steps = 2800,
    batch_size: BatchSize = 64,
    learning_rate: float = 2e-3,
    workers: Workers = 1,
    seed: int = 0,
) -> None:
    """The embedding, from a folder of photos for each product, or from named outlines."""
    from cabinet.specimens import read_specimens
    from services.recognition.training.train import train
    from shared.training.loop import Plan

    detector = _detector()
    specimens = [one for source in data for one in read_specimens(source, "train", detector)]
    train(
        specimens, Plan(steps, batch_size, learning_rate, seed, workers), _card("recognition"), out
    )
    print(f"Wrote the model to {out}")


@train.command("shape")
def train_shape(
    data: Data,
    out: Out,
    paper: Annotated[bool, Option(help="Use only the DCT of the radial profiles.")] = False,
    seed: int = 0,
) -> None:
    """A shape set, from a folder of masks or plain photos for each class."""
    from services.inspection.evaluation import read_shapes
    from services.inspection.training.train import train

    train(read_shapes(data, "train"), _card("shape"), out, paper, seed)
    print(f"Wrote the model to {out}")


@evaluate.command("shape")
def eval_shape(
    data: Data, model: Folder = None, split: Split = "test", as_json: AsJson = False
) -> None:
    """A shape set's accuracy, and each of its stages'."""
    from services.inspection.classifier import SHIPPED_MODEL, ShapeSet
    from services.inspection.evaluation import evaluate_shapes, read_shapes

    shapes = ShapeSet(_load("shape", SHIPPED_MODEL, model))
    _report(evaluate_shapes(shapes, read_shapes(data, split)), as_json)


@evaluate.command("detection")
def eval_detection(
    data: Data, model: Folder = None, split: Split = "test", as_json: AsJson = False
) -> None:
    """COCO average precision for hands and products."""
    from services.detection.evaluation import evaluate_detector
    from services.detection.labels import read_labelled

    _report(evaluate_detector(_detector(model), read_labelled(data, split)), as_json)


@evaluate.command("recognition")
def eval_recognition(
    data: Data,
    model: Folder = None,
    split: Split = "test",
    photos: Annotated[int | None, Option(min=1, help="Enrol at most this many of each.")] = None,
    as_json: AsJson = False,
) -> None:
    """Enrol the products in DATA's train part, and recognise those in its test part."""
    from cabinet.specimens import read_enrolled_and_shown
    from services.recognition.embedder import SHIPPED_MODEL, Embedder
    from services.recognition.evaluation import evaluate_recogniser
    from shared.settings import Settings

    embedder = Embedder(_load("recognition", SHIPPED_MODEL, model))
    enrolled, shown = read_enrolled_and_shown(data, split, _detector())
    _report(
        evaluate_recogniser(embedder, enrolled, shown, photos, Settings().min_confidence), as_json
    )


@evaluate.command("visits")
def eval_visits(data: Data, as_json: AsJson = False) -> None:
    """Post labelled visits to a throwaway system over HTTP, and score its bills."""
    from cabinet.scoring import evaluate_visits

    _report(evaluate_visits(data), as_json)
