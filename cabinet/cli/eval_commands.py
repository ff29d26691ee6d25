"""Commands that measure models, and whole visits."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from cabinet.cli.model_options import (
    AsJson,
    Data,
    Folder,
    Split,
    load,
    report,
    served_detector,
    served_embedder,
)

app = typer.Typer()
evaluate = typer.Typer(help="Measure a model, through its served ONNX form.", no_args_is_help=True)
app.add_typer(evaluate, name="eval")


@evaluate.command("shape")
def eval_shape(
    data: Data, model: Folder = None, split: Split = "test", as_json: AsJson = False
) -> None:
    """A shape set's accuracy, and each of its stages'."""
    from cabinet.services.inspection.classifier import SHIPPED_MODEL, ShapeSet
    from cabinet.services.inspection.evaluation import evaluate_shapes, read_shapes

    shapes = ShapeSet(load("shape", SHIPPED_MODEL, model))
    report(evaluate_shapes(shapes, read_shapes(data, split)), as_json)


@evaluate.command("detection")
def eval_detection(
    data: Data,
    model: Folder = None,
    split: Split = "test",
    size: Annotated[
        Literal["photos", "frames"], Option(help="Look as closely as at these.")
    ] = "photos",
    as_json: AsJson = False,
) -> None:
    """COCO average precision for hands and products."""
    from cabinet.services.detection.datasets.evaluation import evaluate_detector
    from cabinet.services.detection.datasets.formats import read_labelled

    report(evaluate_detector(served_detector(model), read_labelled(data, split), size), as_json)


@evaluate.command("recognition")
def eval_recognition(
    data: Data,
    model: Folder = None,
    split: Split = "test",
    photos: Annotated[int | None, Option(min=1, help="Enrol at most this many of each.")] = None,
    as_json: AsJson = False,
) -> None:
    """Enrol the products in DATA's train part, and recognise those in its test part."""
    from cabinet.datasets.labelled_crops import read_enrolled_and_queries
    from cabinet.services.recognition.evaluation import evaluate_recogniser
    from cabinet.shared.settings import Settings

    embedder = served_embedder(model)
    enrolled, shown = read_enrolled_and_queries(data, split, served_detector())
    report(
        evaluate_recogniser(embedder, enrolled, shown, photos, Settings().min_confidence), as_json
    )


@evaluate.command("behavior")
def eval_behavior(
    data: Data, model: Folder = None, split: Split = "test", as_json: AsJson = False
) -> None:
    """Top-1, key frames and false alarms, from the served detector's tracks."""
    from cabinet.datasets.clips import read_examples
    from cabinet.services.behavior.actions import SHIPPED_MODEL, ActionModel
    from cabinet.services.behavior.evaluation import evaluate_actions

    actions = ActionModel(load("behavior", SHIPPED_MODEL, model))
    report(evaluate_actions(actions, read_examples(data, split, served_detector())), as_json)


@evaluate.command("damage")
def eval_damage(
    data: Data,
    model: Folder = None,
    photos: Annotated[int | None, Option(min=1, help="Remember at most this many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Remember DATA/train/good, and find the defects in DATA/test."""
    from cabinet.services.behavior.damage import SHIPPED_MODEL, DamageModel
    from cabinet.services.behavior.evaluation import evaluate_damage

    report(
        evaluate_damage(DamageModel(load("damage", SHIPPED_MODEL, model)), data, photos), as_json
    )


@evaluate.command("visits")
def eval_visits(
    data: Data,
    failures: Annotated[Path | None, Option(help="A folder for clips of what went wrong.")] = None,
    as_json: AsJson = False,
) -> None:
    """Post labelled visits to a throwaway system over HTTP, and score its bills."""
    from cabinet.evaluation.trial import evaluate_visits

    report(evaluate_visits(data, failures), as_json)
