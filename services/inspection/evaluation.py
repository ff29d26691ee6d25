"""Shape data on disk, and the accuracy of a served shape set, stage by stage."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cabinet.services.inspection.classifier import ShapeSet, features
from cabinet.services.inspection.silhouettes import Silhouette, from_picture
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.splits import sorted_pictures
from cabinet.shared.vision.images import read_image


def read_shapes(source: Path, split: str) -> dict[str, list[Silhouette]]:
    """Reads the silhouettes in a folder of pictures for each class."""
    classes = defaultdict[str, list[Silhouette]](list)
    for path in progress(sorted_pictures(source, split), "Finding outlines"):
        classes[path.parent.name].append(from_picture(read_image(path), str(path)))
    return dict(classes)


def evaluate_shapes(
    shapes: ShapeSet, classes: Mapping[str, Sequence[Silhouette]]
) -> dict[str, object]:
    if strangers := sorted(classes.keys() - set(shapes.classes)):
        raise InputError(
            f"the model was not taught {', '.join(strangers)}; give its --model folder"
        )
    silhouettes = [one for members in classes.values() for one in members]
    answers = np.array(
        [shapes.classes.index(name) for name, members in classes.items() for _ in members]
    )
    chances, partial, filtered = shapes.model.run(
        {"features": np.array([features(one) for one in silhouettes])}
    )
    ideals = np.array([one.ideal for one in shapes.card.classes.values()])
    nearest = (2 * filtered @ ideals.T - (ideals**2).sum(axis=1)).argmax(axis=1)
    by_band = (partial.argmax(axis=2) == answers[:, None]).mean(axis=0)
    right = chances.argmax(axis=1) == answers
    by_class = {
        name: float(right[answers == shapes.classes.index(name)].mean()) for name in classes
    }
    return {
        "pictures": len(answers),
        "top1": round(float(right.mean()), 4),
        "worst_classes": {
            name: round(by_class[name], 3)
            for name in sorted(by_class, key=by_class.__getitem__)[:4]
        },
        "stage1_nearest_ideal": round(float((nearest == answers).mean()), 4),
        "stage2_by_band": by_band.round(3).tolist(),
        "unknown": round(
            float(np.mean([shapes.classify(one).name is None for one in silhouettes])), 4
        ),
    }
