"""The one method by which every contender is checked and timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feed = list[Array]
"""The inputs of one call."""

TOLERANCES = {"f16": 3e-2, "default": 1e-2}
"""The relative L2 error that each precision is allowed."""


class WrongOutput(ValueError):
    pass


class Contender(Protocol):
    """Makes the calls of a case in order. Most cases have one."""

    def rewind(self) -> None:
        """Prepares for the first call. This is not timed."""

    def infer(self, call: int) -> Array:
        """Runs from host arrays to a host array, which the next call may overwrite."""

    def device_ms(self, call: int) -> float:
        """Runs once, and returns the time that the device spent computing."""


@dataclass(frozen=True)
class Measurement:
    host_ms: float
    device_ms: float
    error: float


def measure(
    contender: Contender, expected: list[Array], precision: str, seconds: float
) -> Measurement:
    """Times a call for about `seconds` in each of two ways, unless an output is wrong."""

    def each_call(action: Callable[[int], float]) -> list[float]:
        contender.rewind()
        return [action(call) for call in range(len(expected))]

    def checked_error(call: int) -> float:
        output, wanted = contender.infer(call), expected[call]
        if output.shape != wanted.shape:
            raise WrongOutput(f"the output has shape {output.shape}, not {wanted.shape}")
        error = float(np.linalg.norm(output - wanted) / np.linalg.norm(wanted))
        if not error < TOLERANCES[precision]:
            raise WrongOutput(f"the relative error is {error:.1e}, over {TOLERANCES[precision]}")
        return error

    def host_ms(call: int) -> float:
        return elapsed_ms(lambda: contender.infer(call))

    each_call(checked_error)
    host = median(lambda: statistics.fmean(each_call(host_ms)), seconds)
    # By now a graph is replayed, which is not the path that the first call took.
    error = max(each_call(checked_error))
    device = median(lambda: statistics.fmean(each_call(contender.device_ms)), seconds / 3)
    return Measurement(host, device, error)


def elapsed_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def median(sample: Callable[[], float], seconds: float) -> float:
    """With no seconds there is one sample, which proves only that the code runs."""
    if not seconds:
        return sample()
    # Compiling, tuning and capturing take the first calls, and the GPU's clock rises in the next.
    _repeat(sample, 0)
    _repeat(sample, seconds / 2)
    return statistics.median(_repeat(sample, seconds))


def _repeat(sample: Callable[[], float], seconds: float) -> list[float]:
    deadline = time.perf_counter() + seconds
    samples = [sample() for _ in range(3)]
    while time.perf_counter() < deadline:
        samples.append(sample())
    return samples
