"""Trains the damage model on normal pictures and made-up blemishes, and fixes its fusion."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

from cabinet.services.behavior.damage import (
    DIMENSIONS,
    STRIDE,
    TERMS,
    DamageCard,
    DamageModel,
    Fusion,
    MaskedCrop,
    encode,
    erode_region,
    fuse_maps,
)
from cabinet.services.behavior.training.autoencoder import FINER, Decoder
from cabinet.services.behavior.training.episodes import (
    JUDGED,
    Augmenter,
    Episodes,
    Normals,
    generate_episodes,
)
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.backbone import Pixels, folded
from cabinet.shared.training.export import amend_card, export
from cabinet.shared.training.loop import Group, Plan, device, echoed, fit, supplied
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model
from cabinet.shared.vision.subsampling import subsample

GRID = {0: "batch", 2: "rows", 3: "columns"}
MAP = {0: "batch", 1: "rows", 2: "columns"}
AXES = {
    "codes": GRID,
    "memory": {0: "batch", 1: "items"},
    "coverage": MAP,
    "guided": {0: "batch"},
    "rebuilt": {0: "batch", 1: "half_height", 2: "half_width"},
    "distance": MAP,
    "doubt": {0: "batch", 1: "fine_rows", 2: "fine_columns"},
}
HINT_SHARE = 0.7  # the paper's lambda
LEAST_PICTURES = 3
VALIDATION_EVERY, VALIDATION_TRIALS, VALIDATION_PHOTOS = 6, 600, 5
FALSE_ALARMS = 0.01  # of intact validation pictures, at the threshold
# Set, not fitted. The confidence branch has learnt the blemishes that the fusion is fitted on, so
# on those the distance adds nothing. It is what finds damage of other kinds, and large damage.
DISTANCE_WEIGHT = 5
UNCALIBRATED = DamageCard(fusion=Fusion(bias=0), usual=0, margin=0)


class Trial(NamedTuple):
    maps: Floats
    judged: MaskedCrop
    damaged: Floats  # where
    product: int


def split(normals: Normals) -> tuple[Normals, Normals]:
    """Holds out one picture in six for validation. The rest are learnt from and remembered."""
    normals = [found for found in normals if len(found) >= LEAST_PICTURES]
    if not normals:
        raise InputError(f"training needs {LEAST_PICTURES} or more normal pictures of a product")
    if len({one.image.shape for found in normals for one in found}) > 1:
        raise InputError("train on pictures from a fixed rig or on photos of products, not on both")
    taught = [
        [one for n, one in enumerate(found) if n % VALIDATION_EVERY != 1] for found in normals
    ]
    return taught, [found[1::VALIDATION_EVERY] for found in normals]


def train(
    normals: Normals, backbone: Model, plan: Plan, card: Mapping[str, object], out: Path
) -> None:
    taught, held_out = split(normals)
    decoder = train_decoder(taught, backbone, plan, out)
    codes = torch.zeros(1, DIMENSIONS, 4, 6)
    examples = codes, codes.flatten(2).mT, codes[:, 0], torch.ones(1)
    export(folded(decoder), examples, AXES, card, out)
    amend_card(out, calibrate(Model(out), backbone, taught, held_out).model_dump())


def train_decoder(normals: Normals, backbone: Model, plan: Plan, out: Path) -> Decoder:
    torch.manual_seed(plan.seed)
    decoder = Decoder()

    def encoded(images: Tensor) -> Tensor:
        return torch.from_numpy(encode(backbone, images.numpy(force=True))).to(device())

    def batches(seed: int) -> Iterator[Episodes]:
        """Gives episodes with codes in place of pictures, mirrored afresh at each echo."""
        fresh = (
            one._replace(
                judged=encoded(one.judged), remembered=encoded(one.remembered.flatten(0, 1))
            )
            for one in supplied(partial(generate_episodes, normals, plan.batch_size), plan)(seed)
        )
        for one, axes in zip(echoed(fresh, seed), cycle([[], [1], [2], [1, 2]])):
            mirrored = (part.flip(axes) for part in (one.intact, one.damaged, one.regions))
            yield Episodes(one.remembered, one.judged.flip([x + 1 for x in axes]), *mirrored)

    def losses(batch: Episodes) -> dict[str, Tensor]:
        codes = batch.judged
        memory = batch.remembered.permute(0, 2, 3, 1).reshape(len(codes) // JUDGED, -1, DIMENSIONS)
        damaged, region = (
            functional.avg_pool2d(mask.float(), STRIDE // FINER)
            for mask in (batch.damaged, batch.regions)
        )
        coverage = functional.avg_pool2d(region, FINER)
        guided = torch.arange(len(codes), device=codes.device) % 2.0
        recalled = decoder.recall(codes, memory.repeat_interleave(JUDGED, dim=0), coverage, guided)
        doubt = functional.avg_pool2d(recalled.doubt, FINER)
        # A doubtful query is given the right item as a hint, and pays for it.
        hinted = (-doubt).sigmoid() * recalled.weights + doubt.sigmoid()
        hints = -HINT_SHARE * hinted.log() + (1 - HINT_SHARE) * functional.softplus(doubt)
        told = functional.binary_cross_entropy_with_logits(
            recalled.doubt, damaged, reduction="none"
        )
        # A picture is flagged by its peak, so the peak is taught too.
        peaks = (recalled.doubt - 30 * (1 - region)).flatten(1).topk(FINER**2).values.mean(1)
        intact = functional.avg_pool2d(Pixels()(batch.intact), 2)
        return {
            "rebuilt": functional.l1_loss(recalled.pixels, intact),
            "hints": (hints * coverage * (functional.max_pool2d(damaged, FINER) == 0)).mean(),
            "blemishes": 5 * (told * region * (1 + 2 * damaged)).mean(),
            "peaks": 0.3 * functional.binary_cross_entropy_with_logits(peaks, damaged.amax((1, 2))),
        }

    return fit(decoder, [Group(decoder.parameters())], batches, losses, plan, out)


def calibrate(model: Model, backbone: Model, taught: Normals, held_out: Normals) -> DamageCard:
    """Fixes the fusion, and a threshold's margin over a SKU's photos, through the served model."""
    tried = run_validation(DamageModel(model, UNCALIBRATED, backbone), taught, held_out)
    fusion = served_fusion(tried)
    intact = [one for one in tried if not one.damaged.any()]
    peaks = np.array([fuse_maps(one.maps, one.judged, fusion).max() for one in intact])
    usual = float(np.median(peaks))
    card = DamageCard(fusion=fusion, usual=round(usual, 4), margin=0)
    served = DamageModel(model, card, backbone)
    levels = [served.remember(subsample(known, VALIDATION_PHOTOS)).threshold for known in taught]
    margin = np.quantile(peaks - logit([levels[x.product] for x in intact]), 1 - FALSE_ALARMS)
    return card.model_copy(update={"margin": round(float(margin), 4)})


def run_validation(
    model: DamageModel, taught: Normals, held_out: Normals, guided: bool = True
) -> list[Trial]:
    """Maps pictures that it neither learnt from nor remembers, every other one with a blemish."""
    augmenter, tried = Augmenter(taught, np.random.default_rng(1)), []
    total = sum(map(len, held_out))
    for product, unseen in enumerate(progress(held_out, "Validating")):
        memory = model.remember(subsample(taught[product], VALIDATION_PHOTOS)).codes
        for number in range(max(2, min(VALIDATION_TRIALS * len(unseen) // total, 8 * len(unseen)))):
            judged, _, where = augmenter.make_query(
                unseen[number // 2 % len(unseen)], number % 2 == 1
            )
            maps = model.compute_maps(judged, memory, guided)
            tried.append(Trial(maps, judged, where[::2, ::2], product))
    return tried


def served_fusion(tried: Sequence[Trial]) -> Fusion:
    """Fits the other terms, and adds the distance to the memory, counted from its usual level."""
    fitted = fit_fusion(tried, [term for term in TERMS if term != "memory"])
    usual = float(np.median([one.maps[TERMS.index("memory")].mean() for one in tried]))
    bias = round(fitted.bias - DISTANCE_WEIGHT * usual, 4)
    return fitted.model_copy(update={"memory": DISTANCE_WEIGHT, "bias": bias})


def fit_fusion(tried: Sequence[Trial], terms: Sequence[str]) -> Fusion:
    """Fits a logistic model, pixel by pixel, in which no difference may count against damage."""
    rows = [TERMS.index(term) for term in terms]
    values = np.concatenate([x.maps[rows][:, erode_region(x.judged) > 0].T[::29] for x in tried])
    signs = 2.0 * np.concatenate([x.damaged[erode_region(x.judged) > 0][::29] for x in tried]) - 1

    def logistic_loss(numbers: Floats) -> float:
        return float(np.logaddexp(0, -signs * (values @ numbers[1:] + numbers[0])).mean() * 100)

    bounds = [(None, None), *[(0, None)] * len(terms)]
    best = minimize(logistic_loss, [-4, *[1] * len(terms)], bounds=bounds).x
    return Fusion(**dict(zip(("bias", *terms), best.round(4).tolist(), strict=True)))
