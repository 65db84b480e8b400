"""What a test can ask of the stand-ins in its own process."""

import contextlib
import ctypes
import dataclasses
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def is_loaded() -> bool:
    """Whether this process runs under tests/simulator/run."""
    return "SIMULATOR_BUILD" in os.environ


def is_active() -> bool:
    """The same, unless the simulator poses as a real card, to rehearse a run on one."""
    return is_loaded() and not os.environ.get("SIMULATOR_POSE")


def environment_without_simulator() -> dict[str, str]:
    """Return the environment for a child process that sees the machine as it is."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SIMULATOR_")}
    preloads = environment.pop("LD_PRELOAD", "").split(":")
    if others := [path for path in preloads if path and not path.endswith("/libinterposer.so")]:
        environment["LD_PRELOAD"] = ":".join(others)
    return environment


@dataclasses.dataclass(frozen=True)
class Counters:
    """Totals since the process began. Subtract two snapshots to see what happened in between."""

    kernel_launches: int = 0  # outside graphs
    library_calls: int = 0  # outside graphs
    graph_launches: int = 0
    graph_kernels: int = 0  # those of the launched graphs, apart from the libraries'
    programmatic_edges: int = 0  # between two of those
    graph_captures: int = 0  # those that succeeded
    copies: int = 0  # those that have run, inside graphs too
    copied_bytes: int = 0
    device_allocations: int = 0
    pinned_allocations: int = 0
    live_device_bytes: int = 0
    live_pinned_bytes: int = 0
    live_handles: int = 0  # of the driver and all four libraries, apart from the next
    live_libraries: int = 0  # the handles from cublasLtCreate, cudnnCreate and cutensorCreate
    programs_compiled: int = 0  # by NVRTC, or by cuDNN at run time
    kernels_compiled: int = 0
    streams_created: int = 0
    stream_waits: int = 0  # the host's waits for a stream or an event
    event_records: int = 0

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(**{name: now - vars(earlier)[name] for name, now in vars(self).items()})


@dataclasses.dataclass(frozen=True)
class Profile:
    """What one launch of a kernel asked of memory."""

    blocks: int
    threads: int
    requests: int  # to global memory, each by one instruction of one warp
    sectors: int  # of 32 bytes, summed over the requests
    requested_bytes: int  # those of the sectors that the lanes wanted
    least_bytes: int  # those of all the sectors touched, each counted once
    bank_conflicts: int  # the turns that shared memory took beyond the fewest


class Simulator:
    """The `simulator` fixture."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(f"{os.environ['SIMULATOR_BUILD']}/libstand_ins.so")
        self._library.simulator_counts.restype = ctypes.c_char_p
        self._library.simulator_take_profiles.restype = ctypes.c_char_p

    def counters(self) -> Counters:
        return Counters(**self._counts(of_calls=False))

    def calls(self) -> Counter[str]:
        """Return how often each entry point has been called, by its name in the manual."""
        return Counter(self._counts(of_calls=True))

    def fail(self, call_name: str, nth: int = 1, status: int = 0) -> None:
        """Make the `nth` next call of `call_name` fail once, with `status` if that is not 0."""
        self._library.simulator_fail(call_name.removesuffix("_v2").encode(), nth, status)

    def pending_failures(self) -> int:
        """Return how many of the failures asked for have not happened yet."""
        return int(self._library.simulator_pending_failures())

    def no_algorithms(self) -> contextlib.AbstractContextManager[None]:
        """While open, the heuristics of cuBLASLt and cuDNN offer nothing."""
        return self._switched_on("NO_ALGORITHMS")

    def invalidated_capture(self) -> contextlib.AbstractContextManager[None]:
        """Invalidate the next capture, as another thread's device-wide synchronize would."""
        return self._switched_on("INVALIDATE_CAPTURE")

    def wrong_mma(self) -> contextlib.AbstractContextManager[None]:
        """While open, tensor-core instructions read their fragments in a wrong order."""
        return self._switched_on("WRONG_MMA")

    def quick_libraries(self) -> contextlib.AbstractContextManager[None]:
        """While open, the libraries' calls take no time, and our kernels do."""
        return self._switched_on("QUICK_LIBRARIES")

    def wrong_dependent_launch(self) -> contextlib.AbstractContextManager[None]:
        """While open, a kernel that is launched ahead gets some of its last bits wrong."""
        return self._switched_on("WRONG_DEPENDENT_LAUNCH")

    @contextlib.contextmanager
    def profiled(self) -> Iterator[list[Profile]]:
        """Once the block ends, the yielded list has an entry for each kernel that ran in it."""
        profiles: list[Profile] = []
        try:
            with self._switched_on("PROFILE"):
                yield profiles
        finally:
            lines = self._library.simulator_take_profiles().splitlines()
            profiles += [Profile(**json.loads(line)) for line in lines]

    @contextlib.contextmanager
    def expect_violation(self, reason: str) -> Iterator[None]:
        """Require a violation that mentions `reason`, then forget it and any sticky error."""
        try:
            yield
        finally:
            self._library.simulator_clear_sticky_errors()
        found = take_violations()
        if reason not in found:
            raise AssertionError(f"expected a violation about {reason!r}, and got: {found!r}")

    def reset(self) -> None:
        """Drop the failures and switches that are still waiting."""
        self._library.simulator_reset()

    def _counts(self, of_calls: bool) -> dict[str, int]:
        lines = self._library.simulator_counts(of_calls).decode().splitlines()
        return {name: int(count) for name, count in map(str.split, lines)}

    @contextlib.contextmanager
    def _switched_on(self, name: str) -> Iterator[None]:
        self._library.simulator_switch(name.encode(), True)
        try:
            yield
        finally:
            self._library.simulator_switch(name.encode(), False)


class Unknown:
    """A count on a real GPU. Like `mock.ANY`, it meets whatever is expected of it."""

    def _holds(self, _: object) -> bool:
        return True

    def _unknown(self, _: object) -> "Unknown":
        return self

    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _holds
    __sub__ = __truediv__ = __getitem__ = _unknown

    def keys(self) -> "Unknown":
        return self

    def __bool__(self) -> bool:
        raise TypeError("an unknown count can only be compared")


class Unmetered:
    """The `meter` fixture on a real GPU, where a test runs without its counts."""

    def counters(self) -> Counters:
        return Counters(*[Unknown() for _ in dataclasses.fields(Counters)])

    def calls(self) -> Unknown:
        return Unknown()


def meter() -> Simulator | Unmetered:
    return Simulator() if is_active() else Unmetered()


def take_violations() -> str:
    """Return and forget what this process and its children have logged."""
    log = Path(os.environ["SIMULATOR_VIOLATIONS"])
    if not log.exists():
        return ""
    violations = log.read_text(errors="replace")
    log.unlink()
    return violations


def python_path(*folders: Path) -> str:
    """A PYTHONPATH that finds these folders first, and then all that this process was given."""
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))


def run_python(*arguments: str | Path, environment: dict[str, str]) -> tuple[int, str]:
    """Run a Python that can import this package. Return its exit status and all its output."""
    child = subprocess.run(
        [sys.executable, *arguments],
        env=environment | {"PYTHONPATH": python_path(Path(__file__).parent.parent)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return child.returncode, child.stdout
