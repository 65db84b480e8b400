"""Machine code in the plugin's folder `kernels` takes the place of NVRTC."""

import shutil

import pytest

from support.builds import CHECKOUT
from support.sites import Site

RUN = f"""
import sys; sys.path.append({str(CHECKOUT / "tests")!r})
import re
from simulator.control import Simulator
from support import check, ops, random

x = random(5, 7)
compiled = check(ops.negative, [x], -x)
print(Simulator().counters().kernels_compiled)
"""
# Makes the stand-in's machine code for that kernel, as nvcc would make the real one.
PREBUILD = """
import ctypes, json, os, pathlib
(recorded,) = pathlib.Path(os.environ["SIMULATOR_RECORD"]).glob("programs/*")
program = json.loads(recorded.read_text())
nvrtc, handle, size = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p(), ctypes.c_size_t()
strings = lambda texts: (ctypes.c_char_p * len(texts))(*map(str.encode, texts))
headers, source = program["headers"], program["source"].encode()
nvrtc.nvrtcCreateProgram(
    ctypes.byref(handle), source, None, len(headers), strings(headers.values()), strings(headers)
)
nvrtc.nvrtcCompileProgram(handle, len(program["options"]), strings(program["options"]))
nvrtc.nvrtcGetCUBINSize(handle, ctypes.byref(size))
image = ctypes.create_string_buffer(size.value)
nvrtc.nvrtcGetCUBIN(handle, image)
pathlib.Path("image").write_bytes(image.raw + re.search(rb"kernel_\\d+", source)[0] + bytes(1))
"""


@pytest.mark.parametrize(
    ("file", "start", "compiled"),
    [("sm_90", b"", 0), ("sm_89", b"", 1), ("sm_90", b"\x7fELF", 1)],
    ids=["fits", "another GPU's", "refused by the driver"],
)
def test_prebuilt_kernel(tmp_path, simulator, monkeypatch, file, start, compiled):
    monkeypatch.setenv("SIMULATOR_RECORD", str(tmp_path / "recording"))
    site = Site(tmp_path / "site")
    kernels = site.package / "kernels"
    shutil.rmtree(kernels, ignore_errors=True)
    assert site.run(RUN + PREBUILD) == "1\n"
    kernels.mkdir()
    (kernels / f"{file}.cubin").write_bytes(start + (tmp_path / "image").read_bytes())
    assert site.run(RUN) == f"{compiled}\n"
