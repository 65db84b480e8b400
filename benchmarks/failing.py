"""Times the host's work up to a call that the simulator is told to fail."""

import ctypes
import os
import sys
import time
from collections.abc import Callable

# The plugin would try again after a want of memory, the simulator's default for an allocation.
INVALID_VALUE = 1


def simulator() -> ctypes.CDLL:
    if "SIMULATOR_BUILD" not in os.environ:
        sys.exit("Run this under tests/simulator/run.")
    return ctypes.CDLL(f"{os.environ['SIMULATOR_BUILD']}/libstand_ins.so")


def seconds_until(call: str, action: Callable[[], object]) -> float:
    """Returns the CPU time that `action` takes to reach the driver's function `call`."""
    simulator().simulator_fail(call.encode(), 1, INVALID_VALUE)
    start = time.process_time()
    try:
        action()
    except RuntimeError as error:
        if f"{call} failed" not in str(error):
            raise
        return time.process_time() - start
    sys.exit(f"{call} was never called.")
