"""The one method by which every contender is checked and timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from workloads import Array

TOLERANCES = {"default": 1e-2, "f16": 3e-2}
"""The relative L2 error that each precision is allowed."""


class Contender(Protocol):
    def infer(self) -> Array:
        """Runs from host arrays to a host array, which the next call may overwrite."""

    def device_ms(self) -> float:
        """Runs once, and returns the time that the device spent computing."""


@dataclass(frozen=True)
class Measurement:
    host_ms: float
    device_ms: float
    error: float


def measure(contender: Contender, expected: Array, precision: str, seconds: float) -> Measurement:
    """Times `contender` for about `seconds` in each of two ways, unless its output is wrong."""

    def checked_error() -> float:
        output = contender.infer()
        if output.shape != expected.shape:
            raise ValueError(f"the output has shape {output.shape}, not {expected.shape}")
        error = float(np.linalg.norm(output - expected) / np.linalg.norm(expected))
        if not error < TOLERANCES[precision]:
            raise ValueError(f"the relative error is {error:.1e}, over {TOLERANCES[precision]}")
        return error

    def host_ms() -> float:
        start = time.perf_counter()
        contender.infer()
        return 1000 * (time.perf_counter() - start)

    checked_error()
    host = _median(host_ms, seconds)
    # By now a graph is replayed, which is not the path that the first call took.
    error = checked_error()
    return Measurement(host, _median(contender.device_ms, seconds), error)


def _median(sample: Callable[[], float], seconds: float) -> float:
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
