"""The quickstart and the benchmark, run as a user runs them."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

import openvino_nvidia  # noqa: F401

CHECKOUT = Path(__file__).parents[1]
RESULTS = CHECKOUT / "benchmarks" / "results.json"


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


def saved_results():
    return RESULTS.read_bytes() if RESULTS.exists() else None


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


def test_small_benchmark_measures_every_case(gpu, tmp_path):
    before = saved_results()
    output = tmp_path / "small.json"
    options = ["--small", "--peers", "torch-eager", "--output", output]
    result = run("benchmarks/run.py", *options, HF_HUB_OFFLINE="1")
    assert result.returncode == 0, result.stdout + result.stderr
    assert saved_results() == before

    results = json.loads(output.read_text())
    assert results.keys() >= {"gpu", "driver", "commit", "rows"}
    assert (results["gpu"], results["simulated"]) == (gpu, "simulated" in gpu.lower())
    cases = itertools.product(["resnet-50", "bert-base", "minilm-l6"], [1, 3], ["default", "f16"])
    rows = results["rows"]
    assert [(row["model"], row["batch"], row["precision"]) for row in rows] == list(cases)
    for row in rows:
        assert list(row["relative_errors"]) == ["ours", "ours-tuned", "torch-eager"]
        assert list(row["peers_ms"]) == list(row["peers_device_ms"]) == ["torch-eager"]
        assert None not in row.values()


def test_small_benchmark_refuses_the_file_of_real_results():
    before = saved_results()
    result = run("benchmarks/run.py", "--small", "--output", "benchmarks/results.json")
    assert "is for full-size runs" in result.stderr
    assert saved_results() == before


def test_full_benchmark_refuses_the_simulator(gpu):
    if "simulated" not in gpu.lower():
        pytest.skip("this GPU is real")
    result = run("benchmarks/run.py")
    assert result.returncode == 1
    assert "This GPU is simulated" in result.stderr


@pytest.mark.parametrize("wrong", [[1.0, 1.1], [1.0, np.nan], [1.0]])
@pytest.mark.parametrize("first_call_is_right", [False, True])
def test_benchmark_gives_no_time_for_a_wrong_output(monkeypatch, wrong, first_call_is_right):
    monkeypatch.syspath_prepend(CHECKOUT / "benchmarks")
    from timing import measure

    class Contender:
        outputs = itertools.chain([[1.0, 1.0]] * first_call_is_right, itertools.repeat(wrong))

        def infer(self):
            return np.array(next(self.outputs))

    with pytest.raises(ValueError, match=r"relative error|shape"):
        measure(Contender(), np.ones(2), "default", seconds=0)
