"""NVIDIA's own cuDNN accepts everything that the other tests generated."""

import os
from pathlib import Path

import pytest

from simulator.control import environment_without_simulator, run_python


def test_the_real_cudnn_accepts_the_recording(simulator):
    recording = Path(os.environ["SIMULATOR_RECORD"])
    if not (recording / "graphs").exists():
        pytest.skip("the tests of this run generated no graphs")
    command = ("-m", "simulator.real_tools", recording)
    status, output = run_python(*command, environment=environment_without_simulator())
    assert status == 0, output


def test_the_real_cudnn_has_engines_on_every_card(simulator):
    command = ("-m", "simulator.cudnn_survey")
    status, output = run_python(*command, environment=environment_without_simulator())
    assert status == 0, output
