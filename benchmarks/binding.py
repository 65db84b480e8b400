"""Measures the host's time to bind a new sequence length of a text model, on the simulator.

Each inference is made to fail at its first copy, which comes right after binding, so no kernel
runs. The same failure at a length that is bound already gives the time to subtract. What remains
includes the stand-in libraries' planning, so it is an upper bound on the plugin's own time.
"""

import argparse
import statistics

import numpy as np
import openvino as ov

import openvino_nvidia  # noqa: F401
from failing import seconds_until


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its inputs have the shape [batch, length]")
    # A race would run for minutes on the simulator.
    libraries = {"NVIDIA_KERNELS": "LIBRARY", "NVIDIA_DEPENDENT_LAUNCH": False}
    compiled = ov.Core().compile_model(parser.parse_args().model, "NVIDIA", libraries)
    request = compiled.create_infer_request()

    def milliseconds(length: int) -> float:
        inputs = [np.ones((1, length), port.element_type.to_dtype()) for port in compiled.inputs]
        return 1000 * seconds_until("cuMemcpyHtoDAsync", lambda: request.infer(inputs))

    milliseconds(512)  # The longest comes first, so that no later one allocates.
    times = sorted(milliseconds(length) - milliseconds(length) for length in range(2, 512, 2))
    median, high = statistics.median(times), times[len(times) * 95 // 100]
    print(f"{len(times)} new lengths: median {median:.2f} ms, 95th percentile {high:.2f} ms")


if __name__ == "__main__":
    main()
