"""Trains the damage model on normal pictures and made-up blemishes, and fixes its fusion."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from cabinet.services.behavior.damage import (
    ENCODER,
    STRIDE,
    TERMS,
    DamageCard,
    DamageModel,
    Fusion,
    MaskedCrop,
    erode_region,
    fuse_maps,
)
from cabinet.services.behavior.training.autoencoder import Decoder, Encoder
from cabinet.services.behavior.training.episodes import (
    JUDGED,
    Augmenter,
    Episodes,
    Normals,
    generate_episodes,
)
from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress
from cabinet.shared.training.export import amend_card, export
from cabinet.shared.training.loop import Group, Plan, device, fit, supplied
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import Model

GRID = {0: "batch", 2: "rows", 3: "columns"}
MAP = {0: "batch", 1: "rows", 2: "columns"}
ENCODER_AXES = {"images": {0: "batch", 1: "height", 2: "width"}, "codes": GRID}
DECODER_AXES = {
    "codes": GRID,
    "memory": {0: "batch", 1: "items"},
    "guided": {0: "batch"},
    "rebuilt": {0: "batch", 1: "half_height", 2: "half_width"},
    "distance": MAP,
    "doubt": MAP,
}
HINT_SHARE = 0.7  # the paper's lambda
LEAST_PICTURES = 3
VALIDATION_EVERY, VALIDATION_TRIALS = 6, 500
# Of intact validation pictures, at the threshold. Pictures from another day raise many more.
FALSE_ALARMS = 0.002
UNCALIBRATED = DamageCard(fusion=Fusion(bias=0), threshold=1)
Trial = tuple[Floats, MaskedCrop, Floats]  # the maps, what was judged, and where it was damaged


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


def train(normals: Normals, plan: Plan, card: Mapping[str, object], out: Path) -> None:
    taught, held_out = split(normals)
    export_and_calibrate(train_decoder(taught, plan, out), taught, held_out, card, out)


def train_decoder(normals: Normals, plan: Plan, out: Path) -> Decoder:
    torch.manual_seed(plan.seed)
    encoder, decoder = Encoder(pretrained=True).to(device()), Decoder()

    def losses(batch: Episodes) -> dict[str, Tensor]:
        with torch.no_grad():
            codes, known = encoder(batch.judged), encoder(batch.remembered.flatten(0, 1))
            memory = known.permute(0, 2, 3, 1).reshape(len(batch.remembered), -1, known.shape[1])
        guided = torch.arange(len(codes), device=codes.device) % 2.0
        recalled = decoder.recall(codes, memory.repeat_interleave(JUDGED, dim=0), guided)
        damaged, region = (
            functional.avg_pool2d(mask.float(), STRIDE) for mask in (batch.damaged, batch.regions)
        )
        harmed, confidence = (3 * damaged).clamp(max=1), (-recalled.doubt).sigmoid()
        # A doubtful query is given the right item as a hint, and pays for it.
        hinted = confidence * recalled.weights + 1 - confidence
        hints = -HINT_SHARE * hinted.log() + (1 - HINT_SHARE) * functional.softplus(recalled.doubt)
        told = functional.binary_cross_entropy_with_logits(recalled.doubt, harmed, reduction="none")
        intact = functional.avg_pool2d(encoder.pixels(batch.intact), 2)
        return {
            "rebuilt": functional.l1_loss(recalled.pixels, intact),
            "hints": (hints * region * (1 - harmed)).mean(),
            "blemishes": 5 * (told * region * (1 + 2 * harmed)).mean(),
        }

    supply = supplied(partial(generate_episodes, normals, plan.batch_size), plan)
    return fit(decoder, [Group(decoder.parameters())], supply, losses, plan, out)


def export_and_calibrate(
    decoder: Decoder, taught: Normals, held_out: Normals, card: Mapping[str, object], out: Path
) -> None:
    """Exports, then fixes the fusion and the threshold through the served model."""
    encoder, typical = (
        Encoder(pretrained=True),
        [one.masked[None] for found in taught for one in found],
    )
    images = torch.from_numpy(typical[0])
    inputs = ({"images": one} for one in typical[:: max(1, len(typical) // 60)])
    described = {**card, "model": ENCODER, "trunk": ("/body/",)}
    export(encoder, (images,), ENCODER_AXES, described, out / ENCODER, inputs)
    codes = encoder(images)
    export(
        decoder, (codes, codes.flatten(2).transpose(1, 2), torch.ones(1)), DECODER_AXES, card, out
    )
    tried = run_validation(DamageModel(Model(out), UNCALIBRATED), taught, held_out)
    fusion = fit_fusion(tried, TERMS)
    intact = [
        fuse_maps(maps, masked_crop, fusion).score
        for maps, masked_crop, where in tried
        if not where.any()
    ]
    threshold = round(float(np.quantile(intact, 1 - FALSE_ALARMS)), 6)
    amend_card(out, DamageCard(fusion=fusion, threshold=threshold).model_dump())


def run_validation(
    model: DamageModel, taught: Normals, held_out: Normals, guided: bool = True
) -> list[Trial]:
    """Maps pictures that it neither learnt from nor remembers, every other one with a blemish."""
    augmenter, tried = Augmenter(taught, np.random.default_rng(1)), []
    total = sum(map(len, held_out))
    for known, unseen in progress(list(zip(taught, held_out, strict=True)), "Validating"):
        memory = model.build_memory(known if len(taught) == 1 else known[:: 1 + len(known) // 9])
        for number in range(max(2, min(VALIDATION_TRIALS * len(unseen) // total, 8 * len(unseen)))):
            masked_crop, _, where = augmenter.make_query(
                unseen[number // 2 % len(unseen)], number % 2 == 1
            )
            tried.append(
                (model.compute_maps(masked_crop, memory, guided), masked_crop, where[::2, ::2])
            )
    return tried


def fit_fusion(tried: Sequence[Trial], terms: Sequence[str]) -> Fusion:
    """Fits a logistic model, pixel by pixel, in which no difference may count against damage."""
    rows = [TERMS.index(term) for term in terms]
    values = np.concatenate(
        [maps[rows][:, erode_region(one) > 0].T[::13] for maps, one, _ in tried]
    )
    signs = (
        2.0 * np.concatenate([where[erode_region(one) > 0][::13] for _, one, where in tried]) - 1
    )

    def logistic_loss(numbers: Floats) -> float:
        return float(np.logaddexp(0, -signs * (values @ numbers[1:] + numbers[0])).mean() * 100)

    bounds = [(None, None), *[(0, None)] * len(terms)]
    best = minimize(logistic_loss, [-4, *[1] * len(terms)], bounds=bounds).x
    return Fusion(**dict(zip(("bias", *terms), best.round(4).tolist(), strict=True)))
