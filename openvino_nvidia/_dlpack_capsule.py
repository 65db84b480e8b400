"""Reads and makes the capsules of DLPack's Python protocol."""

import ctypes
import dataclasses
import types

import numpy as np
from openvino import Type

CUDA = 2
_CUDA_MANAGED = 13
ON_GPU = (CUDA, _CUDA_MANAGED)

_INTEGER, _UNSIGNED, _FLOAT, _BFLOAT, _BOOL = 0, 1, 2, 4, 6
# By DLPack's type code and number of bits.
_TYPES = {
    **{(_INTEGER, bits): getattr(Type, f"i{bits}") for bits in (8, 16, 32, 64)},
    **{(_UNSIGNED, bits): getattr(Type, f"u{bits}") for bits in (8, 16, 32, 64)},
    **{(_FLOAT, bits): getattr(Type, f"f{bits}") for bits in (16, 32, 64)},
    (_BFLOAT, 16): Type.bf16,
    (_BOOL, 8): Type.boolean,
}


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("type_bits", ctypes.c_uint8),
        ("type_lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_get_pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclasses.dataclass(frozen=True)
class Memory:
    """A dense array on a GPU."""

    address: int
    element_type: Type
    shape: tuple[int, ...]


def read(capsule: object) -> Memory:
    """Describes the capsule's array. The capsule is not consumed, and keeps the array alive."""
    tensor = _get_pointer(capsule, b"dltensor").contents
    element_type = _TYPES.get((tensor.type_code, tensor.type_bits))
    if element_type is None or tensor.type_lanes != 1:
        raise TypeError(
            f"An array with DLPack's type code {tensor.type_code}, of {tensor.type_bits} bits, "
            "cannot be shared with NVIDIA."
        )
    shape = tuple(tensor.shape[axis] for axis in range(tensor.rank))
    if tensor.strides and 0 not in shape:
        dense = 1
        for axis in reversed(range(tensor.rank)):
            if shape[axis] != 1 and tensor.strides[axis] != dense:
                raise ValueError("An array on the GPU must be contiguous, in row-major order.")
            dense *= shape[axis]
    return Memory(tensor.data + tensor.byte_offset, element_type, shape)


def make(memory: Memory, gpu: int, owner: object) -> object:
    """Returns a capsule that keeps `owner` alive for as long as its consumer needs the memory."""
    kind = next((key for key, value in _TYPES.items() if value == memory.element_type), None)
    if kind is None:
        raise BufferError(f"{memory.element_type.to_string()} cannot be shared through DLPack.")
    # NumPy makes the capsule, since its deleter is safe on any thread and at exit, as one written
    # with ctypes is not. It never reads the address, so any but null will do.
    interface = {"version": 3, "data": (1, False), "typestr": "|u1", "shape": memory.shape}
    capsule = np.asarray(
        types.SimpleNamespace(__array_interface__=interface, owner=owner)
    ).__dlpack__()
    tensor = _get_pointer(capsule, b"dltensor").contents
    tensor.data, tensor.device_type, tensor.device_id = memory.address, CUDA, gpu
    tensor.type_code, tensor.type_bits = kind
    return capsule
