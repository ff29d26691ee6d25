"""Writes a trained network as the folder that `runtime.Model` loads, and reads it back."""

import json
import logging
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn

from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.runtime import CARD_FILE, INT8_FILE, MODEL_FILE, file_hash

HALVED = ".half"  # ends the name of a weight that is stored in 16 bits
LEAST_HALVED = 1024  # numbers; biases and constants keep their precision


def export(
    network: nn.Module,
    examples: Sequence[Tensor],
    axes: Mapping[str, Mapping[int, str]],
    card: Mapping[str, object],
    out: Path,
    calibration: Iterable[Mapping[str, Floats]] | None = None,
    transformer: bool = False,
) -> None:
    """`axes` names the inputs, then the outputs, with the axes of each whose length varies.

    The card's "trunk" lists the modules that may run in fewer bits. Given typical inputs as
    `calibration`, a second graph for CPUs is written that runs those in int8. A `transformer` gets
    one that needs no calibration, and both of its graphs store their matrices in 8 bits.
    """
    out.mkdir(parents=True, exist_ok=True)
    names, stamped = list(axes), dict(card)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every Python number it meets
        torch.onnx.export(
            network.eval(),
            tuple(examples),
            out / MODEL_FILE,
            input_names=names[: len(examples)],
            output_names=names[len(examples) :],
            dynamic_axes=axes,
            opset_version=17,
            do_constant_folding=transformer,  # it renames weights, which only quantising needs
            dynamo=False,  # the newer exporter cannot follow sizes that depend on the data
        )
    (out / INT8_FILE).unlink(missing_ok=True)
    if calibration is not None:
        _quantise(out, tuple(card["trunk"]), calibration)  # type: ignore[arg-type]
    elif transformer:
        _quantise_matrices(out)
    if (out / INT8_FILE).exists():
        stamped["sha256_int8"] = file_hash(out / INT8_FILE)
    _narrow(out / MODEL_FILE, transformer)
    stamped["sha256"] = file_hash(out / MODEL_FILE)
    (out / CARD_FILE).write_text(json.dumps(stamped, indent=2) + "\n")


def amend_card(out: Path, entries: Mapping[str, object]) -> None:
    card = json.loads((out / CARD_FILE).read_bytes()) | dict(entries)
    (out / CARD_FILE).write_text(json.dumps(card, indent=2) + "\n")


def read_weights(folder: Path) -> dict[str, Tensor]:
    """An exported network's weights, by their names in torch."""
    graph = onnx.load(folder / MODEL_FILE).graph
    weights = {
        weight.name.removesuffix(HALVED): torch.from_numpy(numpy_helper.to_array(weight).copy())
        for weight in graph.initializer
    }
    # The exporter stores equal weights once.
    copies = (node for node in graph.node if node.op_type == "Identity")
    return weights | {x.output[0]: weights[x.input[0]] for x in copies if x.input[0] in weights}


def _narrow(file: Path, matrices_in_bytes: bool) -> None:
    """Stores the weights in fewer bits. The runtime widens them again as it loads them."""
    model = onnx.load(file)
    for weight in list(model.graph.initializer):
        values, name = numpy_helper.to_array(weight), weight.name
        if values.dtype != np.float32 or values.size < LEAST_HALVED:
            continue
        narrow = values.astype(np.float16)
        if matrices_in_bytes and values.ndim == 2:
            step = np.abs(values).max(axis=0).clip(1e-12) / 127
            narrow, parts = (
                np.round(values / step).astype(np.int8),
                [f"{name}.steps", f"{name}.step"],
            )
            model.graph.initializer.append(numpy_helper.from_array(step, parts[1]))
            model.graph.node.insert(0, onnx.helper.make_node("Mul", parts, [name], f"{name}.scale"))
            name = parts[0]
        weight.CopyFrom(numpy_helper.from_array(narrow, name + HALVED))
        widen = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, widen)
    onnx.save(model, file)


def _quantise_matrices(out: Path) -> None:
    logging.disable(logging.WARNING)  # it advises pre-processing, which gains nothing here
    quantization.quantize_dynamic(
        out / MODEL_FILE, out / INT8_FILE, ["MatMul"], per_channel=True, reduce_range=True
    )
    logging.disable(logging.NOTSET)
    _narrow(out / INT8_FILE, False)


class _Reader:
    def __init__(self, inputs: Iterable[Mapping[str, Floats]]) -> None:
        self._inputs = iter(inputs)

    def get_next(self) -> Mapping[str, Floats] | None:
        return next(self._inputs, None)


def _quantise(out: Path, trunk: tuple[str, ...], inputs: Iterable[Mapping[str, Floats]]) -> None:
    with TemporaryDirectory() as scratch:
        prepared = Path(scratch, MODEL_FILE)
        quantization.quant_pre_process(out / MODEL_FILE, prepared, skip_symbolic_shape=True)
        nodes = [one.name for one in onnx.load(prepared).graph.node if one.name.startswith(trunk)]
        logging.disable(logging.WARNING)  # it advises on every node that it leaves alone
        quantization.quantize_static(
            prepared,
            out / INT8_FILE,
            _Reader(inputs),
            quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Gemm", "Add", "Relu", "Resize", "Flatten"],
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,  # full-range weights overflow on CPUs without VNNI
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
        logging.disable(logging.NOTSET)
