"""The NVIDIA device's own properties, named as in `openvino.properties`.

Each name is its key, as a string. Called with a value it gives a (key, value) pair:

    core.compile_model(model, "NVIDIA", {use_cuda_graph: False})
    core.set_property("NVIDIA", use_cuda_graph(False))
"""

from typing import Generic, TypeVar, overload

from openvino import OVAny

__all__ = [
    "cuda_stream",
    "dependent_launch",
    "device_memory_in_use",
    "device_pointer",
    "kernels",
    "memory_limit",
    "number_of_cuda_graphs",
    "operation_benchmark",
    "pinned_memory_in_use",
    "use_cuda_graph",
]


class _Key(str):
    def __call__(self) -> str:
        return str(self)


_Value = TypeVar("_Value", bool, int, str)


class _Setting(str, Generic[_Value]):
    _kind: type
    _takes: str

    @overload
    def __call__(self, /) -> str: ...
    @overload
    def __call__(self, value: _Value, /) -> tuple[str, OVAny]: ...
    def __call__(self, value: _Value | None = None, /) -> str | tuple[str, OVAny]:
        if value is None:
            return str(self)
        if type(value) is not self._kind:
            raise TypeError(f"{self} takes {self._takes}, not {value!r}")
        return str(self), OVAny(value)


class _Switch(_Setting[bool]):
    _kind, _takes = bool, "True or False"


class _Bytes(_Setting[int]):
    _kind, _takes = int, "a whole number of bytes"


class _Word(_Setting[str]):
    _kind, _takes = str, "a string"


use_cuda_graph = _Switch("NVIDIA_USE_CUDA_GRAPH")
"""Whether a repeated inference is replayed as a CUDA Graph. True by default."""

dependent_launch = _Switch("NVIDIA_DEPENDENT_LAUNCH")
"""Whether a kernel may start before the one that it follows has ended. True by default."""

operation_benchmark = _Switch("NVIDIA_OPERATION_BENCHMARK")
"""Whether a loading model times the ways to run each product. True by default."""

kernels = _Word("NVIDIA_KERNELS")
"""AUTO, or OWN or LIBRARY to force the plugin's own kernels or NVIDIA's libraries."""

number_of_cuda_graphs = _Key("NVIDIA_NUMBER_OF_CUDA_GRAPHS")
"""How many CUDA Graphs a compiled model holds."""

memory_limit = _Bytes("NVIDIA_MEMORY_LIMIT")
"""The most device memory that a compiled model and its states may hold. 0 is no limit."""

device_memory_in_use = _Key("NVIDIA_DEVICE_MEMORY_IN_USE")
"""The bytes of device memory that a compiled model holds, or the plugin on one GPU."""

pinned_memory_in_use = _Key("NVIDIA_PINNED_MEMORY_IN_USE")
"""The same for pinned host memory."""

device_pointer = _Key("NVIDIA_DEVICE_POINTER")
"""The address of a remote tensor's memory."""

cuda_stream = _Key("NVIDIA_CUDA_STREAM")
"""The CUDA stream whose work a remote tensor waits for."""
