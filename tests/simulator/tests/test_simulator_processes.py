"""The simulator as a whole process meets it: `run`, its variables, and the pytest session."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from simulator.control import environment_without_simulator, run_python

pytestmark = pytest.mark.usefixtures("simulator")

TESTS = Path(__file__).parents[2]
CLIENT = "from ctypes import *; from simulator.client import Cuda\n"


def run_client(code, **variables):
    return run_python("-c", CLIENT + code, environment=os.environ | variables)


def test_run_takes_any_command_from_any_folder(tmp_path):
    command = [TESTS / "simulator/run", "sh", "-c", 'test -d "$SIMULATOR_BUILD" && exit 7']
    environment = environment_without_simulator()
    assert subprocess.run(command, cwd=tmp_path, env=environment).returncode == 7


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "1 9 NVIDIA H100 (simulated)"),
        ({"SIMULATOR_ARCHITECTURE": "75"}, "1 7 NVIDIA T4 (simulated)"),
        ({"SIMULATOR_GPUS": "3"}, "3 9"),
        ({"SIMULATOR_GPUS": "3", "CUDA_VISIBLE_DEVICES": "2,0,5,1"}, "2 9"),
        ({"SIMULATOR_GPUS": "0"}, "CUDA_ERROR_NO_DEVICE"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_ERROR_NO_DEVICE"),
        ({"SIMULATOR_MISSING": "libcuda.so.1"}, "OSError"),
    ],
)
def test_variables_choose_the_cards(variables, expected, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    code = """
cuda, count, major, name = Cuda(), c_int(), c_int(), create_string_buffer(99)
cuda.call("cuDeviceGetCount", byref(count))
cuda.call("cuDeviceGetAttribute", byref(major), 75, 0)
cuda.call("cuDeviceGetName", name, 99, 0)
print(count.value, major.value, name.value.decode())"""
    assert expected in run_client(code, **variables)[1]


def test_memory_belongs_to_one_gpu(simulator, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with simulator.expect_violation("on another GPU"):
        run_client("data = Cuda(0).allocate(8); Cuda(1).download(data, 1, int)", SIMULATOR_GPUS="2")


def test_the_seed_decides_the_order_of_threads(monkeypatch):
    monkeypatch.delenv("SIMULATOR_RECORD")
    code = """
cuda = Cuda()
out = cuda.allocate(4 * 257)
cuda.launch(cuda.kernel("int* out", "out[threadIdx.x] = atomicAdd(out + 256, 1);"), 1, 256, out)
print(cuda.download(out, 256, "i4"))"""
    first, again, other = (run_client(code, SIMULATOR_SEED=seed) for seed in "112")
    assert first == again != other


def test_the_host_cannot_read_device_memory(simulator):
    code = """
import numpy, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
string_at(Cuda().upload(numpy.zeros(8)), 8)"""
    with simulator.expect_violation("host code accessed offset 0 of a device allocation"):
        status, _ = run_client(code)
    assert status == -signal.SIGSEGV


def test_nvidias_own_libraries_still_load_and_see_no_stand_in():
    code = """
from simulator import real_nvrtc, wheels
cuda, count = Cuda(), c_int()
assert not hasattr(real_nvrtc.library(), "cuInit")
assert CDLL("libnvrtc.so.13").cuInit(0) == 0
wheels.load("cu13/lib/libcudart.so.13").cudaGetDeviceCount(byref(count))
print(count.value)"""
    status, output = run_client(code, SIMULATOR_GPUS="99")
    assert status == 0, output
    assert int(output) != 99


def test_dlopen_keeps_its_callers_runpath(tmp_path):
    (tmp_path / "lib").mkdir()
    opener = '#include <dlfcn.h>\nextern "C" int f() { return !!dlopen("libinner.so", RTLD_NOW); }'
    sources = {"lib/libinner.so": "int inner;", "libouter.so": opener}
    for name, source in sources.items():
        command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-Wl,-rpath,$ORIGIN/lib", "-o", name]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    assert run_client(f"print(CDLL({str(tmp_path / 'libouter.so')!r}).f())") == (0, "1\n")


def run_session(folder, tests):
    shutil.copy(TESTS / "conftest.py", folder)
    (folder / "test_inner.py").write_text(tests)
    environment = {k: v for k, v in os.environ.items() if k != "SIMULATOR_RECORD"}
    return run_python("-m", "pytest", folder, environment=environment)


def test_a_swallowed_violation_fails_its_test(tmp_path):
    tests = """
def test_swallows(simulated_cuda):
    assert simulated_cuda.library.cuStreamSynchronize(None) != 0
def test_innocent(simulated_cuda):
    simulated_cuda.wait()"""
    status, output = run_session(tmp_path, tests)
    assert status == 1
    for expected in ("device: the SIMULATOR", "the default stream", "1 failed, 1 passed"):
        assert expected in output


def test_a_sticky_error_costs_one_test(tmp_path):
    tests = """
from simulator.client import Cuda
def test_before():
    Cuda().wait()
def test_faults():
    cuda = Cuda()
    cuda.launch(cuda.kernel("int* p", "p[64] = 0;"), 1, 1, cuda.allocate(4))
    cuda.wait()
def test_after():
    Cuda().wait()"""
    status, output = run_session(tmp_path, tests)
    assert status == 1
    assert "1 failed, 1 passed" in output
    assert "1 passed, 2 deselected" in output
