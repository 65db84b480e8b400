"""What all peers share, and PyTorch's modes, each at its best."""

import copy
from collections.abc import Callable
from functools import partial

import torch
import torch._dynamo.config
import torch._inductor.config

from cached_llama import CachedLlama
from cases import Workload, allow_tf32_and_tuning
from timing import Array, elapsed_ms

Inputs = list[torch.Tensor]
Step = Callable[[], torch.Tensor]
Mode = Callable[["OnDevice", list[Inputs]], list[Step]]
"""Given input buffers on the device for each distinct shape, returns what runs each of them."""


class OnDevice(torch.nn.Module):
    """Takes and returns f32 as our plugin does, and converts on the device, inside any graph."""

    def __init__(self, network: torch.nn.Module, device: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.layout = torch.channels_last
        self.network = copy.deepcopy(network).to(device, dtype, memory_format=self.layout)  # type: ignore[call-overload]
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        converted = [
            x.to(self.dtype, memory_format=self.layout) if x.dim() == 4 else x for x in inputs
        ]
        output: torch.Tensor = self.network(*converted)
        return output.float()


def eager(module: OnDevice, buffers: list[Inputs]) -> list[Step]:
    return [partial(module, *inputs) for inputs in buffers]


def captured(step: Step) -> Step:
    """Returns a step that replays the work of `step` as a CUDA Graph."""
    # Libraries choose their algorithms in the first calls, which a capture does not allow.
    for _ in range(3):
        step()
    graph = torch.cuda.CUDAGraph()
    # By default each capture would collect garbage and empty the allocator first.
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        output = step()
    finally:
        graph.capture_end()

    def replay() -> torch.Tensor:
        graph.replay()
        return output

    return replay


def cuda_graph(module: OnDevice, buffers: list[Inputs]) -> list[Step]:
    return list(map(captured, eager(module, buffers)))


def compiled(mode: str, module: OnDevice, buffers: list[Inputs]) -> list[Step]:
    # Frozen weights are constants, so batch norms fold into convolutions as they do for us.
    # A frozen network that writes to its buffers gives wrong results.
    torch._inductor.config.freezing = not isinstance(module.network, CachedLlama)
    # The workers compile side by side already.
    torch._inductor.config.compile_threads = 1
    torch._dynamo.config.recompile_limit = 64
    for inputs in buffers:
        for tensor in inputs:
            if len(buffers) == 1:
                torch._dynamo.mark_static_address(tensor)
            else:
                torch._dynamo.maybe_mark_dynamic(tensor, 1)
    function = torch.compile(module, mode=mode, dynamic=None if buffers[1:] else False)

    def step(inputs: Inputs) -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        output: torch.Tensor = function(*inputs)
        return output

    return [partial(step, inputs) for inputs in buffers]


def event_ms(action: Callable[[], object]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    action()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


class Peer:
    """Moves the data of any peer in the same way: through pinned buffers, with one wait."""

    @torch.no_grad()
    def __init__(self, mode: Mode, workload: Workload, precision: str, device: str) -> None:
        allow_tf32_and_tuning(True)
        self._on_gpu = device == "cuda"
        # A captured graph holds the weights' addresses, but does not keep them alive.
        dtype = torch.float16 if precision == "f16" else torch.float32
        self._module = OnDevice(workload.module, device, dtype)
        if workload.prompt:
            # Once is enough, since each later token has its own place in a static cache.
            self._module(*(torch.from_numpy(array).to(device) for array in workload.prompt))

        self._feeds = [list(map(torch.from_numpy, feed)) for feed in workload.feeds]
        by_shape = {feed[0].shape: feed for feed in self._feeds}
        self._slots = [list(by_shape).index(feed[0].shape) for feed in self._feeds]
        self._staged = [list(map(self._host_buffer, feed)) for feed in by_shape.values()]
        self._buffers = [[x.to(device, copy=True) for x in feed] for feed in by_shape.values()]
        self._steps = mode(self._module, self._buffers)
        self._outputs = [self._host_buffer(step()) for step in self._steps]

    def rewind(self) -> None:
        pass

    @torch.no_grad()
    def infer(self, call: int) -> Array:
        slot = self._upload(call)
        return self._outputs[slot].copy_(self._steps[slot]()).numpy()

    @torch.no_grad()
    def device_ms(self, call: int) -> float:
        return (event_ms if self._on_gpu else elapsed_ms)(self._steps[self._upload(call)])

    def _upload(self, call: int) -> int:
        slot = self._slots[call]
        ways = zip(self._feeds[call], self._staged[slot], self._buffers[slot], strict=True)
        for source, staged, target in ways:
            target.copy_(staged.copy_(source), non_blocking=True)
        return slot

    def _host_buffer(self, like: torch.Tensor) -> torch.Tensor:
        return torch.empty(like.shape, dtype=like.dtype, pin_memory=self._on_gpu)
