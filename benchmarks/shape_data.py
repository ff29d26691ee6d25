"""Writes the shape data sets, each as train and test parts with a folder for each class."""

from pathlib import Path

import cv2
import numpy as np
import typer

from cabinet.services.detection.datasets.formats import read_labelled
from cabinet.shared.vision.arrays import Mask
from cabinet.shared.vision.images import encode_png
from cabinet.simulation import meshes
from cabinet.simulation.packs import FORMS, Pack
from cabinet.simulation.parts import CHANGES, GROUPS, draw_part
from cabinet.simulation.sprites import SOLID_ALPHA

app = typer.Typer()

NOISE_DB = (20, 25, 30)
# The form of each class of groceries, model-labelled from its name. Jars and fruit have none.
GROCERY_FORMS = {
    "bottle": ("bottled soda", "cooking oil", "ketchup", "pink shampoo", "soy sauce", "alcohol"),
    "can": ("condensed milk", "corned beef", "pineapple juice", "sardines canned", "canned tuna"),
    "box": ("cheese", "all-purpose cream", "soap", "toothpaste"),
    "bag": ("chocolate", "coffee", "instant noodles", "pasta", "crackers"),
}
LEAST_SIDE = 40  # pixels


def _save(out: Path, split: str, name: str, picture: Mask) -> None:
    folder = out / split / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{sum(1 for _ in folder.iterdir()):04}.png").write_bytes(encode_png(picture))


@app.command()
def parts(out: Path, seed: int = 0) -> None:
    """Follows the paper's protocol: 20 to train and 50 to test in each class, some noisy."""
    rng, classes = np.random.default_rng(seed), [(g, c) for g in GROUPS for c in CHANGES]
    for group, change in classes:
        for number in range(70):
            picture = draw_part(rng, group, change, (None, None, *NOISE_DB)[number % 5])
            _save(out, "train" if number < 20 else "test", f"{group}, {change}", picture)
    for level in NOISE_DB:
        for number in range(100):
            group, change = classes[number % len(classes)]
            _save(out, f"{level}dB", f"{group}, {change}", draw_part(rng, group, change, level))


@app.command()
def packs(data: Path, out: Path) -> None:
    """Writes real unoccluded masks of the four forms, and for training generated ones too."""
    forms = {name: form for form, names in GROCERY_FORMS.items() for name in names}
    for dataset, split in ((d, s) for d in ("groceries", "snacks") for s in ("train", "test")):
        images = read_labelled(data / dataset, split)
        for image in images[:: 3 if (dataset, split) == ("snacks", "train") else 1]:  # video frames
            masks = [one.mask(image.width, image.height) for one in image.instances]
            near = sum(cv2.dilate(mask, np.ones((3, 3))).astype(int) for mask in masks)
            for one, mask in zip(image.instances, masks, strict=True):
                x, y, width, height = cv2.boundingRect(mask)
                inside = min(x, y, image.width - x - width, image.height - y - height) > 2
                form = "bag" if dataset == "snacks" else forms.get(one.name)
                if (
                    form
                    and inside
                    and min(width, height) >= LEAST_SIDE
                    and (near * mask).max() == 1
                ):
                    _save(out, split, form, np.pad(mask[y : y + height, x : x + width] * 255, 8))
    rng = np.random.default_rng(0)
    for form in list(FORMS) * 15:
        alpha = Pack(int(rng.integers(2**31)), form).render(rng)[..., 3]
        _save(out, "train", form.split()[-1], np.pad((alpha > SOLID_ALPHA) * np.uint8(255), 8))
    for file in sorted(data.glob("meshes/*/textured.obj")):
        form, points = file.parent.name.split("_")[-1], meshes.read_surface(file)
        for _ in range(8):
            _save(
                out,
                "train",
                form if form in GROCERY_FORMS else "bottle",
                meshes.silhouette(rng, points),
            )


if __name__ == "__main__":
    app()
