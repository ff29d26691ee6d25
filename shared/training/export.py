"""Writes a trained network as the folder that `shared.runtime.Model` loads."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from shared.runtime import CARD_FILE, MODEL_FILE, file_hash


def export(
    network: nn.Module,
    example: Tensor,
    axes: Mapping[str, Mapping[int, str]],
    card: Mapping[str, object],
    out: Path,
) -> None:
    """`axes` names the input, then each output, with the axes of each whose length varies."""
    out.mkdir(parents=True, exist_ok=True)
    source, *outputs = axes
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every Python number it meets
        torch.onnx.export(
            network.eval(),
            (example,),
            out / MODEL_FILE,
            input_names=[source],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,  # the newer exporter cannot follow Mask R-CNN
        )
    stamped = {**card, "sha256": file_hash(out / MODEL_FILE)}
    (out / CARD_FILE).write_text(json.dumps(stamped, indent=2) + "\n")
