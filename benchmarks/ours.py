"""This plugin as a contender."""

from functools import cached_property

import openvino as ov
import torch

from openvino_nvidia.properties import operation_benchmark
from workloads import Array, Workload


def convert(workload: Workload) -> ov.Model:
    # A batch of 1 would let the trace mistake the batch for an axis that broadcasts.
    example = tuple(map(torch.from_numpy, workload.make_inputs(2)))
    return ov.convert_model(workload.network, example_input=example)


class Ours:
    def __init__(
        self, core: ov.Core, model: ov.Model, inputs: list[Array], precision: str, tuned: bool
    ) -> None:
        self._core = core
        self._inputs = inputs
        self._model = model.clone()
        self._model.reshape({index: array.shape for index, array in enumerate(inputs)})
        self._config: dict[str, object] = {operation_benchmark: tuned}
        if precision != "default":
            self._config["INFERENCE_PRECISION_HINT"] = precision
        self._request = self._compile(profiling=False)

    def infer(self) -> Array:
        # Sharing leaves one host copy of each input, into pinned memory, as the peers have.
        output: Array = self._request.infer(self._inputs, share_inputs=True, share_outputs=True)[0]
        return output

    def device_ms(self) -> float:
        self._profiled_request.infer(self._inputs, share_inputs=True, share_outputs=True)
        steps = self._profiled_request.profiling_info
        return 1000 * float(sum(step.real_time.total_seconds() for step in steps))

    @cached_property
    def _profiled_request(self) -> ov.InferRequest:
        # Profiling slows a request, so the one that is timed from the host has none.
        return self._compile(profiling=True)

    def _compile(self, profiling: bool) -> ov.InferRequest:
        config = {**self._config, "PERF_COUNT": profiling}
        return self._core.compile_model(self._model, "NVIDIA", config).create_infer_request()
