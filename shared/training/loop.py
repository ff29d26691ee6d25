"""The one training loop: AdamW on a cosine schedule, averaged weights, checkpoints and resume."""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from cabinet.shared.errors import InputError
from cabinet.shared.telemetry.progress import progress

CHECKPOINT, HISTORY = "checkpoint.pt", "losses.jsonl"
CHECKPOINT_SECONDS = 60
WARM_UP_SHARE = 0.03
AVERAGE_EVERY, AVERAGE_DECAY = 4, 0.98
ECHOES, ECHO_POOL = 4, 150  # a batch serves this often, spread among this many batches


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    workers: int = 1  # processes that make batches
    minutes: float | None = None  # the schedule is shortened to end by then


@dataclass(frozen=True)
class Group:
    parameters: Iterable[nn.Parameter]
    # Its share of the learning rate, given how much of the run is done. At 0 it is frozen.
    share: Callable[[float], float] = lambda done: 1


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit[Net: nn.Module, Batch](
    network: Net,
    groups: Sequence[Group],
    batches: Callable[[int], Iterable[Batch]],
    losses: Callable[[Batch], dict[str, Tensor]],
    plan: Plan,
    out: Path,
) -> Net:
    """Trains `network`, from `out`'s checkpoint if there is one, and returns it on the CPU.

    `batches` makes an endless stream from a seed.
    """
    out.mkdir(parents=True, exist_ok=True)
    network.to(device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    torch.backends.cudnn.benchmark = True
    optimiser = torch.optim.AdamW(
        [{"params": [one for one in group.parameters if one.requires_grad]} for group in groups],
        weight_decay=0.02,
        fused=True,
    )
    average = AveragedModel(network, multi_avg_fn=_blend, use_buffers=True)
    parts: dict[str, Any] = {"network": network, "average": average, "optimiser": optimiser}
    start, spent = _resume(out / CHECKPOINT, plan, parts)
    steps = progress(range(start, plan.steps), "Training")
    recent, saved_at = defaultdict[str, list[Tensor]](list), time.monotonic()
    began, done = saved_at - spent, _done(plan, start, spent)
    for step, batch in zip(steps, batches(plan.seed + start) if done < 1 else (), strict=False):
        for group, setting in zip(groups, optimiser.param_groups, strict=True):
            setting["lr"] = plan.learning_rate * group.share(done) * _schedule(done)
            if step == start or setting["frozen"] != (not setting["lr"]):
                setting["frozen"] = not setting["lr"]
                for parameter in setting["params"]:
                    parameter.requires_grad_(not setting["frozen"])
        with torch.autocast(device().type, torch.bfloat16, enabled=has_bfloat16()):
            terms = losses(batch)
        optimiser.zero_grad()
        torch.autograd.backward(torch.stack(list(terms.values())).sum())
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        for name, value in terms.items():
            recent[name].append(value.detach())
        now = time.monotonic()
        if step == start:  # starting the workers must not use up the warm-up
            began = now - spent
        done = _done(plan, step + 1, now - began)
        if step % AVERAGE_EVERY == 0 or done >= 1:
            average.update_parameters(network)
        if now - saved_at > CHECKPOINT_SECONDS or done >= 1:
            _save(out, plan, (step + 1, now - began), parts, recent)
            recent, saved_at = defaultdict(list), time.monotonic()
        if done >= 1:
            break
    network.load_state_dict(average.module.state_dict())
    return network.cpu().eval()


def has_bfloat16() -> bool:
    """Where it must be emulated, it is thirty times slower than 32 bits."""
    if torch.cuda.is_available():
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _blend(averaged: Any, current: Any, count: Tensor | int) -> None:
    decay = min(AVERAGE_DECAY, (1 + int(count)) / (10 + int(count)))
    if averaged[0].is_floating_point():
        get_ema_multi_avg_fn(decay)(averaged, current, count)  # type: ignore[no-untyped-call]


def _done(plan: Plan, step: int, seconds: float) -> float:
    return max(step / plan.steps, seconds / (60 * plan.minutes) if plan.minutes else 0)


def _schedule(done: float) -> float:
    warming = min(1, 0.02 + done / WARM_UP_SHARE)
    return warming * (0.02 + 0.98 * (1 + math.cos(math.pi * done)) / 2)


def _resume(checkpoint: Path, plan: Plan, parts: dict[str, Any]) -> tuple[int, float]:
    """The steps and seconds that are already done."""
    if not checkpoint.exists():
        return 0, 0
    state = torch.load(checkpoint, map_location=device())
    try:
        for name, part in parts.items():
            part.load_state_dict(state[name])
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"{checkpoint} is from another model or set of classes; choose another --out"
        ) from error
    print(f"Going on from step {state['step']} of {checkpoint}", file=sys.stderr)
    return min(int(state["step"]), plan.steps), state["seconds"]


def _save(
    out: Path,
    plan: Plan,
    reached: tuple[int, float],
    parts: dict[str, Any],
    recent: dict[str, list[Tensor]],
) -> None:
    step, seconds = reached
    means = {name: round(torch.stack(values).mean().item(), 4) for name, values in recent.items()}
    if not all(map(math.isfinite, means.values())):
        raise InputError(f"training diverged by step {step}; lower --learning-rate")
    state = {name: part.state_dict() for name, part in parts.items()}
    partial = out / f"{CHECKPOINT}.partial"
    torch.save({**state, "step": step, "seconds": seconds, "plan": asdict(plan)}, partial)
    partial.replace(out / CHECKPOINT)
    with (out / HISTORY).open("a") as history:
        print(json.dumps({"step": step, "seconds": round(seconds), **means}), file=history)


class _Supply[Batch](IterableDataset[Batch]):
    def __init__(self, make: Callable[[Generator], Iterator[Batch]], seed: int) -> None:
        self._make, self._seed = make, seed

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)
        worker = get_worker_info()
        return self._make(np.random.default_rng([self._seed, worker.id if worker else 0]))


def supplied[Batch](
    make: Callable[[Generator], Iterator[Batch]], plan: Plan
) -> Callable[[int], Iterable[Batch]]:
    """For `fit`: named tuples of tensors that the plan's workers make, moved to the device."""

    def batches(seed: int) -> Iterator[Batch]:
        loader: Iterable[Any] = DataLoader(
            _Supply(make, seed),
            batch_size=None,
            num_workers=plan.workers,
            # Any other way of starting them would pickle gigabytes of pictures for each.
            multiprocessing_context="fork" if plan.workers else None,
            pin_memory=device().type == "cuda",
            in_order=plan.minutes is None,
        )
        for batch in loader:
            yield type(batch)(*(part.to(device(), non_blocking=True) for part in batch))

    return batches


def echoed[Batch: tuple[Tensor, ...]](batches: Iterable[Batch], seed: int) -> Iterator[Batch]:
    """Repeats batches through a shuffle buffer to spare a frozen backbone: Choi's data echoing."""
    pool, rng = list[Any](), np.random.default_rng(seed)
    for batch in batches:
        kind: Any = type(batch)
        pool += [kind(*(part.clone() for part in batch))] * ECHOES  # frees the shared memory
        for _ in range(ECHOES - (len(pool) < ECHO_POOL * ECHOES)):
            yield pool.pop(rng.integers(len(pool)))
