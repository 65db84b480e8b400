"""What the workers do with the cases. A job is called by its name, and returns plain data."""

import contextlib
import functools
import gc
import importlib
import importlib.util
import warnings

import torch
import transformers

import onnx_peers
import peers
from cases import workload
from ours import Ours
from plan import COMPILED_MODES, OURS, VARIANTS, Case
from timing import Contender, Measurement, measure

SECONDS = 0.2
MODES: dict[str, peers.Mode] = {
    "torch-eager": peers.eager,
    "torch-cuda-graph": peers.cuda_graph,
    **{name: functools.partial(peers.compiled, mode) for name, mode in COMPILED_MODES.items()},
    "tensorrt": onnx_peers.tensorrt,
    "onnxruntime": onnx_peers.onnxruntime,
}

_compiled: dict[tuple[Case, str], Contender] = {}

# Tracing and exporting warn of much that would bury the progress. Every output is checked.
warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()


def survey(simulated: bool) -> tuple[str, list[str], int]:
    """Returns PyTorch's version, the peers that can use the GPU, and its memory in bytes."""
    if simulated or not torch.cuda.is_available():
        return str(torch.__version__), [], 0
    missing = [name for name in ("tensorrt", "onnxruntime") if not importlib.util.find_spec(name)]
    if "onnxruntime" not in missing:
        providers = importlib.import_module("onnxruntime").get_available_providers()
        missing += [] if "CUDAExecutionProvider" in providers else ["onnxruntime"]
    usable = [name for name in MODES if name not in missing]
    return str(torch.__version__), usable, torch.cuda.get_device_properties(0).total_memory


@functools.cache
def leave_the_default_stream(device: str) -> None:
    """It cannot be captured, and TensorRT waits more on it."""
    if device == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())


def _contender(case: Case, name: str, small: bool, device: str) -> Contender:
    leave_the_default_stream(device)
    work = workload(case, small, device)
    if name in (OURS, *VARIANTS):
        return Ours(case, work, VARIANTS.get(name, {}))
    return peers.Peer(MODES[name], work, case.precision, device)


def _release_memory() -> None:
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def build(cases: list[Case], small: bool, device: str) -> None:
    leave_the_default_stream(device)
    for case in cases:
        workload(case, small, device)
    _release_memory()


def choose_convolutions(cases: list[Case], small: bool, device: str) -> None:
    """cuDNN times its algorithms once in a process, and must have the GPU to itself for that."""
    for case in cases:
        if workload(case, small, device).feeds[0][0].ndim == 4:
            _contender(case, "torch-eager", small, device)
    _release_memory()


def compile_ahead(cases: list[Case], small: bool, device: str) -> None:
    """Not `max-autotune`, which times its kernels and must have the GPU to itself."""
    name = "torch-compile"
    for case in cases:
        # The error comes again, and is recorded, when the case is timed.
        with contextlib.suppress(Exception):
            _compiled[case, name] = _contender(case, name, small, device)
    _release_memory()


def time_contender(case: Case, name: str, small: bool, device: str) -> Measurement:
    ready = _compiled.pop((case, name), None)
    contender = ready or _contender(case, name, small, device)
    expected = workload(case, small, device).expected
    result = measure(contender, expected, case.precision, 0 if small else SECONDS)
    del ready, contender
    _release_memory()
    return result
