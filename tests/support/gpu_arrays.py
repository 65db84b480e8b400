"""A tiny array library on the simulated driver, which speaks DLPack as PyTorch and CuPy do.

Its work stays queued on its own stream, so whoever fails to wait for that reads poison.
"""

import ctypes
from ctypes import c_void_p

import numpy as np

CUDA = 2


def capsule_function(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, *parameters)((name, ctypes.pythonapi))


capsule_pointer = capsule_function("PyCapsule_GetPointer", c_void_p, ctypes.c_char_p)
rename_capsule = capsule_function("PyCapsule_SetName", ctypes.c_int, ctypes.c_char_p)
USED = b"used_dltensor"


def fields(capsule):
    """The eight words of a DLManagedTensor. The data is first, then the device."""
    return (ctypes.c_uint64 * 8).from_address(capsule_pointer(capsule, b"dltensor"))


class GpuArray:
    def __init__(self, cuda, host):
        """`host` gives the strides too, though not the order in memory."""
        self.cuda, self.host = cuda, host
        self.address = cuda.allocate(host.nbytes + 4)
        if host.size:
            cuda.copy("HtoD", c_void_p(self.data), host.tobytes(), host.nbytes)

    @property
    def data(self):
        return self.address.value + 4

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream):
        event = self.cuda.create("cuEventCreate", "cuEventDestroy_v2", 0)
        self.cuda.call("cuEventRecord", event, self.cuda.stream)
        self.cuda.call("cuStreamWaitEvent", c_void_p(stream), event, 0)
        capsule = self.host.__dlpack__()
        words = fields(capsule)
        words[0], words[1], words[5] = self.address.value, CUDA, 4
        return capsule

    def numpy(self):
        return self.cuda.download(c_void_p(self.data), self.host.shape, self.host.dtype)


class Consumed:
    """What `from_dlpack` makes. It owns the memory until `delete`."""

    def __init__(self, cuda, array):
        assert array.__dlpack_device__() == (CUDA, 0)
        capsule = array.__dlpack__(stream=cuda.stream.value, max_version=(1, 0))
        self.cuda, self.words = cuda, fields(capsule)
        rename_capsule(capsule, USED)
        assert self.words[1] == CUDA
        rank, code, bits, lanes = np.frombuffer(self.words, "i4,u1,u1,u2", 1, 16)[0]
        assert lanes == 1
        self.dtype = np.dtype({0: "i", 1: "u", 2: "f", 6: "b"}[code] + str(bits // 8))
        self.shape = tuple(
            ctypes.c_int64.from_address(self.words[3] + 8 * k).value for k in range(int(rank))
        )
        self.address = c_void_p(self.words[0] + self.words[5])

    def numpy(self):
        return self.cuda.download(self.address, self.shape, self.dtype)

    def delete(self):
        ctypes.CFUNCTYPE(None, c_void_p)(self.words[7])(ctypes.addressof(self.words))


def to_host(cuda, array):
    consumed = Consumed(cuda, array)
    result = consumed.numpy()
    consumed.delete()
    return result
