"""What NVIDIA's own compiler makes of a model's kernels. It needs the simulator's recording."""

import ctypes
import dataclasses
import json
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

from simulator import control, real_nvrtc
from simulator.wheels import constants


@dataclasses.dataclass
class Kernel:
    source: str
    ptx: str
    registers: int
    spilled_bytes: int
    stack_bytes: int

    def access_sizes(self, instruction):
        """The bytes of each `ld` or `st` of global memory."""
        found = re.findall(rf"\b{instruction}\.global\S*?(?:\.v(\d))?\.[a-z]+(\d+)\s", self.ptx)
        return [int(lanes or 1) * int(bits) // 8 for lanes, bits in found]


def programs_of(compile_model):
    """Returns what `compile_model` gives to NVRTC, and stops it before anything is simulated."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, SIMULATOR_RECORD=folder),
    ):
        control.Simulator().fail("cuMemAlloc", 1, constants()["CUDA_ERROR_INVALID_VALUE"])
        try:
            compile_model()
        except RuntimeError as error:
            if "cuMemAlloc" not in str(error):
                raise
        return [json.loads(path.read_text()) for path in sorted(Path(folder).glob("programs/*"))]


def kernels_of(program):
    nvrtc, handle, headers = real_nvrtc.library(), ctypes.c_void_p(), program["headers"]

    def strings(values):
        return (ctypes.c_char_p * len(values))(*map(str.encode, values))

    def text(what):
        size = ctypes.c_size_t(1)
        getattr(nvrtc, f"nvrtcGet{what}Size")(handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(handle, buffer)
        return buffer.value.decode()

    included = len(headers), strings(headers.values()), strings(headers)
    nvrtc.nvrtcCreateProgram(ctypes.byref(handle), program["source"].encode(), b"k.cu", *included)
    options = [*program["options"], "--ptxas-options=-v"]
    status = nvrtc.nvrtcCompileProgram(handle, len(options), strings(options))
    log, ptx = text("ProgramLog"), text("PTX")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))
    assert status == 0, log

    kernels = []
    for code in ptx.split(".entry ")[1:]:
        name = code.partition("(")[0]
        source = next(part for part in program["source"].split('extern "C"') if f"{name}(" in part)
        report = log.partition(f"Function properties for {name}\n")[2]
        units = ["registers", "bytes spill stores", "bytes stack frame"]
        figures = (int(re.search(rf"(\d+) {unit}", report)[1]) for unit in units)
        kernels.append(Kernel(source, code, *figures))
    return kernels
