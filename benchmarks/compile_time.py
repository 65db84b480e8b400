"""Measures the plugin's and NVRTC's shares of compiling BERT, in CPU seconds, on the simulator.

Each compilation is made to fail at its first allocation, which comes after the kernels are compiled
and before anything runs. NVRTC's share is what the simulator's cache of programs saves. The rest
includes the simulator's reading of the PTX, so it is an upper bound on the plugin's own time.
"""

import os
from typing import Any

import openvino as ov

import openvino_nvidia  # noqa: F401
from failing import seconds_until
from networks import encoder, widths, with_shapes_of

NARROW = {"vocab_size": 1000}
MODELS: dict[str, dict[str, Any]] = {
    "BERT-base": {},
    "narrow, 12 layers": widths(12, 2, 128) | NARROW,
    "narrow, 120 layers": widths(120, 2, 128) | NARROW,
}


def measure(core: ov.Core, model: ov.Model, cached: bool) -> float:
    os.environ["CUDA_CACHE_DISABLE"] = "0" if cached else "1"

    def compile_model() -> None:
        core.compile_model(model, "NVIDIA", {"INFERENCE_PRECISION_HINT": "f16"})

    # The first run also loads the libraries.
    return min(seconds_until("cuMemAlloc", compile_model) for _ in range(2))


def main() -> None:
    core = ov.Core()
    print("| model | shapes | plugin | NVRTC |\n| --- | --- | --- | --- |")
    for name, changes in MODELS.items():
        network = encoder(**changes)
        dynamic = network.convert()
        static = with_shapes_of(network.feed(1), dynamic)
        for shapes, model in {"static": static, "dynamic": dynamic}.items():
            whole, plugin = measure(core, model, False), measure(core, model, True)
            print(f"| {name} | {shapes} | {plugin:.2f} | {whole - plugin:.2f} |", flush=True)


if __name__ == "__main__":
    main()
