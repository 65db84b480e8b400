"""Measures the targets that are no race with a peer: start, memory, overhead and bandwidth."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from plan import LARGE_BATCHES
from targets import Finding
from worker import Worker

COSTS = ["start", "memory", "overhead", "bandwidth", "constants"]
KERNELS = ["swish", "softmax", "layer-norm", "row-sums", "column-sums", "transpose"]
# What tests/simulator/driver/clock.h and the choice of tiles rest on.
ASSUMED = {
    "µs for a kernel": 1.1,
    "µs for a kernel launched ahead": 0.4,
    "µs for a library's matmul": 2.85,
    "GB/s of memory": 2900,
    "GB/s of one multiprocessor": 67,
}
MIB = 2**20
WORKSPACE = 32 * MIB
"""What NVIDIA recommends for cuBLASLt on an H100."""


class Costs:
    def __init__(self, worker: Worker, small: bool, device: str) -> None:
        self._worker, self._small, self._device = worker, small, device

    def probes(self, kinds: list[str]) -> Iterator[tuple[str, Callable[[], list[Finding]]]]:
        for model in ["resnet-50", "bert-base"][self._small :]:
            if "start" in kinds:
                yield f"start of {model}", partial(self._start, model)
            if "memory" in kinds:
                yield f"memory of {model}", partial(self._memory, model)
        if "overhead" in kinds:
            yield "overhead", self._overhead
        if "constants" in kinds:
            yield "constants", self._constants
        for kernel in KERNELS if "bandwidth" in kinds else []:
            yield f"bandwidth of {kernel}", partial(self._bandwidth, kernel)

    @contextlib.contextmanager
    def _saved(self, model: str, batches: list[int]) -> Iterator[tuple[str, Any]]:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/model"
            yield path, self._worker.call("micro.save_model", model, path, batches, self._small)

    def _start(self, model: str) -> list[Finding]:
        with self._saved(model, [1]) as (path, (feed,)):
            run = partial(_in_a_new_process, "startup.first_result_seconds", f"{path}-static.xml")
            cold = run(feed, "", False)
            run(feed, f"{path}-cache", False)
            cached = run(feed, f"{path}-cache", True)
        return [
            Finding(f"{model}: seconds to the first result, cold", cold, at_most=5),
            Finding(f"{model}: seconds to the first result, cached", cached, at_most=0.5),
        ]

    def _memory(self, model: str) -> list[Finding]:
        batches, findings = [1] if self._small else [1, LARGE_BATCHES[model]], []
        with self._saved(model, batches) as (path, feeds):
            for batch, feed in zip(batches, feeds, strict=True):
                sizes = _in_a_new_process("startup.memory_bytes", f"{path}.xml", feed)
                allowed = (sizes["weights"] + 1.2 * sizes["activations"] + WORKSPACE) / MIB
                what = f"{model}, batch {batch}: MiB of device memory"
                findings.append(Finding(what, sizes["used"] / MIB, at_most=allowed, details=sizes))
        return findings

    def _overhead(self) -> list[Finding]:
        times = self._worker.call("micro.overhead_microseconds", self._small, self._device)
        what = "a tiny model: µs over a bare graph launch and wait"
        return [Finding(what, times["ours"] - times["bare"], at_most=30, details=times)]

    def _constants(self) -> list[Finding]:
        found = self._worker.call("micro.cost_constants", self._small, self._device)
        return [
            Finding(f"cost model: {what}", found[what], assumed=x) for what, x in ASSUMED.items()
        ]

    def _bandwidth(self, kernel: str) -> list[Finding]:
        rates = self._worker.call("micro.gigabytes_per_second", kernel, self._small, self._device)
        what = f"{kernel}: share of copy bandwidth"
        return [Finding(what, rates["ours"] / rates["copy"], at_least=0.8, details=rates)]


def _in_a_new_process(job: str, *arguments: Any) -> Any:
    with contextlib.closing(Worker()) as worker:
        return worker.call(job, *arguments)
