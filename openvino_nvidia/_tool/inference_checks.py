"""The doctor's last checks: a small model for each of NVRTC, cuBLASLt and cuDNN, on every GPU."""

from collections.abc import Callable, Iterator
from typing import Any

from openvino_nvidia._tool import Failure, message_of


def kernel() -> Iterator[str]:
    return _compare(
        "NVRTC",
        lambda ops, a, b: ops.relu(ops.add(a, b)),
        lambda np, a, b: np.maximum(a + b, 0),
        (3, 1000),
        (1000,),
    )


def matmul() -> Iterator[str]:
    return _compare(
        "cuBLASLt",
        lambda ops, a, b: ops.matmul(a, b, False, False),
        lambda _, a, b: a @ b,
        (64, 96),
        (96, 128),
    )


def convolution() -> Iterator[str]:
    def expected(np: Any, image: Any, filters: Any) -> Any:
        windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
        return np.einsum("nchwij,fcij->nfhw", windows, filters)

    def model(ops: Any, image: Any, filters: Any) -> Any:
        return ops.convolution(image, filters, [1, 1], [0, 0], [0, 0], [1, 1])

    return _compare("cuDNN", model, expected, (1, 16, 14, 14), (32, 16, 3, 3))


def _compare(
    library: str, model: Callable[..., Any], expected: Callable[..., Any], *shapes: tuple[int, ...]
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
    core = ov.Core()
    for ordinal in core.get_property("NVIDIA", "AVAILABLE_DEVICES"):
        device = f"NVIDIA.{ordinal}"
        try:
            got = core.compile_model(network, device)(np.float32(data))[0]
        except RuntimeError as error:
            raise Failure(f"On {device}: {message_of(error)}", remedy) from error
        # Winograd's and Fourier's convolutions round on the way.
        if not np.linalg.norm(got - want) <= 1e-2 * np.linalg.norm(want):
            raise Failure(f"The result on {device} differs from NumPy's.", remedy)
        yield f"{device} agrees with NumPy"
