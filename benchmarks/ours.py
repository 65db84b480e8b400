"""This plugin as a contender."""

from functools import cached_property

import openvino as ov

import openvino_nvidia  # noqa: F401
from cases import Workload
from plan import Case
from timing import Array, Feed


def profiled_ms(request: ov.InferRequest) -> float:
    return 1000 * float(sum(step.real_time.total_seconds() for step in request.profiling_info))


class Ours:
    def __init__(self, case: Case, workload: Workload, settings: dict[str, object]) -> None:
        self._model = workload.model
        self._feeds = list(map(workload.for_openvino, workload.feeds))
        self._prompt = workload.prompt and workload.for_openvino(workload.prompt)
        self._new_requests = case.scenario == "new-request"
        self._config = dict(settings)
        if case.precision != "default":
            self._config["INFERENCE_PRECISION_HINT"] = case.precision
        self._compiled = self._compile(profiling=False)
        self._request = self._compiled.create_infer_request()

    def rewind(self) -> None:
        self._rewind(self._request)

    def infer(self, call: int) -> Array:
        if self._new_requests:
            self._request = self._compiled.create_infer_request()
        return _infer(self._request, self._feeds[call])

    def device_ms(self, call: int) -> float:
        if call == 0:
            self._rewind(self._profiled_request)
        _infer(self._profiled_request, self._feeds[call])
        return profiled_ms(self._profiled_request)

    def _rewind(self, request: ov.InferRequest) -> None:
        request.reset_state()
        if self._prompt:
            _infer(request, self._prompt)

    @cached_property
    def _profiled_request(self) -> ov.InferRequest:
        # Profiling slows a request, so the one that is timed from the host has none.
        return self._compile(profiling=True).create_infer_request()

    def _compile(self, profiling: bool) -> ov.CompiledModel:
        config = {**self._config, "PERF_COUNT": profiling}
        return ov.Core().compile_model(self._model, "NVIDIA", config)


def _infer(request: ov.InferRequest, feed: Feed) -> Array:
    # Sharing leaves one host copy of each input, into pinned memory, as the peers have.
    output: Array = request.infer(feed, share_inputs=True, share_outputs=True)[0]
    return output
