"""Runs the suite on the GPU if there is one, and on the simulator if not.

With REQUIRE_GPU=1, as on a GPU runner, a missing GPU is an error.
"""

import os
import sys
from pathlib import Path

import pytest

from simulator import control, gpu, restart

pytest_plugins = ["simulator.fixtures"]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if os.environ.get("REQUIRE_GPU") == "1" and (control.is_active() or not gpu.first_name()):
        raise pytest.UsageError("REQUIRE_GPU=1, but no real GPU is in use")
    if not control.is_loaded() and not config.option.help and not gpu.first_name():
        run = str(Path(__file__).parent / "simulator" / "run")
        # Gives the terminal back, in case pytest is capturing it.
        if capture := config.pluginmanager.get_plugin("capturemanager"):
            capture.stop_global_capturing()
        os.execv(sys.executable, [sys.executable, run, *restart.same_command(config)])
    config.pluginmanager.register(restart.RestartAfterStickyError())


@pytest.fixture(autouse=True)
def choices_folder(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Path:
    """No test sees what another has raced, nor touches the user's cache."""
    folder = tmp_path_factory.mktemp("choices")
    monkeypatch.setenv("OPENVINO_NVIDIA_CACHE", str(folder))
    return folder


def pytest_report_header() -> str:
    if control.is_active():
        seed = os.environ.get("SIMULATOR_SEED", "0")
        return f"device: the SIMULATOR (seed {seed}); nothing here runs on a real GPU"
    if control.is_loaded():
        return f"device: the SIMULATOR, posing as a real GPU, {gpu.first_name()}"
    return f"device: a real GPU, {gpu.first_name()}"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # The real tools check what all other tests have generated.
    items.sort(key=lambda item: item.path.name == "test_real_tools.py")
