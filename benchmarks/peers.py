"""PyTorch's three modes as contenders, each at its best."""

import copy
import time
from collections.abc import Callable

import torch
import torch._inductor.config

from workloads import Array

Step = Callable[[], torch.Tensor]
Mode = Callable[[torch.nn.Module, list[torch.Tensor]], Step]


class _OnDevice(torch.nn.Module):
    """Takes and returns f32 as our plugin does, and converts on the device, inside any graph."""

    def __init__(self, network: torch.nn.Module, device: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.network = copy.deepcopy(network).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        converted = [
            x.to(self.dtype, memory_format=torch.channels_last) if x.dim() == 4 else x
            for x in inputs
        ]
        output: torch.Tensor = self.network(*converted)
        return output.float()


def _configure(tf32: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = tf32


@torch.no_grad()
def reference_output(network: torch.nn.Module, inputs: list[Array], device: str) -> Array:
    """Computes the expected output in strict f32."""
    _configure(tf32=False)
    module = _OnDevice(network, device, torch.float32)
    output: torch.Tensor = module(*(torch.from_numpy(array).to(device) for array in inputs))
    return output.cpu().numpy()


def _eager(module: torch.nn.Module, inputs: list[torch.Tensor]) -> Step:
    return lambda: module(*inputs)


def _cuda_graph(module: torch.nn.Module, inputs: list[torch.Tensor]) -> Step:
    # cuDNN chooses its algorithms in the first calls, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            module(*inputs)
    torch.cuda.current_stream().wait_stream(stream)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output: torch.Tensor = module(*inputs)

    def replay() -> torch.Tensor:
        graph.replay()
        return output

    return replay


def _compiled(module: torch.nn.Module, inputs: list[torch.Tensor]) -> Step:
    torch.compiler.reset()
    # Frozen weights are constants, so batch norms fold into convolutions as they do for us.
    torch._inductor.config.freezing = True
    for tensor in inputs:
        torch._dynamo.mark_static_address(tensor)
    compiled = torch.compile(module, mode="reduce-overhead", dynamic=False)

    def step() -> torch.Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        output: torch.Tensor = compiled(*inputs)
        return output

    return step


MODES: dict[str, Mode] = {
    "torch-eager": _eager,
    "torch-cuda-graph": _cuda_graph,
    "torch-compile": _compiled,
}


class Peer:
    @torch.no_grad()
    def __init__(
        self, mode: str, network: torch.nn.Module, inputs: list[Array], precision: str, device: str
    ) -> None:
        _configure(tf32=True)
        self._on_gpu = device == "cuda"
        self._inputs = [torch.from_numpy(array) for array in inputs]
        self._staged = [self._host_buffer(tensor) for tensor in self._inputs]
        self._on_device = [tensor.to(device, copy=True) for tensor in self._inputs]
        # A captured graph holds the weights' addresses, but does not keep them alive.
        dtype = torch.float16 if precision == "f16" else torch.float32
        self._module = _OnDevice(network, device, dtype)
        self._step = MODES[mode](self._module, self._on_device)
        self._output = self._host_buffer(self._step())

    @torch.no_grad()
    def infer(self) -> Array:
        for source, staged, target in zip(self._inputs, self._staged, self._on_device, strict=True):
            target.copy_(staged.copy_(source), non_blocking=True)
        return self._output.copy_(self._step()).numpy()

    @torch.no_grad()
    def device_ms(self) -> float:
        if not self._on_gpu:
            began = time.perf_counter()
            self._step()
            return 1000 * (time.perf_counter() - began)
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        self._step()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    def _host_buffer(self, like: torch.Tensor) -> torch.Tensor:
        return torch.empty(like.shape, dtype=like.dtype, pin_memory=self._on_gpu)
