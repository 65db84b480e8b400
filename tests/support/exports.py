"""Writes and reads exports. The format is read here as docs/caching.md gives it."""

import io
import struct
import zlib

import numpy as np
import openvino as ov

from . import core
from .device import network


def split(export):
    assert struct.unpack_from("<8sII", export) == (b"OVNVIDIA", 1, zlib.crc32(export[16:48]))
    assert export[-4:] == struct.pack("<I", zlib.crc32(export[:-4]))
    body = io.BytesIO(export[48:-4])
    sections = [body.read(size) for size in struct.unpack_from("<4Q", export, 16)]
    assert body.read() == b""
    return dict(zip(("settings", "xml", "kernels", "weights"), sections, strict=True))


def join(sections):
    sizes = struct.pack("<4Q", *map(len, sections.values()))
    checked = struct.pack("<8sII", b"OVNVIDIA", 1, zlib.crc32(sizes))
    checked += sizes + b"".join(sections.values())
    return checked + struct.pack("<I", zlib.crc32(checked))


def exported(compiled):
    return compiled.export_model().getvalue()


def from_stream(export, config=None):
    return core().import_model(io.BytesIO(export), "NVIDIA", config)


def from_tensor(export, config=None):
    return core().import_model(ov.Tensor(np.frombuffer(export, np.uint8).copy()), "NVIDIA", config)


def compile_cached(folder, config=None, **core_settings):
    own = ov.Core()
    own.set_property({"CACHE_DIR": str(folder), **core_settings})
    return own.compile_model(network(-1), "NVIDIA", config)
