"""Commands that label data and train models."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from cabinet.cli.model_options import (
    BatchSize,
    Data,
    Folder,
    Hands,
    Minutes,
    Out,
    Sources,
    Split,
    Steps,
    Workers,
    card,
    load,
    served_detector,
    served_embedder,
)

app = typer.Typer()
train = typer.Typer(help="Train a model and export it as ONNX.", no_args_is_help=True)
app.add_typer(train, name="train")
StartFrom = Annotated[
    str | None, Option(help='A trained model\'s folder, or "served", to go on from.')
]
LearningRate = Annotated[float | None, Option(show_default="0.002, or 0.0005 with --start-from")]


def _folder(start_from: str) -> Path | None:
    return None if start_from == "served" else Path(start_from)


def _rate(given: float | None, start_from: str | None) -> float:
    return given or (5e-4 if start_from else 2e-3)


@app.command()
def label(
    data: Data,
    out: Annotated[Path, Option(help="The COCO file to write.")],
    split: Split = "train",
    held: Annotated[
        bool, Option(help="DATA is unlabelled photos of products held in a hand.")
    ] = False,
    prompts: Annotated[
        Path | None, Option(exists=True, help="For visits: boxes in one frame of each leg.")
    ] = None,
) -> None:
    """Outline boxes and clicks with SAM 2, and mark hands and stray goods that DATA leaves out."""
    from cabinet.services.detection.training import labelling

    print(
        f"Wrote {labelling.label(data, out, split, held, prompts)} model-labelled images to {out}"
    )


@app.command()
def adapt(
    data: Sources,
    out: Out,
    model: Folder = None,
    steps: Steps = 600,
    batch_size: BatchSize = 12,
    learning_rate: float = 2e-4,
    workers: Workers = 1,
    seed: int = 0,
) -> None:
    """Fine-tune the detector on labelled frames from your own cabinets."""
    from cabinet.services.detection.training.adaptation import adapt
    from cabinet.shared.training.loop import Plan

    plan = Plan(steps, batch_size, learning_rate, seed, workers)
    adapt(data, served_detector(model), plan, card("detection"), out)
    print(f"Wrote the model to {out}")


@train.command("detection")
def train_detection(
    data: Sources,
    out: Out,
    preset: Literal["dino", "slim", "resnet50", "resnet101"] = "dino",
    wavelet: Annotated[
        Literal["none", "ll", "ll+hh"] | None, Option(show_default="ll with --per-sku, else none")
    ] = None,
    per_sku: Annotated[
        bool, Option(help="Learn the data's classes, not hand and product.")
    ] = False,
    augment: bool = True,
    distil: Annotated[bool, Option(help="Also learn DINOv2's features; wants a GPU.")] = False,
    start_from: StartFrom = None,
    steps: Steps = 6000,
    minutes: Minutes = None,
    batch_size: BatchSize = 16,
    learning_rate: LearningRate = None,
    workers: Workers = 1,
    seed: int = 0,
) -> None:
    """Hands and products, from YOLO, COCO or LabelMe outlines and from textured meshes."""
    from cabinet.services.detection.training.train import Recipe, train
    from cabinet.shared.training.loop import Plan

    start = served_detector(_folder(start_from)) if start_from else None
    plan = Plan(steps, batch_size, _rate(learning_rate, start_from), seed, workers, minutes)
    recipe = Recipe(
        preset, wavelet or ("ll" if per_sku else "none"), per_sku, augment, distil, start
    )
    train(data, recipe, plan, card("detection"), out)
    print(f"Wrote the model to {out}")


@train.command("reaches")
def train_reaches(
    data: Sources,
    out: Out,
    films: Annotated[int, Option(min=1, help="Visits to simulate for the edge scan.")] = 200,
    steps: Steps = 2000,
    batch_size: BatchSize = 12,
    learning_rate: float = 4e-3,
    workers: Workers = 0,
    seed: int = 0,
) -> None:
    """The edge scan's network and the leg reader, from visits with labelled reaches."""
    from cabinet.services.detection.training.reaches import train_reaches
    from cabinet.shared.training.loop import Plan

    plan = Plan(steps, batch_size, learning_rate, seed, workers)
    train_reaches(data, films, served_detector(), plan, card("reaches"), out)
    print(f"Wrote the model to {out}")


@train.command("decision")
def train_decision(data: Sources, out: Out) -> None:
    """The odds behind an order's confidence, from visits with labelled baskets."""
    from cabinet.evaluation.calibration import fit_odds, write_card
    from cabinet.evaluation.trial import play_shop

    write_card(
        fit_odds([one for shop in data for one in play_shop(shop)[0]]), card("decision"), out
    )
    print(f"Wrote the model to {out}")


@train.command("recognition")
def train_recognition(
    data: Sources,
    out: Out,
    hands: Hands = None,
    unnamed: Annotated[
        list[Path] | None, Option(exists=True, help="Outlined products whose SKUs are not known.")
    ] = None,
    start_from: StartFrom = None,
    steps: Steps = 2800,
    minutes: Minutes = None,
    batch_size: BatchSize = 64,
    learning_rate: LearningRate = None,
    workers: Workers = 1,
    seed: int = 0,
) -> None:
    """The embedding and the restorer, from a folder of photos of each product, or outlines."""
    from cabinet.datasets.labelled_crops import read_labelled_crops
    from cabinet.services.detection.training.material import read_hands
    from cabinet.services.recognition.training.train import train
    from cabinet.shared.training.loop import Plan

    detector = served_detector()
    start = served_embedder(_folder(start_from)) if start_from else None
    plan = Plan(steps, batch_size, _rate(learning_rate, start_from), seed, workers, minutes)
    named, others = (
        [one for source in sources for one in read_labelled_crops(source, "train", detector)]
        for sources in (data, unnamed or [])
    )
    train(named, others, read_hands(hands or []), plan, card("recognition"), out, start)
    print(f"Wrote the model to {out}")


@train.command("shape")
def train_shape(
    data: Data,
    out: Out,
    paper: Annotated[bool, Option(help="Use only the DCT of the radial profiles.")] = False,
    seed: int = 0,
) -> None:
    """A shape set, from a folder of masks or plain photos for each class."""
    from cabinet.services.inspection.evaluation import read_shapes
    from cabinet.services.inspection.training.train import train

    train(read_shapes(data, "train"), card("shape"), out, paper, seed)
    print(f"Wrote the model to {out}")


@train.command("behavior")
def train_behavior(
    data: Sources,
    out: Out,
    start_from: StartFrom = None,
    steps: Steps = 4500,
    batch_size: BatchSize = 32,
    learning_rate: float = 3e-3,
    workers: Workers = 0,
    seed: int = 0,
) -> None:
    """Purchase, no purchase, drink and tear, from a folder of clips for each, and from visits."""
    from cabinet.datasets.clips import read_examples
    from cabinet.services.behavior.actions import SHIPPED_MODEL
    from cabinet.services.behavior.training.actions import train
    from cabinet.shared.training.loop import Plan

    detector, plan = served_detector(), Plan(steps, batch_size, learning_rate, seed, workers)
    start = load("behavior", SHIPPED_MODEL, _folder(start_from)) if start_from else None
    examples = [one for source in data for one in read_examples(source, "train", detector)]
    train(examples, plan, card("behavior"), out, start)
    print(f"Wrote the model to {out}")


@train.command("damage")
def train_damage(
    data: Sources,
    out: Out,
    steps: Steps = 400,
    minutes: Minutes = None,
    batch_size: BatchSize = 12,
    learning_rate: float = 3e-3,
    workers: Workers = 0,
    seed: int = 0,
) -> None:
    """The autoencoder, from undamaged products only: MVTec's layout, or recognition's."""
    from cabinet.datasets.normals import read_normals
    from cabinet.services.behavior.training.damage import train
    from cabinet.shared.training.loop import Plan
    from cabinet.shared.vision.patches import SHIPPED_FEATURES

    detector = served_detector()
    plan = Plan(steps, batch_size, learning_rate, seed, workers, minutes)
    train(
        [one for source in data for one in read_normals(source, detector)],
        detector.model.beside(SHIPPED_FEATURES),
        plan,
        card("damage"),
        out,
    )
    print(f"Wrote the model to {out}")
