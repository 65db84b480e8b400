"""The doctor's checks of the driver, NVIDIA's libraries and the GPUs, as the plugin finds them."""

import ctypes
import importlib.metadata
import re
from collections.abc import Callable, Iterator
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
    versions: dict[str, Callable[[], str]] = {
        "NVRTC": lambda: "{}.{}".format(*_written("NVRTC", "nvrtcVersion", 2)),
        "cuBLASLt": lambda: _version("cuBLASLt", "cublasLtGetVersion"),
        "cuDNN": lambda: _version("cuDNN", "cudnnGetVersion"),
        "cuTENSOR": lambda: _version("cuTENSOR", "cutensorGetVersion"),
    }
    # cuDNN cannot be opened without cuBLASLt, and repeats its problem.
    problems: dict[str, None] = {}
    for name, version in versions.items():
        try:
            yield f"{name} {version()}: {_path(name)}"
        except Failure as failure:
            if name == "cuTENSOR":
                yield "cuTENSOR: not found. It is optional, in the extra `cutensor`"
            else:
                problems[str(failure)] = None
    if problems:
        raise Failure("\n".join(problems))
    yield from _mix_of_majors()


def _mix_of_majors() -> Iterator[str]:
    ours = int(ask("build")["build"][0][1])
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
    for ordinal in range(int(ask("check_driver")["gpus"][0][0])):
        name, architecture = ask("check_gpu", ordinal)["gpu"][0]
        yield f"NVIDIA.{ordinal}: {name}, sm_{architecture}"
        if int(architecture) < 75 and _is_between("cuDNN", "cudnnGetVersion", 91100, 10**6):
            raise Failure(
                "cuDNN 9.11 and later do not support that GPU.",
                'Run `pip install "nvidia-cudnn-cu12==9.10.*"`.',
            )
        if int(architecture) // 10 == 12 and _is_between(
            "cuBLASLt", "cublasLtGetVersion", 130501, 130600
        ):
            raise Failure(
                "That cuBLAS makes illegal memory accesses on that GPU.",
                'Run `pip install "nvidia-cublas>=13.6.1,<14"`.',
            )


def _is_between(name: str, function: str, first: int, last: int) -> bool:
    """A library that is missing is the problem of another layer."""
    try:
        return first <= _number(name, function) <= last
    except Failure:
        return False
