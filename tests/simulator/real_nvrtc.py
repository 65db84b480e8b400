"""Compiles a recorded program with NVIDIA's own NVRTC."""

import ctypes
import functools
from ctypes import byref, c_char_p
from typing import Any

from . import wheels


@functools.cache
def library() -> ctypes.CDLL:
    # NVRTC finds its builtins only if they are loaded first.
    wheels.load("cu13/lib/libnvrtc-builtins.so.*")
    return wheels.load("cu13/lib/libnvrtc.so.13")


def check(program: dict[str, Any], architecture: int | None = None) -> str:
    """Return the errors and warnings for `program`, on its own architecture by default."""
    nvrtc = library()
    options = program["options"]
    if architecture:
        options = [option for option in options if "=sm_" not in option]
        options.append(f"--gpu-architecture=sm_{architecture}")
    headers = program["headers"]
    handle = ctypes.c_void_p()
    source, name = program["source"].encode(), program["name"].encode()
    nvrtc.nvrtcCreateProgram(
        byref(handle), source, name, len(headers), _strings(headers.values()), _strings(headers)
    )
    status = nvrtc.nvrtcCompileProgram(handle, len(options), _strings(options))
    size = ctypes.c_size_t(1)
    nvrtc.nvrtcGetProgramLogSize(handle, byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(handle, log)
    nvrtc.nvrtcDestroyProgram(byref(handle))
    return log.value.decode(errors="replace").strip() or (f"status {status}" if status else "")


def _strings(values: Any) -> "ctypes.Array[c_char_p]":
    return (c_char_p * len(values))(*(value.encode() for value in values))
