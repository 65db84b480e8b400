"""The benchmark, run as a user runs it, and the rules by which it judges."""

import contextlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plan import MODELS, Case
from report import Report, Row
from support import core
from targets import Finding
from timing import Measurement, WrongOutput, measure
from worker import JobFailed, Worker

FOLDER = Path(__file__).parents[2] / "benchmarks"
RESULTS = FOLDER / "results.json"


def run(*arguments):
    before = RESULTS.exists() and RESULTS.read_bytes()
    command = [sys.executable, FOLDER / "run.py", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert before == (RESULTS.exists() and RESULTS.read_bytes())
    return result


def small_results(folder, *arguments):
    result = run("--small", "--output", folder / "petit résultat.json", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads((folder / "petit résultat.json").read_text())


def test_a_small_run_measures_every_scenario_and_cost(tmp_path):
    models = ["--models", "minilm-l6", "smollm2-135m"]
    results = small_results(tmp_path, *models, "--batches", "1", "--peers", "torch-eager")
    variants = ["ours-library", "ours-own", "ours-in-turn"]
    gpu = core().get_property("NVIDIA", "FULL_DEVICE_NAME")
    assert results.keys() >= {"gpu", "driver", "commit", "rows"}
    assert (results["gpu"], results["simulated"]) == (gpu, "simulated" in gpu.lower())
    assert {row["scenario"]: list(row["relative_errors"]) for row in results["rows"]} == {
        "static": ["ours", *variants, "torch-eager"],
        "new-request": ["ours"],
        "changing-shapes": ["ours", "torch-eager"],
        "prefill": ["ours", "torch-eager"],
        "decode": ["ours", *variants, "torch-eager"],
    }
    subjects = " ".join(target["what"] for target in results["targets"])
    for subject in [
        "over PyTorch",
        "cold",
        "cached",
        "memory",
        "graph launch",
        "copy bandwidth",
        "from the race",
        "from dependent launch",
        "cost model",
    ]:
        assert subject in subjects
    assert {target["verdict"] for target in results["targets"]} == {None}
    assert "No time is shown" in (tmp_path / "petit résultat.md").read_text()
    assert "NOT a measurement" in (tmp_path / "petit résultat.svg").read_text()


@pytest.mark.large
def test_a_small_run_of_every_model_in_several_processes(tmp_path):
    results = small_results(tmp_path, "--precisions", "f16", "default", "--jobs", "2", "--costs")
    assert {row["model"] for row in results["rows"] if row["ours_ms"]} == set(MODELS)


def test_a_small_run_refuses_the_file_of_real_results():
    assert "is for full-size runs" in run("--small", "--output", RESULTS).stderr


def test_a_full_run_refuses_the_simulator(simulator):
    result = run()
    assert result.returncode == 1
    assert "This GPU is simulated" in result.stderr


@pytest.mark.parametrize("wrong", [[1.0, 1.1], [1.0, np.nan], [1.0]])
@pytest.mark.parametrize("right_calls", [0, 1, 2])
def test_a_wrong_output_gets_no_time(wrong, right_calls):
    class Contender:
        outputs = itertools.chain([[1.0, 1.0]] * right_calls, itertools.repeat(wrong))

        def rewind(self):
            pass

        def infer(self, call):
            return np.array(next(self.outputs))

    with pytest.raises(WrongOutput, match=r"relative error|shape"):
        measure(Contender(), [np.ones(2)] * 2, "default", seconds=0)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (("math.sqrt", -1), "ValueError"),
        (("os._exit", 3), "status 3"),
        (("time.sleep", 99), "no end"),
    ],
)
def test_a_job_that_fails_crashes_or_hangs_costs_only_itself(job, message):
    with contextlib.closing(Worker()) as worker:
        first = worker.call("os.getpid")
        with pytest.raises(JobFailed, match=message):
            worker.call(*job, seconds=2)
        assert worker.call("os.getpid") != first


def test_verdicts_follow_the_targets():
    report = Report("a GPU", "2.0", small=False, peer_device="cuda")
    for batch, torch_ms in [(1, 2.0), (1, 1.5), (1, 1.1), (64, 1.1), (64, 1.0)]:
        times = {"ours": 1.0, "ours-own": 0.5, "torch-eager": 9.0, "torch-compile": torch_ms}
        measured = {name: Measurement(time, time, 0) for name, time in times.items()}
        report.rows.append(Row(Case("model", "static", batch, "f16"), measured, {"tensorrt": "no"}))
    report.costs += [Finding("cost", 3.1, at_most=3), Finding("cost", 2.9, at_most=3)]
    lines = report.markdown().splitlines()
    verdicts = [line.split("|")[-2].strip() for line in lines[-7:]]
    assert verdicts == ["met", "missed", "fault", "met", "missed", "missed", "met"]
    assert sum(line.endswith("| failed |") for line in lines) == 5
