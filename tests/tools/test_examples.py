"""The quickstart, run as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import openvino as ov
import pytest

import openvino_nvidia  # noqa: F401

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def gpu():
    return ov.Core().get_property("NVIDIA", "FULL_DEVICE_NAME")


def run(script, *arguments, **environment):
    return subprocess.run(
        [sys.executable, script, *arguments],
        cwd=CHECKOUT,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )


def test_quickstart_runs_on_nvidia_and_times_only_a_real_gpu(gpu):
    result = run("examples/quickstart.py")
    assert result.returncode == 0, result.stderr
    assert f"GPU: {gpu}" in result.stdout
    assert "Ran on NVIDIA" in result.stdout
    assert "Check passed" in result.stdout
    assert (" ms" in result.stdout) == ("simulated" not in gpu.lower())


def test_quickstart_without_a_gpu_says_why_and_runs_on_the_cpu():
    result = run("examples/quickstart.py", CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 0, result.stderr
    reason = result.stdout.partition("No NVIDIA GPU can be used:")[2].partition("Running on")[0]
    assert "GPU" in reason
    assert "Ran on CPU" in result.stdout
    assert "Latency on CPU" in result.stdout
