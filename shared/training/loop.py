"""The one training loop: AdamW on a cosine schedule, averaged weights, checkpoints and resume."""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from shared.errors import InputError
from shared.progress import progress

Net = TypeVar("Net", bound=nn.Module)
Batch = TypeVar("Batch")

CHECKPOINT, HISTORY = "checkpoint.pt", "losses.jsonl"
CHECKPOINT_SECONDS = 60
WARM_UP_SHARE = 0.03
AVERAGE_DECAY = 0.995


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    workers: int = 1  # processes that make batches


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    network: Net,
    groups: Iterable[tuple[Iterable[nn.Parameter], float]],
    batches: Callable[[int], Iterable[Batch]],
    losses: Callable[[Batch], dict[str, Tensor]],
    plan: Plan,
    out: Path,
) -> Net:
    """Trains `network`, from `out`'s checkpoint if there is one, and returns it on the CPU.

    `groups` gives each set of parameters its share of the learning rate, and `batches` makes an
    endless stream from a seed.
    """
    out.mkdir(parents=True, exist_ok=True)
    network.to(device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        [{"params": list(parameters), "share": share} for parameters, share in groups],
        weight_decay=0.02,
        fused=True,
    )
    average = AveragedModel(network, avg_fn=_blend, use_buffers=True)
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    start = _resume(out / CHECKPOINT, plan, parts)
    steps = progress(range(start, plan.steps), "Training")
    recent, saved_at = defaultdict[str, list[float]](list), time.monotonic()
    for step, batch in zip(steps, batches(plan.seed + start), strict=False):
        for group in optimiser.param_groups:
            group["lr"] = plan.learning_rate * group["share"] * _schedule(step, plan.steps)
        with torch.autocast(device().type, torch.bfloat16, enabled=_has_bfloat16()):
            terms = losses(batch)
        optimiser.zero_grad()
        torch.autograd.backward(torch.stack(list(terms.values())).sum())
        nn.utils.clip_grad_norm_(network.parameters(), 5, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(network)
        for name, value in terms.items():
            recent[name].append(value.item())
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == plan.steps:
            _save(out, plan, step + 1, parts, recent)
            recent, saved_at = defaultdict(list), time.monotonic()
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def _has_bfloat16() -> bool:
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _blend(averaged: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
    decay = min(AVERAGE_DECAY, (1 + int(count)) / (10 + int(count)))
    return averaged.lerp(current, 1 - decay) if current.is_floating_point() else current


def _schedule(step: int, steps: int) -> float:
    warming = min(1, (step + 1) / max(1, WARM_UP_SHARE * steps))
    return warming * (0.02 + 0.98 * (1 + math.cos(math.pi * step / steps)) / 2)


def _resume(checkpoint: Path, plan: Plan, parts: dict[str, Any]) -> int:
    if not checkpoint.exists():
        return 0
    state = torch.load(checkpoint, map_location=device())
    try:
        for name, part in parts.items():
            part.load_state_dict(state[name])
    except RuntimeError as error:
        raise InputError(
            f"{checkpoint} is from another model or set of classes; choose another --out"
        ) from error
    print(f"Going on from step {state['step']} of {checkpoint}", file=sys.stderr)
    return min(int(state["step"]), plan.steps)


def _save(
    out: Path, plan: Plan, step: int, parts: dict[str, Any], recent: dict[str, list[float]]
) -> None:
    state = {name: part.state_dict() for name, part in parts.items()}
    partial = out / f"{CHECKPOINT}.partial"
    torch.save({**state, "step": step, "plan": asdict(plan)}, partial)
    partial.replace(out / CHECKPOINT)
    means = {name: round(sum(values) / len(values), 4) for name, values in recent.items()}
    with (out / HISTORY).open("a") as history:
        print(json.dumps({"step": step, **means}), file=history)
