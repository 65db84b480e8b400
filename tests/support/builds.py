"""Helpers for the tests that build or install the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import openvino as ov
import pytest

CHECKOUT = Path(__file__).parents[2]
# These builds check how the pieces fit, and optimising would double their time.
UNOPTIMISED = {"CMAKE_BUILD_TYPE": "Dev", "CMAKE_CXX_FLAGS_DEV": "-O0"}


def need_whole_openvino():
    """OpenVINO's CMake package refuses an installation from which libraries were stripped."""
    if "tf" not in ov.frontend.FrontEndManager().get_available_front_ends():
        pytest.skip("needs all of OpenVINO's libraries")


def copy_source(folder):
    for name in ["cmake", "nvidia_plugin", "openvino_nvidia"]:
        shutil.copytree(CHECKOUT / name, folder / name)
    for name in ["CMakeLists.txt", "LICENSE", "README.md", "build.sh", "pyproject.toml"]:
        shutil.copy(CHECKOUT / name, folder)
    return folder


def fake_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def run(*command, cwd="/", **variables):
    """Returns all that the command prints. It must succeed, and sees no Python but its own."""
    tools = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = {**os.environ, "CI": "true", "PATH": tools, "PYTHONPATH": "", **variables}
    result = subprocess.run(
        command, cwd=cwd, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout
