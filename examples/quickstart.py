"""Runs a small image classifier on an NVIDIA GPU, checks its answer, and times it."""

import statistics
import sys
import time

import numpy as np
import openvino as ov
from openvino import opset13 as ops

import openvino_nvidia  # noqa: F401  (the import registers the NVIDIA device)

IMAGE_SHAPE = (1, 3, 32, 32)
TOLERANCE = 1e-2  # By default, convolutions and matrix products use TF32.


def build_network(random: np.random.Generator) -> ov.Model:
    def weights(*shape: int) -> ov.Node:
        return ops.constant(random.normal(0, 0.2, shape).astype(np.float32))

    image = ops.parameter(IMAGE_SHAPE, np.float32, name="image")
    x = ops.convolution(image, weights(16, 3, 3, 3), [1, 1], [1, 1], [1, 1], [1, 1])
    x = ops.relu(x + weights(1, 16, 1, 1))
    x = ops.avg_pool(x, [8, 8], [0, 0], [0, 0], [8, 8], exclude_pad=True)
    x = ops.reshape(x, [1, -1], special_zero=False)
    x = ops.matmul(x, weights(256, 10), transpose_a=False, transpose_b=False)
    return ov.Model([ops.softmax(x, 1)], [image], "quickstart")


def choose_device(core: ov.Core) -> str:
    try:
        print(f"GPU: {core.get_property('NVIDIA', 'FULL_DEVICE_NAME')}")
    except RuntimeError as error:
        # OpenVINO puts the source locations that an error passed through in front of it.
        reason = [line for line in str(error).splitlines() if "Exception from" not in line]
        print("No NVIDIA GPU can be used:", "\n".join(reason).strip())
        print("Running on the CPU instead.")
        return "CPU"
    return "NVIDIA"


def median_latency_ms(request: ov.InferRequest) -> float:
    times = []
    for _ in range(100):
        start = time.perf_counter()
        request.infer()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    random = np.random.default_rng(0)
    model = build_network(random)
    image = random.standard_normal(IMAGE_SHAPE, np.float32)

    core = ov.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    device = choose_device(core)
    request = core.compile_model(model, device).create_infer_request()
    scores = request.infer(image)[0]
    print(f"Ran on {device}: class {scores.argmax()}, probability {scores.max():.3f}")

    if device == "NVIDIA":
        expected = core.compile_model(model, "CPU")(image)[0]
        error = np.linalg.norm(scores - expected) / np.linalg.norm(expected)
        if not error < TOLERANCE:
            sys.exit(f"Check failed: the result differs from the CPU's by {error:.1e}")
        print(f"Check passed: the result differs from the CPU's by {error:.1e}")

    if "simulated" in core.get_property(device, "FULL_DEVICE_NAME").lower():
        print("Latency: not measured, because this GPU is simulated")
    else:
        print(f"Latency on {device}: {median_latency_ms(request):.3f} ms")


if __name__ == "__main__":
    main()
