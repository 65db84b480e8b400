"""The results, as JSON and as a table."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import openvino as ov
import torch

from timing import Measurement

OURS, OURS_TUNED = "ours", "ours-tuned"


@dataclass
class Row:
    model: str
    batch: int
    precision: str
    measured: dict[str, Measurement] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        host = {name: result.host_ms for name, result in self.measured.items()}
        device = {name: result.device_ms for name, result in self.measured.items()}
        return {
            "model": self.model,
            "batch": self.batch,
            "precision": self.precision,
            "ours_ms": host.pop(OURS, None),
            "ours_tuned_ms": host.pop(OURS_TUNED, None),
            "peers_ms": host,
            "ours_profile_sum_ms": device.pop(OURS, None),
            "ours_tuned_profile_sum_ms": device.pop(OURS_TUNED, None),
            "peers_device_ms": device,
            "relative_errors": {name: result.error for name, result in self.measured.items()},
            "failures": self.failures,
        }


class Report:
    def __init__(self, gpu: str, small: bool) -> None:
        self.rows: list[Row] = []
        self.simulated = "simulated" in gpu.lower()
        self.peer_device = "cuda" if not self.simulated and torch.cuda.is_available() else "cpu"
        self._timed = self.peer_device == "cuda"
        self._header = {
            "gpu": gpu,
            "driver": _ask("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"),
            "commit": _ask("git", "describe", "--always", "--dirty", "--abbrev=12"),
            "openvino": ov.get_version(),
            "torch": torch.__version__,
            "peers_run_on": self.peer_device,
            "small": small,
            "simulated": self.simulated,
        }

    def cell(self, result: Measurement | None) -> str:
        if result is None:
            return "failed"
        return f"{result.host_ms:.3f} ({result.device_ms:.3f})" if self._timed else "correct"

    def table(self, contenders: list[str]) -> str:
        header = ["model", "batch", "precision", *contenders]
        lines = [header, ["---"] * len(header)]
        for row in self.rows:
            cells = [self.cell(row.measured.get(name)) for name in contenders]
            lines.append([row.model, str(row.batch), row.precision, *cells])
        legend = (
            "Median ms from host array to host array. In brackets, device time: for us the sum of "
            "the profiled steps, for a peer the time between two CUDA events."
            if self._timed
            else "No time is shown, because the contenders did not all run on a real GPU."
        )
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{legend}"

    def write(self, path: Path) -> None:
        results = {**self._header, "rows": [row.to_json() for row in self.rows]}
        path.write_text(json.dumps(results, indent=2) + "\n")


def _ask(*command: str) -> str | None:
    """Returns the first line that a program prints, or None on a machine where it cannot answer."""
    try:
        answer = subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.partition("\n")[0]
