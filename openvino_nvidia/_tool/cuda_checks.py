"""The doctor's checks of the driver, NVIDIA's libraries and the GPUs, as the plugin finds them."""

import ctypes
import importlib.metadata
import re
from collections.abc import Iterator
from pathlib import Path

from openvino_nvidia._tool import Failure
from openvino_nvidia._tool.plugin import ask

_DEVICE_NODES = Path("/dev")


def _path(name: str) -> str:
    return ask("open_library", name)["path"][0][0]


def _number(name: str, function: str) -> int:
    call = getattr(ctypes.CDLL(_path(name)), function)
    call.restype = ctypes.c_size_t
    return int(call())


def _written(name: str, function: str, count: int) -> list[int]:
    numbers = [ctypes.c_int() for _ in range(count)]
    getattr(ctypes.CDLL(_path(name)), function)(*map(ctypes.byref, numbers))
    return [number.value for number in numbers]


def _version(name: str, function: str) -> str:
    number = _number(name, function)
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


def driver() -> Iterator[str]:
    (version,) = _written("driver", "cuDriverGetVersion", 1)
    yield f"for CUDA up to {version // 1000}.{version // 10 % 100}: {_path('driver')}"
    # WSL has dxg in place of the others.
    nodes = sorted(
        path.name for pattern in ("nvidia*", "dxg") for path in _DEVICE_NODES.glob(pattern)
    )
    yield f"device nodes: {', '.join(nodes) or 'none'}"
    try:
        ask("check_driver")
    except Failure as failure:
        # The driver makes missing nodes itself where it may, so they matter only if it failed.
        missing = [f"/dev/{node}" for node in ("nvidiactl", "nvidia-uvm") if node not in nodes]
        if not missing or "dxg" in nodes:
            raise
        raise Failure(
            f"{failure}\nThese device nodes are missing: {', '.join(missing)}.",
            "Start a container with `--gpus all`. On a host, run `nvidia-modprobe -u -c=0`.",
        ) from failure


def libraries() -> Iterator[str]:
    major, minor = _written("NVRTC", "nvrtcVersion", 2)
    yield f"NVRTC {major}.{minor}: {_path('NVRTC')}"
    yield f"cuBLASLt {_version('cuBLASLt', 'cublasLtGetVersion')}: {_path('cuBLASLt')}"
    yield f"cuDNN {_version('cuDNN', 'cudnnGetVersion')}: {_path('cuDNN')}"
    try:
        yield f"cuTENSOR {_version('cuTENSOR', 'cutensorGetVersion')}: {_path('cuTENSOR')}"
    except Failure:
        yield "cuTENSOR: not found. It is optional, in the extra `cutensor`"
    yield from _mix_of_majors()


def _mix_of_majors() -> Iterator[str]:
    ours = int(ask("cuda_major")["major"][0][0])
    others = sorted(
        name
        for wheel in importlib.metadata.distributions()
        if re.fullmatch(rf"(nvidia-.*|cutensor)-cu(?!{ours})\d+", name := wheel.name or "")
    )
    if others:
        yield f"warning: the plugin uses CUDA {ours}, and these do not: {', '.join(others)}"
    # cuDNN's builds for CUDA 12 and 13 have one file name, so their wheels overwrite each other.
    theirs = _number("cuDNN", "cudnnGetCudartVersion") // 1000
    if theirs != ours:
        raise Failure(
            f"That cuDNN is for CUDA {theirs}, and the plugin is for CUDA {ours}.",
            f"Run `pip uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13` and install the plugin "
            f"again, with CUDA_MAJOR={theirs} if another package, such as PyTorch, needs that.",
        )


def gpus() -> Iterator[str]:
    import openvino as ov

    for ordinal in range(len(ov.Core().get_property("NVIDIA", "AVAILABLE_DEVICES"))):
        name, architecture = ask("check_gpu", ordinal)["gpu"][0]
        yield f"NVIDIA.{ordinal}: {name}, sm_{architecture}"
        if int(architecture) < 75 and _number("cuDNN", "cudnnGetVersion") >= 91100:
            raise Failure(
                "cuDNN 9.11 and later do not support that GPU.",
                'Run `pip install "nvidia-cudnn-cu12==9.10.*"`.',
            )
