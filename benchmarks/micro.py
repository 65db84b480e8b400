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
from timing import Feed, WrongOutput, elapsed_ms, median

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
