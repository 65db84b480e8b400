"""NVIDIA's own NVRTC and cuDNN accept everything that the other tests generated."""

import os
from pathlib import Path

import pytest

from simulator.control import environment_without_simulator, run_python


@pytest.mark.parametrize("kind", ["programs", "graphs"])
def test_the_real_tools_accept_the_recording(simulator, kind):
    recording = Path(os.environ["SIMULATOR_RECORD"])
    if not (recording / kind).exists():
        pytest.skip(f"the tests of this run generated no {kind}")
    command = ("-m", "simulator.real_tools", recording, "--only", kind)
    status, output = run_python(*command, environment=environment_without_simulator())
    assert status == 0, output


def test_the_real_cudnn_has_engines_on_every_card(simulator):
    command = ("-m", "simulator.cudnn_survey")
    status, output = run_python(*command, environment=environment_without_simulator())
    assert status == 0, output
