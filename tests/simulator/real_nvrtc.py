"""NVIDIA's own NVRTC."""

import ctypes
import functools

from . import wheels


@functools.cache
def library() -> ctypes.CDLL:
    # NVRTC finds its builtins only if they are loaded first.
    wheels.load("cu13/lib/libnvrtc-builtins.so.*")
    return wheels.load("cu13/lib/libnvrtc.so.13")
