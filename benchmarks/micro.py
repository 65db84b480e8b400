"""Jobs on single kernels and on a tiny model, each beside the least that a GPU needs for it."""

from collections.abc import Callable

import numpy as np
import openvino as ov
import openvino.opset15 as ops
import torch

import cases
from jobs import SECONDS, leave_the_default_stream
from networks import with_shapes_of
from ours import profiled_ms
from peers import captured, event_ms
from timing import Array, Feed, WrongOutput, elapsed_ms, median

Tensor = torch.Tensor
WIDTH = 1024
KERNELS: dict[str, tuple[Callable[[ov.Node], ov.Node], Callable[[Tensor], Tensor]]] = {
    "swish": (lambda x: x * ops.sigmoid(x), torch.nn.functional.silu),
    "softmax": (lambda x: ops.softmax(x, 1), lambda x: x.softmax(1)),
    "layer-norm": (
        lambda x: ops.mvn(x, [1], True, 1e-5, "inside_sqrt"),
        lambda x: torch.nn.functional.layer_norm(x, [WIDTH]),
    ),
    "row-sums": (lambda x: ops.reduce_sum(x, [1]), lambda x: x.sum(1)),
    "column-sums": (lambda x: ops.reduce_sum(x, [0]), lambda x: x.sum(0)),
    "transpose": (lambda x: ops.transpose(x, [1, 0]), lambda x: x.T),
}


def save_model(name: str, path: str, batches: list[int], small: bool) -> list[Feed]:
    """Saves a static IR of batch 1 and one that can be reshaped, and returns inputs for them."""
    network, model = cases.network(name, small)
    ov.save_model(with_shapes_of(network.feed(1), model), f"{path}-static.xml")
    ov.save_model(model, f"{path}.xml")
    return list(map(network.feed, batches))


def _checked_request(kernel: str, x: Tensor, profiling: bool) -> tuple[ov.InferRequest, int]:
    """Also returns how many bytes the kernel must read and write."""
    build, reference = KERNELS[kernel]
    parameter = ops.parameter(list(x.shape), x.numpy().dtype)
    model = ov.Model([build(parameter)], [parameter])
    compiled = ov.Core().compile_model(model, "NVIDIA", {"PERF_COUNT": profiling})
    request = compiled.create_infer_request()
    output, expected = request.infer([x.numpy()])[0], reference(x.float()).numpy()
    if not np.linalg.norm(output - expected) < 1e-2 * np.linalg.norm(expected):
        raise WrongOutput(f"the output of {kernel} is wrong")
    return request, x.nbytes + output.nbytes


def overhead_microseconds(small: bool, device: str) -> dict[str, float]:
    leave_the_default_stream(device)
    seconds, x = 0 if small else SECONDS, torch.randn(1, 16)
    request, _ = _checked_request("swish", x, profiling=False)
    feed = [x.numpy()]

    def infer() -> None:
        request.infer(feed, share_inputs=True, share_outputs=True)

    ours = median(lambda: elapsed_ms(infer), seconds)
    if device != "cuda":
        return {"ours": 1000 * ours, "bare": 0}
    replay, stream = captured(x.cuda().relu_), torch.cuda.current_stream()

    def launch_and_wait() -> None:
        replay()
        stream.synchronize()

    bare = median(lambda: elapsed_ms(launch_and_wait), seconds)
    return {"ours": 1000 * ours, "bare": 1000 * bare}


def gigabytes_per_second(kernel: str, small: bool, device: str) -> dict[str, float]:
    torch.manual_seed(0)
    # 256 MiB, which is several times any GPU's L2 cache.
    seconds, x = 0 if small else SECONDS, torch.randn(8 if small else 2**17, WIDTH).half()
    request, moved = _checked_request(kernel, x, profiling=True)

    def kernel_ms() -> float:
        request.infer(share_outputs=True)
        return profiled_ms(request)

    source = x.to(device)
    target, clock = torch.empty_like(source), event_ms if device == "cuda" else elapsed_ms
    # Ten in a row, so that the wait for the first launch does not count.
    copy_ms = median(lambda: clock(lambda: [target.copy_(source) for _ in range(10)]), seconds) / 10
    ours_ms = max(median(kernel_ms, seconds), 1e-3)  # A profile counts whole microseconds.
    return {"ours": moved / ours_ms / 1e6, "copy": 2 * x.nbytes / copy_ms / 1e6}


def _microseconds_a_step(
    step: Callable[[ov.Node, int], ov.Node], x: Array, config: dict[str, object], small: bool
) -> float:
    """From the difference between a short chain of them and a long one."""

    def chain_ms(length: int) -> float:
        parameter = result = ops.parameter(list(x.shape), x.dtype)
        for position in range(length):
            result = step(result, position)
        model = ov.Model([ops.slice(result, [0], [1], [1], [1])], [parameter])
        request = ov.Core().compile_model(model, "NVIDIA", config).create_infer_request()
        request.infer([x])
        return median(
            lambda: elapsed_ms(lambda: request.infer(share_outputs=True)), 0 if small else SECONDS
        )

    short, long = (2, 4) if small else (20, 220)
    return max(1000 * (chain_ms(long) - chain_ms(short)) / (long - short), 1e-3)


def cost_constants(small: bool, device: str) -> dict[str, float]:
    def product(x: ov.Node, position: int) -> ov.Node:
        return ops.matmul(x, np.roll(np.eye(32, dtype=np.float16), position, 0), False, False)

    def centre(x: ov.Node, _: int) -> ov.Node:
        return ops.mvn(ops.slice(x, [-1], [-(2**30)], [-1], [1]), [1], False, 0.0, "inside_sqrt")

    tiny, own = np.ones((1, 32), np.float16), {"NVIDIA_KERNELS": "OWN"}
    # One block takes such a row. It reads it twice and writes it once.
    row = np.ones((1, 4096 if small else 60000), np.float32)
    return {
        "µs for a kernel": _microseconds_a_step(
            product, tiny, {**own, "NVIDIA_DEPENDENT_LAUNCH": False}, small
        ),
        "µs for a kernel launched ahead": _microseconds_a_step(product, tiny, {**own}, small),
        "µs for a library's matmul": _microseconds_a_step(
            product, tiny, {"NVIDIA_KERNELS": "LIBRARY"}, small
        ),
        "GB/s of memory": gigabytes_per_second("swish", small, device)["copy"],
        "GB/s of one multiprocessor": 3
        * row.nbytes
        / 1000
        / _microseconds_a_step(centre, row, {}, small),
    }
