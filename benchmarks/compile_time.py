"""Measures the plugin's own share of compiling BERT, in CPU seconds. It needs no GPU.

    PYTHONPATH=tests tests/simulator/run python benchmarks/compile_time.py

Each compilation is stopped at its first allocation, which comes after the kernels are compiled and
before anything runs. The stand-in for NVRTC works in child processes, which are not counted, and
the real NVRTC then compiles the same programs.
"""

import os
import sys
import time
from typing import Any

import openvino as ov

from networks import encoder, widths, with_shapes_of
from simulator import control  # type: ignore[import-not-found]
from support import F16, compile_on_gpu  # type: ignore[import-not-found]
from support.machine_code import kernels_of, programs_of  # type: ignore[import-not-found]

NARROW = {"vocab_size": 1000}
MODELS: dict[str, dict[str, Any]] = {
    "BERT-base": {},
    "narrow, 12 layers": widths(12, 2, 128) | NARROW,
    "narrow, 120 layers": widths(120, 2, 128) | NARROW,
}


def measure(model: ov.Model) -> tuple[float, float, int]:
    start = time.process_time()
    programs = programs_of(lambda: compile_on_gpu(model, F16))
    lowered = time.process_time()
    kernels = sum(len(kernels_of(program)) for program in programs)
    return lowered - start, time.process_time() - lowered, kernels


def main() -> None:
    if not control.is_active():
        sys.exit(__doc__)
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC would remember earlier runs.
    print("| model | shapes | plugin | NVRTC | kernels |\n| --- | --- | --- | --- | --- |")
    for name, changes in MODELS.items():
        network = encoder(**changes)
        dynamic = network.convert()
        static = with_shapes_of(network.feed(1), dynamic)
        for shapes, model in {"static": static, "dynamic": dynamic}.items():
            # The first run also loads the libraries.
            plugin, nvrtc, kernels = map(min, measure(model), measure(model))
            print(f"| {name} | {shapes} | {plugin:.2f} | {nvrtc:.2f} | {kernels} |", flush=True)


if __name__ == "__main__":
    main()
