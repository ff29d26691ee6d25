"""Accuracy of the served behaviour and damage models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import rankdata

from cabinet.services.behavior.actions import BEHAVIORS, HARMFUL, ActionModel, Clip
from cabinet.services.behavior.damage import SQUARE, DamageModel, MaskedCrop
from cabinet.shared.domain.contract import Behavior
from cabinet.shared.domain.findings import Glimpse
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.vision.arrays import Floats, Mask
from cabinet.shared.vision.images import image_files, read_image
from cabinet.shared.vision.subsampling import subsample

GOOD = "good"


@dataclass(frozen=True)
class Example:
    behavior: Behavior
    steps: Sequence[Glimpse]  # empty where no product was seen in a hand
    clip: Clip | None
    harm_ms: tuple[int, int] | None  # when the drinking or tearing itself went on
    simulated: bool = False

    def harming(self, glimpse: Glimpse) -> bool:
        return self.harm_ms is not None and self.harm_ms[0] <= glimpse.frame.t_ms <= self.harm_ms[1]


def _mean(hits: Sequence[bool]) -> float | None:
    return round(float(np.mean(hits)), 4) if hits else None


def evaluate_actions(model: ActionModel, examples: Sequence[Example]) -> dict[str, object]:
    """A clip in which no held product was seen counts as called "no purchase"."""
    right, keys, innocent, caught = (list[bool]() for _ in range(4))
    for one in examples:
        action = model.classify(one.steps, one.clip) if one.clip else None
        right.append((action.behavior if action else "no_purchase") == one.behavior)
        flagged = action is not None and action.harm > model.threshold
        if one.behavior in BEHAVIORS[HARMFUL]:
            caught.append(flagged)
        elif one.behavior == "no_purchase":
            innocent.append(flagged)
        if action and one.harm_ms:
            keys += map(one.harming, action.key_frames)
    return {
        "clips": len(examples),
        "simulated": any(one.simulated for one in examples),
        "top1": _mean(right),
        "top1_by_behavior": {
            name: _mean([hit for hit, x in zip(right, examples, strict=True) if x.behavior == name])
            for name in BEHAVIORS
        },
        "right_key_frames": _mean(keys),
        "harm_flagged": _mean(caught),
        "innocent_returns": len(innocent),
        "innocent_flagged": _mean(innocent),
    }


def auroc(scores: Floats, positive: Floats) -> float | None:
    hits, total = int(np.count_nonzero(positive)), positive.size
    if not 0 < hits < total:
        return None
    ranks = rankdata(scores.ravel())[positive.ravel() > 0].sum()
    return round(float((ranks - hits * (hits + 1) / 2) / (hits * (total - hits))), 4)


def read_defects(
    source: Path,
) -> tuple[list[MaskedCrop], list[tuple[MaskedCrop, bool, Mask | None]]]:
    """Reads MVTec's layout: the normal pictures, and each test picture with its label and mask."""
    source = source.parent if source.name == "test" else source
    normal, tests = image_files(source / "train" / GOOD), image_files(source / "test")
    if not normal or not tests:
        raise InputError(f"{source} must hold pictures in train/good/, test/good/ and test/DEFECT/")
    judged = []
    for path in tests:
        drawn = next((source / "ground_truth" / path.parent.name).glob(f"{path.stem}[._]*"), None)
        mask = np.zeros(SQUARE, np.uint8) if path.parent.name == GOOD else None
        if drawn:
            grey = cv2.resize(read_image(drawn)[..., 0], SQUARE, interpolation=cv2.INTER_AREA)
            mask = np.asarray(grey > grey.max() / 2, np.uint8)
        judged.append((MaskedCrop.whole(read_image(path)), path.parent.name != GOOD, mask))
    return [MaskedCrop.whole(read_image(path)) for path in normal], judged


def damage_figures(results: Iterable[tuple[Floats, bool, Mask | None]]) -> dict[str, float | None]:
    """Takes each picture's log-odds, whether it is damaged, and where."""
    logits, damaged, masks = zip(*results, strict=True)
    pairs = [
        (cv2.resize(one, mask.shape[::-1]), mask)
        for one, mask in zip(logits, masks, strict=True)
        if mask is not None
    ]
    return {
        "image_auroc": auroc(np.array([one.max() for one in logits]), np.array(damaged)),
        "pixel_auroc": auroc(*map(np.array, zip(*pairs, strict=True))) if pairs else None,
    }


def evaluate_damage(model: DamageModel, source: Path, photos: int | None) -> dict[str, object]:
    normal, tests = read_defects(source)
    memory = model.remember(subsample(normal, photos))
    results = [
        (model.judge(one, memory).logits, *truth) for one, *truth in progress(tests, "Judging")
    ]
    return {"images": len(tests), **damage_figures(results)}  # type: ignore[arg-type]
