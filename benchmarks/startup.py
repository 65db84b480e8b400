"""The time and the device memory that a model takes to start. Each job needs a new process."""

import ctypes
import math
import os

import numpy as np
import openvino as ov
import openvino.opset15 as ops

import openvino_nvidia  # noqa: F401
from timing import Feed, elapsed_ms

F16 = {"INFERENCE_PRECISION_HINT": "f16"}
LIBRARY = {"NVIDIA_KERNELS": "LIBRARY"}


def _start_cuda() -> ov.Core:
    """Creates the context, and loads NVRTC, cuDNN and cuBLASLt."""
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC would remember earlier runs.
    os.environ["OPENVINO_NVIDIA_CACHE"] = ""  # And the plugin what it has raced.
    image = ops.parameter([1, 8, 8, 8], np.float32)
    filters = np.ones((8, 8, 3, 3), np.float32)
    features = ops.convolution(image, filters, [1, 1], [1, 1], [1, 1], [1, 1])
    rows = ops.reshape(ops.tanh(features), [8, 64], False)
    product = ops.matmul(rows, np.ones((64, 64), np.float32), False, False)
    core = ov.Core()
    core.compile_model(ov.Model([product], [image]), "NVIDIA", F16 | LIBRARY)(
        np.ones(image.shape, "f")
    )
    return core


def first_result_seconds(path: str, feed: Feed, cache: str, expect_cached: bool) -> float:
    core, models = _start_cuda(), []
    core.set_property({"CACHE_DIR": cache})

    def start() -> None:
        models.append(core.compile_model(path, "NVIDIA", F16))
        models[0](feed)

    seconds = elapsed_ms(start) / 1000
    if models[0].get_property("LOADED_FROM_CACHE") != expect_cached:
        raise RuntimeError(f"LOADED_FROM_CACHE is not {expect_cached}")
    return seconds


def memory_bytes(path: str, feed: Feed) -> dict[str, int]:
    core = _start_cuda()
    model = core.read_model(path)
    model.reshape({index: array.shape for index, array in enumerate(feed)})
    # The libraries load their kernels for the first copy, so the second shows the model alone.
    copies, free = [], []
    for _ in range(2):
        copies.append(core.compile_model(model, "NVIDIA", F16))
        copies[-1](feed)
        free.append(_free_bytes())
    constants = [node for node in model.get_ops() if node.get_type_name() == "Constant"]
    return {
        "used": free[0] - free[1],
        "weights": sum(2 * math.prod(node.shape) for node in constants),
        "activations": _peak_of_live_bytes(copies[0].get_runtime_model()),
    }


def _free_bytes() -> int:
    driver = ctypes.CDLL("libcuda.so.1")
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    if status := (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxPushCurrent_v2(context)
        or driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    ):
        raise RuntimeError(f"CUDA error {status} while asking for the free memory")
    return free.value


def _peak_of_live_bytes(runtime: ov.Model) -> int:
    def order(node: ov.Node) -> int:
        return int(node.rt_info["execOrder"].astype(str))

    live = np.zeros(len(runtime.get_ops()), np.int64)
    for node in runtime.get_ops():
        for port in node.outputs() if node.get_type_name() != "Result" else []:
            readers = [order(reader.get_node()) for reader in port.get_target_inputs()]
            size = math.prod(port.shape) * port.element_type.size
            live[order(node) : max([order(node), *readers]) + 1] += size
    return int(live.max())
