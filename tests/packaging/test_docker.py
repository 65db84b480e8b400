"""docker.sh with a stand-in for Docker, and what keeps a GPU runner honest."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from support.builds import CHECKOUT, fake_program


@pytest.fixture
def docker_sh(tmp_path):
    for name in ["bash", "cat", "dirname", "id", "mkdir", "readlink"]:
        (tmp_path / name).symlink_to(shutil.which(name))

    def docker_sh(*arguments):
        command = [CHECKOUT / "docker/docker.sh", *arguments]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    return docker_sh


def test_install_prints_only_the_missing_steps(docker_sh, tmp_path):
    steps = {"nvidia-smi": "driver", "docker": "Docker Engine", "nvidia-ctk": "Container Toolkit"}
    while steps:
        result = docker_sh("install")
        assert result.returncode == 1
        for step, line in zip(steps.values(), result.stdout.splitlines(), strict=True):
            assert step in line
        fake_program(tmp_path / steps.popitem()[0], "")
    assert docker_sh("install").returncode == 0
    fake_program(tmp_path / "docker", "exit 1")
    assert "usermod -aG docker" in docker_sh("install").stdout


def test_containers_get_the_gpu_and_the_command_unchanged(docker_sh, tmp_path):
    fake_program(tmp_path / "docker", 'printf "%s|" "$@"; echo')
    shown = docker_sh("run", "python", "my model.py").stdout
    assert "|--gpus|all|" in shown
    assert shown.endswith("|openvino-nvidia|python|my model.py|\n")
    built, ran = docker_sh("test").stdout.splitlines()
    assert "|--target|test|" in built
    assert ran.endswith("|--gpus|all|--env|REQUIRE_GPU=1|openvino-nvidia-test|")


def test_the_results_of_a_gpu_run_reach_the_host(docker_sh, tmp_path):
    fake_program(tmp_path / "docker", 'printf "%s|" "$@"; echo')
    ran = docker_sh("gpu", tmp_path / "my results", "doctor").stdout.splitlines()[1]
    assert f"|--volume|{tmp_path}/my results:/results|" in ran
    assert ran.endswith("|.ci/gpu|/results|doctor|")


def test_no_pull_request_reaches_a_runner_of_our_own():
    workflows = [yaml.safe_load(path.read_text()) for path in CHECKOUT.glob(".github/workflows/*")]
    # YAML reads the key `on` as True.
    for_pull_requests = [each for each in workflows if "pull_request" in str(each[True])]
    runners = {job["runs-on"] for each in for_pull_requests for job in each["jobs"].values()}
    assert runners == {"ubuntu-24.04"}


@pytest.mark.parametrize("hidden", [[], ["LD_PRELOAD", "SIMULATOR_BUILD"]])
def test_gpu_runner_never_takes_the_simulator(simulator, hidden):
    variables = {**os.environ, "REQUIRE_GPU": "1", "CUDA_VISIBLE_DEVICES": ""}
    variables = {name: value for name, value in variables.items() if name not in hidden}
    command = [sys.executable, "-m", "pytest", "--collect-only", __file__]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode != 0
    assert "no real GPU" in result.stderr
