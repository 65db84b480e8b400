"""The pytest plugin that gives tests the simulator, and fails those that break its rules."""

import os
import tempfile
from collections.abc import Generator, Iterator

import pytest

from . import control
from .client import Cuda


def pytest_configure(config: pytest.Config) -> None:
    if not control.is_loaded():
        return
    scratch = tempfile.TemporaryDirectory(prefix="simulator-")
    config.add_cleanup(scratch.cleanup)
    # Child processes inherit both. Each xdist worker has its own log, and shares the recording.
    os.environ["SIMULATOR_VIOLATIONS"] = f"{scratch.name}/violations"
    os.environ.setdefault("SIMULATOR_RECORD", f"{scratch.name}/recording")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if control.is_loaded() and (violations := control.take_violations()):
        if report.failed:
            report.sections.append(("Violations on the simulator", violations))
        else:
            report.outcome = "failed"
            report.longrepr = f"Violations on the simulator:\n{violations}"
            vars(report).pop("wasxfail", None)
    return report


@pytest.fixture
def simulator() -> Iterator[control.Simulator]:
    """The stand-ins' counters and switches. Skips the test on a real GPU."""
    if not control.is_active():
        pytest.skip("needs the simulator: tests/simulator/run pytest")
    instance = control.Simulator()
    yield instance
    instance.reset()


@pytest.fixture
def meter() -> control.Simulator | control.Unmetered:
    """`counters()` and `calls()`, for a test that has more to check on a real GPU too."""
    return control.meter()


@pytest.fixture
def simulated_cuda(simulator: control.Simulator, monkeypatch: pytest.MonkeyPatch) -> Iterator[Cuda]:
    """A client for the simulator's own tests, whose programs the real tools do not check."""
    monkeypatch.delenv("SIMULATOR_RECORD")
    with Cuda() as cuda:
        yield cuda
