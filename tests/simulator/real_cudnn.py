"""Plans a recorded graph with NVIDIA's own cuDNN, without a device."""

import contextlib
import ctypes
import functools
import json
from pathlib import Path
from typing import Any

from . import real_nvrtc, wheels
from .cudnn_backend import Backend, CudnnError, attribute, tree

# Written from the card's data sheet, not read from a card.
PROPERTIES = Path(__file__).with_name("h100.json")
# Other cards differ from it here only in their architecture and a block's shared memory, in KiB.
SHARED_MEMORY = {75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}
LOSING_DIGITS = frozenset({"TENSOR_CORE", "FFT", "WINOGRAD_TILE_6x6", "WINOGRAD_TILE_13x13"})
UNWANTED_NOTES = frozenset(
    {
        "NONDETERMINISTIC",
        "DOWN_CONVERT_INPUTS",
        "REDUCED_PRECISION_REDUCTION",
        "RUNTIME_COMPILATION",
    }
)


@functools.cache
def library() -> ctypes.CDLL:
    # cuDNN opens these two by bare name.
    real_nvrtc.library()
    wheels.load("cu13/lib/libcublasLt.so.13")
    return wheels.load("cudnn/lib/libcudnn.so.9")


def check(recorded: dict[str, Any], architecture: int = 90) -> str:
    """Return why the graph has no plan, or "". A strict one must keep the digits of f32."""
    unwanted = UNWANTED_NOTES | (LOSING_DIGITS if recorded["strict"] else set())
    card = json.loads(PROPERTIES.read_text()) | {
        "deviceVer": architecture * 10,
        "maxSharedMemoryPerBlockOptin": SHARED_MEMORY[architecture] << 10,
    }
    with Backend(library()) as backend:
        properties = attribute("DEVICEPROP_JSON_REPRESENTATION", "CHAR", json.dumps(card).encode())
        device = backend.build(tree("DEVICEPROP", properties))
        on_device = attribute("ENGINEHEUR_DEVICEPROP", "BACKEND_DESCRIPTOR", [device])
        try:
            graph = backend.build(recorded["graph"])
            # Engines that compile are offered only where there is a driver.
            if recorded.get("compiles"):
                return ""
            for mode in ("A", "FALLBACK"):
                for config, notes in backend.engine_configs(graph, mode, on_device):
                    if not notes & unwanted and _plans(backend, config, device):
                        return ""
        except CudnnError as error:
            return str(error)
    return f"no engine without the notes {', '.join(sorted(unwanted))}"


def _plans(backend: Backend, config: ctypes.c_void_p, device: ctypes.c_void_p) -> bool:
    with contextlib.suppress(CudnnError):
        backend.build(
            tree(
                "EXECUTION_PLAN",
                attribute("EXECUTION_PLAN_ENGINE_CONFIG", "BACKEND_DESCRIPTOR", [config]),
                attribute("EXECUTION_PLAN_DEVICEPROP", "BACKEND_DESCRIPTOR", [device]),
            )
        )
        return True
    return False
