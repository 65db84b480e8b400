"""Holds the measurements against the targets for an H100."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from plan import OURS, OURS_TUNED, TORCH_MODES, Case
from timing import Measurement


@dataclass(frozen=True)
class Finding:
    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    fault_below: float = float("-inf")
    details: dict[str, float] = field(default_factory=dict)

    @property
    def target(self) -> str:
        return f"≥ {self.at_least:.4g}" if self.at_most is None else f"≤ {self.at_most:.4g}"

    @property
    def verdict(self) -> str:
        if self.value < self.fault_below:
            return "fault"
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return "missed" if too_low or too_high else "met"


def speedups(case: Case, measured: dict[str, Measurement]) -> Iterator[Finding]:
    """The peers tune their algorithms, so our faster setting counts."""

    def fastest(*names: str) -> float | None:
        return min((measured[name].host_ms for name in names if name in measured), default=None)

    ours, latency = fastest(OURS, OURS_TUNED), case.batch == 1
    if not ours or case.scenario not in ("static", "decode"):
        return
    if torch := fastest(*TORCH_MODES):
        goal, floor = (2, 1.2) if latency else (1.1, 0)
        yield Finding(f"{case}: speedup over PyTorch", torch / ours, goal, fault_below=floor)
    if tensorrt := fastest("tensorrt"):
        yield Finding(f"{case}: speedup over TensorRT", tensorrt / ours, 1 if latency else 0.95)
