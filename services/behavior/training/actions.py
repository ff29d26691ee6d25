"""Trains the behaviour model on labelled clips, and sets when a return is suspect."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from cabinet.services.behavior.actions import (
    BEHAVIORS,
    HARMFUL,
    PATCH,
    STEPS,
    ActionModel,
    BehaviorCard,
    Clip,
)
from cabinet.services.behavior.evaluation import Example
from cabinet.services.behavior.training.hoi import Network, harm_logits
from cabinet.shared.errors import InputError
from cabinet.shared.training.export import amend_card, export, read_weights
from cabinet.shared.training.loop import Group, Plan, device, fit, supplied
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model
from cabinet.simulation.camera import relight
from cabinet.simulation.sprites import one_of

AXES = {name: {0: "batch"} for name in (*Clip._fields, "chances", "harm")}
VALIDATION_EVERY = 7
PATCHES_EVERY, GPU_PATCHES_EVERY = 4, 2  # batches; the rest teach motion alone, and cost far less
REAL_WEIGHT, REAL_MOTION_SHARE = 3, 0.4
FALSE_ALARMS = 0.004  # of innocent clips; the damage model adds its own
THRESHOLDS = (0.8, 0.99)  # a few validation clips must not set it just anywhere


class Clips(NamedTuple):
    boxes: Tensor
    seconds: Tensor
    patches: Tensor
    classes: Tensor
    harming: Tensor  # for each step; -1 where a harmful clip does not say when


def augment(rng: Generator, clip: Clip, order: Floats) -> Clip:
    """Takes those steps as another camera would see them: turned, mirrored, moved and lit."""
    boxes, seconds, patches = (part[order] for part in clip)
    if rng.random() < 0.5:
        boxes, patches = boxes[..., [1, 0, 3, 2, 4]], patches.swapaxes(2, 3)
    for axis in (0, 1):
        if rng.random() < 0.5:
            boxes[..., axis], patches = -boxes[..., axis], np.flip(patches, 3 - axis)
    present = boxes[..., 2:3] > 0
    boxes[..., :4] *= np.exp(rng.normal(0, 0.15))
    boxes[..., :2] += present * rng.normal(0, 0.06, 2)
    boxes[..., :4] += present * rng.normal(0, 0.003, boxes[..., :4].shape)
    paced = np.abs(seconds - seconds[0]) * np.float32(np.exp(rng.normal(0, 0.2)))
    if not patches.size:
        return Clip(boxes, paced, clip.patches)
    lit = relight(rng, np.ascontiguousarray(patches).reshape(-1, PATCH, 3), 0.1)
    lit = cv2.cvtColor(lit, cv2.COLOR_BGR2RGB) if rng.random() < 0.2 else lit
    there = np.concatenate([present, present[:, :1]], axis=1)[..., None, None]
    return Clip(boxes, paced, lit.reshape(patches.shape) * there)


def with_real_motion(rng: Generator, clip: Clip, real: Clip) -> Clip:
    """Lays a real hand's wandering, and the detector's unsteady boxes, under a simulated clip."""
    boxes, path = clip.boxes.copy(), np.roll(real.boxes[:, 0], rng.integers(STEPS), axis=0)
    size, its_size = (np.median(one[:, 2:4]) for one in (boxes[:, 0], path))
    present, share = boxes[..., 2:3] > 0, rng.uniform(0.2, 0.7)
    drift = ((path[:, :2] - path[:, :2].mean(axis=0)) / its_size).clip(-1, 1)
    boxes[..., :2] += present * (share * size * drift[:, None])
    boxes[:, 0, 2:4] *= (path[:, 2:4] / np.median(path[:, 2:4], axis=0)).clip(0.5, 2) ** share
    return clip._replace(boxes=boxes)


def generate_batches(
    examples: Sequence[Example], size: int, patches_every: int, rng: Generator
) -> Iterator[Clips]:
    real = [one.clip for one in examples if one.clip and not one.simulated]
    weights = np.array([1 if one.simulated else REAL_WEIGHT for one in examples], float)
    for number in count():
        rows, side = [], 0 if number % patches_every else PATCH
        for one in (
            examples[n] for n in rng.choice(len(examples), size, p=weights / weights.sum()).tolist()
        ):
            shaken = np.arange(STEPS) + rng.normal(0, 0.4, STEPS)
            order = np.sort(shaken.round().clip(0, STEPS - 1)).astype(int)
            # Run backwards, a product that is put back is still put back.
            order = order[::-1] if one.behavior == "no_purchase" and rng.random() < 0.5 else order
            unsaid = one.harm_ms is None and one.behavior in BEHAVIORS[HARMFUL]
            harming = [-1.0 if unsaid else one.harming(one.steps[n]) for n in order]
            assert one.clip
            clip = one.clip._replace(patches=one.clip.patches[:, :, :side])
            if real and one.simulated and rng.random() < REAL_MOTION_SHARE:
                clip = with_real_motion(rng, clip, one_of(rng, real))
            clip = augment(rng, clip, order)
            rows.append((*clip, BEHAVIORS.index(one.behavior), np.array(harming, "f")))
        yield Clips(*(torch.from_numpy(np.array(part)) for part in zip(*rows, strict=True)))


def train(
    examples: Sequence[Example],
    plan: Plan,
    card: Mapping[str, object],
    out: Path,
    start: Model | None = None,
) -> None:
    usable = [one for one in examples if one.clip]
    if lacking := [name for name in BEHAVIORS if sum(one.behavior == name for one in usable) < 2]:
        raise InputError(
            f"these need two or more clips with a product in a hand: {', '.join(lacking)}"
        )
    held_out = usable[1::VALIDATION_EVERY]
    taught = [one for n, one in enumerate(usable) if n % VALIDATION_EVERY != 1]
    torch.manual_seed(plan.seed)
    network = Network(len(BEHAVIORS))
    if start:
        network.load_state_dict(read_weights(start.folder))

    def losses(batch: Clips) -> dict[str, Tensor]:
        patches = batch.patches if batch.patches.numel() else None
        each, graph, temporal = network.scores(batch.boxes, batch.seconds, patches)
        when = functional.binary_cross_entropy_with_logits(
            harm_logits(each), batch.harming.clamp(min=0), (batch.harming >= 0).float()
        )
        return {**network.class_losses(graph, temporal, batch.classes), "when": 4 * when}

    patches_every = PATCHES_EVERY if device().type == "cpu" else GPU_PATCHES_EVERY
    supply = partial(generate_batches, taught, plan.batch_size, patches_every)
    fit(network, [Group(network.parameters())], supplied(supply, plan), losses, plan, out)
    harmful = (one for one in usable if one.behavior in BEHAVIORS[HARMFUL])
    described = {**card, "simulated": all(x.simulated for x in harmful)}
    export(network, next(supply(np.random.default_rng(0)))[:3], AXES, described, out)
    served = ActionModel(Model(out), BehaviorCard(threshold=1))
    innocent = [one for one in held_out if one.behavior not in BEHAVIORS[HARMFUL]]
    harms = [served.classify(one.steps, one.clip).harm for one in innocent if one.clip]
    threshold = np.clip(np.quantile(harms or [1], 1 - FALSE_ALARMS), *THRESHOLDS)
    amend_card(out, BehaviorCard(threshold=round(float(threshold), 4)).model_dump())
