""".ci/gpu, rehearsed with the simulator posing as a real card."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.builds import CHECKOUT, fake_program

# Notes its options, and starts its target.
SANITIZER = 'echo "sanitizer $*"; while [ "$1" != python3 ]; do shift; done; exec "$@"'


@pytest.fixture
def gpu(tmp_path, simulator):
    def gpu(*stages, **variables):
        """Returns the exit status, and each stage's outcome."""
        path = f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables |= {"PATH": path, "SIMULATOR_POSE": "1"}
        variables.setdefault("PYTEST_ADDOPTS", "-k test_axes_from_an_input_compile_once")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        command = [CHECKOUT / ".ci/gpu", "mes résultats", *stages]
        status = subprocess.run(command, cwd=tmp_path, env=inherited | variables).returncode
        lines = (tmp_path / "mes résultats/summary.txt").read_text().splitlines()
        return status, [line.partition(" after")[0] for line in lines]

    return gpu


def test_a_test_that_counts_runs_without_its_counts_under_the_sanitizer(gpu, tmp_path):
    fake_program(tmp_path / "compute-sanitizer", SANITIZER)
    assert gpu("doctor", "racecheck") == (0, ["doctor: passed", "racecheck: passed"])
    log = (tmp_path / "mes résultats/racecheck.log").read_text()
    for expected in ("sanitizer --tool racecheck", "posing as a real GPU", " 1 passed"):
        assert expected in log
    assert (tmp_path / "mes résultats/racecheck.xml").exists()


@pytest.mark.parametrize(("script", "outcome"), [("", "failed"), ("sleep 99", "ran out of time")])
def test_a_stage_that_fails_or_hangs_does_not_stop_the_next(gpu, tmp_path, script, outcome):
    """The empty script is a sanitizer that cannot start its target, and exits with 0."""
    fake_program(tmp_path / "compute-sanitizer", script)
    outcomes = [f"memcheck: {outcome}", f"synccheck: {outcome}"]
    assert gpu("memcheck", "synccheck", STAGE_SECONDS="1") == (1, outcomes)


def test_an_unknown_stage_is_refused_before_any_runs(tmp_path):
    command = [CHECKOUT / ".ci/gpu", tmp_path / "results", "doctor", "nurse"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "memcheck" in result.stderr
    assert not (tmp_path / "results").exists()
