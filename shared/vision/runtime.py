"""The one way that models are loaded and run."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import onnxruntime
from pydantic import BaseModel, ValidationError

from cabinet.shared.errors import InputError, explain
from cabinet.shared.telemetry.metrics import MODEL_SECONDS
from cabinet.shared.vision.arrays import Floats

MODEL_FILE, INT8_FILE, CARD_FILE = "model.onnx", "model.int8.onnx", "card.json"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# Trying every convolution algorithm would stall the first call with each new batch size.
PROVIDER_OPTIONS = {"cpu": {}, "cuda": {"cudnn_conv_algo_search": "HEURISTIC"}}
# By the graph's hash, device and threads: three services read the one frozen backbone.
_SESSIONS = WeakValueDictionary[tuple[str, str, int], Any]()


@cache
def _share_memory() -> None:
    """Gives all graphs one arena. Each would otherwise keep the most that it ever needed."""
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    place = onnxruntime.OrtMemoryInfo("Cpu", kinds[0], 0, kinds[1])
    onnxruntime.create_and_register_allocator(place, onnxruntime.OrtArenaCfg({}))


def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(folder: Path) -> str:
    """Names a model by its card, which holds the graph's hash and every fitted number."""
    return file_hash(folder / CARD_FILE)[:12]


class Model:
    """An ONNX graph with its card. One instance may be run from several threads.

    The modules that the card lists as its trunk run in int8 on a CPU, if there is such a graph, and
    in 16 bits on a GPU.
    """

    def __init__(self, folder: Path, device: str = "cpu", threads: int = 1) -> None:
        for name in (MODEL_FILE, CARD_FILE):
            if not (folder / name).is_file():
                raise InputError(f"{folder} has no {name}; give a folder made by `cabinet train`")
        self.folder, self.device, self._threads = folder, device, threads
        try:
            self.card: dict[str, Any] = json.loads((folder / CARD_FILE).read_bytes())
            self.hash: str = self.card["sha256"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{folder / CARD_FILE} is cut short or damaged; copy it again, or make it again "
                f"with `cabinet train {folder.name}`"
            ) from error
        quantised = device == "cpu" and "sha256_int8" in self.card
        file = folder / (INT8_FILE if quantised else MODEL_FILE)
        wanted = self.card["sha256" + "_int8" * quantised]
        if not file.is_file() or file_hash(file) != wanted:
            raise InputError(f"{file} does not match the hash in its {CARD_FILE}")
        self._timer = MODEL_SECONDS.labels(self.card.get("model", folder.name))
        self.provider = PROVIDERS[device]
        loaded = onnxruntime.get_available_providers()
        if self.provider in loaded:
            key = wanted, device, threads
            self._session = _SESSIONS[key] = _SESSIONS.get(key) or self._open(file)
            loaded = self._session.get_providers()  # it falls back without a word
        if self.provider not in loaded:
            raise InputError(
                f'CABINET_DEVICE is "{device}", but ONNX Runtime loaded only {loaded}; '
                "install onnxruntime-gpu and its CUDA libraries, which need NVIDIA driver 580 or "
                "later and a Turing card or later"
            )
        self._outputs = [output.name for output in self._session.get_outputs()]

    def _open(self, file: Path) -> Any:
        options = onnxruntime.SessionOptions()
        # Left alone, it starts a thread for each of the host's cores and spins them when idle.
        options.intra_op_num_threads = self._threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.log_severity_level = 3
        _share_memory()
        graph: Path | bytes = file
        if self.device == "cuda":
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where they were installed as wheels
            graph = in_half_precision(file, self.card["trunk"]) if "trunk" in self.card else file
        providers = [(self.provider, PROVIDER_OPTIONS[self.device])]
        return onnxruntime.InferenceSession(graph, options, providers)

    def read_card[Card: BaseModel](self, card_type: type[Card]) -> Card:
        """Parses the card's own fields, refusing a folder that this release cannot serve."""
        try:
            return card_type.model_validate(self.card)
        except ValidationError as error:
            name = self.card.get("model", self.folder.name)
            raise InputError(
                f"{self.folder} does not fit this release ({explain(error.errors())}); "
                f"make it again with `cabinet train {name}`"
            ) from error

    def beside(self, name: str | Path) -> Model:
        """Loads a second graph on the same device. A name is of a folder inside this model's."""
        return Model(self.folder / name, self.device, self._threads)

    def run(self, inputs: Mapping[str, Floats]) -> list[Floats]:
        with self._timer.time():
            if self.device == "cpu":
                return list(self._session.run(self._outputs, inputs))
            binding = self._session.io_binding()
            for name, values in inputs.items():
                binding.bind_cpu_input(name, values if values.flags.c_contiguous else values.copy())
            for name in self._outputs:
                binding.bind_output(name, "cuda")
            self._session.run_with_iobinding(binding)
            return list(binding.copy_outputs_to_cpu())


def in_half_precision(file: Path, trunk: Sequence[str]) -> bytes:
    """The graph with its trunk in 16 bits. Boxes' areas would overflow them, so the rest stays."""
    import onnx  # only the GPU image has it
    from onnx import numpy_helper
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = onnx.load(file)
    weights = {weight.name: weight for weight in model.graph.initializer}
    for node in [one for one in model.graph.node if one.op_type == "Cast" and not one.name]:
        stored = weights[node.input[0]]
        widened = numpy_helper.to_array(stored).astype("float32")
        stored.CopyFrom(numpy_helper.from_array(widened, node.output[0]))
        model.graph.node.remove(node)
    kept = [
        node.name
        for node in model.graph.node
        if not node.name.startswith(tuple(trunk)) or node.op_type in ("Constant", "Resize")
    ]
    halved = OnnxModel(model)
    halved.convert_float_to_float16(False, keep_io_types=True, node_block_list=kept)
    # It also passes values through 16 bits between two nodes that both stay in 32.
    casts = [node for node in halved.nodes() if node.op_type == "Cast"]
    narrowed = {
        x.output[0]: x.input[0] for x in casts if x.attribute[0].i == onnx.TensorProto.FLOAT16
    }
    for cast in casts:
        cast.input[0] = narrowed.get(cast.input[0], cast.input[0])
    halved.prune_graph()
    halved.topological_sort()
    return bytes(halved.model.SerializeToString())
