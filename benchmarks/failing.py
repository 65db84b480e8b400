"""Times the host's work up to a call that the simulator is told to fail."""

import ctypes
import os
import sys
import time
from collections.abc import Callable


def seconds_until(call: str, action: Callable[[], object]) -> float:
    """Returns the CPU time that `action` takes to reach the driver's function `call`."""
    if "SIMULATOR_BUILD" not in os.environ:
        sys.exit("Run this under tests/simulator/run.")
    simulator = ctypes.CDLL(f"{os.environ['SIMULATOR_BUILD']}/libstand_ins.so")
    simulator.simulator_fail(call.encode(), 1, 0)
    start = time.process_time()
    try:
        action()
    except RuntimeError as error:
        if f"{call} failed" not in str(error):
            raise
    return time.process_time() - start
