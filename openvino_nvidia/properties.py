"""The NVIDIA device's own properties, named as in `openvino.properties`.

Each name is its key, as a string. Called with a value it gives a (key, value) pair:

    core.compile_model(model, "NVIDIA", {use_cuda_graph: False})
    core.set_property("NVIDIA", use_cuda_graph(False))
"""

from typing import overload

from openvino import OVAny

__all__ = [
    "cuda_stream",
    "device_pointer",
    "number_of_cuda_graphs",
    "operation_benchmark",
    "use_cuda_graph",
]


class _Key(str):
    def __call__(self) -> str:
        return str(self)


class _Switch(str):
    @overload
    def __call__(self, /) -> str: ...
    @overload
    def __call__(self, value: bool, /) -> tuple[str, OVAny]: ...
    def __call__(self, value: bool | None = None, /) -> str | tuple[str, OVAny]:
        if value is None:
            return str(self)
        if not isinstance(value, bool):
            raise TypeError(f"{self} takes True or False, not {value!r}")
        return str(self), OVAny(value)


use_cuda_graph = _Switch("NVIDIA_USE_CUDA_GRAPH")
"""Whether a repeated inference is replayed as a CUDA Graph. True by default."""

operation_benchmark = _Switch("NVIDIA_OPERATION_BENCHMARK")
"""Whether candidate algorithms are timed, and the fastest is kept. False by default."""

number_of_cuda_graphs = _Key("NVIDIA_NUMBER_OF_CUDA_GRAPHS")
"""How many CUDA Graphs a compiled model holds."""

device_pointer = _Key("NVIDIA_DEVICE_POINTER")
"""The address of a remote tensor's memory."""

cuda_stream = _Key("NVIDIA_CUDA_STREAM")
"""The CUDA stream whose work a remote tensor waits for."""
