"""The results, as JSON and as tables."""

import json
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import openvino as ov

from plan import OURS, VARIANTS, Case
from targets import Finding, speedups
from timing import Measurement


@dataclass
class Row:
    case: Case
    measured: dict[str, Measurement] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        host = {name: result.host_ms for name, result in self.measured.items()}
        device = {name: result.device_ms for name, result in self.measured.items()}
        return {
            **asdict(self.case),
            "ours_ms": host.pop(OURS, None),
            "variants_ms": {name: host.pop(name) for name in VARIANTS if name in host},
            "peers_ms": host,
            "ours_profile_sum_ms": device.pop(OURS, None),
            "variants_profile_sum_ms": {
                name: device.pop(name) for name in VARIANTS if name in device
            },
            "peers_device_ms": device,
            "relative_errors": {name: result.error for name, result in self.measured.items()},
            "failures": self.failures,
        }


class Report:
    def __init__(self, gpu: str, torch: str, small: bool, peer_device: str) -> None:
        self.rows: list[Row] = []
        self.costs: list[Finding] = []
        self.failed_costs: dict[str, str] = {}
        self._small = small
        self._header = {
            "gpu": gpu,
            "driver": _ask("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"),
            "commit": _ask("git", "describe", "--always", "--dirty", "--abbrev=12"),
            "openvino": ov.get_version(),
            "torch": torch,
            "peers_run_on": peer_device,
            "small": small,
            "simulated": is_simulated(gpu),
        }

    def cell(self, row: Row, name: str) -> str:
        if (result := row.measured.get(name)) is None:
            return "failed" if name in row.failures else ""
        return "correct" if self._small else f"{result.host_ms:.3f} ({result.device_ms:.3f})"

    def markdown(self) -> str:
        names = list(dict.fromkeys(n for row in self.rows for n in [*row.measured, *row.failures]))
        cells = [[str(row.case), *(self.cell(row, name) for name in names)] for row in self.rows]
        times = _table(["case", *names], cells)
        if self._small:
            return f"{times}\nNo time is shown, because a small run only checks the benchmark.\n"
        verdicts = [[f.what, f"{f.value:.4g}", f.target, f.verdict] for f in self._findings()]
        return (
            "{gpu}, driver {driver}, PyTorch {torch}, commit {commit}.\n\n".format(**self._header)
            + f"{times}\nMedian ms for a call, from host array to host array. In brackets, device "
            "time: for us the sum of the profiled steps, for a peer the time between two CUDA "
            f"events.\n\n{_table(['what', 'measured', 'target', 'verdict'], verdicts)}"
        )

    def write(self, path: Path) -> None:
        targets = [
            {
                "what": finding.what,
                "value": finding.value,
                "target": finding.target,
                "verdict": None if self._small else finding.verdict,
                "details": finding.details,
            }
            for finding in self._findings()
        ]
        results = {
            **self._header,
            "rows": [row.to_json() for row in self.rows],
            "targets": targets,
            "failed_costs": self.failed_costs,
        }
        path.write_text(json.dumps(results, indent=2) + "\n")
        path.with_suffix(".md").write_text(self.markdown(), encoding="utf-8")

    def _findings(self) -> list[Finding]:
        return [
            found for row in self.rows for found in speedups(row.case, row.measured)
        ] + self.costs


def is_simulated(gpu: str) -> bool:
    return "simulated" in gpu.lower()


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *rows])


def _ask(*command: str) -> str | None:
    """Returns the first line that a program prints, or None on a machine where it cannot answer."""
    try:
        answer = subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.partition("\n")[0]
