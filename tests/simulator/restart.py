"""The pytest plugin that moves a run to a new process after a sticky CUDA error."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from pathlib import Path

import pytest

from . import gpu

FINISHED = "PYTEST_FINISHED_TESTS"


def same_command(config: pytest.Config) -> list[str]:
    """Return the command that repeats this run, with the same `sys.path`."""
    script = sys.argv[0]
    as_script = Path(script).name in ("pytest", "py.test")
    start = [script] if as_script else ["-m", "pytest"]
    return [sys.executable, *start, *config.invocation_params.args]


class RestartAfterStickyError:
    def __init__(self) -> None:
        # Removed, so that a test which runs pytest itself starts afresh.
        earlier = os.environ.pop(FINISHED, None)
        self.finished: set[str] = set(json.loads(Path(earlier).read_text()) if earlier else ())
        self.failed = False
        self.must_restart = False

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if self.finished:
            config.hook.pytest_deselected(items=[i for i in items if i.nodeid in self.finished])
            items[:] = [item for item in items if item.nodeid not in self.finished]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failed |= report.failed or hasattr(report, "wasxfail")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        self.failed = False
        result = yield
        self.finished.add(item.nodeid)
        if self.failed and nextitem and not item.session.shouldfail and gpu.has_sticky_error():
            if hasattr(item.config, "workerinput"):
                os._exit(1)  # xdist replaces a worker that dies.
            self.must_restart = True
            item.session.shouldfail = "a sticky CUDA error: the other tests run in a new process"
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        if self.must_restart:
            sys.stdout.flush()
            self._run_the_rest(same_command(session.config), session.config.invocation_params.dir)

    def _run_the_rest(self, command: Sequence[str], folder: Path) -> None:
        with tempfile.NamedTemporaryFile("w") as finished:
            json.dump(sorted(self.finished), finished)
            finished.flush()
            environment = os.environ | {FINISHED: finished.name}
            subprocess.run(command, cwd=folder, env=environment, check=False)
        print("The run failed: a test in an earlier process left a sticky CUDA error.")
