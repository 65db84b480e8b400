"""Holds the measurements against the targets for an H100."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from plan import OURS, TORCH_MODES, Case
from timing import Measurement

LLAMA_1B_BYTES, H100_BYTES_PER_MS = 2.47e9, 3.35e9


@dataclass(frozen=True)
class Finding:
    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    fault_below: float = float("-inf")
    assumed: float | None = None
    """For a constant of the cost model, which has no target."""
    details: dict[str, float] = field(default_factory=dict)

    @property
    def target(self) -> str:
        if self.assumed is not None:
            return f"assumed {self.assumed:.4g}"
        return f"≥ {self.at_least:.4g}" if self.at_most is None else f"≤ {self.at_most:.4g}"

    @property
    def verdict(self) -> str:
        if self.assumed is not None:
            return ""
        if self.value < self.fault_below:
            return "fault"
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return "missed" if too_low or too_high else "met"


def speedups(case: Case, measured: dict[str, Measurement]) -> Iterator[Finding]:
    def fastest(*names: str) -> float | None:
        return min((measured[name].host_ms for name in names if name in measured), default=None)

    ours, latency = fastest(OURS), case.batch == 1
    if not ours or case.scenario not in ("static", "decode"):
        return
    if torch := fastest(*TORCH_MODES):
        goal, floor = (2, 1.2) if latency else (1.1, 0)
        yield Finding(f"{case}: speedup over PyTorch", torch / ours, goal, fault_below=floor)
    if tensorrt := fastest("tensorrt"):
        yield Finding(f"{case}: speedup over TensorRT", tensorrt / ours, 1 if latency else 0.95)
    for variant, what in [("ours-library", "the race"), ("ours-in-turn", "dependent launch")]:
        if without := fastest(variant):
            yield Finding(f"{case}: speedup from {what}", without / ours, 1)
    if (case.model, case.scenario, case.precision) == ("llama-1b", "decode", "f16"):
        share = LLAMA_1B_BYTES / ours / H100_BYTES_PER_MS
        yield Finding(f"{case}: share of the memory bandwidth", share, 0.75)
