"""Measures the plugin's and NVRTC's shares of compiling a model, in CPU seconds, on the simulator.

Each compilation is made to fail at its first allocation, which comes after the kernels are compiled
and before anything runs. NVRTC's share is what the simulator's cache of programs saves. The rest
includes the simulator's reading of the PTX, so it is an upper bound on the plugin's own time.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import openvino as ov

import openvino_nvidia  # noqa: F401
from failing import seconds_until
from networks import Network, classifier, encoder, widths, with_shapes_of

NARROW: dict[str, Any] = {"vocab_size": 1000}
MODELS: dict[str, Callable[[], Network]] = {
    "ResNet-50": partial(classifier, "resnet"),
    "BERT-base": encoder,
    "narrow, 12 layers": lambda: encoder(**widths(12, 2, 128) | NARROW),
    "narrow, 120 layers": lambda: encoder(**widths(120, 2, 128) | NARROW),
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
    for name, make in MODELS.items():
        network = make()
        dynamic = network.convert()
        static = with_shapes_of(network.feed(1), dynamic)
        for shapes, model in {"static": static, "dynamic": dynamic}.items():
            whole, plugin = measure(core, model, False), measure(core, model, True)
            print(f"| {name} | {shapes} | {plugin:.2f} | {whole - plugin:.2f} |", flush=True)


if __name__ == "__main__":
    main()
