"""What a machine with no GPU, or with no driver, sees."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import numpy as np
import openvino as ov
import openvino_nvidia

x = ov.opset13.parameter([3], np.float32)
model = ov.Model([ov.opset13.relu(x)], [x])
core = ov.Core()
"""


@pytest.fixture(params=["GPU", "driver"])
def missing(request):
    return request.param


@pytest.fixture
def run(missing):
    """Runs code in a process that lacks the missing piece, and returns what it printed."""
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    if missing == "driver":
        # These are how the simulator's libraries reach a process.
        for name in ["LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_VISIBLE_DEVICES"]:
            environment.pop(name, None)
        load_driver = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
        if subprocess.run(load_driver, env=environment, capture_output=True).returncode == 0:
            pytest.skip("this machine has NVIDIA's driver")

    def run(code):
        command = [sys.executable, "-c", PRELUDE + code]
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


def test_library_loads_and_lists_no_device(run):
    shown = run(
        "print(list(core.get_versions('NVIDIA')), core.get_property('NVIDIA', 'AVAILABLE_DEVICES'),"
        " [name for name in core.available_devices if 'NVIDIA' in name])"
    )
    assert shown == "['NVIDIA'] [] []"


def test_auto_runs_on_the_cpu(run):
    shown = run(
        "compiled = core.compile_model(model, 'AUTO:NVIDIA,CPU')\n"
        "print(compiled(np.float32([-1, 0, 2]))[0].tolist())\n"
        "print(compiled.get_property('EXECUTION_DEVICES'))"
    )
    result, devices = shown.splitlines()
    assert result == "[0.0, 0.0, 2.0]"
    assert "CPU" in devices
    assert "NVIDIA" not in devices


@pytest.mark.parametrize(
    "call",
    ["core.compile_model(model, 'NVIDIA')", "core.get_property('NVIDIA', 'FULL_DEVICE_NAME')"],
)
def test_error_names_the_missing_piece(run, missing, call):
    assert missing in run(f"try: {call}\nexcept RuntimeError as error: print(error)")
