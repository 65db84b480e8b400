"""The doctor's last checks: a small model for each kind of step, on every GPU."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from openvino_nvidia._tool import Failure, message_of

_ON_TENSOR_CORES = ("tiled_product", "attention_tensor_cores")


def kernel() -> Iterator[str]:
    return _compare(
        "NVRTC",
        "generated",
        lambda ops, a, b: ops.relu(ops.add(a, b)),
        lambda np, a, b: np.maximum(a + b, 0),
        (3, 1000),
        (1000,),
    )


def matmul() -> Iterator[str]:
    return _compare(
        "cuBLASLt",
        "cublaslt",
        lambda ops, a, b: ops.matmul(a, b, False, False),
        lambda _, a, b: a @ b,
        (64, 96),
        (96, 128),
    )


def own_matmul() -> Iterator[str]:
    # So deep that a cluster of blocks shares each tile, where the GPU has clusters.
    return _compare(
        "NVRTC",
        "tiled_product",
        lambda ops, a, b: ops.relu(ops.matmul(a, b, False, False)),
        lambda np, a, b: np.maximum(a @ b, 0),
        (40, 4096),
        (4096, 96),
    )


def convolution() -> Iterator[str]:
    def expected(np: Any, image: Any, filters: Any) -> Any:
        windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
        return np.einsum("nchwij,fcij->nfhw", windows, filters)

    def model(ops: Any, image: Any, filters: Any) -> Any:
        return ops.convolution(image, filters, [1, 1], [0, 0], [0, 0], [1, 1])

    return _compare("cuDNN", "cudnn", model, expected, (1, 16, 14, 14), (32, 16, 3, 3))


def attention() -> Iterator[str]:
    def expected(np: Any, queries: Any, keys: Any) -> Any:
        weights = np.exp(queries @ keys.swapaxes(-1, -2) / 8)
        return weights / weights.sum(-1, keepdims=True) @ keys

    def model(ops: Any, queries: Any, keys: Any) -> Any:
        return ops.scaled_dot_product_attention(queries, ops.constant(keys), ops.constant(keys))

    return _compare(
        "NVRTC", "attention_tensor_cores", model, expected, (1, 2, 40, 64), (1, 2, 90, 64)
    )


def _compare(
    library: str,
    fast_step: str,
    model: Callable[..., Any],
    expected: Callable[..., Any],
    *shapes: tuple[int, ...],
) -> Iterator[str]:
    import numpy as np
    import openvino as ov

    # Small integers, whose sums are exact in any order and with TF32.
    data, weights = (np.random.default_rng(0).integers(-4, 5, shape) for shape in shapes)
    parameter = ov.opset13.parameter(list(data.shape), np.float32)
    network = ov.Model([model(ov.opset13, parameter, np.float32(weights))], [parameter])
    want = expected(np, data, weights)
    remedy = (
        f"Check with `nvidia-smi` that the GPU is healthy and has free memory, then reinstall "
        f"{library}. If it still fails, report it with the output of `doctor --json`."
    )
    # So that every kernel is tried now, and nothing is written.
    os.environ["OPENVINO_NVIDIA_CACHE"] = ""
    core = ov.Core()
    for ordinal in core.get_property("NVIDIA", "AVAILABLE_DEVICES"):
        device = f"NVIDIA.{ordinal}"
        try:
            kernels = "OWN" if library == "NVRTC" else "LIBRARY"
            compiled = core.compile_model(network, device, {"NVIDIA_KERNELS": kernels})
            got = compiled(np.float32(data))[0]
        except RuntimeError as error:
            raise Failure(f"On {device}: {message_of(error)}", remedy) from error
        # Winograd's and Fourier's convolutions round on the way.
        if not np.linalg.norm(got - want) <= 1e-2 * np.linalg.norm(want):
            raise Failure(f"The result on {device} differs from NumPy's.", remedy)
        nodes = compiled.get_runtime_model().get_ordered_ops()
        steps = [node.rt_info["primitiveType"].astype(str) for node in nodes]
        yield f"{device} agrees with NumPy, by {', '.join(s for s in steps if s != 'undef')}"
        # Our tensor-core kernels need the same GPUs as bf16.
        has_bf16 = "BF16" in core.get_property(device, "OPTIMIZATION_CAPABILITIES")
        if fast_step not in steps and (has_bf16 or fast_step not in _ON_TENSOR_CORES):
            raise Failure(f"On {device}, a slow kernel ran in place of {fast_step}.", remedy)
        if not compiled.get_property("NVIDIA_NUMBER_OF_CUDA_GRAPHS"):
            raise Failure(f"On {device}, the inference could not be captured as a graph.", remedy)
