"""What NVIDIA's own compiler makes of a model's kernels. It needs the simulator's recording."""

import ctypes
import dataclasses
import json
import os
import re
import subprocess
import tempfile
from importlib import metadata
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
    # Each instruction of the machine code, by its address.
    listing: dict[int, str]

    def access_sizes(self, instruction):
        """The bytes of each `ld` or `st` of global memory."""
        found = re.findall(rf"\b{instruction}\.global\S*?(?:\.v(\d))?\.[a-z]+(\d+)\s", self.ptx)
        return [int(lanes or 1) * int(bits) // 8 for lanes, bits in found]

    def before_the_wait(self):
        """The instructions of the machine code that stand before `griddepcontrol.wait`."""
        code = list(self.listing.values())
        return code[: next(k for k, line in enumerate(code) if "ACQBULK" in line)]

    def serial_loads(self):
        """How often one turn of the loop with the most products waits for global memory."""
        loops = [
            [code for at, code in self.listing.items() if int(back[1], 16) <= at <= end]
            for end, line in self.listing.items()
            if (back := re.search(r"\bBRA\b.*(0x\w+)", line)) and int(back[1], 16) < end
        ]
        work = "HMMA" if "mma.sync" in self.ptx else "FFMA"
        # Of equals the shortest, which is the innermost.
        loop = max(loops, key=lambda c: (sum(work in x for x in c), -len(c)), default=[])
        waits, pending = 0, set()
        for line in loop:
            # A vector's sums end here, and its epilogue begins.
            if work == "FFMA" and "SHFL" in line:
                break
            written, *read = [int(n) for n in re.findall(r"\bR(\d+)", line)] or [None]
            if pending & set(read):
                waits, pending = waits + 1, set()
            if load := re.search(r"\bLDG\.\S*?(64|128)?(\.CONSTANT)? ", line):
                pending |= set(range(written, written + int(load[1] or 32) // 32))
        return waits


def listings_of(cubin):
    tool = next(f for f in metadata.files("nvidia-cuda-nvdisasm") if f.name == "nvdisasm").locate()
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        text = subprocess.check_output([tool, "-c", file.name], text=True)
    listings = {}
    for section in re.split(r"^\.text\.", text, flags=re.MULTILINE)[1:]:
        labels = dict(re.findall(r"^(\.L_\w+):\s+/\*(\w+)\*/", section, re.MULTILINE))
        listings[section.partition(":")[0]] = {
            int(at, 16): re.sub(
                r"`\((\.L_\w+)\)", lambda m, to=labels: "0x" + to.get(m[1], "fffff"), code
            )
            for at, code in re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?);", section)
        }
    return listings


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

    def product(what):
        size = ctypes.c_size_t(1)
        getattr(nvrtc, f"nvrtcGet{what}Size")(handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(handle, buffer)
        return buffer.raw

    included = len(headers), strings(headers.values()), strings(headers)
    nvrtc.nvrtcCreateProgram(ctypes.byref(handle), program["source"].encode(), b"k.cu", *included)
    options = [*program["options"], "--ptxas-options=-v", "--no-cache"]
    status = nvrtc.nvrtcCompileProgram(handle, len(options), strings(options))
    log, ptx = (product(what).decode().rstrip("\0") for what in ("ProgramLog", "PTX"))
    cubin = product("CUBIN")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))
    assert status == 0, log

    kernels, listings = [], listings_of(cubin)
    for code in ptx.split(".entry ")[1:]:
        name = code.partition("(")[0]
        source = next(part for part in program["source"].split('extern "C"') if f"{name}(" in part)
        report = log.partition(f"Function properties for {name}\n")[2]
        units = ["registers", "bytes spill stores", "bytes stack frame"]
        figures = (int(re.search(rf"(\d+) {unit}", report)[1]) for unit in units)
        kernels.append(Kernel(source, code, *figures, listings[name]))
    return kernels
