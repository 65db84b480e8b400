"""A thin ctypes client of the stand-ins, with which the simulator's own tests drive them."""

import contextlib
import ctypes
import os
import struct
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .wheels import constants

PREFIXES = ("CUDA_ERROR_", "NVRTC_ERROR_", "CUBLAS_STATUS_")


class CallError(RuntimeError):
    """A call returned a status other than success. The message names the status."""


class Cuda(contextlib.ExitStack):
    """A current context and a stream. Whatever it makes is destroyed when the `with` block ends."""

    def __init__(self, device: int = 0) -> None:
        super().__init__()
        self.library = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), device)
        self.callback(self.call, "cuDevicePrimaryCtxRelease_v2", device)
        self.call("cuCtxPushCurrent_v2", self.context)
        self.callback(self.call, "cuCtxPopCurrent_v2", None)
        self.stream = self.new_stream()

    def call(self, name: str, *arguments: Any) -> None:
        if status := getattr(self.library, name)(*arguments):
            names = (k for k, v in constants().items() if v == status and k.startswith(PREFIXES))
            raise CallError(f"{name} returned {status}: {' or '.join(names)}")

    def create(self, create: str, destroy: str | None, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(create, byref(handle), *arguments)
        if destroy:
            self.callback(self.call, destroy, handle)
        return handle

    def new_stream(self) -> c_void_p:
        flags = constants()["CU_STREAM_NON_BLOCKING"]
        return self.create("cuStreamCreate", "cuStreamDestroy_v2", flags)

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def allocate(self, size: int) -> c_void_p:
        return self.create("cuMemAlloc_v2", "cuMemFree_v2", c_size_t(size))

    def pinned(self, size: int) -> NDArray[np.uint8]:
        address = self.create("cuMemHostAlloc", "cuMemFreeHost", c_size_t(size), 0)
        return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8)), (size,))

    def copy(self, direction: str, target: Any, source: Any, size: int) -> None:
        self.call(f"cuMemcpy{direction}Async_v2", target, source, c_size_t(size), self.stream)

    def upload(self, array: NDArray[Any]) -> c_void_p:
        address = self.allocate(array.nbytes)
        self.copy("HtoD", address, np.ascontiguousarray(array).ctypes, array.nbytes)
        self.wait()
        return address

    def download(self, address: c_void_p, shape: Any, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self.copy("DtoH", array.ctypes, address, array.nbytes)
        return array

    def compile(self, source: str, architecture: int = 0) -> bytes:
        architecture = architecture or int(os.environ.get("SIMULATOR_ARCHITECTURE", "90"))
        program = self.create("nvrtcCreateProgram", None, source.encode(), None, 0, None, None)
        self.callback(self.call, "nvrtcDestroyProgram", byref(program))
        options = (c_char_p * 2)(b"--std=c++17", b"--gpu-architecture=sm_%d" % architecture)
        self.call("nvrtcCompileProgram", program, len(options), options)
        size = c_size_t()
        self.call("nvrtcGetCUBINSize", program, byref(size))
        cubin = ctypes.create_string_buffer(size.value)
        self.call("nvrtcGetCUBIN", program, cubin)
        return cubin.raw

    def kernel(self, parameters: str, body: str, preamble: str = "", bound: int = 256) -> c_void_p:
        head = f'extern "C" __global__ void __launch_bounds__({bound}) kernel({parameters})'
        cubin = self.compile(f"{preamble}\n{head} {{\n{body}\n}}")
        module = self.create("cuModuleLoadData", "cuModuleUnload", cubin)
        return self.create("cuModuleGetFunction", None, module, b"kernel")

    def launch(
        self, kernel: c_void_p, blocks: int, threads: int, *arguments: Any, shared: int = 0
    ) -> None:
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        sizes = (blocks, 1, 1, threads, 1, 1)
        self.call("cuLaunchKernel", kernel, *sizes, shared, self.stream, pointers, None)

    def launch_with(
        self,
        kernel: c_void_p,
        blocks: int,
        threads: int,
        *arguments: Any,
        cluster: int = 1,
        ahead: bool = False,
    ) -> None:
        """A launch with attributes. Each is its id, padding, and a value of 64 bytes."""
        name = "CU_LAUNCH_ATTRIBUTE_"
        attributes = ctypes.create_string_buffer(
            struct.pack("Q3I52x", constants()[name + "CLUSTER_DIMENSION"], cluster, 1, 1)
            + struct.pack("QI60x", constants()[name + "PROGRAMMATIC_STREAM_SERIALIZATION"], ahead)
        )
        sizes = (blocks, 1, 1, threads, 1, 1, 0)
        config = struct.pack("7IPPI", *sizes, self.stream.value, ctypes.addressof(attributes), 2)
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.call("cuLaunchKernelEx", config, kernel, pointers, None)

    @contextlib.contextmanager
    def capture(self, mode: str = "THREAD_LOCAL") -> Iterator[c_void_p]:
        """Capture the block's work. The yielded handle is an executable graph once it ends."""
        executable, graph = c_void_p(), c_void_p()
        number = constants()[f"CU_STREAM_CAPTURE_MODE_{mode}"]
        self.call("cuStreamBeginCapture_v2", self.stream, number)
        try:
            yield executable
        finally:
            self.call("cuStreamEndCapture", self.stream, byref(graph))
        self.callback(self.call, "cuGraphDestroy", graph)
        self.call("cuGraphInstantiateWithFlags", byref(executable), graph, ctypes.c_uint64(0))
        self.callback(self.call, "cuGraphExecDestroy", executable)


def offset(address: c_void_p, size: int) -> c_void_p:
    return c_void_p((address.value or 0) + size)
