"""Draws a results.json: each contender's speed, as a multiple of PyTorch's fastest mode."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from plan import OURS, TORCH_MODES


def draw(results_file: Path) -> None:
    """Writes an SVG file beside `results_file`."""
    results = json.loads(results_file.read_text())
    rows = [row for row in results["rows"] if row["peers_ms"].keys() & TORCH_MODES]
    speeds = list(map(_speeds, rows))
    names = list(dict.fromkeys(name for row in speeds for name in row))
    figure = Figure(figsize=(9, 1.5 + 0.1 * len(rows) * (len(names) + 1)), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(names):
        places = [row + (index + 1) / (len(names) + 1) - 0.5 for row in range(len(rows))]
        axes.barh(places, [row.get(name, 0) for row in speeds], 1 / (len(names) + 1), label=name)
    labels = ["{model}, {scenario}, batch {batch}, {precision}".format(**row) for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("speed from host array to host array; PyTorch's fastest mode is 1")
    axes.set_title(
        "A check of the benchmark, NOT a measurement" if results["small"] else results["gpu"]
    )
    figure.legend(loc="outside lower center", ncols=4)
    figure.savefig(results_file.with_suffix(".svg"))


def _speeds(row: dict[str, Any]) -> dict[str, float]:
    times = {OURS: row["ours_ms"], **row["variants_ms"], **row["peers_ms"]}
    baseline = min(times[mode] for mode in TORCH_MODES if mode in times)
    return {name: baseline / time for name, time in times.items() if time}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    draw(parser.parse_args().results)
